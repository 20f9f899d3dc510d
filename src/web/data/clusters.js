// A copy of every cluster, kept current by reading again only what has changed.

import { HEALTHS } from "../health.js";
import { getAll } from "./api.js";

/** Beyond this many small requests, one large one is cheaper. */
const MOST_REQUESTS = 60;
/** Counts may disagree for a moment while an event is on its way; after this many rounds, one was missed. */
const MOST_DOUBTS = 3;
/** @type {Health[]} */
const UNSETTLED = HEALTHS.filter((health) => health !== "healthy" && health !== "unknown");

/** @param {import("./api.js").Query} query @returns {Promise<FleetObject[]>} */
const listClusters = (query) => getAll("hostedclusters", query);

/** @param {FleetObject} cluster */
const keyOf = ({ namespace, name }) => `${namespace} ${name}`;

/** @param {FleetObject[]} clusters */
function groupBySpoke(clusters) {
  /** @type {Map<string, FleetObject[]>} */
  const groups = new Map();
  for (const cluster of clusters) {
    const group = groups.get(cluster.spoke);
    if (group) group.push(cluster);
    else groups.set(cluster.spoke, [cluster]);
  }
  return groups;
}

export class Clusters {
  /** @type {Map<string, FleetObject[]>} */
  bySpoke = new Map();
  /** The names that events spoke of, by spoke. @type {Map<string, Set<string>>} */
  #changed = new Map();
  /** The state in which each spoke was last read whole. @type {Map<string, {state: string, doubts: number}>} */
  #read = new Map();

  /** @param {string} spoke @param {string} name */
  markChanged(spoke, name) {
    this.#changed.set(spoke, (this.#changed.get(spoke) ?? new Set()).add(name));
  }

  /** Has the next update read this spoke whole, or else all of them. @param {string | null} [spoke] */
  distrust(spoke) {
    if (spoke) this.#read.delete(spoke);
    else this.#read.clear();
  }

  /** Whether another update is needed soon. */
  get isBehind() {
    return this.#changed.size > 0 || [...this.#read.values()].some(({ doubts }) => doubts > 0);
  }

  /** Catches up on what makes no event: a new message, or an operation that has become stuck. */
  async review() {
    const unsettled = groupBySpoke(await listClusters({ health: UNSETTLED.join() }));
    for (const [spoke, clusters] of this.bySpoke) {
      const fresh = new Map(unsettled.get(spoke)?.map((cluster) => [keyOf(cluster), cluster]));
      const settled = clusters.filter((cluster) => UNSETTLED.includes(cluster.health) && !fresh.has(keyOf(cluster)));
      for (const { name } of settled) this.markChanged(spoke, name);
      if (fresh.size) this.#replace(spoke, (cluster) => fresh.has(keyOf(cluster)), [...fresh.values()]);
    }
  }

  /** @param {Spoke[]} spokes */
  async update(spokes) {
    const changed = this.#changed;
    this.#changed = new Map();
    /** @param {Spoke} spoke */
    const namesOn = ({ name }) => [...(changed.get(name) ?? [])];
    const whole = new Set(spokes.filter((spoke) => this.#needsWholeRead(spoke, namesOn(spoke).length)));
    const single = spokes.flatMap((spoke) => (whole.has(spoke) ? [] : namesOn(spoke).map((name) => ({ spoke, name }))));

    if (whole.size === spokes.length || whole.size + single.length > MOST_REQUESTS) {
      await this.#readWhole(spokes, {});
    } else {
      await Promise.all([
        ...[...whole].map((spoke) => this.#readWhole([spoke], { spoke: spoke.name })),
        ...single.map(({ spoke, name }) => this.#readNamed(spoke.name, name)),
      ]);
    }
    this.#compare(spokes);
  }

  /** @param {Spoke} spoke @param {number} changes */
  #needsWholeRead({ name, state }, changes) {
    const read = this.#read.get(name);
    const size = this.bySpoke.get(name)?.length ?? 0;
    return read?.state !== state || read.doubts >= MOST_DOUBTS || changes > Math.max(4, size / 50);
  }

  /** @param {Spoke[]} spokes @param {import("./api.js").Query} query */
  async #readWhole(spokes, query) {
    for (const { name, state } of spokes) this.#read.set(name, { state, doubts: 0 });
    const groups = groupBySpoke(await listClusters(query));
    for (const { name } of spokes) this.bySpoke.set(name, groups.get(name) ?? []);
  }

  /** @param {string} spoke @param {string} name */
  async #readNamed(spoke, name) {
    this.#replace(spoke, (cluster) => cluster.name === name, await listClusters({ spoke, name }));
  }

  /** @param {string} spoke @param {(cluster: FleetObject) => boolean} isOld @param {FleetObject[]} fresh */
  #replace(spoke, isOld, fresh) {
    const clusters = (this.bySpoke.get(spoke) ?? []).filter((cluster) => !isOld(cluster)).concat(fresh);
    clusters.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
    this.bySpoke.set(spoke, clusters);
  }

  /** Holds the copy against the daemon's own counts, and drops spokes that have left. @param {Spoke[]} spokes */
  #compare(spokes) {
    const names = new Set(spokes.map(({ name }) => name));
    for (const kept of [this.bySpoke, this.#read])
      for (const name of kept.keys()) if (!names.has(name)) kept.delete(name);
    for (const { name, hostedClusters } of spokes) {
      const [clusters = [], read] = [this.bySpoke.get(name), this.#read.get(name)];
      const agrees = HEALTHS.every(
        (health) => clusters.filter((cluster) => cluster.health === health).length === (hostedClusters?.[health] ?? 0),
      );
      if (read) read.doubts = agrees ? 0 : read.doubts + 1;
    }
  }
}
