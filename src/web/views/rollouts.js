// Lists of rollouts: the overview's panel, and the page with all of them.

import { h } from "../dom.js";
import { age, formatNumber, joined, plural, shortVersion, truncatedList } from "../format.js";
import { KIND_LABELS, activeRollouts, countedNoun } from "../rollout.js";
import { href } from "../route.js";
import { HeldRows } from "./hold.js";
import { notice } from "./notices.js";
import { empty, panel } from "./parts.js";
import { failureRates, progressBar, stateCounts } from "./progress.js";

const MAX_OVERVIEW_ROLLOUTS = 3;

/** @param {Rollout} rollout */
const rolloutHref = ({ kind, targetVersion }) =>
  href({ rollout: targetVersion, kind: kind === "HostedCluster" ? "" : kind });

/** @type {HeldRows<Rollout>} */
const rolloutRows = new HeldRows(".active a.rollout", rolloutHref);

/** @param {Rollout} rollout */
function rolloutRow(rollout) {
  const { kind, targetVersion, targeted, since } = rollout;
  const size = joined(", ", kind === "Operator" && KIND_LABELS[kind], plural(targeted, countedNoun(kind)));
  return h(
    "a.rollout",
    { href: rolloutHref(rollout), "data-key": rolloutHref(rollout) },
    h("span.subject", {}, h("b", {}, shortVersion(targetVersion)), " ", h("span.dim", {}, size)),
    progressBar(rollout),
    stateCounts(rollout),
    failureRates(rollout),
    h("span.began.dim", {}, since && `began ${age(since)} ago`),
  );
}

/** @param {Rollout[]} rollouts @param {string} view */
const activeRows = (rollouts, view) =>
  h(
    "div.active",
    {},
    rolloutRows.arrange(rollouts, view).map(({ item }) => rolloutRow(item)),
  );

/** Says what the counts lack. @param {Coverage} coverage */
export function partialCountsNotice({ complete, missingShards, unknownSpokes }) {
  const lacks = joined(
    " ",
    unknownSpokes.length > 0 && `There is no current view of ${truncatedList(unknownSpokes, 5)}.`,
    missingShards.length > 0 && `No answer from shard ${truncatedList(missingShards.map(String), 8)}.`,
  );
  return !complete && notice("partial", "unknown", "These counts are partial.", lacks || "Spokes may be missing.");
}

/** The first of the active ones. @param {RolloutData} data */
export function rolloutsPanel({ list }) {
  if (!list) return null;
  if (!list.value) return panel("Rollouts", null, empty(`Cannot read rollouts: ${list.error}.`));
  const { items, complete } = list.value;
  const active = activeRollouts(items);
  return panel(
    "Rollouts",
    joined(", ", `${formatNumber(active.length)} active`, !complete && "counts are partial"),
    activeRows(active.slice(0, MAX_OVERVIEW_ROLLOUTS), "overview"),
    h("a.more", { href: href({ view: "rollouts" }) }, "All rollouts"),
  );
}

/** @param {State} state @param {string} back The overview's last URL. */
export function rolloutsPage({ rollouts: { list } }, back) {
  return [
    h("nav.trail", { "aria-label": "Breadcrumb" }, h("a", { href: back }, "Fleet")),
    h("div.headline", {}, h("h1", { tabindex: -1 }, "Rollouts")),
    h(
      "div.stack.sections",
      { "data-key": "list" },
      list?.value
        ? rolloutSections(list.value)
        : list
          ? notice("error", "unknown", "Cannot read rollouts:", `${list.error}.`)
          : empty("Loading…"),
    ),
  ];
}

/** @param {Reply<"rollouts">} page */
function rolloutSections(page) {
  const active = activeRollouts(page.items);
  const settled = page.items.filter((rollout) => !rollout.active);
  return [
    partialCountsNotice(page),
    panel(
      "Active",
      "unfinished, or with an upgrade in the last day",
      active.length ? activeRows(active, "all") : empty("No rollout is active."),
    ),
    settled.length > 0 && panel("Earlier", "versions that objects still have", settled.map(rolloutRow)),
    page.continue && empty(`Only the first ${formatNumber(page.items.length)} are listed.`),
  ];
}
