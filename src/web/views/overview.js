// The whole fleet on one screen.

import { byId, patch } from "../dom.js";
import { matcher } from "../health.js";
import { isFiltered, kindOf, objectHref } from "../route.js";
import { topCauses } from "./causes.js";
import { latestChanges } from "./events.js";
import { objectList } from "./list.js";
import { drawMap } from "./map.js";
import { activeFilters, summary } from "./summary.js";

/** @param {State} state @param {Fleet} fleet */
export function drawOverview(state, fleet) {
  const { route } = state;
  const clusters = fleetOrder(state);
  patch(byId("summary"), summary(fleet, route, clusters.filter(({ stuck }) => stuck).length));
  patch(byId("filters"), activeFilters(route));
  patch(byId("side"), [topCauses(fleet, clusters, route), latestChanges(state.feed)]);
  if (kindOf(route) === "NodePool") drawPools(state);
  else drawClusters(state, clusters, fleet.complete);
}

/** @param {State} state */
const fleetOrder = ({ spokes, clusters }) => spokes.flatMap(({ name }) => clusters.get(name) ?? []);

/** @param {State} state @param {FleetObject[]} clusters @param {boolean} isComplete */
function drawClusters(state, clusters, isComplete) {
  const isWanted = isFiltered(state.route) ? matcher(state.route) : null;
  const value = clusters.filter(isWanted ?? (({ health }) => health !== "healthy"));
  drawMap(state, isWanted);
  patch(byId("list"), objectList(state.route, { value }, { isTruncated: false, isComplete }));
}

/** The daemon has filtered the pools. The map highlights their clusters. @param {State} state */
function drawPools(state) {
  const { route, routeData } = state;
  const page = routeData.pools?.value;
  const value = page?.items.filter(matcher({ ...route, q: "" })) ?? [];
  const owners = new Set(
    value.map((pool) => objectHref({ ...pool, kind: "HostedCluster", name: pool.hostedCluster ?? "" })),
  );
  drawMap(state, isFiltered(route) && page ? (cluster) => owners.has(objectHref(cluster)) : null);
  const found = routeData.pools?.error === undefined ? page && { value } : { error: routeData.pools.error };
  patch(
    byId("list"),
    objectList(route, found, { isTruncated: Boolean(page?.continue), isComplete: Boolean(page?.complete) }),
  );
}
