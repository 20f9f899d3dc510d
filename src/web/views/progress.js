// A rollout's counts: as a stacked bar, in words, and as failure rates.

import { h, svg } from "../dom.js";
import { formatNumber } from "../format.js";
import { STATE_LABELS, TARGETED_STATES } from "../rollout.js";

/** @param {UpgradeState} state @param {Child[]} label */
export const stateLabel = (state, ...label) =>
  h("span.state", { "data-state": state }, h("i.swatch", { "aria-hidden": "true" }), h("span", {}, label));

/** It only repeats `stateCounts`, so a screen reader skips it. @param {UpgradeCounts} counts */
export function progressBar(counts) {
  const share = (/** @type {number} */ count) => `${(100 * count) / counts.targeted}%`;
  let before = 0;
  const parts = TARGETED_STATES.filter((state) => counts[state] > 0).map((state) => {
    const x = share(before);
    before += counts[state];
    return svg("rect", { "data-state": state, x, width: share(counts[state]), height: "100%" });
  });
  return svg("svg.progress", { "aria-hidden": "true" }, parts);
}

/** The states that have objects. @param {UpgradeCounts} counts */
export function stateCounts(counts) {
  /** @type {UpgradeState[]} */
  const states = [...TARGETED_STATES, "rolledBack"];
  const parts = states
    .filter((state) => counts[state] > 0)
    .map((state) => [stateLabel(state, `${formatNumber(counts[state])} ${STATE_LABELS[state]}`), " "]);
  return h("span.states", {}, parts);
}

/** Any failure shows, however small its share. @param {number | null | undefined} ratio */
export function failurePercent(ratio) {
  if (typeof ratio !== "number") return "–";
  return ratio > 0 && ratio < 0.001 ? "<0.1%" : `${Number((100 * ratio).toFixed(1))}%`;
}

/** @param {Rollout} rollout */
export function failureRates({ failed, failureRate, untouched }) {
  return h(
    "span.rates",
    {},
    h("span", { "data-failing": failed > 0 }, `${failurePercent(failureRate)} failed`),
    h("span.dim", {}, `, against ${failurePercent(untouched.failureRate)} of the untouched`),
  );
}
