// A rollout's progress over time, as a chart and as a table.

import { h, svg } from "../dom.js";
import { formatNumber } from "../format.js";
import { empty, panel, table } from "./parts.js";

/** @type {("started" | "completed" | "failed")[]} */
const CHART_SERIES = ["started", "completed", "failed"];
/** The distances between two ticks of the time axis, in minutes. */
const TICK_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440];
const MAX_TIME_TICKS = 5;

const LOCAL_CLOCK = new Intl.DateTimeFormat("en", { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const LOCAL_DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
const LOCAL_TIME = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** Round local times between the two. Midnight is labelled with its date. @param {number} start @param {number} end */
function timeTicks(start, end) {
  const least = (end - start) / 60_000 / MAX_TIME_TICKS;
  const minutes = TICK_MINUTES.find((size) => size >= least) ?? Math.ceil(least / 1440) * 1440;
  const ticks = [];
  const day = new Date(start);
  for (let offset = 0; ; offset += minutes) {
    const at = new Date(day.getFullYear(), day.getMonth(), day.getDate(), 0, offset);
    if (!(at.getTime() <= end)) return ticks;
    const format = at.getHours() || at.getMinutes() ? LOCAL_CLOCK : LOCAL_DAY;
    if (at.getTime() >= start) ticks.push({ time: at.getTime(), label: format.format(at) });
  }
}

/** Round counts from 0, of which the last is `most` or more. @param {number} most */
function countTicks(most) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(most / 4)));
  const step = ([1, 2, 5].find((factor) => factor * power * 4 >= most) ?? 10) * power;
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

/** @param {TimelinePoint[]} points @param {TimelinePoint} first @param {TimelinePoint} last */
function timelineChart(points, first, last) {
  const start = Date.parse(first.time);
  const end = Date.parse(last.time);
  const counts = countTicks(Math.max(1, ...points.flatMap((point) => CHART_SERIES.map((name) => point[name]))));
  // Both are percentages of the plot, so that it fits any width while its text keeps its size.
  const x = (/** @type {number} */ time) => ((100 * (time - start)) / Math.max(1, end - start)).toFixed(2);
  const y = (/** @type {number} */ count) => (100 - (100 * count) / Math.max(...counts)).toFixed(2);
  const lines = CHART_SERIES.map((name) => {
    const steps = points.map((point) => `H${x(Date.parse(point.time))}V${y(point[name])}`);
    return svg("path", { "data-series": name, d: `M0 100${steps.join("")}H100` });
  });
  const totals = CHART_SERIES.map((name) => `${formatNumber(last[name])} ${name}`).join(", ");
  return svg(
    "svg",
    { role: "img", "aria-label": `From ${LOCAL_TIME.format(start)} to ${LOCAL_TIME.format(end)}: ${totals}` },
    counts.map((count) => [
      svg("line", { x2: "100%", y1: `${y(count)}%`, y2: `${y(count)}%` }),
      svg("text.count", { x: -8, y: `${y(count)}%`, dy: 4 }, formatNumber(count)),
    ]),
    timeTicks(start, end).map(({ time, label }) => [
      svg("line", { x1: `${x(time)}%`, x2: `${x(time)}%`, y2: "100%" }),
      svg("text", { x: `${x(time)}%`, y: "100%", dy: 17 }, label),
    ]),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, lines),
  );
}

/** @param {TimelinePoint[]} points */
export function chartPanel(points) {
  const title = "Progress over time";
  const first = points[0];
  const last = points.at(-1);
  if (!first || !last) return panel(title, null, empty("No object says when its upgrade began."));
  const legend = CHART_SERIES.map((name) =>
    h(
      "span.state",
      {},
      svg("svg", { "aria-hidden": "true" }, svg("path", { "data-series": name, d: "M0 4H20" })),
      `${formatNumber(last[name])} ${name}`,
    ),
  );
  const rows = table(
    "numbers",
    ["Local time", "Started", "Completed", "Failed"],
    points.map((point) => [
      point.time,
      LOCAL_TIME.format(Date.parse(point.time)),
      ...CHART_SERIES.map((name) => formatNumber(point[name])),
    ]),
  );
  return panel(
    title,
    `local time (${LOCAL_TIME.resolvedOptions().timeZone})`,
    h("p.states.legend", {}, legend),
    h("div.chart", {}, timelineChart(points, first, last)),
    h("details", {}, h("summary", {}, "As a table"), rows),
  );
}
