// Reads what only the current route shows: one object and its history, or a list of pools.

import { HEALTHS } from "../health.js";
import { isDetail, isFiltered, kindOf } from "../route.js";
import { attempt, getJson } from "./api.js";

const WINDOWS = ["1h", "24h", "30d"];

/** @param {Route} route @param {boolean} withHistory @returns {Promise<RouteData>} */
export async function readRouteData(route, withHistory) {
  if (!isDetail(route)) return kindOf(route) === "NodePool" ? { pools: await attempt(readPools(route)) } : {};
  const [detail, history] = await Promise.all([attempt(readDetail(route)), withHistory && readHistory(route)]);
  return { detail, ...history };
}

/** @param {Route} route */
function readPools(route) {
  const { q, spoke, cause, stuck } = route;
  const health = isFiltered(route) ? route.health : HEALTHS.filter((each) => each !== "healthy").join();
  return getJson("nodepools", { q: q.trim(), spoke, cause, health, stuck: stuck ? true : undefined, limit: 1000 });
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
  /** @type {Params<"events">} */
  const subject = isPool ? { kind: "NodePool", name } : { hostedcluster: name };
  /** @param {string} window @returns {Promise<[string, Availability | undefined]>} */
  const over = async (window) => {
    const page = await getJson("availability", { window, spoke, namespace, name });
    return [window, page.items[0]];
  };
  const [timeline, availability] = await Promise.all([
    attempt(getJson("events", { spoke, namespace, ...subject, order: "newest", limit: 200 })),
    isPool ? undefined : attempt(Promise.all(WINDOWS.map(over))),
  ]);
  return { timeline, availability };
}
