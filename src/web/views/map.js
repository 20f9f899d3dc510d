// The map: a cell for each cluster, in a card for each value of a key. Only a card that has changed is drawn again.

import { byId, h, patch } from "../dom.js";
import { formatNumber, joined, naturalOrder, plural } from "../format.js";
import { HEALTHS } from "../health.js";
import { valueOf } from "../keys.js";
import { href, narrowed, objectHref } from "../route.js";
import { empty, glyph, marksOf } from "./parts.js";

/** A key such as `subscription` can have a value for every cluster. */
const MAX_CARDS = 1000;

/** @typedef {{value: string, clusters: FleetObject[], spoke?: Spoke}} Card */
/** @type {Map<string, {element: HTMLElement, clusters: FleetObject[], signature: string}>} */
let drawnCards = new Map();

/**
 * @param {State} state
 * @param {FleetObject[]} all
 * @param {((cluster: FleetObject) => boolean) | null} isWanted Null without a filter.
 * @param {string[]} unknownSpokes Those that may have a match that cannot be seen.
 */
export function drawMap(state, all, isWanted, unknownSpokes) {
  const { route } = state;
  const map = byId("map");
  const by = route.by || "spoke";
  const before = drawnCards;
  drawnCards = new Map();
  // A spoke that the reader picked keeps its card, with or without a match.
  const keptSpokes = new Set([route.spoke, ...route.spoke.split(","), ...unknownSpokes]);
  const cards = cardsBy(by, state, all).filter(
    ({ clusters, spoke }) => !isWanted || (spoke && keptSpokes.has(spoke.name)) || clusters.some(isWanted),
  );
  const hidden = by === "spoke" ? [] : cards.splice(MAX_CARDS);
  for (const card of cards) {
    const { value, clusters, spoke } = card;
    const wanted = clusters.map((cluster) => isWanted?.(cluster) ?? true);
    const key = by === "spoke" ? value : `${by}=${value}`;
    const link = href(narrowed({ ...route, rows: "" }, by, value));
    const old = before.get(key);
    const element =
      old?.element ?? h("section.spoke", { "data-key": key, "aria-label": spoke ? `Spoke ${value}` : key });
    const signature = [spoke?.state, spoke?.capacity, link, wanted.map(Number).join("")].join();
    if (old?.signature !== signature || clusters.some((cluster, at) => cluster !== old.clusters[at])) {
      element.dataset.state = spoke?.state ?? "live";
      patch(element, [clusterCardHeader(card, link), cells(card, wanted)]);
    }
    drawnCards.set(key, { element, clusters, signature });
  }
  const size = cards.reduce((sum, { clusters }) => sum + clusters.length, 0);
  map.dataset.density = size > 2500 ? "high" : size > 500 ? "medium" : "low";
  const none = isWanted ? "Nothing matches." : `There are no ${state.spokes.length ? "clusters" : "spokes"} yet.`;
  patch(map, [
    cards.length ? [...drawnCards.values()].map(({ element }) => element) : empty(none),
    hidden.length > 0 && empty(`${plural(hidden.length, "more group")}; filter to see them.`),
  ]);
  if (!map.querySelector('.cell[tabindex="0"]'))
    map.querySelector(".cell:not([data-muted])")?.setAttribute("tabindex", "0");
}

/** The page holds no pools, so their groups are counts without cells. @param {State} state */
export function drawPoolGroups({ route, routeData: { poolGroups } }) {
  drawnCards = new Map();
  const groups = poolGroups?.value?.map(({ key, total, health }) => ({ value: key[route.by] ?? "", total, health }));
  const cards = groups?.sort(byValue).map(({ value, total, health }) => {
    const link = href(narrowed({ ...route, kind: "NodePool", rows: "" }, route.by, value));
    const faults = faultBadges((fault) => health[fault]);
    return h(
      "section.spoke",
      { "data-key": link },
      cardHeader(`${route.by} ${value || "(none)"}`, link, plural(total, "node pool"), faults),
    );
  });
  patch(
    byId("map"),
    cards?.length ? cards : empty(poolGroups?.error ?? (cards ? "No node pool matches." : "Loading…")),
  );
}

/** The group without a value comes last. @param {{value: string}} a @param {{value: string}} b */
const byValue = (a, b) => Number(!a.value) - Number(!b.value) || naturalOrder(a.value, b.value);

/** @param {string} key @param {State} state @param {FleetObject[]} all @returns {Card[]} */
function cardsBy(key, { spokes, clusters }, all) {
  if (key === "spoke")
    return spokes.map((spoke) => ({ value: spoke.name, clusters: clusters.get(spoke.name) ?? [], spoke }));
  const groups = Map.groupBy(all, (cluster) => valueOf(cluster, key));
  return [...groups].map(([value, members]) => ({ value, clusters: members })).sort(byValue);
}

/** @param {(health: Health) => number} count */
function faultBadges(count) {
  return HEALTHS.slice(0, 2).map(
    (health) =>
      count(health) > 0 &&
      h(
        "span.badge",
        { role: "img", "aria-label": `${count(health)} ${health}` },
        glyph(health),
        formatNumber(count(health)),
      ),
  );
}

/** @param {string} value @param {string} link @param {Child} size @param {Child} marks */
function cardHeader(value, link, size, marks) {
  return h(
    "header",
    {},
    h("a.clip", { href: link, title: value, tabindex: -1 }, value || "(none)"),
    h("span.dim", {}, size),
    marks,
  );
}

/** @param {Card} card @param {string} link */
function clusterCardHeader({ value, clusters, spoke }, link) {
  const state = spoke?.state ?? "live";
  const size = spoke?.capacity
    ? `${formatNumber(clusters.length)} of ${plural(spoke.capacity, "cluster")}`
    : plural(clusters.length, "cluster");
  const faults = faultBadges((health) => clusters.filter((cluster) => cluster.health === health).length);
  const marks = state === "live" ? faults : h("span.tag", { "data-mark": state }, state);
  return cardHeader(value, link, (state === "live" || clusters.length > 0) && size, marks);
}

/** @param {Card} card @param {boolean[]} wanted */
function cells({ clusters, spoke }, wanted) {
  if (!clusters.length) return h("p.dim", {}, spoke?.state === "live" ? "No clusters." : "Its clusters are unknown.");
  /** @param {FleetObject} cluster */
  const key = (cluster) => joined("/", !spoke && cluster.spoke, cluster.namespace, cluster.name);
  return h(
    "div.cells",
    {},
    clusters.map((cluster, at) => cell(cluster, key(cluster), !wanted[at])),
  );
}

/** @param {FleetObject} cluster @param {string} key @param {boolean} isMuted */
function cell(cluster, key, isMuted) {
  return h("a.cell", {
    href: objectHref(cluster),
    tabindex: -1,
    "data-key": key,
    "data-health": cluster.health,
    "data-stuck": cluster.stuck,
    "data-muted": isMuted,
    "aria-label": joined(", ", cluster.name, cluster.health, ...marksOf(cluster)),
  });
}

/** @param {HTMLElement} element A cell. */
export function clusterAt(element) {
  const card = drawnCards.get(element.closest("section")?.dataset.key ?? "");
  return card?.clusters[[...(element.parentNode?.children ?? [])].indexOf(element)];
}
