// Applies a route's filters to the clusters that the page holds, so that typing needs no request.
// The daemon applies `where`, `labelSelector` and `incident`, and all filters of pools. Its `text` has the same rules as the search.

import { joined } from "./format.js";
import { HEALTHS } from "./health.js";
import { isKey, valueOf } from "./keys.js";
import { healthsOf, objectHref } from "./route.js";

/** What is wrong with a route, as far as the page can tell by itself. @param {Route} route */
export function routeError(route) {
  if (route.unknown) return `there is no filter "${route.unknown}"`;
  if (route.view) return `there is no view "${route.view}"`;
  if (route.soak) return "only a rollout has a soak";
  if (route.month || route.since || route.until || route.objective || route.sortBy)
    return "only a report has a range, an objective or an order";
  const wrong = healthsOf(route).find((health) => !isHealth(health));
  if (wrong) return `there is no health "${wrong}"; the values are ${HEALTHS.join(", ")}`;
  return route.by && !isKey(route.by) ? `there is no key "${route.by}" to group by` : null;
}

/** @param {string} word */
const isHealth = (word) => HEALTHS.some((health) => health === word);

/** @param {Route} route @param {Set<string> | undefined} selected @returns {(object: FleetObject) => boolean} */
export function matcher(route, selected) {
  const healths = healthsOf(route);
  const words = route.q
    .toLowerCase()
    .split(/[\s→]+/)
    .filter(Boolean);
  return (object) =>
    (!healths.length || healths.includes(object.health)) &&
    (!route.spoke || isOnSpoke(route, object.spoke ?? "")) &&
    (!route.cause ||
      route.cause
        .toLowerCase()
        .split(",")
        .includes(object.cause?.type.toLowerCase() ?? "")) &&
    (!route.reason ||
      (object.cause?.shortReason ?? object.cause?.reason)?.toLowerCase() === route.reason.toLowerCase()) &&
    (!route.fault || String(object.cause?.fault ?? route.fault) === route.fault) &&
    (!route.stuck || object.stuck === (route.stuck !== "false")) &&
    (!selected || selected.has(objectHref(object))) &&
    words.every((word) =>
      isHealth(word)
        ? object.health === word
        : searchText(object)[word.includes("=") ? "pairs" : "values"].includes(word),
    );
}

/** @param {Route} route @param {string} spoke */
export const isOnSpoke = (route, spoke) => route.spoke === spoke || route.spoke.split(",").includes(spoke);

/** @type {WeakMap<FleetObject, {values: string, pairs: string}>} */
const searchTexts = new WeakMap();

/** What an object shows, without the keys of its attributes and labels, and with them. @param {FleetObject} object */
function searchText(object) {
  const known = searchTexts.get(object);
  if (known) return known;
  const { spoke, namespace, name, id, version, platform, health, stuck, paused, silenced, cause } = object;
  const common = joined(
    " ",
    ...[`${spoke}/${namespace}/${name}`, id, version, platform, health],
    ...[stuck && "stuck", paused && "paused", silenced && "silenced"],
    ...(cause ? [`${cause.type}=${cause.status}`, cause.reason, cause.message, cause.code, cause.owner] : []),
  );
  const labels = Object.entries(object.labels).map(([key, value]) => `label:${key}=${value}`);
  const ofVerdict = ["health", "cause", "code", "owner"].map((key) => `${key}=${valueOf(object, key)}`);
  const pairs = [...ofVerdict, ...Object.entries(object.attributes).map((pair) => pair.join("=")), ...labels];
  const attributes = Object.values(object.attributes).filter((value) => value !== "true" && value !== "false");
  const text = {
    values: [common, ...attributes, ...Object.values(object.labels)].join(" ").toLowerCase(),
    pairs: [common, ...pairs].join(" ").toLowerCase(),
  };
  searchTexts.set(object, text);
  return text;
}
