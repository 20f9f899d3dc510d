// Polls the rollouts that the page shows. They change with time alone, so events cannot keep them current.

import { serverNow } from "../format.js";
import { gateParams, rolloutFilters, rolloutKindOf, rolloutRouteError } from "../rollout.js";
import { href, isDetail, isReport, isRollout } from "../route.js";
import { attempt, getJson } from "./api.js";

/** Milliseconds from an answer to the next request, and for which a request may be open before the answer is withdrawn. */
const ROLLOUT_POLL = { interval: 5000, overdue: 5000 };

export class RolloutPoller {
  #state;
  #draw;
  /** What is being polled, as a link. Empty if nothing is. */
  #subject = "";
  /** Counts the subjects, so that a late answer about an earlier one is dropped. */
  #generation = 0;
  #timer = 0;

  /** @param {State} state @param {() => void} draw */
  constructor(state, draw) {
    this.#state = state;
    this.#draw = draw;
    document.addEventListener("visibilitychange", draw);
  }

  /** Starts or stops polling to suit the state. Call it before each drawing. */
  follow() {
    const state = this.#state;
    const subject = this.#wanted();
    if (subject === this.#subject) return;
    // The numbers stay while only their grouping changes. A decision never outlives its polling.
    const ungrouped = (/** @type {string} */ link) => link.replace(/&by=[^&]*/, "");
    if (ungrouped(subject) !== ungrouped(this.#subject)) state.rollouts = {};
    this.#subject = subject;
    clearTimeout(this.#timer);
    this.#generation += 1;
    if (subject) this.#poll(state.route, this.#generation);
  }

  #wanted() {
    const { route, fleet, authError } = this.#state;
    if (document.hidden || !fleet || authError) return "";
    if (isRollout(route)) return rolloutRouteError(route) ? "" : href(route);
    return isDetail(route) || isReport(route) ? "" : "list";
  }

  /** @param {Route} route @param {number} generation */
  async #poll(route, generation) {
    const state = this.#state;
    this.#timer = setTimeout(() => {
      state.rollouts.gate = { error: "its answer is overdue" };
      this.#draw();
    }, ROLLOUT_POLL.overdue);
    const data = isRollout(route) ? await readRollout(route) : { list: await attempt(readRolloutList()) };
    if (generation !== this.#generation) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#poll(route, generation), ROLLOUT_POLL.interval);
    state.rollouts = { ...data, readAt: serverNow() };
    this.#draw();
  }
}

const readRolloutList = () => getJson("rollouts", { limit: 1000 });

/** @param {Route} route @returns {Promise<RolloutData>} */
async function readRollout(route) {
  const subject = { version: route.rollout, kind: rolloutKindOf(route), by: route.by || "spoke" };
  const [detail, gate] = await Promise.all([
    attempt(getJson("rollouts/{version}", { ...subject, ...rolloutFilters(route) })),
    attempt(getJson("gate", gateParams(route))),
  ]);
  return { detail, gate };
}
