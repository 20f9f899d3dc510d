// The report on a range of time. It is made to be printed, and sent to a customer.

import { h } from "../dom.js";
import { duration, joined, percent, plural, roughPercent, utc } from "../format.js";
import { DOWNTIME_PARTS, countedDowntime, hasLowCoverage, monthName, reportRouteError } from "../report.js";
import { isMissingHistory, missingHistoryNotice, notice } from "./notices.js";
import { empty, panel } from "./parts.js";
import { downtimePanel, partLabel } from "./report-chart.js";
import { reportFilters, reportForm } from "./report-form.js";
import { availabilityTable, budgetLeft, operationsPanel, outagesPanel } from "./report-tables.js";

const RFC_3339 = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z(?=,|$)/;

/** @param {Route} route */
export const reportTitle = ({ month }) => joined(", ", "Availability report", monthName(month));

/** @param {State} state @param {string} back The overview's last URL. */
export function reportPage(state, back) {
  const { route, report } = state;
  const error = reportRouteError(route) ?? report.availability?.error;
  const shown = report.availability?.value;
  const subject = reportFilters(route).map(([label]) => label);
  const scope = shown && [
    `${utc(shown.since)} to ${utc(shown.until)}`,
    ` · ${subject.join(", ") || "the whole fleet"}`,
    shown.totals && ` · ${plural(shown.totals.clusters, "cluster")}`,
  ];
  return [
    h("nav.trail.screen-only", { "aria-label": "Breadcrumb" }, h("a", { href: back }, "Fleet")),
    h(
      "div.headline",
      {},
      h("h1", { tabindex: -1 }, reportTitle(route)),
      shown && h("button.screen-only", { id: "print", type: "button" }, "Print"),
    ),
    h("p.dim.scope", {}, scope),
    h(
      "div.stack.sections.report",
      { "data-key": "report" },
      reportForm(state),
      error && notice("error", "unavailable", "Cannot show this report:", `${error}.`),
      report.downloadError && notice("download", "unavailable", "The download failed:", `${report.downloadError}.`),
      !error && !shown && empty("Loading…"),
      shown?.totals && [
        reportNotices(report, shown.totals),
        reportTotals(shown.totals),
        downtimePanel(shown.totals.periods),
        availabilityTable(shown, route),
        operationsPanel(report.operations),
        outagesPanel(report.outages, route),
        reportTerms(),
      ],
    ),
  ];
}

/** Every reason to be careful with the numbers. @param {ReportData} report @param {ReportTotals} totals */
function reportNotices({ availability, outages, operations }, totals) {
  const answers = [availability, outages, operations].flatMap((outcome) => outcome?.value ?? []);
  const isLow = totals.clusters > 0 && hasLowCoverage(totals);
  // One notice about low coverage is enough, and the table marks each row.
  const warnings = [...new Set(answers.flatMap((answer) => answer.warnings ?? []))].filter(
    (warning) => !(isLow && warning.startsWith("low coverage")),
  );
  return [
    // A spoke that is lost needs no notice: its time is not observed, and lowers the coverage.
    warnings.filter(isMissingHistory).map(missingHistoryNotice),
    isLow &&
      notice(
        "coverage",
        "degraded",
        "Low coverage.",
        `Of the clusters' time, ${roughPercent(totals.coverage ?? 0)} was observed. The numbers say nothing of the rest.`,
      ),
    warnings
      .filter((warning) => !isMissingHistory(warning))
      .map((warning) =>
        notice(
          warning,
          "degraded",
          "Note:",
          `${warning.replace(RFC_3339, (time) => (Date.parse(time) ? utc(time) : time))}.`,
        ),
      ),
  ];
}

/** @param {ReportTotals} totals */
function reportTotals(totals) {
  const { ratio, ratioWithoutSilenced, objective, budgetSeconds, budgetLeftSeconds, silencedSeconds } = totals;
  const isKnown = typeof ratioWithoutSilenced === "number";
  const goal = `the objective of ${Number((objective * 100).toFixed(7))}%`;
  const verdict = budgetLeftSeconds < 0 ? `misses ${goal}` : `meets ${goal}`;
  /** @param {string} label @param {Child} value @param {Child} note */
  const figure = (label, value, note) =>
    h(
      "div.panel",
      { "data-figure": label },
      h("dt.dim", {}, label),
      h("dd", {}, h("b", {}, value), h("p.dim", {}, note)),
    );
  const owners = DOWNTIME_PARTS.filter(({ field }) => field !== "silencedSeconds" && totals[field]);
  return h(
    "dl.totals",
    {},
    figure(
      "Available",
      isKnown ? h("span", { "data-failing": budgetLeftSeconds < 0 }, percent(ratioWithoutSilenced)) : "not known",
      isKnown ? joined(", ", verdict, hasLowCoverage(totals) && "as far as observed") : "no time was observed",
    ),
    figure("Budget left", budgetLeft(totals), isKnown && `the objective allows ${duration(budgetSeconds)}`),
    figure(
      "Downtime",
      isKnown ? duration(countedDowntime(totals)) : "not known",
      h(
        "span.states",
        {},
        owners.map(({ field, label }) => partLabel(label, `${label} ${duration(totals[field] ?? 0)}`)),
      ),
    ),
    figure(
      "Silenced downtime",
      typeof ratio === "number" && typeof silencedSeconds === "number" ? duration(silencedSeconds) : "not known",
      silencedSeconds && typeof ratio === "number"
        ? `not counted; with it, ${percent(ratio)} available`
        : "not counted",
    ),
    figure("Observed", roughPercent(totals.coverage ?? 0), "of the time for which the clusters existed"),
  );
}

function reportTerms() {
  return panel(
    "How to read this",
    null,
    empty(
      "Available is the share of the observed time in which a cluster's API server served. ",
      "Silenced downtime, such as maintenance, is left out. ",
      "The budget is the downtime that the objective allows in that time. ",
      "Downtime belongs to whoever could fix its cause: the operator of the service, the cloud, or the cluster's user.",
    ),
  );
}
