// The list under the map: the objects that are not healthy, or those that match the filters.

import { h } from "../dom.js";
import { formatNumber, plural } from "../format.js";
import { byUrgency } from "../health.js";
import { href, isFiltered, kindOf, objectHref } from "../route.js";
import { causeLine, elapsed, empty, nodesOf, table, verdict, versionOf } from "./parts.js";

const ROWS = 50;

/**
 * @param {Route} route
 * @param {Outcome<FleetObject[]> | undefined} found
 * @param {{isTruncated: boolean, isComplete: boolean}} extent
 */
export function objectList(route, found, { isTruncated, isComplete }) {
  const isPools = kindOf(route) === "NodePool";
  const noun = isPools ? "node pool" : "cluster";
  /** @param {string} kind @param {string} label */
  const tab = (kind, label) => {
    const isOn = Boolean(kind) === isPools;
    return h(
      "a",
      { href: href(isOn ? route : { ...route, kind, cause: "", reason: "", rows: "" }), "aria-current": isOn },
      label,
    );
  };
  const count = found?.value && `${isTruncated ? "at least " : ""}${plural(found.value.length, noun)}`;
  const heading = h(
    "header",
    {},
    h("h2", {}, isFiltered(route) ? "Matches" : "Not healthy"),
    h("span.dim", { role: "status" }, count, isTruncated && "; filter to see the rest"),
    h("nav.tabs", { "aria-label": "Kind" }, tab("", "Clusters"), tab("NodePool", "Node pools")),
  );
  if (!found?.value) return [heading, empty(found ? `Cannot read the list: ${found.error}.` : "Loading…")];
  if (found.value.length) return [heading, rowsOf(route, found.value)];
  const none = isFiltered(route) ? `No ${noun} matches` : `No ${noun} needs attention`;
  return [heading, empty(none, isComplete ? "." : " on the live spokes. Part of the fleet is unknown.")];
}

/** @param {Route} route @param {FleetObject[]} objects */
function rowsOf(route, objects) {
  const isPools = kindOf(route) === "NodePool";
  const max = Math.max(ROWS, Number(route.rows) || 0);
  const shown = objects.toSorted(byUrgency).slice(0, max);
  const rest = objects.length - shown.length;
  return [
    table(
      "objects",
      ["Name", "Health", "For", "Spoke", isPools ? "Nodes" : "Version", "Cause"],
      shown.map((object) => [
        objectHref(object),
        h("a.name", { href: objectHref(object), title: `${object.namespace}/${object.name}` }, object.name),
        verdict(object),
        elapsed(object.since),
        h("a.quiet", { href: href({ ...route, spoke: object.spoke ?? "" }), title: object.spoke }, object.spoke),
        isPools ? nodesOf(object) : versionOf(object),
        causeLine(object),
      ]),
    ),
    rest > 0 &&
      h("a.more", { href: href({ ...route, rows: String(max + 4 * ROWS) }) }, `Show more (${formatNumber(rest)} left)`),
  ];
}
