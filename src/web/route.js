// The current view is stored in the URL's fragment, so every view is a plain link.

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

/** Whether it has a filter that only the daemon can apply. @param {Route} route */
export const hasSelection = ({ where, labelSelector, incident }) => Boolean(where || labelSelector || incident);

/** @param {Route} route */
export const isFiltered = (route) =>
  Boolean(route.q || route.health || route.spoke || route.cause || route.stuck) || hasSelection(route);

/** @param {Route} route */
export const requirementsOf = (route) => route.where.split("\n").filter(Boolean);

/** The same route with one more `where`. @param {Route} route @param {string} key @param {string} value @returns {Route} */
export function narrowed(route, key, value) {
  if (key === "spoke") return { ...route, spoke: value };
  return { ...route, where: [...new Set([...requirementsOf(route), `${key}=${value}`])].join("\n") };
}

/** @param {Route} route */
export const healthsOf = (route) => route.health.split(",").filter(Boolean);
