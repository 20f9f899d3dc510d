// Reads what only the current route shows: one object and its history, or what its filters match.

import { routeError } from "../filter.js";
import { HEALTHS } from "../health.js";
import { POOL_KEYS } from "../keys.js";
import {
  hasSelection,
  isDetail,
  isFiltered,
  isOverview,
  isRollout,
  kindOf,
  objectHref,
  requirementsOf,
} from "../route.js";
import { attempt, getAll, getJson } from "./api.js";
import { readTimeline } from "./timeline.js";

const WINDOWS = ["1h", "24h", "30d"];

/** @param {Route} route @param {boolean} withHistory @returns {Promise<RouteData>} */
export async function readRouteData(route, withHistory) {
  if (isOverview(route)) return routeError(route) ? {} : readMatches(route);
  if (isRollout(route) || !isDetail(route)) return {};
  const [detail, history] = await Promise.all([attempt(readDetail(route)), withHistory && readHistory(route)]);
  return { detail, ...history };
}

/** @param {Route} route @returns {Promise<RouteData>} */
async function readMatches(route) {
  const { q, spoke, health, cause, reason, fault, stuck, labelSelector, incident, by } = route;
  const selection = { where: requirementsOf(route), labelSelector, incident };
  /** @type {Params<"nodepools">} */
  const filters = {
    ...selection,
    spoke,
    health,
    cause,
    reason,
    stuck: stuck ? stuck !== "false" : undefined,
    text: q.trim(),
  };
  if (fault) filters.fault = fault === "true";
  const isPools = kindOf(route) === "NodePool";
  const shown = isFiltered(route) ? health : HEALTHS.filter((each) => each !== "healthy").join();
  const listSelected = async () => new Set((await getAll("hostedclusters", selection)).map(objectHref));
  const [matches, selected, poolGroups] = await Promise.all([
    isPools
      ? attempt(getJson("nodepools", { ...filters, health: shown, limit: 1000 }))
      : hasSelection(route) || spoke || cause
        ? attempt(getJson("hostedclusters", { ...filters, text: "", limit: 1 }))
        : undefined,
    !isPools && hasSelection(route) ? attempt(listSelected()) : undefined,
    POOL_KEYS.includes(by) ? attempt(getAll("groups", { ...filters, kind: "NodePool", by })) : undefined,
  ]);
  return { matches, selected, poolGroups };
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
