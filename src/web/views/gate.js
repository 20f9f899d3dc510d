// The gate's decision on a rollout's page.

import { h } from "../dom.js";
import { utcClock } from "../format.js";
import { gateCommand } from "../rollout.js";
import { badge } from "./parts.js";

/** The health whose colour and symbol each decision has. @type {Record<Gate["decision"], Health>} */
const DECISION_HEALTHS = { go: "healthy", wait: "progressing", stop: "unavailable", unknown: "unknown" };

/** As for the command, no answer is `unknown`. @param {State} state */
export function gateCard({ route, rollouts: { gate, readAt }, connectionError }) {
  const answer = connectionError ? undefined : gate?.value;
  const error = connectionError ?? gate?.error;
  const decision = answer?.decision ?? "unknown";
  const reasons = answer?.reasons ?? [error ? `There is no current answer from fleetwatch: ${error}.` : "Asking…"];
  const limits = route.soak ? `a soak of ${route.soak}` : "the default thresholds";
  return h(
    "section.panel.verdict.gate",
    { "data-key": "Gate", "aria-label": "Gate", "data-health": DECISION_HEALTHS[decision] },
    h(
      "header",
      {},
      h("h2", {}, "Gate"),
      h("span.dim", {}, `with ${limits}`, answer && readAt ? `, as of ${utcClock(readAt)} UTC` : null),
    ),
    h("p.decision", { role: "status" }, badge(DECISION_HEALTHS[decision], decision)),
    h(
      "ul.reasons",
      {},
      reasons.map((reason) => h("li", {}, reason)),
    ),
    h("p.command", {}, h("code.term", {}, gateCommand(route))),
  );
}
