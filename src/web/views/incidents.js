// Incidents: the panel that leads the overview, and the line on a member's page.

import { h } from "../dom.js";
import { age, duration, formatNumber, joined, plural, utc } from "../format.js";
import { HEALTHS } from "../health.js";
import { href } from "../route.js";
import { HeldRows } from "./hold.js";
import { notice } from "./notices.js";
import { empty, glyph, panel } from "./parts.js";

const MAX_INCIDENTS = 5;
/** Only failing pods have these keys, so they select nothing after the repair. */
const POD_KEYS = ["node", "image"];

/** @type {HeldRows<Incident>} */
const incidentRows = new HeldRows("a.incident[data-open]", ({ id }) => id);

/** @param {Incident} incident */
const incidentHealth = ({ health }) => HEALTHS.find((value) => health[value] > 0) ?? "unknown";

/** @param {Incident} incident */
const incidentKind = ({ kind }) => (kind === "NodePool" ? kind : "");

/** @param {Incident} incident */
const memberCount = ({ kind, count }) => plural(count, kind === "NodePool" ? "pool" : "cluster");

/** The open ones, worst first. Those resolved in the last day are folded away. @param {State} state @param {Fleet} fleet */
export function incidentsPanel({ route, resolved }, { incidents, complete }) {
  const rows = incidentRows.arrange(incidents, "").map(({ item, hasLeft }) => openIncidentRow(item, hasLeft, route));
  const rest = rows.splice(MAX_INCIDENTS);
  const over = resolved.value?.filter(({ id }) => !incidents.some((open) => open.id === id)) ?? [];
  const past = over.length > 0 && [
    h(
      "summary",
      {},
      rows.length ? "" : complete ? "No open incidents · " : "No open incidents on the live spokes · ",
      `${formatNumber(over.length)} resolved in the last day`,
    ),
    over.map((incident) => resolvedIncidentRow(incident, route)),
  ];
  const folded = past && h("details", { "data-key": "resolved" }, past);
  if (!rows.length) return folded && h("section.panel", { "data-key": "Incidents", "aria-label": "Incidents" }, folded);
  return panel(
    "Incidents",
    joined(
      ", ",
      `${formatNumber(incidents.length)} open`,
      incidentRows.isHeld ? "held while you point" : "worst first",
    ),
    rows,
    rest.length > 0 &&
      h("details", { "data-key": "open" }, h("summary", {}, `${formatNumber(rest.length)} more`), rest),
    folded,
    resolved.error && empty(`Cannot read resolved incidents: ${resolved.error}.`),
  );
}

/** @param {Incident} incident @param {boolean} hasLeft @param {Route} route */
function openIncidentRow(incident, hasLeft, route) {
  const { id, since } = incident;
  const isOn = route.incident === id;
  const health = hasLeft ? "healthy" : incidentHealth(incident);
  const to = href({ by: route.by, ...(!isOn && { kind: incidentKind(incident), incident: id }) });
  return h(
    "a.incident",
    { href: to, "data-key": id, "data-open": true, "data-health": health, "aria-current": isOn },
    incidentText(incident, health, h("time", { datetime: since, title: utc(since) }, `began ${age(since)} ago`)),
    h("span.action", {}, hasLeft ? "No longer open" : isOn ? "Clear the filter" : `Show ${memberCount(incident)}`),
  );
}

/** It has no members now, so it links to the objects that have its factor. @param {Incident} incident @param {Route} route */
function resolvedIncidentRow(incident, route) {
  const { id, since, shared } = incident;
  const until = incident.until ?? since;
  const factor = Object.entries(shared).filter(([key]) => !POD_KEYS.includes(key));
  const where = factor.map((pair) => pair.join("=")).join("\n");
  const lasted = duration((Date.parse(until) - Date.parse(since)) / 1000);
  const when = h(
    "time",
    { datetime: until, title: `${utc(since)} to ${utc(until)}` },
    `lasted ${lasted}, ended ${age(until)} ago`,
  );
  return h(
    where ? "a.incident" : "div.incident",
    { href: where ? href({ by: route.by, kind: incidentKind(incident), where }) : null, "data-key": `resolved ${id}` },
    incidentText(incident, "healthy", when),
    where && h("span.action", {}, "Show them now"),
  );
}

/** @param {Incident} incident @param {string} health @param {Child} when */
function incidentText({ summary: sentence, cause }, health, when) {
  const { type, reason, code, owner } = cause;
  return [
    glyph(health),
    h("span.sentence", {}, sentence),
    h(
      "span.evidence.dim",
      {},
      h("span.term", {}, joined(": ", type, reason)),
      [code, `owner: ${owner ?? "not known"}`, when].map((part) => part && [" ", h("span", {}, part)]),
    ),
  ];
}

/** Says why an incident's link selects nothing, if it has been resolved. @param {State} state */
export function resolvedNotice({ route, resolved }) {
  const incident = resolved.value?.find(({ id }) => id === route.incident);
  return (
    incident?.until &&
    notice("resolved", "healthy", `This incident ended ${age(incident.until)} ago.`, `${incident.summary}.`)
  );
}

/** @param {Detail} member @param {Fleet | null} fleet */
export function memberNotice({ incident: id, kind, health }, fleet) {
  if (!id) return null;
  const incident = fleet?.incidents.find((open) => open.id === id);
  const link = h("a", { href: href({ kind: kind === "NodePool" ? kind : "", incident: id }) }, incident?.summary ?? id);
  return notice("incident", health, "Part of an incident:", link);
}
