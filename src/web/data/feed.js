// The latest changes of clusters' health and of spokes' state.

import { getJson } from "./api.js";

const FEED_LENGTH = 12;

/** @param {FleetEvent} event */
export const isNews = ({ change, kind }) =>
  change === "health" ? kind === "HostedCluster" : change === "spoke" || change === "gap";

/** The same in a list and on the stream, which an id need not be. @param {FleetEvent} event */
export function eventKey({ time, change, kind, spoke, namespace, name, type, from, to }) {
  return JSON.stringify([time, change, kind, spoke, namespace, name, type, from, to]);
}

/** @param {FleetEvent[]} events */
export function newest(events) {
  const unique = new Map(events.map((event) => [eventKey(event), event]));
  return [...unique.values()].sort((a, b) => Date.parse(b.time) - Date.parse(a.time)).slice(0, FEED_LENGTH);
}

export async function readFeed() {
  /** @param {import("./api.js").Query} query @returns {Promise<Page<FleetEvent>>} */
  const latest = (query) => getJson("events", { ...query, since: "24h", order: "newest", limit: FEED_LENGTH });
  const pages = await Promise.all([
    latest({ change: "health", kind: "HostedCluster" }),
    latest({ change: "spoke,gap" }),
  ]);
  return pages.flatMap((page) => page.items);
}
