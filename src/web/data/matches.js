// The clusters that the daemon says the filters match. The page holds every cluster, so it asks only for their names.

import { filtersOf } from "../route.js";
import { attempt, getWholeList } from "./api.js";

/** Beyond this many characters of spokes' names, a request for the whole fleet replaces one that names them. */
const MAX_SPOKE_LIST = 1000;

/** Names a cluster within its spoke. @param {{namespace: string, name: string}} cluster */
export const clusterKey = ({ namespace, name }) => `${namespace} ${name}`;

/** Equal for routes that select the same clusters. @param {Route} route */
export const questionOf = (route) => JSON.stringify(filtersOf(route));

/**
 * Whether the answer changes only when one of the page's clusters does. Labels and incidents change without an event,
 * and a spoke or a cause comes with warnings and a coverage of its own.
 * @param {Route} route
 */
const followsClusters = ({ where, labelSelector, incident, spoke, cause, reason }) =>
  !(where || labelSelector || incident || spoke || cause || reason);

export class MatchReader {
  #state;
  /** Each spoke's list of clusters when the daemon was last asked. @type {Map<string, FleetObject[]>} */
  #askedWith = new Map();
  /** One request runs at a time, so that a late answer cannot replace a newer one. */
  #queue = Promise.resolve();

  /** @param {State} state */
  constructor(state) {
    this.#state = state;
  }

  /** Brings the matches of the current route up to date. It does nothing if the route changes while it waits. */
  read() {
    const { route } = this.#state;
    this.#queue = this.#queue.then(() => (this.#isCurrent(route) ? this.#read(route) : undefined));
    return this.#queue;
  }

  /** @param {Route} route */
  #isCurrent(route) {
    return questionOf(route) === questionOf(this.#state.route);
  }

  /** @param {Route} route */
  async #read(route) {
    const state = this.#state;
    const question = questionOf(route);
    const clusters = new Map(state.clusters);
    const changed = [...clusters.keys()].filter((name) => clusters.get(name) !== this.#askedWith.get(name));
    const canKeep = state.matches?.question === question && followsClusters(route);
    const canName = changed.join().length <= MAX_SPOKE_LIST && !changed.some((name) => name.includes(","));
    const kept = canKeep && canName ? state.matches?.outcome.value : undefined;
    if (kept && !changed.length) return;

    const spoke = kept ? changed.join() : route.spoke;
    const { value: list, error } = await attempt(getWholeList("names", { ...filtersOf(route), spoke }));
    if (!this.#isCurrent(route)) return;
    this.#askedWith = clusters;
    if (!list) {
      state.matches = { question, outcome: { error } };
      return;
    }
    const bySpoke = new Map(kept?.bySpoke);
    for (const name of changed) bySpoke.delete(name);
    for (const [name, items] of Map.groupBy(list.items, (item) => item.spoke))
      bySpoke.set(name, new Set(items.map(clusterKey)));
    const coverage = followsClusters(route) ? undefined : list.coverage;
    state.matches = { question, outcome: { value: { bySpoke, coverage } } };
  }
}
