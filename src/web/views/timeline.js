// One object's timeline: a row for each update, between the times at which its spoke was not watched.

import { eventKey } from "../data/feed.js";
import { TIMELINE_EVENTS, foldUpdates, timelineLimit } from "../data/timeline.js";
import { h } from "../dom.js";
import { joined, plural, utc, utcClock, utcDay } from "../format.js";
import { href, kindOf } from "../route.js";
import { subjectLink, whatChanged } from "./events.js";
import { isMissingHistory } from "./notices.js";
import { empty, panel, quoted } from "./parts.js";

/** More updates of pools than this in a row are folded away. */
const MAX_POOL_ROWS = 3;

/** When the oldest event of a page was, if there are older ones. @param {EventPage | undefined} page */
const pageEnd = (page) => (page?.continue && page.items.at(-1)?.time) || null;

/** @param {Outcome<Timeline> | undefined} outcome @param {Route} route */
export function timeline(outcome, route) {
  const newest = route.until && h("a.more", { href: href({ ...route, until: "", rows: "" }) }, "Back to the newest");
  if (!outcome?.value)
    return panel("Timeline", null, newest, empty(outcome ? `Cannot read events: ${outcome.error}.` : "Loading…"));
  const { own, pools } = outcome.value;
  const ownEnd = pageEnd(own);
  const poolsEnd = pageEnd(pools);
  // Below the end of the cluster's own page, its pools' events would suggest that it did not change.
  const poolEvents = (pools?.items ?? []).filter(({ time }) => !ownEnd || Date.parse(time) >= Date.parse(ownEnd));
  const arePoolsCut = Boolean(poolsEnd) && poolEvents.length === pools?.items.length;
  // A page may end in the middle of an update, which the next page shows whole.
  const updates = [
    ...foldUpdates(own.items).slice(0, ownEnd ? -1 : undefined),
    ...foldUpdates(poolEvents).slice(0, arePoolsCut ? -1 : undefined),
  ];
  // A list's gap is recorded before what the list found.
  const gapsLast = (/** @type {Update} */ { lead }) => Number(lead.change === "gap");
  updates.sort((a, b) => Date.parse(b.lead.time) - Date.parse(a.lead.time) || gapsLast(a) - gapsLast(b));
  const end = arePoolsCut ? poolsEnd : ownEnd;
  const warnings = new Set([own, pools].flatMap((page) => page?.warnings ?? []));
  const isNotLive = !own.complete && (own.unknownSpokes.length > 0 || !own.warnings?.some(isMissingHistory));
  return panel(
    "Timeline",
    "newest first, UTC",
    newest,
    isNotLive && empty("Its spoke is not live, so changes may be missing."),
    [...warnings].map((warning) => empty(`Note: ${warning}.`)),
    updates.length ? h("ol.timeline", {}, timelineRows(updates, route)) : empty("No change has been recorded."),
    poolsEnd && arePoolsCut && empty(`Changes of its pools before ${utc(poolsEnd)} are not shown.`),
    end && h("a.more", { href: olderHref(route, end), "data-key": "older" }, "Show older changes"),
  );
}

/** @param {Route} route @param {string} end */
function olderHref(route, end) {
  const limit = timelineLimit(route);
  return href(limit < TIMELINE_EVENTS.most ? { ...route, rows: String(limit * 5) } : { ...route, until: end });
}

/** @param {Update[]} updates @param {Route} route */
function timelineRows(updates, route) {
  const isOfPool = (/** @type {Update} */ { lead }) => lead.kind === "NodePool" && kindOf(route) !== "NodePool";
  /** Each is one update, or updates of pools that follow each other on one day. @type {{day: string, first: Update, all: Update[]}[]} */
  const runs = [];
  for (const update of updates) {
    const run = runs.at(-1);
    const day = utcDay(update.lead.time);
    if (run?.day === day && isOfPool(run.first) && isOfPool(update)) run.all.push(update);
    else runs.push({ day, first: update, all: [update] });
  }
  return runs.map(({ day, first, all }, at) => {
    const rows = all.map((update) => updateRow(update, isOfPool(update)));
    const oldest = (all.at(-1) ?? first).lead;
    const summary = `${plural(all.length, "update")} of node pools, ${utcClock(oldest.time)} to ${utcClock(first.lead.time)}`;
    return [
      day !== runs[at - 1]?.day && h("li.day", { "data-key": day }, day),
      all.length > MAX_POOL_ROWS
        ? h(
            "li.folded",
            { "data-key": `pools ${eventKey(oldest)}` },
            h("details", {}, h("summary", {}, summary), h("ol", {}, rows)),
          )
        : rows,
    ];
  });
}

/** @param {Update} update @param {boolean} isOfPool */
function updateRow({ lead, conditions }, isOfPool) {
  const why = joined(" ", lead.change === "health" && lead.type, lead.reason);
  const isCondition = lead.change === "condition";
  const title = [
    (isOfPool || !lead.kind) && [subjectLink(lead), " "],
    !isCondition && [whatChanged(lead), why && h("span.dim", {}, ` · ${why}`)],
  ];
  const hasMessage = !isCondition && !conditions.some(({ message }) => message === lead.message);
  return h(
    "li",
    { "data-key": eventKey(lead), "data-change": lead.change },
    h("time", { datetime: lead.time, title: utc(lead.time) }, joined(" ", lead.relisted && "by", utcClock(lead.time))),
    h(
      "div",
      {},
      h("div", {}, title),
      lead.relisted && h("p.relisted", {}, "Found after a gap. It happened at some time in that gap."),
      hasMessage && quoted(lead.message),
      conditions.map(conditionChange),
    ),
  );
}

/** @param {FleetEvent} event */
function conditionChange(event) {
  const { time, lastTransitionTime: changed, reason, message } = event;
  const since = changed && `since ${utcDay(changed) === utcDay(time) ? "" : `${utcDay(changed)} `}${utcClock(changed)}`;
  const facts = joined(" · ", reason, since);
  return h("div.change", {}, whatChanged(event), facts && h("span.dim", {}, ` · ${facts}`), quoted(message));
}
