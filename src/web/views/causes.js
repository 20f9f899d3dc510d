// The top causes, each a link to the objects that share it.

import { h } from "../dom.js";
import { formatNumber, joined, plural } from "../format.js";
import { HEALTHS } from "../health.js";
import { href, kindOf } from "../route.js";
import { empty, glyph, panel } from "./parts.js";

const MAX_CAUSES = 6;
/** Pools' causes come after clusters' faults, and before operations in progress. */
const POOL_RANK = HEALTHS.indexOf("degraded") + 0.5;

/**
 * Worst first, so that many upgrades cannot hide one outage.
 * @param {Fleet} fleet
 * @param {FleetObject[]} clusters
 * @param {Route} route
 */
export function topCauses({ causes, complete }, clusters, route) {
  /** @type {Map<string, number>} */
  const worst = new Map();
  for (const { cause, health } of clusters) {
    const key = cause && `${cause.type} ${cause.reason}`;
    if (key) worst.set(key, Math.min(worst.get(key) ?? Infinity, HEALTHS.indexOf(health)));
  }
  /** @param {CauseGroup} group */
  const rank = ({ kind, type, reason }) =>
    kind === "NodePool" ? POOL_RANK : (worst.get(`${type} ${reason}`) ?? HEALTHS.length);
  const ranked = causes.toSorted((a, b) => rank(a) - rank(b)).slice(0, 100);
  const rows = ranked.map((group) => causeRow(group, HEALTHS[rank(group)], route));
  const rest = rows.splice(MAX_CAUSES);
  return panel(
    "Top causes",
    complete ? "worst first" : "on live spokes only",
    rows.length ? rows : empty(complete ? "None." : "None on the live spokes."),
    rest.length > 0 && h("details", {}, h("summary", {}, `${formatNumber(rest.length)} more`), rest),
  );
}

/** @param {CauseGroup} group @param {Health | undefined} health The worst health that it causes. @param {Route} route */
function causeRow({ kind, type, reason, count, spokes }, health, route) {
  const isPool = kind === "NodePool";
  const isOn = kindOf(route) === kind && route.cause === type && route.reason === reason;
  const to = href(isOn ? {} : { kind: isPool ? kind : "", cause: type, reason });
  const where = spokes.length > 2 ? plural(spokes.length, "spoke") : spokes.join(", ");
  return h(
    "a.cause",
    { href: to, "data-key": `${kind} ${type} ${reason}`, "aria-current": isOn },
    health ? glyph(health) : h("i.hollow"),
    h("span.clip.term", {}, type),
    h("span", {}, h("b", {}, formatNumber(count)), isPool && h("span.dim", {}, count === 1 ? " pool" : " pools")),
    h("span.clip.dim", { title: joined(": ", reason, spokes.join(", ")) }, joined(" · ", reason, where)),
  );
}
