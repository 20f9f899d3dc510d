// Why an object has its health: the cause, then every condition.

import { h } from "../dom.js";
import { figure, joined } from "../format.js";
import { badge, elapsed, empty, panel, quoted } from "./parts.js";

/** @type {Record<string, string>} */
const OWNERS = {
  user: "For the cluster's owner to mend",
  operator: "For the service's operator to mend",
  cloud: "For the cloud provider to mend",
};
/** @type {Record<string, Health>} */
const FINDING_LOOKS = { fault: "unavailable", change: "progressing", advice: "degraded", unlisted: "unknown" };

/** @param {Detail} detail */
export function causeCard({ cause, health }) {
  if (!cause) return null;
  return h(
    "section.panel.verdict",
    { "data-key": "Cause", "data-health": health, "aria-label": "Cause" },
    h("header", {}, h("h2", {}, "Cause"), h("span.dim", {}, OWNERS[cause.owner ?? ""])),
    h("p.lead", {}, h("span.term", {}, `${cause.type}=${cause.status}`), " ", h("span.dim", {}, cause.reason)),
    quoted(cause.message),
  );
}

/** @param {Detail} detail */
export function conditionsPanel({ conditions, lastKnownConditions, stale }) {
  const all = lastKnownConditions ?? conditions;
  const [notable, ordinary] = [all.filter(({ shows }) => shows), all.filter(({ shows }) => !shows)];
  const folded = h("summary", {}, joined(" ", figure(ordinary.length), stale ? "were as expected" : "as expected"));
  return panel(
    stale ? "Last known conditions" : "Conditions",
    stale ? "not current" : notable.length > 1 && "likeliest cause first",
    all.length ? notable.map((condition) => conditionRow(condition, stale)) : empty("It reports none."),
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
  const look = isStale ? "unknown" : (FINDING_LOOKS[shows ?? ""] ?? "healthy");
  return h(
    "div.finding",
    { "data-key": type },
    badge(look, shows ?? "fine"),
    h("div", {}, h("span.term", {}, `${type}=${status}`), " ", h("span.dim", {}, reason), quoted(message)),
    elapsed(lastTransitionTime),
  );
}
