// A report's tables: availability by cluster or group, outages and operations.

import { h } from "../dom.js";
import { duration, formatNumber, joined, percent, plural, roughPercent, utcClock, utcDay } from "../format.js";
import { DOWNTIME_PARTS, REPORT_ROWS, hasLowCoverage, reportParams, reportRows } from "../report.js";
import { href, narrowed, objectHref } from "../route.js";
import { empty, panel, table } from "./parts.js";

/** @type {Record<string, string>} */
const OPERATION_LABELS = { provision: "Installs", upgrade: "Upgrades", delete: "Deletions" };

/** @param {ReportTopic} topic */
const downloadButton = (topic) =>
  h("button.screen-only", { type: "button", "data-download": topic, "aria-label": `Download ${topic} as CSV` }, "CSV");

/** @param {number | null | undefined} seconds */
const timeCell = (seconds) => (seconds ? duration(seconds) : h("span.dim", {}, seconds === 0 ? "0s" : "not known"));

/** @param {number | null | undefined} ratio @param {(ratio: number) => string} format @param {boolean} isBad */
const ratioCell = (ratio, format, isBad) =>
  typeof ratio === "number" ? h("span", { "data-failing": isBad }, format(ratio)) : h("span.dim", {}, "not known");

/** @param {Availability} row */
export function budgetLeft({ budgetLeftSeconds: left, ratioWithoutSilenced }) {
  if (typeof ratioWithoutSilenced !== "number") return h("span.dim", {}, "not known");
  return h("span", { "data-failing": left < 0 }, left < 0 ? `${duration(-left)} over` : duration(left));
}

/** Says that a table is cut short, in print too. @param {Route} route @param {number} shown */
function moreRows(route, shown) {
  const rows = Math.min(reportRows(route) * 10, REPORT_ROWS.most);
  const link = h("a.screen-only", { href: href({ ...route, rows: String(rows) }) }, "Show more");
  return empty(`These are the first ${formatNumber(shown)}. The CSV file has all. `, rows > shown && link);
}

/** A link to the report on this row alone. @param {Availability} row @param {Route} route */
function rowLink({ key, spoke = "", namespace = "", name = "" }, route) {
  const base = { ...route, by: "", sortBy: "", rows: "" };
  if (!key)
    return [
      h("a.name", { href: href({ ...base, spoke, namespace, name }) }, name),
      h("span.dim", {}, `${spoke}/${namespace}`),
    ];
  const pairs = Object.entries(key);
  const only = pairs.reduce((to, [by, value]) => narrowed(to, by, value), base);
  return h("a.name", { href: href(only) }, pairs.map(([, value]) => value || "<none>").join(", "));
}

/** @param {Reply<"availability">} report @param {Route} route */
export function availabilityTable({ items, totals, continue: more }, route) {
  const parts = DOWNTIME_PARTS.filter(({ field }) => field !== "unattributedSeconds" || totals?.[field]);
  /** Each has its field, its heading, its first direction and its cell. @type {[string, string, string, (row: Availability) => Child][]} */
  const columns = [
    [route.by.split(",")[0] || "name", route.by || "Cluster", "asc", (row) => rowLink(row, route)],
    [
      "ratioWithoutSilenced",
      "Available",
      "asc",
      (row) => ratioCell(row.ratioWithoutSilenced, percent, row.budgetLeftSeconds < 0),
    ],
    ["budgetLeftSeconds", "Budget left", "asc", budgetLeft],
    [
      "coverage",
      "Observed",
      "asc",
      (row) => [roughPercent(row.coverage ?? 0), hasLowCoverage(row) && h("span.tag", {}, "low")],
    ],
    ["unavailableSeconds", "All downtime", "desc", (row) => timeCell(row.unavailableSeconds)],
  ];
  if (route.by) columns.splice(1, 0, ["clusters", "Clusters", "desc", (row) => formatNumber(row.clusters)]);
  for (const { field, label } of parts) columns.push([field, label, "desc", (row) => timeCell(row[field])]);

  const [, sorted, given] = /^(.*?)(?::(asc|desc))?$/.exec(reportParams(route).availability.sortBy) ?? [];
  const headings = columns.map(([field, label, first]) => {
    const direction = field === sorted ? (given ?? first) : null;
    const next = direction ? (direction === "asc" ? "desc" : "asc") : first;
    return h(
      "th",
      { scope: "col", "aria-sort": direction && `${direction}ending` },
      h("a.quiet", { href: href({ ...route, sortBy: `${field}:${next}` }), "data-sort": field }, label),
    );
  });
  const rows = items.map((row) =>
    h(
      "tr",
      { "data-key": JSON.stringify([row.key, row.spoke, row.namespace, row.name]) },
      columns.map(([, , , cell]) => h("td", {}, cell(row))),
    ),
  );
  const content = h("table.figures", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows));
  return panel(
    route.by ? "By group" : "By cluster",
    downloadButton("availability"),
    items.length ? h("div.scrolls", {}, content) : empty("No cluster is known in this range."),
    more && moreRows(route, items.length),
  );
}

/** @param {Schemas["Outage"]} outage @returns {[string, ...Child[]]} */
function outageRow({ spoke, namespace, name, start, end, seconds, endedBy, silenced, silencedSeconds, causes }) {
  const time = (/** @type {string} */ at) => `${utcDay(at)} ${utcClock(at)}`;
  const ending = endedBy === "deleted" ? "deleted" : !endedBy && end && "its end was not observed";
  const unobserved = end ? (Date.parse(end) - Date.parse(start)) / 1000 - seconds : 0;
  const silence = silenced ? "silenced" : silencedSeconds ? `${duration(silencedSeconds)} silenced` : null;
  const causeRows = causes.map(({ type, reason, code, owner, seconds: lasted }) =>
    h(
      "div",
      {},
      h("span.term", {}, type ?? "not recorded"),
      " ",
      h("span.dim", {}, joined(" · ", reason, code, owner && `owner: ${owner}`, causes.length > 1 && duration(lasted))),
    ),
  );
  return [
    JSON.stringify([spoke, namespace, name, start]),
    [
      h("a.name", { href: objectHref({ kind: "HostedCluster", spoke, namespace, name }) }, name),
      h("span.dim", {}, `${spoke}/${namespace}`),
    ],
    time(start),
    [
      end ? (utcDay(end) === utcDay(start) ? utcClock(end) : time(end)) : "still down",
      ending && h("div.dim", {}, ending),
    ],
    [
      duration(seconds),
      silence && h("div.dim", {}, silence),
      unobserved >= 1 && h("div.dim", {}, `${duration(unobserved)} more not observed`),
    ],
    causeRows,
  ];
}

/** @param {ReportData["outages"]} outcome @param {Route} route */
export function outagesPanel(outcome, route) {
  if (!outcome?.value)
    return panel("Outages", null, empty(outcome ? `Cannot read them: ${outcome.error}.` : "Loading…"));
  const { items, totals, continue: more } = outcome.value;
  const rows = items.flatMap((item) => ("causes" in item ? [outageRow(item)] : []));
  const sum = totals?.outages ? `${plural(totals.outages, "outage")} of ${plural(totals.clusters, "cluster")}` : null;
  return panel(
    "Outages",
    [sum && `${sum}, longest first`, downloadButton("outages")],
    rows.length
      ? h("div.scrolls", {}, table("outages", ["Cluster", "Start (UTC)", "End", "Duration", "Causes"], rows))
      : empty("No outage was seen."),
    more && moreRows(route, rows.length),
  );
}

/** @param {ReportData["operations"]} outcome */
export function operationsPanel(outcome) {
  if (!outcome?.value)
    return panel("Operations", null, empty(outcome ? `Cannot read them: ${outcome.error}.` : "Loading…"));
  const totals = outcome.value.totals ?? [];
  const rows = table(
    "figures",
    ["Operation", "Success rate", "Succeeded", "Failed", "Stuck", "Cancelled", "In progress", "p50", "p95", "p99"],
    totals.map((sum) => [
      sum.operation,
      h("b", {}, OPERATION_LABELS[sum.operation] ?? sum.operation),
      ratioCell(sum.successRate, roughPercent, sum.failed + sum.stuck > 0),
      ...[sum.succeeded, sum.failed, sum.stuck, sum.cancelled, sum.inProgress].map(formatNumber),
      ...[sum.p50Seconds, sum.p95Seconds, sum.p99Seconds].map(timeCell),
    ]),
  );
  return panel(
    "Operations",
    ["with the durations of those that succeeded", downloadButton("operations")],
    totals.length ? h("div.scrolls", {}, rows) : empty("No install, upgrade or deletion was seen."),
  );
}
