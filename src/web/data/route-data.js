// Reads what only the current route shows: one object and its history, or pools.

import { HEALTHS } from "../health.js";
import { POOL_KEYS } from "../keys.js";
import { filtersOf, isDetail, isFiltered, isOverview, isRollout, kindOf, routeError } from "../route.js";
import { attempt, getAll, getJson } from "./api.js";
import { readTimeline } from "./timeline.js";

const WINDOWS = ["1h", "24h", "30d"];

/** @param {Route} route @param {boolean} withHistory @returns {Promise<RouteData>} */
export async function readRouteData(route, withHistory) {
  if (isOverview(route)) return routeError(route) ? {} : readPools(route);
  if (isRollout(route) || !isDetail(route)) return {};
  const [detail, history] = await Promise.all([attempt(readDetail(route)), withHistory && readHistory(route)]);
  return { detail, ...history };
}

/** @param {Route} route @returns {Promise<RouteData>} */
async function readPools(route) {
  const { by } = route;
  const filters = filtersOf(route);
  const listed = isFiltered(route) ? {} : { health: HEALTHS.filter((health) => health !== "healthy").join() };
  const [pools, poolGroups] = await Promise.all([
    kindOf(route) === "NodePool" ? attempt(getJson("nodepools", { ...filters, ...listed, limit: 1000 })) : undefined,
    POOL_KEYS.includes(by) ? attempt(getAll("groups", { ...filters, kind: "NodePool", by })) : undefined,
  ]);
  return { pools, poolGroups };
}

/** @param {Route} route @returns {Promise<Detail>} */
function readDetail(route) {
  const { spoke, namespace, name } = route;
  const collection = kindOf(route) === "NodePool" ? "nodepools" : "hostedclusters";
  return getJson(`${collection}/{spoke}/{namespace}/{name}`, { spoke, namespace, name });
}

/** @param {Route} route @returns {Promise<RouteData>} */
async function readHistory(route) {
  const { spoke, namespace, name } = route;
  const isPool = kindOf(route) === "NodePool";
  /** @param {string} window @returns {Promise<[string, Availability | undefined]>} */
  const over = async (window) => {
    const page = await getJson("availability", { window, spoke, namespace, name });
    return [window, page.items[0]];
  };
  const [timeline, availability] = await Promise.all([
    attempt(readTimeline(route)),
    isPool ? undefined : attempt(Promise.all(WINDOWS.map(over))),
  ]);
  return { timeline, availability };
}
