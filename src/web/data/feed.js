// The latest changes of clusters' health and of spokes' state.

import { getJson } from "./api.js";

const FEED_LENGTH = 12;

/** @param {FleetEvent} event */
export const isFeedEvent = ({ change, kind }) =>
  change === "health" ? kind === "HostedCluster" : change === "spoke" || change === "gap";

/** Identifies an event. Its `id` can differ between a list and the stream. @param {FleetEvent} event */
export function eventKey({ time, change, kind, spoke, namespace, name, type, from, to }) {
  return JSON.stringify([time, change, kind, spoke, namespace, name, type, from, to]);
}

/** @param {FleetEvent[]} events */
export function newest(events) {
  const unique = new Map(events.map((event) => [eventKey(event), event]));
  return [...unique.values()].sort((a, b) => Date.parse(b.time) - Date.parse(a.time)).slice(0, FEED_LENGTH);
}

export async function readFeed() {
  /** @param {Params<"events">} query */
  const latest = (query) => getJson("events", { ...query, since: "24h", order: "newest", limit: FEED_LENGTH });
  const pages = await Promise.all([
    latest({ change: "health", kind: "HostedCluster" }),
    latest({ change: "spoke,gap" }),
  ]);
  return pages.flatMap((page) => page.items);
}
