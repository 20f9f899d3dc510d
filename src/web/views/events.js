// Events in words, and the fleet's latest changes.

import { eventKey, foldStarts, isStart } from "../data/feed.js";
import { h } from "../dom.js";
import { duration, joined, plural, truncatedList, utc } from "../format.js";
import { href, objectHref } from "../route.js";
import { HeldRows } from "./hold.js";
import { badge, elapsed, empty, panel } from "./parts.js";

/** @type {Record<string, Health>} */
const SPOKE_STYLES = { live: "healthy", lost: "unknown", connecting: "progressing" };

/** @param {FleetEvent} event */
export function subjectLink({ kind, spoke, namespace, name }) {
  if (kind && spoke && namespace && name)
    return h("a.name", { href: objectHref({ kind, spoke, namespace, name }) }, name);
  return spoke && h("a.name", { href: href({ spoke }) }, `spoke ${spoke}`);
}

/** @param {FleetEvent} event @returns {Child} */
export function whatChanged({ change, type, from, to }) {
  const was = from && from !== to && h("span.dim", {}, ` was ${from}`);
  switch (change) {
    case "health":
      return [badge(to ?? "unknown"), was];
    case "spoke":
      return [badge(SPOKE_STYLES[to ?? ""] ?? "unknown", to ?? ""), was];
    case "condition":
      return [h("span.term", {}, to ? `${type}=${to}` : `${type} removed`), was];
    case "gap": {
      const length = from && to && ` of ${duration((Date.parse(to) - Date.parse(from)) / 1000)}`;
      return [badge("unknown", "gap"), from && h("span.dim", {}, length, ` from ${utc(from)}`)];
    }
    case "created":
      return badge("provisioning", change);
    case "deleted":
      return badge("deleting", change);
    default:
      return h("span.term", {}, change);
  }
}

const feedRows = new HeldRows(".feed li", (/** @type {FeedRow} */ { event }) => eventKey(event));

/** @param {FeedRow} row */
function feedRow({ event, spokes, isRestart }) {
  const { time, kind, spoke, type, reason, message, relisted } = event;
  const key = eventKey(event);
  if (isStart(event)) {
    const watched = spokes.length > 1 ? plural(spokes.length, "spoke") : spoke;
    return h(
      "li",
      { "data-key": key, title: `It began to watch ${truncatedList(spokes, 20)}` },
      elapsed(time),
      h("div", {}, "fleetwatch", h("div.clip.dim", {}, watched)),
      h("span", {}, badge("progressing", isRestart ? "restarted" : "started")),
    );
  }
  return h(
    "li",
    {
      "data-key": key,
      title: joined(": ", kind && spoke, relisted && "found after a gap", type, reason, message?.slice(0, 300)),
    },
    elapsed(time),
    h("div", {}, h("div.clip", {}, subjectLink(event) || message), kind && h("div.clip.dim", {}, spoke)),
    h("span", {}, whatChanged({ ...event, from: null })),
  );
}

/** @param {Outcome<FleetEvent[]>} feed */
export function latestChanges({ value: events, error }) {
  const wanted = foldStarts(events ?? []);
  const rows = feedRows
    .arrange(wanted, "")
    .slice(0, wanted.length)
    .map(({ item }) => feedRow(item));
  const none = error ? `Cannot read events: ${error}.` : "No change was recorded in the last day.";
  return panel(
    "Latest changes",
    feedRows.isHeld && "held while you point",
    rows.length ? h("ol.feed", {}, rows) : empty(none),
  );
}
