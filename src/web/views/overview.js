// The whole fleet on one screen.

import { byId, h, patch } from "../dom.js";
import { matcher, routeError } from "../filter.js";
import { FIXED_KEYS, POOL_KEYS, isKey, labelKeys } from "../keys.js";
import { hasSelection, isFiltered, kindOf, objectHref } from "../route.js";
import { topCauses } from "./causes.js";
import { latestChanges } from "./events.js";
import { incidentsPanel, resolvedNotice } from "./incidents.js";
import { objectList } from "./list.js";
import { drawMap, drawPoolGroups } from "./map.js";
import { notice } from "./notices.js";
import { empty } from "./parts.js";
import { rolloutsPanel } from "./rollouts.js";
import { activeFilters, summary } from "./summary.js";

/** @typedef {{found: Outcome<FleetObject[]> | undefined, isWanted: ((cluster: FleetObject) => boolean) | null}} Matches */

/** @param {State} state @param {Fleet} fleet */
export function drawOverview(state, fleet) {
  const { route, routeData, spokes } = state;
  const clusters = spokes.flatMap(({ name }) => state.clusters.get(name) ?? []);
  const labels = labelKeys(clusters, spokes);
  const page = routeData.matches?.value;
  const error = routeError(route) ?? routeData.matches?.error ?? routeData.selected?.error;
  patch(byId("incidents"), incidentsPanel(state, fleet));
  patch(byId("summary"), summary(fleet, route, clusters.filter(({ stuck }) => stuck).length));
  patch(byId("filters"), activeFilters(route));
  const warnings = page?.warnings?.filter((warning) => !fleet.warnings?.includes(warning)) ?? [];
  const isUnused = route.by.includes(":") && !labels.includes(route.by);
  if (isUnused) warnings.push(`no cluster has ${route.by}; check the spelling`);
  patch(byId("filter-notices"), [
    error && notice("error", "unavailable", "This view cannot be shown:", `${error}.`),
    resolvedNotice(state),
    warnings.map((warning) => notice(warning, "degraded", "Check the filters:", `${warning}.`)),
  ]);
  patch(byId("side"), [rolloutsPanel(state.rollouts), topCauses(fleet, route), latestChanges(state.feed)]);
  drawKeys(route, labels);

  const isPools = kindOf(route) === "NodePool";
  const { found, isWanted } = isPools ? matchingPools(state) : matchingClusters(state, clusters);
  if (error) patch(byId("map"), empty("Not shown."));
  else if (POOL_KEYS.includes(route.by)) drawPoolGroups(state);
  else drawMap(state, clusters, isWanted);
  const extent = { isTruncated: isPools && Boolean(page?.continue), isComplete: (page ?? fleet).complete };
  patch(byId("list"), objectList(route, error ? { error } : found, { ...extent, all: clusters }));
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

/** @param {State} state @param {FleetObject[]} clusters @returns {Matches} */
function matchingClusters({ route, routeData: { selected } }, clusters) {
  if (hasSelection(route) && !selected) return { found: undefined, isWanted: null };
  const isWanted = isFiltered(route) ? matcher(route, selected?.value) : null;
  return { found: { value: clusters.filter(isWanted ?? (({ health }) => health !== "healthy")) }, isWanted };
}

/** The daemon has filtered the pools. The map highlights their clusters. @param {State} state @returns {Matches} */
function matchingPools({ route, routeData }) {
  const value = routeData.matches?.value?.items;
  const owners = new Set(
    value?.map((pool) => objectHref({ ...pool, kind: "HostedCluster", name: pool.hostedCluster ?? "" })),
  );
  return {
    found: value && { value },
    isWanted: isFiltered(route) && value ? (cluster) => owners.has(objectHref(cluster)) : null,
  };
}
