// The headline, and the counts that are also filters.

import { h } from "../dom.js";
import { formatNumber, joined, plural } from "../format.js";
import { HEALTHS, total } from "../health.js";
import { healthsOf, href, isFiltered, kindOf, requirementsOf } from "../route.js";
import { glyph } from "./parts.js";

/** The worst state in a few words. An incomplete answer is never reported as healthy. @param {Fleet} fleet */
export function headline({ hostedClusters: counts, complete }) {
  const bad = HEALTHS.slice(0, 3).filter((health) => counts[health] > 0);
  const parts = bad.map(
    (health, at) => `${at ? formatNumber(counts[health]) : plural(counts[health], "cluster")} ${health}`,
  );
  if (parts.length) return parts.join(", ");
  if (!complete) return "Part of the fleet is unknown";
  if (!total(counts)) return "No clusters";
  return counts.healthy === total(counts) ? "Every cluster is healthy" : "No cluster is unavailable or degraded";
}

/** @param {Fleet} fleet @param {Route} route @param {number} stuck How many clusters are stuck. */
export function summary(fleet, route, stuck) {
  const { live, lost, connecting } = fleet.spokes;
  const size = joined(
    " · ",
    plural(total(fleet.hostedClusters), "cluster"),
    plural(total(fleet.nodePools), "node pool"),
    `${formatNumber(live)} of ${plural(live + lost + connecting, "spoke")} live`,
  );
  const isPools = kindOf(route) === "NodePool";
  const counts = isPools ? fleet.nodePools : fleet.hostedClusters;
  const chosen = healthsOf(route);
  const tiles = HEALTHS.map((health) => {
    const isOn = chosen.includes(health);
    const toggled = isOn ? chosen.filter((other) => other !== health) : [...chosen, health];
    return tile(health, counts[health], isOn, { ...route, health: toggled.join() });
  });
  if (!isPools)
    tiles.splice(2, 0, tile("stuck", stuck, Boolean(route.stuck), { ...route, stuck: route.stuck ? "" : "true" }));
  return [
    h("div.headline", {}, h("h1", {}, headline(fleet)), h("p.dim", {}, size)),
    h("nav.tiles", { "aria-label": `Filter ${isPools ? "node pools" : "clusters"} by health` }, tiles),
  ];
}

/** @param {string} health @param {number} count @param {boolean} isOn @param {Route} to */
function tile(health, count, isOn, to) {
  const attributes = {
    href: href(to),
    "data-key": health,
    "data-health": health,
    "data-zero": !count,
    "aria-current": isOn,
  };
  return h(
    "a.tile",
    attributes,
    h("b", {}, formatNumber(count)),
    " ",
    h("span", {}, glyph(health), health, to.kind && " pools"),
  );
}

/** The active filters, each a link that removes it. @param {Route} route */
export function activeFilters(route) {
  /** @type {[string, string, Partial<Route>][]} */
  const filters = [
    ["incident", route.incident, { incident: "" }],
    ["search", route.q, { q: "" }],
    ["health", healthsOf(route).join(", "), { health: "" }],
    ["spoke", route.spoke, { spoke: "" }],
    ["cause", joined(" ", route.cause, route.reason), { cause: "", reason: "", fault: "" }],
    ["labels", route.labelSelector, { labelSelector: "" }],
    ["only", route.stuck && (route.stuck === "false" ? "not stuck" : "stuck"), { stuck: "" }],
  ];
  for (const requirement of requirementsOf(route))
    filters.push([
      "where",
      requirement,
      {
        where: requirementsOf(route)
          .filter((other) => other !== requirement)
          .join("\n"),
      },
    ]);
  const chips = filters.map(
    ([name, value, cleared]) =>
      value && h("a.chip", { href: href({ ...route, ...cleared }), title: "Remove this filter" }, `${name}: ${value}`),
  );
  return isFiltered(route) && [chips, h("a", { href: href({ kind: route.kind, by: route.by }) }, "Clear filters")];
}
