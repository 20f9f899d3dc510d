// One cluster's or one pool's page.

import { h } from "../dom.js";
import { duration, joined, percent, utc } from "../format.js";
import { href, objectHref } from "../route.js";
import { causeCard, conditionsPanel } from "./conditions.js";
import { timeline } from "./events.js";
import { notice } from "./notices.js";
import { causeLine, empty, nodesOf, panel, table, verdict, versionOf } from "./parts.js";
import { controlPlanePanel } from "./plane.js";

/** @param {State} state @param {string} back The overview, as it was left. */
export function detailPage({ route, focus }, back) {
  const detail = focus.detail?.value;
  const trail = [
    h("a", { href: back }, "Fleet"),
    h("a", { href: href({ spoke: route.spoke }) }, route.spoke),
    h("span", {}, route.namespace),
  ];
  const held = detail && h("p", {}, verdict(detail, { withAge: true }));
  const main = detail
    ? [staleNotice(detail), causeCard(detail), controlPlanePanel(detail), conditionsPanel(detail), poolsPanel(detail)]
    : focus.detail
      ? notice("absent", "unknown", "It cannot be shown:", focus.detail.error)
      : empty("Loading…");
  return [
    h("nav.trail", { "aria-label": "Breadcrumb" }, trail),
    h("div.headline", {}, h("h1", { tabindex: -1 }, route.name), held),
    detail && facts(detail),
    h(
      "div.columns",
      { "data-key": "columns" },
      h("div.stack", {}, main),
      h("div.stack", {}, availabilityPanel(focus.availability), timeline(focus.timeline, route)),
    ),
  ];
}

/** @param {Detail} detail */
function staleNotice({ stale, since, lastKnownHealth }) {
  const last = `Its spoke is not live. At the last contact, ${utc(since)}, it was ${lastKnownHealth}.`;
  return stale && notice("stale", "unknown", "Nothing current is known.", last);
}

/** @param {Detail} detail */
function facts(detail) {
  const { hostedCluster: name } = detail;
  /** @type {[string, Child][]} */
  const all = [
    ["Kind", detail.kind],
    ["Cluster", name && h("a", { href: objectHref({ ...detail, kind: "HostedCluster", name }) }, name)],
    ["Nodes", name && [nodesOf(detail), rollout(detail)]],
    ["Version", versionOf(detail)],
    ["Platform", detail.platform],
    ["Since", utc(detail.since)],
    ["Cluster id", detail.id],
  ];
  return h(
    "dl.facts",
    {},
    all.map(([term, value]) => value && h("div", {}, h("dt", {}, term), h("dd", {}, value))),
  );
}

/** @param {FleetObject} pool */
function rollout({ nodeVersions = [] }) {
  const parts = nodeVersions.map(({ version, ready, unready }) =>
    joined(", ", `${version}: ${ready} ready`, unready > 0 && `${unready} not`),
  );
  return parts.map((part) => h("div.dim", {}, part));
}

/** @param {Detail} detail */
function poolsPanel({ nodePools }) {
  if (!nodePools) return null;
  const rows = table(
    "pools",
    ["Name", "Health", "Nodes ready", "Version", "Cause"],
    nodePools.map((pool) => [
      pool.name,
      h("a.name", { href: objectHref(pool) }, pool.name),
      verdict(pool),
      nodesOf(pool),
      [versionOf(pool), pool.health !== "healthy" && rollout(pool)],
      causeLine(pool),
    ]),
  );
  return panel("Node pools", null, nodePools.length ? rows : empty("It has none."));
}

/** @param {Focus["availability"]} outcome */
function availabilityPanel(outcome) {
  if (!outcome) return null;
  if (!outcome.value) return panel("Availability", null, empty(`Cannot read it: ${outcome.error}.`));
  const rows = table(
    "availability",
    ["Last", "Available", "Down", "Observed", "Unobserved"],
    outcome.value.map(([window, spans]) => [
      window,
      window,
      typeof spans?.ratio === "number" ? h("b", {}, percent(spans.ratio)) : h("span.dim", {}, "not known"),
      spans && duration(spans.unavailableSeconds),
      spans && duration(spans.availableSeconds + spans.unavailableSeconds),
      spans ? duration(spans.unobservedSeconds) : window,
    ]),
  );
  return panel("Availability", "of the time that was observed", rows);
}
