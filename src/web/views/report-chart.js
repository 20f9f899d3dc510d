// A report's downtime over time, as stacked bars and as a table.

import { h, svg } from "../dom.js";
import { duration, joined, percent, roughPercent, utcClock, utcDay } from "../format.js";
import { DOWNTIME_PARTS, hasLowCoverage } from "../report.js";
import { panel, table } from "./parts.js";

/** The distances between two ticks of the axis of downtime, in seconds. */
const DOWNTIME_STEPS = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400];
const MAX_PERIOD_LABELS = 6;
const UTC_DAY_NAME = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

/** Round durations from 0, of which the last is `most` or more. @param {number} most */
function downtimeTicks(most) {
  const step = DOWNTIME_STEPS.find((size) => size * 4 >= most) ?? Math.ceil(most / 4 / 86_400) * 86_400;
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

/** @param {Period} period */
const periodStart = ({ since }) => `${utcDay(since)} ${utcClock(since).slice(0, 5)}`;

/** @param {Period} period */
function periodSummary(period) {
  const parts = DOWNTIME_PARTS.map(({ field, label }) => (period[field] ? `${label} ${duration(period[field])}` : ""));
  const ratio = period.ratioWithoutSilenced;
  return joined(
    " · ",
    `From ${periodStart(period)} UTC`,
    typeof ratio === "number" && `${percent(ratio)} available`,
    ...parts,
    hasLowCoverage(period) && `${roughPercent(period.coverage ?? 0)} observed`,
  );
}

/** @param {Period[]} periods */
function downtimeChart(periods) {
  const most = Math.max(0, ...periods.map((period) => period.unavailableSeconds));
  const ticks = downtimeTicks(most || 60);
  // Both are percentages of the plot, so that it fits any width while its text keeps its size.
  const width = 100 / periods.length;
  const scale = 100 / Math.max(...ticks);
  const share = (/** @type {number} */ value) => `${value.toFixed(4)}%`;
  const hasDays = periods.some(({ since, until }) => Date.parse(until) - Date.parse(since) > 3_600_000);
  const every = Math.ceil(periods.length / MAX_PERIOD_LABELS);
  const midnights = periods.filter(({ since }) => utcClock(since) === "00:00:00").length;
  const bars = periods.map((period, at) => {
    let top = 100;
    const parts = DOWNTIME_PARTS.filter(({ field }) => period[field]).map(({ field, label }) => {
      // The shortest outage must still show.
      const height = Math.max((period[field] ?? 0) * scale, 0.8);
      top -= height;
      const box = { x: share((at + 0.15) * width), y: share(top), width: share(width * 0.7), height: share(height) };
      return svg("rect", { "data-part": label, ...box });
    });
    const column = { x: share(at * width), width: share(width), height: "100%" };
    const clock = utcClock(period.since).slice(0, 5);
    const day = UTC_DAY_NAME.format(Date.parse(period.since));
    const label = hasDays || clock === "00:00" ? day : clock;
    const isLabelled = midnights > 1 && !hasDays ? clock === "00:00" : at % every === 0;
    return svg(
      "g",
      {},
      svg("title", {}, periodSummary(period)),
      svg("rect.period", { ...column, "data-part": hasLowCoverage(period) && "unobserved" }),
      parts,
      isLabelled && svg("text", { x: share((at + 0.5) * width), y: "100%", dy: 17 }, label),
    );
  });
  const description = most
    ? `Downtime in ${periods.length} periods, at most ${duration(most)}`
    : "No downtime was seen";
  return svg(
    "svg",
    { role: "img", "aria-label": description },
    ticks.map((seconds) => {
      const y = share(100 - seconds * scale);
      return [svg("line", { x2: "100%", y1: y, y2: y }), svg("text.count", { x: -8, y, dy: 4 }, duration(seconds))];
    }),
    bars,
    !most && svg("text", { x: "50%", y: "40%" }, description),
  );
}

/** @param {string} part @param {Child} label */
export const partLabel = (part, label) => h("span.state", { "data-part": part }, h("i.swatch"), label);

/** @param {Period[]} periods */
export function downtimePanel(periods) {
  if (!periods.length) return null;
  const shown = DOWNTIME_PARTS.filter(({ field }) => periods.some((period) => period[field]));
  const legend = [
    shown.map(({ label }) => partLabel(label, label)),
    periods.some(hasLowCoverage) && partLabel("unobserved", "not fully observed"),
  ];
  const rows = table(
    "figures",
    ["From (UTC)", "Available", "Observed", ...shown.map(({ label }) => label)],
    periods.map((period) => [
      period.since,
      periodStart(period),
      typeof period.ratioWithoutSilenced === "number" ? percent(period.ratioWithoutSilenced) : "not known",
      roughPercent(period.coverage ?? 0),
      ...shown.map(({ field }) => duration(period[field] ?? 0)),
    ]),
  );
  return panel(
    "Downtime over time",
    "summed over the clusters, UTC",
    h("p.states.legend", {}, legend),
    h("div.chart", {}, downtimeChart(periods)),
    h("details.screen-only", {}, h("summary", {}, "As a table"), h("div.scrolls", {}, rows)),
  );
}
