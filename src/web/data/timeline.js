// One object's events, and how they become the rows of its timeline.

import { kindOf } from "../route.js";
import { getJson } from "./api.js";

/** How many events are read at first, and at most. Beyond that, `until` in the URL goes further back. */
export const TIMELINE_EVENTS = { first: 200, most: 5000 };

/** @param {Route} route */
export const timelineLimit = ({ rows }) =>
  Math.min(Math.max(Math.floor(Number(rows)) || 0, TIMELINE_EVENTS.first), TIMELINE_EVENTS.most);

/** Pools are read apart, so that they cannot use up the cluster's page. @param {Route} route @returns {Promise<Timeline>} */
export async function readTimeline(route) {
  const { spoke, namespace, name, until } = route;
  /** @param {Params<"events">} subject */
  const read = (subject) =>
    getJson("events", { spoke, namespace, until, ...subject, order: "newest", limit: timelineLimit(route) });
  const [own, pools] = await Promise.all([
    read({ kind: kindOf(route), name, withSpokeEvents: true }),
    kindOf(route) === "NodePool" ? undefined : read({ kind: "NodePool", hostedcluster: name }),
  ]);
  return { own, pools };
}

/** @param {FleetEvent} event */
const updateKey = ({ time, spoke, kind, namespace, name }) => JSON.stringify([time, spoke, kind, namespace, name]);

/**
 * Folds the events of each update of an object into one. An update is recorded as its conditions, then its health.
 * @param {FleetEvent[]} events Newest first.
 * @returns {Update[]}
 */
export function foldUpdates(events) {
  /** @type {Update[]} */
  const updates = [];
  /** @type {Map<string, Update>} */
  const open = new Map();
  for (const event of events) {
    const update = open.get(updateKey(event));
    const canJoin = update && ["health", "condition"].includes(update.lead.change) && event.change === "condition";
    // Two updates can arrive in one millisecond, but one update changes a condition only once.
    if (canJoin && !update.conditions.some(({ type }) => type === event.type)) {
      update.conditions.unshift(event);
    } else {
      const fresh = { lead: event, conditions: event.change === "condition" ? [event] : [] };
      open.set(updateKey(event), fresh);
      updates.push(fresh);
    }
  }
  return updates;
}
