// What a report's URL means: its range, its filters, and the parameters of its requests.

import { serverNow, utcDay } from "./format.js";
import { requirementsOf } from "./route.js";

export const REPORT_ROWS = { first: 50, most: 10_000 };
/** With less of its time observed than this, a ratio needs a warning. The daemon has the same limit. */
export const LOW_COVERAGE = 0.99;

/** The parts of the downtime, which add up to all of it. */
export const DOWNTIME_PARTS = /** @type {const} */ ([
  { field: "operatorSeconds", label: "operator" },
  { field: "cloudSeconds", label: "cloud" },
  { field: "userSeconds", label: "user" },
  { field: "unattributedSeconds", label: "unattributed" },
  { field: "silencedSeconds", label: "silenced" },
]);

const REPORT_ROUTE_KEYS = [
  ...["view", "month", "since", "until", "objective", "by", "sortBy", "rows"],
  ...["spoke", "namespace", "name", "where", "labelSelector"],
];
const MONTH_NAME = new Intl.DateTimeFormat("en", { month: "long", year: "numeric", timeZone: "UTC" });

/** A filter that is ignored would give a wrong report. @param {Route} route */
export function reportRouteError(route) {
  const other =
    route.unknown || Object.entries(route).find(([key, value]) => value && !REPORT_ROUTE_KEYS.includes(key))?.[0];
  return other ? `a report has no filter "${other}"` : null;
}

/** As `YYYY-MM`, in UTC. @param {number} count 0 is this month. */
export function monthsAgo(count) {
  const now = new Date(serverNow());
  return utcDay(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - count)).slice(0, 7);
}

/** @param {string} month */
export const monthName = (month) =>
  /^\d{4}-(0[1-9]|1[0-2])$/.test(month) ? MONTH_NAME.format(Date.parse(`${month}-01`)) : month;

/** The parameters of each report, less its paging. @param {Route} route */
export function reportParams(route) {
  const { month, since, until, spoke, namespace, name, labelSelector, objective, by, sortBy } = route;
  const shared = { month, since, until, spoke, namespace, name, labelSelector, where: requirementsOf(route) };
  return {
    availability: { ...shared, objective, by, sortBy: sortBy || "ratioWithoutSilenced:asc" },
    outages: { ...shared, sortBy: "seconds" },
    operations: shared,
  };
}

/** @param {Route} route */
export const reportRows = ({ rows }) =>
  Math.min(Math.max(Math.floor(Number(rows)) || 0, REPORT_ROWS.first), REPORT_ROWS.most);

/** The downtime that counts against the objective. @param {Availability} row */
export const countedDowntime = (row) => Math.max(0, row.unavailableSeconds - (row.silencedSeconds ?? 0));

/** @param {Availability} row */
export const hasLowCoverage = ({ coverage }) => (coverage ?? 0) < LOW_COVERAGE;
