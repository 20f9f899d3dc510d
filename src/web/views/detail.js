// One cluster's or one pool's page.

import { h } from "../dom.js";
import { duration, joined, percent, roughPercent, utc } from "../format.js";
import { hasLowCoverage } from "../report.js";
import { href, objectHref } from "../route.js";
import { causeCard, conditionsPanel } from "./conditions.js";
import { memberNotice } from "./incidents.js";
import { notice } from "./notices.js";
import { causeLine, empty, factList, nodesOf, panel, table, verdict, versionOf } from "./parts.js";
import { controlPlanePanel } from "./plane.js";
import { timeline } from "./timeline.js";

/** @param {State} state @param {string} back The overview's last URL. */
export function detailPage({ route, routeData, fleet }, back) {
  const detail = routeData.detail?.value;
  const breadcrumb = [
    h("a", { href: back }, "Fleet"),
    h("a", { href: href({ spoke: route.spoke }) }, route.spoke),
    h("span", {}, route.namespace),
  ];
  const status = detail && h("p", {}, verdict(detail, { withAge: true }));
  const main = detail
    ? [
        staleNotice(detail),
        memberNotice(detail, fleet),
        causeCard(detail),
        controlPlanePanel(detail),
        conditionsPanel(detail),
        poolsPanel(detail),
      ]
    : routeData.detail
      ? notice("absent", "unknown", "Cannot show this object:", routeData.detail.error)
      : empty("Loading…");
  return [
    h("nav.trail", { "aria-label": "Breadcrumb" }, breadcrumb),
    h("div.headline", {}, h("h1", { tabindex: -1 }, route.name), status),
    detail && facts(detail),
    h(
      "div.columns",
      { "data-key": "columns" },
      h("div.stack", {}, main),
      h(
        "div.stack",
        {},
        availabilityPanel(routeData.availability, route),
        timeline(routeData.timeline, route),
        detail && attributesPanel(detail),
      ),
    ),
  ];
}

/** @param {Detail} detail */
function staleNotice({ stale, since, lastKnownHealth }) {
  const last = `Its spoke is not live. At the last contact, ${utc(since)}, it was ${lastKnownHealth}.`;
  return stale && notice("stale", "unknown", "The current state is unknown.", last);
}

/** @param {Detail} detail */
function facts(detail) {
  const { hostedCluster: name } = detail;
  return factList([
    ["Kind", detail.kind],
    ["Cluster", name && h("a", { href: objectHref({ ...detail, kind: "HostedCluster", name }) }, name)],
    ["Nodes", name && [nodesOf(detail), rollout(detail)]],
    ["Version", versionOf(detail)],
    ["Platform", detail.platform],
    ["Since", utc(detail.since)],
    ["Cluster id", detail.id],
  ]);
}

/** Each value is a link to all objects that have it. @param {Detail} detail */
function attributesPanel({ kind, attributes, labels, droppedLabels }) {
  const labelPairs = Object.entries(labels).map(([name, value]) => [`label:${name}`, value]);
  const rows = [...Object.entries(attributes), ...labelPairs].map(([key, value]) => [
    h("dt", {}, key),
    h("dd", {}, h("a", { href: href({ kind: kind === "NodePool" ? kind : "", where: `${key}=${value}` }) }, value)),
  ]);
  const dropped = droppedLabels ? `${droppedLabels} labels are over the limit` : null;
  return panel("Attributes and labels", dropped, h("dl.pairs", {}, rows));
}

/** @param {FleetObject} pool */
function rollout({ nodeVersions = [] }) {
  const parts = nodeVersions.map(({ version, ready, unready }) =>
    joined(", ", `${version}: ${ready} ready`, unready > 0 && `${unready} not ready`),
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
      [h("span.version", {}, versionOf(pool)), pool.health !== "healthy" && rollout(pool)],
      causeLine(pool),
    ]),
  );
  return panel("Node pools", null, nodePools.length ? rows : empty("This cluster has no node pools."));
}

/** @param {RouteData["availability"]} outcome @param {Route} route */
function availabilityPanel(outcome, { spoke, namespace, name }) {
  if (!outcome) return null;
  if (!outcome.value) return panel("Availability", null, empty(`Cannot read availability: ${outcome.error}.`));
  const rows = table(
    "availability",
    ["Last", "Available", "Down", "Observed", "Coverage"],
    outcome.value.map(([window, times]) => [
      window,
      window,
      typeof times?.ratio === "number" ? h("b", {}, percent(times.ratio)) : h("span.dim", {}, "not known"),
      times && duration(times.unavailableSeconds),
      times && duration(times.availableSeconds + times.unavailableSeconds),
      [roughPercent(times?.coverage ?? 0), (!times || hasLowCoverage(times)) && h("span.tag", {}, "low")],
    ]),
  );
  const isLow = outcome.value.some(([, times]) => !times || hasLowCoverage(times));
  return panel(
    "Availability",
    "of the time that was observed",
    rows,
    isLow &&
      empty("Where coverage is low, only a part of the cluster's time was observed. Nothing is known of the rest."),
    h("a.more", { href: href({ view: "report", spoke, namespace, name }) }, "Report on this cluster"),
  );
}
