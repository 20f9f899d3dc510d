// The top causes, each a link to the objects that share it.

import { h } from "../dom.js";
import { formatNumber, joined, naturalOrder, plural } from "../format.js";
import { HEALTHS } from "../health.js";
import { href, kindOf } from "../route.js";
import { HeldRows } from "./hold.js";
import { empty, glyph, panel } from "./parts.js";

const MAX_CAUSES = 6;

/** @param {CauseGroup} group */
const causeKey = ({ kind, type, reason, fault }) => `${kind} ${type} ${reason} ${fault}`;
const causeRows = new HeldRows(".cause", causeKey);

/** Faults, worst first. What installs and changes wait for is folded away. @param {Fleet} fleet @param {Route} route */
export function topCauses({ causes, complete }, route) {
  /** @param {boolean} fault */
  const those = (fault) => causes.filter((group) => group.fault === fault).slice(0, 100);
  const held = causeRows.arrange([...those(true), ...those(false)], "");
  /** @param {boolean} fault */
  const rowsOf = (fault) =>
    held
      .filter(({ item }) => item.fault === fault)
      .map(({ item, hasLeft }) => causeRow(hasLeft ? { ...item, count: 0 } : item, route));
  const faults = rowsOf(true);
  const changes = rowsOf(false);
  /** @param {string} key @param {string} label @param {Child[]} rows */
  const folded = (key, label, rows) =>
    rows.length > 0 && h("details", { "data-key": key }, h("summary", {}, label), rows);
  const rest = faults.splice(MAX_CAUSES);
  return panel(
    "Top causes",
    complete ? "worst first" : "on live spokes only",
    faults.length ? faults : empty(complete ? "No faults." : "No faults on the live spokes."),
    folded("faults", `${formatNumber(rest.length)} more`, rest),
    folded("changes", `${plural(changes.length, "ordinary change")} under way`, changes),
  );
}

/** @param {CauseGroup} group @param {Route} route */
function causeRow(group, route) {
  const { kind, type, reason, fault, count, health, silenced, spokes } = group;
  const isPool = kind === "NodePool";
  const isOn =
    kindOf(route) === kind && route.cause === type && route.reason === reason && route.fault === String(fault);
  const to = href({
    by: route.by,
    ...(!isOn && { kind: isPool ? kind : "", cause: type, reason, fault: String(fault) }),
  });
  const where = spokes.length > 2 ? plural(spokes.length, "spoke") : spokes.toSorted(naturalOrder).join(", ");
  return h(
    "a.cause",
    { href: to, "data-key": causeKey(group), "aria-current": isOn },
    glyph(HEALTHS.find((value) => health[value] > 0) ?? "unknown"),
    h("span.clip.term", {}, type),
    h("span", {}, h("b", {}, formatNumber(count)), isPool && h("span.dim", {}, count === 1 ? " pool" : " pools")),
    h(
      "span.clip.dim",
      { title: joined(": ", reason, spokes.join(", ")) },
      joined(" · ", reason, where, silenced > 0 && `${formatNumber(silenced)} silenced`),
    ),
  );
}
