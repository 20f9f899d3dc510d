// The small pieces that several views share.

import { h } from "../dom.js";
import { age, formatNumber, joined, shortVersion, utc } from "../format.js";

/** A health's shape and colour, the same wherever it appears. @param {string} health */
export const glyph = (health) => h("i.glyph", { "data-health": health, "aria-hidden": "true" });

/** @param {string} health @param {string} [label] */
export const badge = (health, label = health) => h("span.badge", { "data-health": health }, glyph(health), label);

/** @param {FleetObject} object */
export function marksOf({ stuck, paused, silenced, lastKnownHealth }) {
  const marks = [
    stuck && "stuck",
    paused && "paused",
    silenced && "silenced",
    lastKnownHealth && `was ${lastKnownHealth}`,
  ];
  return marks.filter((mark) => typeof mark === "string");
}

/** @param {FleetObject} object @param {{withAge?: boolean}} [options] */
export function verdict(object, { withAge } = {}) {
  const since = withAge && h("span.dim", {}, ` for ${age(object.since)}`);
  return [badge(object.health), since, marksOf(object).map((mark) => h("span.tag", { "data-mark": mark }, mark))];
}

/** @param {string | null | undefined} time */
export const elapsed = (time) => time && h("time", { datetime: time, title: utc(time) }, age(time));

/** @param {FleetObject} object */
export function versionOf({ version, targetVersion }) {
  const target = shortVersion(targetVersion ?? "");
  return joined(" ", version, target && target !== version && `→\u00a0${target}`);
}

/** @param {FleetObject} pool */
export function nodesOf({ replicas, desiredReplicas, stale }) {
  if (stale) return "";
  return joined(
    " of ",
    formatNumber(replicas ?? 0),
    typeof desiredReplicas === "number" && formatNumber(desiredReplicas),
  );
}

/** @param {FleetObject} object */
export function causeLine({ cause, stale }) {
  if (!cause) return stale && h("span.dim", {}, "its spoke is not live");
  const message = cause.message.slice(0, 300);
  return h(
    "div.clip",
    { title: joined(": ", cause.reason, message) },
    h("span.term", {}, `${cause.type}=${cause.status}`),
    " ",
    h("span.dim", {}, message || cause.reason),
  );
}

/** A message in full, as plain text. @param {string | null | undefined} text */
export const quoted = (text) => text?.trim() && h("p.message", {}, text.trim());

/** @param {Child[]} content */
export const empty = (...content) => h("p.empty", {}, content);

/** Leaves out the facts that have no value. @param {[term: string, value: Child][]} all */
export function factList(all) {
  return h(
    "dl.facts",
    {},
    all.map(([term, value]) => value && h("div", {}, h("dt", {}, term), h("dd", {}, value))),
  );
}

/** @param {string} title @param {Child} aside @param {Child[]} content */
export function panel(title, aside, ...content) {
  const heading = h("header", {}, h("h2", {}, title), h("span.dim", {}, aside));
  return h("section.panel", { "data-key": title, "aria-label": title }, heading, content);
}

/** @param {string} kind A class. @param {string[]} columns @param {[key: string, ...cells: Child[]][]} rows */
export function table(kind, columns, rows) {
  const head = h(
    "tr",
    {},
    columns.map((column) => h("th", { scope: "col" }, column)),
  );
  const body = rows.map(([key, ...cells]) =>
    h(
      "tr",
      { "data-key": key },
      cells.map((cell) => h("td", {}, cell)),
    ),
  );
  return h(`table.${kind}`, {}, h("thead", {}, head), h("tbody", {}, body));
}
