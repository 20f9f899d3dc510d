// Events, as the fleet's latest changes and as one object's timeline.

import { eventKey } from "../data/feed.js";
import { h } from "../dom.js";
import { joined, utc, utcClock, utcDay } from "../format.js";
import { href, objectHref } from "../route.js";
import { HeldRows } from "./hold.js";
import { badge, elapsed, empty, panel, quoted } from "./parts.js";

/** @type {Record<string, Health>} */
const SPOKE_STYLES = { live: "healthy", lost: "unknown", connecting: "progressing" };

/** @param {FleetEvent} event */
function subjectLink({ kind, spoke, namespace, name }) {
  if (kind && spoke && namespace && name)
    return h("a.name", { href: objectHref({ kind, spoke, namespace, name }) }, name);
  return spoke && h("a.name", { href: href({ spoke }) }, `spoke ${spoke}`);
}

/** @param {FleetEvent} event @returns {Child} */
function whatChanged({ change, type, from, to }) {
  const was = from && from !== to && h("span.dim", {}, ` was ${from}`);
  switch (change) {
    case "health":
      return [badge(to ?? "unknown"), was];
    case "spoke":
      return [badge(SPOKE_STYLES[to ?? ""] ?? "unknown", to ?? ""), was];
    case "condition":
      return [h("span.term", {}, to ? `${type}=${to}` : `${type} removed`), was];
    case "gap":
      return [badge("unknown", "gap"), from && h("span.dim", {}, ` from ${utc(from)}`, to && ` to ${utc(to)}`)];
    default:
      return h("span.term", {}, change);
  }
}

const feedRows = new HeldRows(".feed li", eventKey);

/** @param {Outcome<FleetEvent[]>} feed */
export function latestChanges({ value: events, error }) {
  const rows = feedRows
    .arrange(events ?? [], "")
    .slice(0, events?.length)
    .map(({ item: event }) =>
      h(
        "li",
        { "data-key": eventKey(event), title: joined(": ", event.type, event.reason, event.message?.slice(0, 300)) },
        elapsed(event.time),
        h("span.clip", {}, subjectLink(event) || event.message),
        h("span", {}, whatChanged({ ...event, from: null })),
      ),
    );
  const none = error ? `Cannot read events: ${error}.` : "No change was recorded in the last day.";
  return panel(
    "Latest changes",
    feedRows.isHeld && "held while you point",
    rows.length ? h("ol.feed", {}, rows) : empty(none),
  );
}

/** @param {Outcome<EventPage> | undefined} outcome @param {Route} route */
export function timeline(outcome, route) {
  if (!outcome?.value)
    return panel("Timeline", null, empty(outcome ? `Cannot read events: ${outcome.error}.` : "Loading…"));
  const { items, complete, continue: older } = outcome.value;
  const rows = items.map((event, at) => {
    const day = utcDay(event.time);
    const isNewDay = at === 0 || day !== utcDay(items[at - 1]?.time ?? 0);
    return [isNewDay && h("li.day", { "data-key": day }, day), timelineRow(event, route)];
  });
  return panel(
    "Timeline",
    "newest first, UTC",
    !complete && empty("Its spoke is not live, so changes may be missing."),
    items.length ? h("ol.timeline", {}, rows) : empty("No change has been recorded."),
    older && empty("Older changes: fleetwatch events"),
  );
}

/** @param {FleetEvent} event @param {Route} route */
function timelineRow(event, route) {
  const isOwn = event.name === route.name && (event.kind === "NodePool") === (route.kind === "NodePool");
  const why = joined(" ", event.change === "health" && event.type, event.reason);
  return h(
    "li",
    { "data-key": eventKey(event), "data-change": event.change },
    h("time", { datetime: event.time, title: utc(event.time) }, utcClock(event.time)),
    h(
      "div",
      {},
      h("div", {}, !isOwn && [subjectLink(event), " "], whatChanged(event), why && h("span.dim", {}, ` · ${why}`)),
      event.change !== "health" && quoted(event.message),
    ),
  );
}
