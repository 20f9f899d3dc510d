// The current view is stored in the URL's fragment, so every view is a plain link.

import { isKey } from "./keys.js";

/** @type {Route} */
const HOME = {
  view: "",
  rollout: "",
  soak: "",
  kind: "",
  spoke: "",
  namespace: "",
  name: "",
  q: "",
  health: "",
  cause: "",
  reason: "",
  fault: "",
  stuck: "",
  where: "",
  labelSelector: "",
  incident: "",
  by: "",
  month: "",
  since: "",
  until: "",
  objective: "",
  sortBy: "",
  rows: "",
  unknown: "",
};

/** @returns {Route} */
export function readRoute() {
  const given = new URLSearchParams(location.hash.slice(1));
  // These filters of the API are short for a `where`.
  const shorthands = ["version", "targetVersion", ...(given.has("name") ? [] : ["namespace"])];
  const pairs = [...given].filter(([key]) => !shorthands.includes(key));
  const requirements = [...given].filter(([key]) => shorthands.includes(key)).map((pair) => pair.join("="));
  const kind = given.get("kind") ?? "";
  const isOperator = Boolean(given.get("rollout")) && /^operators?$/i.test(kind);
  return {
    ...HOME,
    ...Object.fromEntries(pairs.filter(([key]) => Object.hasOwn(HOME, key))),
    kind: /^(np|nodepools?)$/i.test(kind) ? "NodePool" : isOperator ? "Operator" : "",
    spoke: given.getAll("spoke").join(),
    health: given.getAll("health").join().toLowerCase(),
    where: [...given.getAll("where"), ...requirements].join("\n"),
    unknown: pairs.find(([key]) => !Object.hasOwn(HOME, key))?.[0] ?? "",
  };
}

/** @param {Partial<Route>} route */
export function href(route) {
  const pairs = Object.entries({ ...route, unknown: "" }).flatMap(([key, values]) =>
    values.split("\n").map((value) => [key, value]),
  );
  return `#${new URLSearchParams(pairs.filter(([, value]) => value))}`;
}

/** @param {Address} address */
export function objectHref({ kind, spoke, namespace, name }) {
  return href({ kind: kind === "NodePool" ? kind : "", spoke: spoke ?? "", namespace, name });
}

/** @param {Route} route @returns {Kind} */
export const kindOf = (route) => (route.kind === "NodePool" ? "NodePool" : "HostedCluster");

/** @param {Route} route */
export const isReport = (route) => route.view === "report";

/** Whether the route is one object's page. @param {Route} route */
export const isDetail = (route) => Boolean(route.spoke && route.namespace && route.name) && !isReport(route);

/** Whether the route is one rollout's page. @param {Route} route */
export const isRollout = (route) => Boolean(route.rollout) && !isReport(route);

/** @param {Route} route */
export const isOverview = (route) =>
  !isDetail(route) && !isRollout(route) && !isReport(route) && route.view !== "rollouts";

/** @param {Route} route */
export const isFiltered = ({ q, health, spoke, cause, stuck, where, labelSelector, incident }) =>
  Boolean(q || health || spoke || cause || stuck || where || labelSelector || incident);

/** What is wrong with an overview's route. The daemon checks the values of its filters. @param {Route} route */
export function routeError(route) {
  if (route.unknown) return `there is no filter "${route.unknown}"`;
  if (route.view) return `there is no view "${route.view}"`;
  if (route.soak) return "only a rollout has a soak";
  if (route.month || route.since || route.until || route.objective || route.sortBy)
    return "only a report has a range, an objective or an order";
  return route.by && !isKey(route.by) ? `there is no key "${route.by}" to group by` : null;
}

/** An overview's filters, as parameters of the API. @param {Route} route @returns {Params<"names">} */
export function filtersOf(route) {
  const { q, spoke, cause, reason, fault, stuck, labelSelector, incident } = route;
  return {
    spoke,
    health: healthsOf(route).join(),
    cause,
    reason,
    ...(fault && { fault: fault === "true" }),
    ...(stuck && { stuck: stuck !== "false" }),
    incident,
    text: q.trim(),
    labelSelector,
    where: requirementsOf(route),
  };
}

/** Whether the route needs to know which clusters its filters match. @param {Route} route */
export const filtersClusters = (route) =>
  isOverview(route) && isFiltered(route) && kindOf(route) === "HostedCluster" && !routeError(route);

/** @param {Route} route */
export const requirementsOf = (route) => route.where.split("\n").filter(Boolean);

/** The same route with one more `where`. @param {Route} route @param {string} key @param {string} value @returns {Route} */
export function narrowed(route, key, value) {
  if (key === "spoke") return { ...route, spoke: value };
  return { ...route, where: [...new Set([...requirementsOf(route), `${key}=${value}`])].join("\n") };
}

/** @param {Route} route */
export const healthsOf = (route) => route.health.split(",").filter(Boolean);
