// The health values, their order, and the filters of a route.

import { joined } from "./format.js";
import { healthsOf } from "./route.js";

/** Worst first. @type {Health[]} */
export const HEALTHS = ["unavailable", "degraded", "unknown", "progressing", "provisioning", "deleting", "healthy"];

/** @param {Counts} counts */
export const total = (counts) => HEALTHS.reduce((sum, health) => sum + counts[health], 0);

/** @param {FleetObject} object */
function urgency({ health, stuck, lastKnownHealth }) {
  // A lost spoke has its own notice, so its many rows sort after real faults.
  if (lastKnownHealth === "healthy") return HEALTHS.indexOf("healthy") - 0.5;
  return Math.min(HEALTHS.indexOf(health), stuck ? HEALTHS.indexOf("degraded") + 0.5 : Infinity);
}

/** Worst first, then the most recent change first. @param {FleetObject} a @param {FleetObject} b */
export function byUrgency(a, b) {
  const keepsOrder = a.health === "healthy" || a.stale;
  return urgency(a) - urgency(b) || (keepsOrder ? 0 : Date.parse(b.since) - Date.parse(a.since));
}

/** @param {Route} route @returns {(object: FleetObject) => boolean} */
export function matcher(route) {
  const healths = healthsOf(route);
  const words = route.q.toLowerCase().split(/\s+/).filter(Boolean);
  return (object) =>
    (!healths.length || healths.includes(object.health)) &&
    (!route.spoke || object.spoke === route.spoke) &&
    (!route.cause || object.cause?.type === route.cause) &&
    (!route.reason || object.cause?.reason === route.reason) &&
    (!route.stuck || object.stuck) &&
    words.every((word) => searchText(object).includes(word));
}

/** @type {WeakMap<FleetObject, string>} */
const searchTexts = new WeakMap();

/** @param {FleetObject} object */
function searchText(object) {
  const { spoke, namespace, name, id, version, platform, cause } = object;
  const text =
    searchTexts.get(object) ??
    joined(" ", `${spoke}/${namespace}/${name}`, id, version, platform, cause?.type, cause?.reason).toLowerCase();
  searchTexts.set(object, text);
  return text;
}
