// One rollout's page.

import { h } from "../dom.js";
import { age, duration, formatNumber, joined, naturalOrder, plural, shortVersion, utc } from "../format.js";
import { FIXED_KEYS, POOL_KEYS, labelKeys } from "../keys.js";
import { KIND_LABELS, STATE_LABELS, countedNoun, rolloutKindOf, rolloutRouteError } from "../rollout.js";
import { href, kindOf, narrowed, objectHref, requirementsOf } from "../route.js";
import { chartPanel } from "./chart.js";
import { gateCard } from "./gate.js";
import { notice } from "./notices.js";
import { elapsed, empty, factList, panel, table } from "./parts.js";
import { failurePercent, progressBar, stateCounts, stateLabel } from "./progress.js";
import { partialCountsNotice } from "./rollouts.js";

const MAX_ROLLOUT_GROUPS = 100;

/** @param {State} state @param {string} back The overview's last URL. */
export function rolloutPage(state, back) {
  const { route, rollouts } = state;
  const detail = rollouts.detail?.value;
  const routeProblem = rolloutRouteError(route);
  const error = routeProblem ?? rollouts.detail?.error;
  const breadcrumb = [h("a", { href: back }, "Fleet"), h("a", { href: href({ view: "rollouts" }) }, "Rollouts")];
  const title = h("h1", { tabindex: -1 }, shortVersion(route.rollout));
  return [
    h("nav.trail", { "aria-label": "Breadcrumb" }, breadcrumb),
    h("div.headline", {}, title, h("p.dim", {}, KIND_LABELS[rolloutKindOf(route)]), rolloutChips(route)),
    detail && rolloutFacts(detail),
    h(
      "div.stack.sections",
      { "data-key": "gate" },
      detail && partialCountsNotice(detail),
      error && notice("error", "unknown", "Cannot show this rollout:", `${error}.`),
      !routeProblem && gateCard(state),
    ),
    detail &&
      h(
        "div.columns",
        { "data-key": "columns" },
        h("div.stack", {}, countsPanel(detail), chartPanel(detail.timeline), unfinishedPanel(detail, route)),
        h("div.stack", {}, failuresPanel(detail, route), groupsPanel(detail, state)),
      ),
  ];
}

/** Each removes its filter. @param {Route} route */
function rolloutChips(route) {
  /** @param {string} label @param {Partial<Route>} without */
  const chip = (label, without) => h("a.chip", { href: href({ ...route, ...without }), title: "Remove" }, label);
  const requirements = requirementsOf(route);
  return [
    route.spoke && chip(`spoke: ${route.spoke}`, { spoke: "" }),
    route.labelSelector && chip(`labels: ${route.labelSelector}`, { labelSelector: "" }),
    requirements.map((one) => chip(one, { where: requirements.filter((other) => other !== one).join("\n") })),
    route.soak && chip(`soak: ${route.soak}`, { soak: "" }),
  ];
}

/** @param {RolloutDetail} rollout */
function rolloutFacts({ kind, targeted, spokes, since, failed, failureRate, untouched, medianSeconds, p95Seconds }) {
  /** @param {number | null | undefined} rate @param {number} part @param {number} whole */
  const share = (rate, part, whole) => `${failurePercent(rate)} (${formatNumber(part)} of ${formatNumber(whole)})`;
  return factList([
    ["Targeted", `${plural(targeted, countedNoun(kind))} on ${plural(spokes, "spoke")}`],
    ["Failed", h("span", { "data-failing": failed > 0 }, share(failureRate, failed, targeted))],
    ["Failed among the untouched", share(untouched.failureRate, untouched.failed, untouched.total)],
    ["Median duration", typeof medianSeconds === "number" && duration(medianSeconds)],
    ["p95 duration", typeof p95Seconds === "number" && duration(p95Seconds)],
    ["Began", since && `${utc(since)}, ${age(since)} ago`],
  ]);
}

/** @param {RolloutDetail} rollout */
function countsPanel(rollout) {
  const { refused, stuck } = rollout;
  const parts = joined(", ", refused > 0 && `${refused} refused`, stuck > 0 && `${stuck} stuck`);
  const content = h("div.counts", {}, progressBar(rollout), stateCounts(rollout));
  return panel("Progress", parts && `of the failed: ${parts}`, content);
}

/** @param {Upgrade["cause"]} cause */
const causeTerm = (cause) => cause && h("span.term", {}, joined(": ", cause.type, cause.reason));

/** The overview's `kind` for this rollout's objects. @param {Route} route */
const listKind = (route) => (kindOf(route) === "NodePool" ? "NodePool" : "");

/** @param {RolloutDetail} rollout @param {Route} route */
function failuresPanel({ kind, causes, shared }, route) {
  if (!causes.length) return null;
  const factor = Object.entries(shared).map((pair) => pair.join("="));
  const rows = causes.map(({ failure, cause, count, incident }) =>
    h(
      "div.failure",
      {},
      h("b", {}, plural(count, countedNoun(kind))),
      h(
        "div",
        {},
        h("div", {}, causeTerm(cause) ?? "No fault is reported"),
        h("span.dim", {}, joined(" · ", failure, cause?.code, cause?.owner && `owner: ${cause.owner}`)),
        incident && [" · ", h("a", { href: href({ kind: listKind(route), incident }) }, `incident ${incident}`)],
      ),
    ),
  );
  const sharing = factor.length > 0 && empty("Shared factor: ", h("span.term", {}, factor.join(", ")));
  return panel("Why they failed", "most common first", rows, sharing);
}

/** Each value links to the same page for only those objects. @param {RolloutDetail} rollout @param {State} state */
function groupsPanel({ kind, groups }, { route, clusters, spokes }) {
  const by = route.by || "spoke";
  const labels = labelKeys([...clusters.values()].flat(), spokes);
  const keys = new Set([...FIXED_KEYS, ...(kind === "NodePool" ? POOL_KEYS : []), ...labels, by]);
  const options = [...keys].map((key) => h("option", { value: key, "data-key": key }, key));
  const all = (groups ?? []).flatMap((group) =>
    Object.entries(group.key).map(([key, value]) => ({ key, value, group })),
  );
  all.sort((a, b) => b.group.failed - a.group.failed || naturalOrder(a.value, b.value));
  const rows = all.slice(0, MAX_ROLLOUT_GROUPS).map(({ key, value, group }) => {
    const to = href(narrowed(route, key, value));
    return h(
      "a.rollout",
      { href: to, "data-key": to },
      h("b", {}, value || "none"),
      progressBar(group),
      stateCounts(group),
    );
  });
  return panel(
    "Progress by",
    h("select", { id: "rollout-by", "aria-label": "Key to group by" }, options),
    h("div.groups", {}, rows),
    all.length > rows.length && empty(`${formatNumber(all.length - rows.length)} more are not listed.`),
  );
}

/** @param {RolloutDetail} rollout @param {Route} route */
function unfinishedPanel({ objects, targeted, done, rolledBack }, route) {
  const total = targeted - done + rolledBack;
  if (!objects.length) return null;
  const rows = objects.map(({ spoke, namespace, name, state, failure, started, completed, health, paused, cause }) => {
    const to = objectHref({ kind: kindOf(route), spoke, namespace, name });
    /** @type {[string, ...Child[]]} */
    const row = [
      to,
      h("a.name", { href: to }, name),
      stateLabel(
        state,
        joined(
          ": ",
          STATE_LABELS[state],
          state === "done" ? health : failure !== "fault" && failure,
          paused && "paused",
        ),
      ),
      spoke,
      (completed ?? started) &&
        h("span.dim", {}, completed ? "completed " : "started ", elapsed(completed ?? started), " ago"),
      cause && h("div.clip", { title: joined(": ", cause.type, cause.reason) }, causeTerm(cause)),
    ];
    return row;
  });
  const extent = joined(" of ", formatNumber(objects.length), total > objects.length && formatNumber(total));
  return panel("To look at", extent, table("pools.upgrades", ["Name", "State", "Spoke", "Upgrade", "Cause"], rows));
}
