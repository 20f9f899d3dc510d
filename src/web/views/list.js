// The list under the map: the objects that are not healthy, or those that match the filters.

import { h } from "../dom.js";
import { formatNumber, plural } from "../format.js";
import { byUrgency } from "../health.js";
import { POOL_KEYS } from "../keys.js";
import { href, isFiltered, kindOf, objectHref, requirementsOf } from "../route.js";
import { HeldRows } from "./hold.js";
import { causeLine, elapsed, empty, nodesOf, table, verdict, versionOf } from "./parts.js";

const ROWS = 50;
/** @type {HeldRows<FleetObject>} */
const listRows = new HeldRows("#list tbody tr", (object) => objectHref(object));

/**
 * @param {Route} route
 * @param {Outcome<FleetObject[]> | undefined} found
 * @param {{isTruncated: boolean, isComplete: boolean, isSearching: boolean, all: FleetObject[]}} extent `all` also has objects that do not match.
 */
export function objectList(route, found, { isTruncated, isComplete, isSearching, all }) {
  const isPools = kindOf(route) === "NodePool";
  const noun = isPools ? "node pool" : "cluster";
  // Clusters have none of the keys that are for pools.
  const where = requirementsOf(route)
    .filter((requirement) => !POOL_KEYS.some((key) => requirement.startsWith(key)))
    .join("\n");
  /** @param {string} kind @param {string} label */
  const tab = (kind, label) => {
    const isOn = Boolean(kind) === isPools;
    return h(
      "a",
      {
        href: href(isOn ? route : { ...route, kind, cause: "", reason: "", fault: "", incident: "", where, rows: "" }),
        "aria-current": isOn,
      },
      label,
    );
  };
  const count = found?.value && `${isTruncated ? "at least " : ""}${plural(found.value.length, noun)}`;
  const max = Math.max(ROWS, Number(route.rows) || 0);
  // The rows of an earlier search must not be held when the answer to this one comes.
  const view = isSearching ? "" : href(route);
  const rows = listRows.arrange(found?.value?.toSorted(byUrgency).slice(0, max) ?? [], view);
  const heading = h(
    "header",
    {},
    h("h2", {}, isFiltered(route) ? "Matches" : "Not healthy"),
    h("span.dim", { role: "status" }, count, isTruncated && "; filter to see the rest"),
    listRows.isHeld && h("span.dim.held", {}, "order held while you point"),
    h("nav.tabs", { "aria-label": "Kind" }, tab("", "Clusters"), tab("NodePool", "Node pools")),
  );
  if (!found?.value) return [heading, empty(found ? `Cannot read the list: ${found.error}.` : "Loading…")];
  const rest = found.value.length - max;
  const more = href({ ...route, rows: String(max + 4 * ROWS) });
  const columns = ["Name", "Health", "For", "Spoke", ...(isPools ? ["Nodes"] : []), "Version", "Cause"];
  /** @param {FleetObject} object */
  const present = (object) =>
    all.find((other) => other.name === object.name && objectHref(other) === objectHref(object));
  if (rows.length)
    return [
      heading,
      table(
        "objects",
        columns,
        rows.map(({ item, hasLeft }) => objectRow(route, item, hasLeft ? present(item) : item)),
      ),
      rest > 0 && h("a.more", { href: more }, `Show more (${formatNumber(rest)} left)`),
    ];
  const none = isFiltered(route) ? `No ${noun} matches` : `No ${noun} needs attention`;
  return [heading, empty(none, isComplete ? "." : " on the live spokes. Part of the fleet is unknown.")];
}

/**
 * @param {Route} route
 * @param {FleetObject} object
 * @param {FleetObject | undefined} current Its present state, which is not known for a row that is only being held.
 * @returns {[string, ...Child[]]}
 */
function objectRow(route, object, current) {
  const { spoke, namespace, name, kind } = object;
  return [
    objectHref(object),
    h("a.name", { href: objectHref(object), title: `${namespace}/${name}` }, name),
    current ? verdict(current) : h("span.dim", {}, "no longer listed"),
    elapsed(current?.since),
    h("a.quiet", { href: href({ ...route, spoke: spoke ?? "" }), title: spoke }, spoke),
    ...(kind === "NodePool" ? [current && nodesOf(current)] : []),
    current && h("span.version", {}, versionOf(current)),
    current && causeLine(current),
  ];
}
