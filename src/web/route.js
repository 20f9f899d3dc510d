// The current view is stored in the URL's fragment, so every view is a plain link.

/** @type {Route} */
const HOME = {
  kind: "",
  spoke: "",
  namespace: "",
  name: "",
  q: "",
  health: "",
  cause: "",
  reason: "",
  stuck: "",
  rows: "",
};

/** @returns {Route} */
export function readRoute() {
  const given = new URLSearchParams(location.hash.slice(1));
  return { ...HOME, ...Object.fromEntries([...given].filter(([key]) => Object.hasOwn(HOME, key))) };
}

/** @param {Partial<Route>} route */
export function href(route) {
  return `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value))}`;
}

/** @param {Address} address */
export function objectHref({ kind, spoke, namespace, name }) {
  return href({ kind: kind === "NodePool" ? kind : "", spoke: spoke ?? "", namespace, name });
}

/** @param {Route} route @returns {Kind} */
export const kindOf = (route) => (route.kind === "NodePool" ? "NodePool" : "HostedCluster");

/** Whether the route is one object's page. @param {Route} route */
export const isDetail = (route) => Boolean(route.spoke && route.namespace && route.name);

/** @param {Route} route */
export const isFiltered = (route) => Boolean(route.q || route.health || route.spoke || route.cause || route.stuck);

/** @param {Route} route */
export const healthsOf = (route) => route.health.split(",").filter(Boolean);
