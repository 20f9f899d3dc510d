// The latest changes of clusters and of spokes.

import { getJson } from "./api.js";

const FEED_LENGTH = 12;
/** A restart makes two events for each spoke, which become one row. */
const FEED_SPOKE_EVENTS = 1000;
/** Spokes that came into view within this many milliseconds of each other belong to one start. */
const START_SPAN = 60_000;
const CLUSTER_CHANGES = ["health", "created", "deleted"];

/** @param {FleetEvent} event */
export const isFeedEvent = ({ change, kind }) =>
  !kind || (kind === "HostedCluster" && CLUSTER_CHANGES.includes(change));

/** A shard began to watch the spoke, mostly because the shard started. @param {FleetEvent} event */
export const isStart = ({ change, from, to }) => change === "spoke" && from === "connecting" && to === "live";

/** Identifies an event. Its `id` can differ between a list and the stream. @param {FleetEvent} event */
export function eventKey({ time, change, kind, spoke, namespace, name, type, from, to }) {
  return JSON.stringify([time, change, kind, spoke, namespace, name, type, from, to]);
}

/** The events that the feed may need, newest first. @param {FleetEvent[]} events */
export function newest(events) {
  const unique = [...new Map(events.map((event) => [eventKey(event), event])).values()];
  unique.sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  const room = { clusters: FEED_LENGTH, spokes: FEED_SPOKE_EVENTS };
  return unique.filter(({ kind }) => room[kind ? "clusters" : "spokes"]-- > 0);
}

/** One row for each event, but one for all the spokes of a start. @param {FleetEvent[]} events @returns {FeedRow[]} */
export function foldStarts(events) {
  const moment = (/** @type {FleetEvent} */ { spoke, time }) => `${time} ${spoke}`;
  const starts = new Set(events.filter(isStart).map(moment));
  const gaps = new Set(events.filter(({ change }) => change === "gap").map(moment));
  /** @type {FeedRow[]} */
  const rows = [];
  /** @type {FeedRow | undefined} */
  let start;
  for (const event of events) {
    if (event.change === "gap" && starts.has(moment(event))) continue;
    // Only a shard that knew the spoke before has a gap when it starts.
    const row = { event, spokes: [event.spoke ?? ""], isRestart: isStart(event) && gaps.has(moment(event)) };
    const isNear = start && Date.parse(start.event.time) - Date.parse(event.time) < START_SPAN;
    if (start && isStart(event) && isNear && !start.spokes.includes(event.spoke ?? "")) {
      start.spokes.push(...row.spokes);
      start.isRestart ||= row.isRestart;
    } else {
      rows.push(row);
      if (isStart(event)) start = row;
    }
  }
  return rows.slice(0, FEED_LENGTH);
}

export async function readFeed() {
  /** @param {Params<"events">} query */
  const latest = (query) => getJson("events", { ...query, since: "24h", order: "newest" });
  const pages = await Promise.all([
    latest({ change: CLUSTER_CHANGES.join(), kind: "HostedCluster", limit: FEED_LENGTH }),
    latest({ change: "spoke,gap", limit: FEED_SPOKE_EVENTS }),
  ]);
  return pages.flatMap((page) => page.items);
}
