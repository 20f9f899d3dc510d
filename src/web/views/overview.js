// The whole fleet on one screen.

import { clusterKey, questionOf } from "../data/matches.js";
import { byId, h, patch } from "../dom.js";
import { FIXED_KEYS, POOL_KEYS, isKey, labelKeys } from "../keys.js";
import { isFiltered, kindOf, objectHref, routeError } from "../route.js";
import { topCauses } from "./causes.js";
import { latestChanges } from "./events.js";
import { incidentsPanel, resolvedNotice } from "./incidents.js";
import { objectList } from "./list.js";
import { drawMap, drawPoolGroups } from "./map.js";
import { notice } from "./notices.js";
import { empty } from "./parts.js";
import { rolloutsPanel } from "./rollouts.js";
import { activeFilters, summary } from "./summary.js";

/**
 * @typedef {object} Shown
 * @property {Outcome<FleetObject[]> | undefined} found Absent until the daemon has answered.
 * @property {((cluster: FleetObject) => boolean) | null} isWanted Which cells of the map stand out. Null for all.
 * @property {Coverage | undefined} [coverage]
 */

/** @param {State} state @param {Fleet} fleet */
export function drawOverview(state, fleet) {
  const { route, routeData, spokes } = state;
  const clusters = spokes.flatMap(({ name }) => state.clusters.get(name) ?? []);
  const labels = labelKeys(clusters, spokes);
  const isPools = kindOf(route) === "NodePool";
  const { found, isWanted, coverage = fleet } = isPools ? shownPools(state) : shownClusters(state, clusters);
  const error = routeError(route) ?? found?.error;
  patch(byId("incidents"), incidentsPanel(state, fleet));
  patch(byId("summary"), summary(fleet, route, clusters.filter(({ stuck }) => stuck).length));
  patch(byId("filters"), activeFilters(route));
  const warnings = coverage.warnings?.filter((warning) => !fleet.warnings?.includes(warning)) ?? [];
  const isUnused = route.by.includes(":") && !labels.includes(route.by);
  if (isUnused) warnings.push(`no cluster has ${route.by}; check the spelling`);
  patch(byId("filter-notices"), [
    error && notice("error", "unavailable", "This view cannot be shown:", `${error}.`),
    resolvedNotice(state),
    warnings.map((warning) => notice(warning, "degraded", "Check the filters:", `${warning}.`)),
  ]);
  patch(byId("side"), [rolloutsPanel(state.rollouts), topCauses(fleet, route), latestChanges(state.feed)]);
  drawKeys(route, labels);

  if (error) patch(byId("map"), empty("Not shown."));
  else if (POOL_KEYS.includes(route.by)) drawPoolGroups(state);
  else drawMap(state, clusters, isWanted, coverage.unknownSpokes);
  const extent = { isTruncated: Boolean(routeData.pools?.value?.continue), isComplete: coverage.complete };
  byId("list").ariaBusy = String(state.isSearching);
  patch(
    byId("list"),
    objectList(route, error ? { error } : found, { ...extent, isSearching: state.isSearching, all: clusters }),
  );
}

/** @param {Route} route @param {string[]} labels */
function drawKeys({ by }, labels) {
  const select = /** @type {HTMLSelectElement} */ (byId("by"));
  const keys = new Set([...FIXED_KEYS, ...POOL_KEYS, ...labels, ...[by].filter(isKey)]);
  patch(
    select,
    [...keys].map((key) => h("option", { value: key, "data-key": key }, key)),
  );
  if (select.value !== (by || "spoke")) select.value = by || "spoke";
}

/** @param {State} state @param {FleetObject[]} clusters @returns {Shown} */
function shownClusters({ route, matches, isSearching }, clusters) {
  if (!isFiltered(route))
    return { found: { value: clusters.filter(({ health }) => health !== "healthy") }, isWanted: null };
  if (!matches || (matches.question !== questionOf(route) && !isSearching)) return { found: undefined, isWanted: null };
  const { value, error } = matches.outcome;
  if (!value) return { found: { error }, isWanted: null };
  /** @param {FleetObject} cluster */
  const isWanted = (cluster) => value.bySpoke.get(cluster.spoke ?? "")?.has(clusterKey(cluster)) ?? false;
  return { found: { value: clusters.filter(isWanted) }, isWanted, coverage: value.coverage };
}

/** The map highlights the clusters of the pools that match. @param {State} state @returns {Shown} */
function shownPools({ route, routeData: { pools } }) {
  if (!pools?.value) return { found: pools, isWanted: null };
  const { items } = pools.value;
  const owners = new Set(
    items.map((pool) => objectHref({ ...pool, kind: "HostedCluster", name: pool.hostedCluster ?? "" })),
  );
  return {
    found: { value: items },
    isWanted: isFiltered(route) ? (cluster) => owners.has(objectHref(cluster)) : null,
    coverage: pools.value,
  };
}
