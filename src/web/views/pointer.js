// Keyboard navigation on the map, and the tooltip that describes the cell under the pointer or the focus.

import { byId, h, patch } from "../dom.js";
import { joined } from "../format.js";
import { clusterAt } from "./map.js";
import { causeLine, verdict, versionOf } from "./parts.js";

/** @type {HTMLElement | null} */
let pointedCell = null;

/** @param {EventTarget | null} target */
const asCell = (target) => (target instanceof HTMLElement && target.matches(".cell") ? target : null);

export function watchMap() {
  const map = byId("map");
  /** @param {EventTarget | null} target */
  const point = (target) => {
    pointedCell = asCell(target);
    drawTip();
  };
  for (const type of ["pointerover", "focusin"]) map.addEventListener(type, ({ target }) => point(target));
  for (const type of ["pointerleave", "focusout"]) map.addEventListener(type, () => point(null));
  document.addEventListener("scroll", drawTip, { capture: true, passive: true });
  map.addEventListener("keydown", (event) => {
    const from = asCell(event.target);
    const to = from && !event.altKey && !event.ctrlKey && !event.metaKey && destination(from, event.key);
    if (!to) return;
    event.preventDefault();
    // The whole map is one stop for the Tab key.
    for (const stop of map.querySelectorAll('.cell[tabindex="0"]')) stop.setAttribute("tabindex", "-1");
    to.tabIndex = 0;
    to.focus();
  });
}

/** @param {HTMLElement} from @param {string} key */
function destination(from, key) {
  /** @type {HTMLElement[]} */
  const all = [...byId("map").querySelectorAll("a")].filter(
    (link) => link.matches(".cell:not([data-muted])") || link === from,
  );
  const at = all.indexOf(from);
  const before = all.slice(0, at).reverse();
  const after = all.slice(at + 1);
  /** @param {HTMLElement} other */
  const isOnOtherSpoke = (other) => other.parentNode !== from.parentNode;
  /** @param {HTMLElement} other */
  const isInColumn = (other) => isOnOtherSpoke(other) || other.offsetLeft === from.offsetLeft;
  /** @param {HTMLElement} other */
  const isUnhealthy = (other) => other.dataset.health !== "healthy";
  /** @type {Record<string, () => HTMLElement | undefined>} */
  const moves = {
    ArrowLeft: () => before[0],
    ArrowRight: () => after[0],
    ArrowUp: () => before.find(isInColumn),
    ArrowDown: () => after.find(isInColumn),
    PageUp: () => before.find(isOnOtherSpoke),
    PageDown: () => after.find(isOnOtherSpoke),
    Home: () => all[0],
    End: () => all.at(-1),
    p: () => before.find(isUnhealthy),
    n: () => after.find(isUnhealthy),
  };
  return moves[key] && (moves[key]() ?? from);
}

export function drawTip() {
  const tip = byId("tip");
  const cluster = pointedCell?.offsetParent && clusterAt(pointedCell);
  tip.hidden = !cluster;
  if (!cluster || !pointedCell) return;
  patch(tip, [
    h(
      "div",
      {},
      h("b", {}, cluster.name),
      " ",
      h("span.dim", {}, joined(" · ", cluster.namespace, versionOf(cluster))),
    ),
    h("div", {}, verdict(cluster, { withAge: true })),
    causeLine(cluster),
  ]);
  const { left, top, bottom } = pointedCell.getBoundingClientRect();
  const fitsBelow = bottom + tip.offsetHeight + 16 < innerHeight;
  tip.style.left = `${Math.max(8, Math.min(left, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${fitsBelow ? bottom + 8 : top - tip.offsetHeight - 8}px`;
}
