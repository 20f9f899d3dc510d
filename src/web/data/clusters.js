// A cache of every cluster. It stays current by reading only what has changed.

import { HEALTHS } from "../health.js";
import { getAll } from "./api.js";
import { clusterKey } from "./matches.js";

/** Beyond this many small requests, one large one is cheaper. */
const MAX_REQUESTS = 60;
/** Our counts may differ from the daemon's while an event is in flight. After this many refreshes, an event was missed. */
const MAX_MISMATCHES = 3;
/** @type {Health[]} */
const NOT_HEALTHY = HEALTHS.filter((health) => health !== "healthy" && health !== "unknown");

/** @param {Params<"hostedclusters">} query @returns {Promise<FleetObject[]>} */
const listClusters = (query) => getAll("hostedclusters", query);

/** @param {FleetObject[]} clusters */
const groupBySpoke = (clusters) => Map.groupBy(clusters, ({ spoke }) => spoke ?? "");

export class Clusters {
  /** @type {Map<string, FleetObject[]>} */
  bySpoke = new Map();
  /** The clusters that events named, by spoke. @type {Map<string, Set<string>>} */
  #changed = new Map();
  /** Each spoke's state at its last full list. @type {Map<string, {state: string, mismatches: number}>} */
  #listed = new Map();

  /** @param {string} spoke @param {string} name */
  markChanged(spoke, name) {
    this.#changed.set(spoke, (this.#changed.get(spoke) ?? new Set()).add(name));
  }

  /** Makes the next update list this spoke in full, or every spoke if none is given. @param {string | null} [spoke] */
  invalidate(spoke) {
    if (spoke) this.#listed.delete(spoke);
    else this.#listed.clear();
  }

  /** Whether another update is needed soon. */
  get isBehind() {
    return this.#changed.size > 0 || [...this.#listed.values()].some(({ mismatches }) => mismatches > 0);
  }

  /** Reads the changes that have no event: a new message, or an operation that has become stuck. */
  async resync() {
    const notHealthy = groupBySpoke(await listClusters({ health: NOT_HEALTHY.join() }));
    for (const [spoke, clusters] of this.bySpoke) {
      const fresh = new Map(notHealthy.get(spoke)?.map((cluster) => [clusterKey(cluster), cluster]));
      const recovered = clusters.filter(
        (cluster) => NOT_HEALTHY.includes(cluster.health) && !fresh.has(clusterKey(cluster)),
      );
      for (const { name } of recovered) this.markChanged(spoke, name);
      if (fresh.size) this.#replace(spoke, (cluster) => fresh.has(clusterKey(cluster)), [...fresh.values()]);
    }
  }

  /** @param {Spoke[]} spokes */
  async update(spokes) {
    const changed = this.#changed;
    this.#changed = new Map();
    /** @param {Spoke} spoke */
    const namesOn = ({ name }) => [...(changed.get(name) ?? [])];
    const toRelist = new Set(spokes.filter((spoke) => this.#needsRelist(spoke, namesOn(spoke).length)));
    const single = spokes.flatMap((spoke) =>
      toRelist.has(spoke) ? [] : namesOn(spoke).map((name) => ({ spoke, name })),
    );

    if (toRelist.size === spokes.length || toRelist.size + single.length > MAX_REQUESTS) {
      await this.#relist(spokes, {});
    } else {
      await Promise.all([
        ...[...toRelist].map((spoke) => this.#relist([spoke], { spoke: spoke.name })),
        ...single.map(({ spoke, name }) => this.#readNamed(spoke.name, name)),
      ]);
    }
    this.#compare(spokes);
  }

  /** @param {Spoke} spoke @param {number} changes */
  #needsRelist({ name, state }, changes) {
    const read = this.#listed.get(name);
    const size = this.bySpoke.get(name)?.length ?? 0;
    return read?.state !== state || read.mismatches >= MAX_MISMATCHES || changes > Math.max(4, size / 50);
  }

  /** @param {Spoke[]} spokes @param {Params<"hostedclusters">} query */
  async #relist(spokes, query) {
    for (const { name, state } of spokes) this.#listed.set(name, { state, mismatches: 0 });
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
    clusters.sort((a, b) => (clusterKey(a) < clusterKey(b) ? -1 : 1));
    // An unchanged spoke keeps its list, so that it is neither drawn nor matched again.
    if (JSON.stringify(clusters) !== JSON.stringify(this.bySpoke.get(spoke))) this.bySpoke.set(spoke, clusters);
  }

  /** Compares the cache with the daemon's counts, and drops spokes that have left. @param {Spoke[]} spokes */
  #compare(spokes) {
    const names = new Set(spokes.map(({ name }) => name));
    for (const kept of [this.bySpoke, this.#listed])
      for (const name of kept.keys()) if (!names.has(name)) kept.delete(name);
    for (const { name, hostedClusters } of spokes) {
      const clusters = this.bySpoke.get(name) ?? [];
      const read = this.#listed.get(name);
      const agrees = HEALTHS.every(
        (health) => clusters.filter((cluster) => cluster.health === health).length === (hostedClusters?.[health] ?? 0),
      );
      if (read) read.mismatches = agrees ? 0 : read.mismatches + 1;
    }
  }
}
