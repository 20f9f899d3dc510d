// The list under the map: what needs a look, or what the filters match.

import { h } from "../dom.js";
import { figure, plural } from "../format.js";
import { byUrgency } from "../health.js";
import { href, isFiltered, kindOf, objectHref } from "../route.js";
import { causeLine, elapsed, empty, nodesOf, table, verdict, versionOf } from "./parts.js";

const ROWS = 50;

/**
 * @param {Route} route
 * @param {Outcome<FleetObject[]> | undefined} found
 * @param {{isCut: boolean, isComplete: boolean}} extent
 */
export function objectList(route, found, { isCut, isComplete }) {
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
  const count = found?.value && `${isCut ? "at least " : ""}${plural(found.value.length, noun)}`;
  const heading = h(
    "header",
    {},
    h("h2", {}, isFiltered(route) ? "Matches" : "Not healthy"),
    h("span.dim", { role: "status" }, count, isCut && "; filter to see the rest"),
    h("nav.tabs", { "aria-label": "Kind" }, tab("", "Clusters"), tab("NodePool", "Node pools")),
  );
  if (!found?.value) return [heading, empty(found ? `Cannot list them: ${found.error}.` : "Loading…")];
  if (found.value.length) return [heading, rowsOf(route, found.value)];
  const none = isFiltered(route) ? `No ${noun} matches` : `No ${noun} needs a look`;
  return [heading, empty(none, isComplete ? "." : " among those that can be seen. Part of the fleet cannot.")];
}

/** @param {Route} route @param {FleetObject[]} objects */
function rowsOf(route, objects) {
  const isPools = kindOf(route) === "NodePool";
  const most = Math.max(ROWS, Number(route.rows) || 0);
  const shown = objects.toSorted(byUrgency).slice(0, most);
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
        h("a.quiet", { href: href({ ...route, spoke: object.spoke }), title: object.spoke }, object.spoke),
        isPools ? nodesOf(object) : versionOf(object),
        causeLine(object),
      ]),
    ),
    rest > 0 &&
      h("a.more", { href: href({ ...route, rows: String(most + 4 * ROWS) }) }, `Show more (${figure(rest)} left)`),
  ];
}
