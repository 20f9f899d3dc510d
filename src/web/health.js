// The health values and their order.

/** Worst first. @type {Health[]} */
export const HEALTHS = ["unavailable", "degraded", "unknown", "progressing", "provisioning", "deleting", "healthy"];

/** @param {Counts} counts */
export const total = (counts) => HEALTHS.reduce((sum, health) => sum + counts[health], 0);

/** @param {FleetObject} object */
function urgency({ health, stuck, lastKnownHealth }) {
  // A lost spoke has its own notice, so its many rows sort after real faults.
  if (lastKnownHealth === "healthy") return HEALTHS.indexOf("healthy") - 0.5;
  return Math.min(HEALTHS.indexOf(health), stuck ? HEALTHS.indexOf("degraded") + 0.5 : Infinity);
}

/** Worst first, then the most recent change first. @param {FleetObject} a @param {FleetObject} b */
export function byUrgency(a, b) {
  const keepsOrder = a.health === "healthy" || a.stale;
  return urgency(a) - urgency(b) || (keepsOrder ? 0 : Date.parse(b.since) - Date.parse(a.since));
}
