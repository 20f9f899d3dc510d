// The map: a cell for each cluster, grouped by spoke. Only a spoke that has changed is drawn again.

import { byId, h, patch } from "../dom.js";
import { formatNumber, joined, plural } from "../format.js";
import { HEALTHS } from "../health.js";
import { href, objectHref } from "../route.js";
import { empty, glyph, marksOf } from "./parts.js";

/** @type {Map<string, {card: HTMLElement, clusters: FleetObject[], signature: string}>} */
let drawnCards = new Map();
/** @type {FleetObject[]} */
const NO_CLUSTERS = [];

/** @param {State} state @param {((cluster: FleetObject) => boolean) | null} isWanted Null without a filter. */
export function drawMap({ spokes, clusters: bySpoke, route }, isWanted) {
  const map = byId("map");
  const before = drawnCards;
  drawnCards = new Map();
  let size = 0;
  for (const spoke of spokes) {
    const clusters = bySpoke.get(spoke.name) ?? NO_CLUSTERS;
    const wanted = clusters.map((cluster) => isWanted?.(cluster) ?? true);
    // Keep a spoke that is not live, because it may have a match.
    const mayMatch = route.spoke ? route.spoke === spoke.name : spoke.state !== "live";
    if (isWanted && !mayMatch && !wanted.includes(true)) continue;
    const old = before.get(spoke.name);
    const card = old?.card ?? h("section.spoke", { "data-key": spoke.name, "aria-label": `Spoke ${spoke.name}` });
    const signature = spoke.state + wanted.map(Number).join("");
    if (old?.clusters !== clusters || old.signature !== signature) {
      card.dataset.state = spoke.state;
      patch(card, [cardHeader(spoke, clusters), cells(spoke, clusters, wanted)]);
    }
    drawnCards.set(spoke.name, { card, clusters, signature });
    size += clusters.length;
  }
  map.dataset.density = size > 2500 ? "high" : size > 500 ? "medium" : "low";
  const cards = [...drawnCards.values()].map(({ card }) => card);
  patch(map, cards.length ? cards : empty(isWanted ? "No spoke has a match." : "There are no spokes yet."));
  if (!map.querySelector('.cell[tabindex="0"]'))
    map.querySelector(".cell:not([data-muted])")?.setAttribute("tabindex", "0");
}

/** @param {Spoke} spoke @param {FleetObject[]} clusters */
function cardHeader({ name, state }, clusters) {
  const faults = HEALTHS.slice(0, 2).map((health) => {
    const count = clusters.filter((cluster) => cluster.health === health).length;
    return (
      count > 0 &&
      h("span.badge", { role: "img", "aria-label": `${count} ${health}` }, glyph(health), formatNumber(count))
    );
  });
  return h(
    "header",
    {},
    h("a.clip", { href: href({ spoke: name }), title: name, tabindex: -1 }, name),
    h("span.dim", {}, (state === "live" || clusters.length > 0) && plural(clusters.length, "cluster")),
    state === "live" ? faults : h("span.tag", { "data-mark": state }, state),
  );
}

/** @param {Spoke} spoke @param {FleetObject[]} clusters @param {boolean[]} wanted */
function cells({ state }, clusters, wanted) {
  if (!clusters.length) return h("p.dim", {}, state === "live" ? "No clusters." : "Its clusters are unknown.");
  return h(
    "div.cells",
    {},
    clusters.map((cluster, at) => cell(cluster, !wanted[at])),
  );
}

/** @param {FleetObject} cluster @param {boolean} isMuted */
function cell(cluster, isMuted) {
  return h("a.cell", {
    href: objectHref(cluster),
    tabindex: -1,
    "data-key": `${cluster.namespace}/${cluster.name}`,
    "data-health": cluster.health,
    "data-stuck": cluster.stuck,
    "data-muted": isMuted,
    "aria-label": joined(", ", cluster.name, cluster.health, ...marksOf(cluster)),
  });
}

/** @param {HTMLElement} element A cell. */
export function clusterAt(element) {
  const spoke = element.closest("section")?.dataset.key ?? "";
  return drawnCards.get(spoke)?.clusters.find(({ namespace, name }) => `${namespace}/${name}` === element.dataset.key);
}
