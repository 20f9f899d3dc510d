// Why an object has its health: the cause, then every condition.

import { h } from "../dom.js";
import { formatNumber, joined } from "../format.js";
import { badge, elapsed, empty, panel, quoted } from "./parts.js";

/** @type {Record<Schemas["Owner"], string>} */
const OWNERS = {
  user: "The cluster's owner can fix this",
  operator: "The service's operator can fix this",
  cloud: "The cloud provider can fix this",
};
/** @type {Record<Schemas["Finding"], Health>} */
const FINDING_STYLES = { fault: "unavailable", change: "progressing", advice: "degraded", unlisted: "unknown" };

/** @param {Detail} detail */
export function causeCard({ cause, health }) {
  if (!cause) return null;
  const blame = [cause.code && `Code: ${cause.code}`, cause.owner && OWNERS[cause.owner]].filter(Boolean).join(" · ");
  return h(
    "section.panel.verdict",
    { "data-key": "Cause", "data-health": health, "aria-label": "Cause" },
    h("header", {}, h("h2", {}, "Cause"), h("span.dim", {}, blame)),
    h("p.lead", {}, h("span.term", {}, `${cause.type}=${cause.status}`), " ", h("span.dim", {}, cause.reason)),
    quoted(cause.message),
  );
}

/** @param {Detail} detail */
export function conditionsPanel({ conditions, lastKnownConditions, stale }) {
  const all = lastKnownConditions ?? conditions;
  const notable = all.filter(({ shows }) => shows);
  const ordinary = all.filter(({ shows }) => !shows);
  const folded = h(
    "summary",
    {},
    joined(" ", formatNumber(ordinary.length), stale ? "were as expected" : "as expected"),
  );
  return panel(
    stale ? "Last known conditions" : "Conditions",
    stale ? "not current" : notable.length > 1 && "most likely cause first",
    all.length ? notable.map((condition) => conditionRow(condition, stale)) : empty("No conditions are reported."),
    ordinary.length > 0 &&
      h(
        "details",
        {},
        folded,
        ordinary.map((condition) => conditionRow(condition, stale)),
      ),
  );
}

/** @param {Condition} condition @param {boolean} isStale */
function conditionRow({ type, status, reason, message, lastTransitionTime, shows }, isStale) {
  const style = isStale ? "unknown" : shows ? (FINDING_STYLES[shows] ?? "unknown") : "healthy";
  return h(
    "div.finding",
    { "data-key": type },
    badge(style, shows ?? "fine"),
    h("div", {}, h("span.term", {}, `${type}=${status}`), " ", h("span.dim", {}, reason), quoted(message)),
    elapsed(lastTransitionTime),
  );
}
