// Keeps the state current: events trigger reads, and a slow poll covers missed events.

import { naturalOrder, serverNow } from "../format.js";
import { filtersClusters, href, isDetail } from "../route.js";
import { AuthError, attempt, getAll, getJson, messageOf } from "./api.js";
import { Clusters } from "./clusters.js";
import { isFeedEvent, newest, readFeed } from "./feed.js";
import { MatchReader } from "./matches.js";
import { readRouteData } from "./route-data.js";
import { readStream } from "./stream.js";

/** Milliseconds between refreshes, and between the less frequent kinds of read. */
const INTERVALS = { busy: 1000, idle: 5000, hidden: 60_000, resync: 30_000, relist: 300_000 };

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export class Sync {
  #state;
  #draw;
  #clusters = new Clusters();
  #matches;
  /** @type {AbortController | null} */
  #stream = null;
  #due = { resync: 0, relist: 0, resolved: 0, feed: true, history: true, refresh: false };
  #wake = () => {};

  /** @param {State} state @param {() => void} draw */
  constructor(state, draw) {
    this.#state = state;
    this.#draw = draw;
    this.#matches = new MatchReader(state);
    state.clusters = this.#clusters.bySpoke;
    // A browser has six connections for each host, so tabs in the background must not hold one each.
    document.addEventListener("visibilitychange", () =>
      document.hidden ? this.#stream?.abort() : this.#refreshSoon(),
    );
  }

  /** Runs until the API answers 401 or 403. */
  async run() {
    for (;;) {
      const started = Date.now();
      await this.#refresh();
      this.#draw();
      if (this.#state.authError) return this.#stream?.abort();
      // Back off when the daemon answers slowly.
      await sleep(Math.min(Math.max(INTERVALS.busy, 2 * (Date.now() - started)), INTERVALS.idle));
      if (this.#due.refresh || (this.#clusters.isBehind && !document.hidden)) continue;
      await new Promise((resolve) => {
        this.#wake = () => resolve(null);
        setTimeout(resolve, document.hidden ? INTERVALS.hidden : INTERVALS.idle - INTERVALS.busy);
      });
    }
  }

  /** Reads what a new route shows, without waiting for a refresh. */
  async loadRoute() {
    await this.#readRouteData(true);
    this.#draw();
  }

  #refreshSoon() {
    this.#due.refresh = true;
    this.#wake();
  }

  async #refresh() {
    const state = this.#state;
    this.#due.refresh = false;
    try {
      const [fleet, spokes] = await Promise.all([getJson("fleet", {}), getAll("spokes", {})]);
      spokes.sort((a, b) => naturalOrder(a.name, b.name));
      if (!this.#stream && !document.hidden) this.#listen();
      await this.#readClusters(spokes);
      const { history, feed } = this.#due;
      Object.assign(this.#due, { history: false, feed: false });
      await Promise.all([this.#readRouteData(history), feed && this.#readFeed(), this.#readResolved(fleet)]);
      Object.assign(state, { fleet, spokes, connectionError: null, readAt: serverNow() });
    } catch (error) {
      if (error instanceof AuthError) state.authError = error.message;
      else state.connectionError = messageOf(error);
      this.#clusters.invalidate();
    }
  }

  /** @param {Spoke[]} spokes */
  async #readClusters(spokes) {
    const now = Date.now();
    if (now >= this.#due.relist) {
      this.#due.relist = now + INTERVALS.relist;
      this.#clusters.invalidate();
    } else if (now >= this.#due.resync || !this.#state.streaming) {
      Object.assign(this.#due, { resync: now + INTERVALS.resync, history: true });
      this.#due.feed ||= !this.#state.streaming || !this.#state.feed.value;
      await this.#clusters.resync();
    }
    await this.#clusters.update(spokes);
  }

  /** @param {boolean} withHistory */
  async #readRouteData(withHistory) {
    const state = this.#state;
    const requested = href(state.route);
    const [data] = await Promise.all([
      readRouteData(state.route, withHistory),
      filtersClusters(state.route) && this.#matches.read(),
    ]);
    if (href(state.route) === requested) Object.assign(state.routeData, data);
  }

  /** Reads them when an open incident has gone, and now and then. @param {Fleet} fleet */
  async #readResolved({ incidents }) {
    const hasGone = this.#state.fleet?.incidents.some(({ id }) => !incidents.some((open) => open.id === id));
    if (!hasGone && Date.now() < this.#due.resolved) return;
    this.#due.resolved = Date.now() + INTERVALS.resync;
    this.#state.resolved = await attempt(getAll("incidents", { state: "resolved", since: "24h" }));
  }

  async #readFeed() {
    const read = await attempt(readFeed());
    this.#state.feed = read.value ? { value: newest([...read.value, ...(this.#state.feed.value ?? [])]) } : read;
  }

  async #listen() {
    const state = this.#state;
    const onOpen = () => {
      state.streaming = true;
      // Read the changes from before the stream opened.
      Object.assign(this.#due, { resync: 0, feed: true });
      this.#refreshSoon();
    };
    this.#stream = new AbortController();
    await readStream(this.#stream, onOpen, (event) => this.#onEvent(event));
    this.#stream = null;
    if (!state.streaming) return;
    state.streaming = false;
    this.#draw();
    this.#refreshSoon();
  }

  /** @param {FleetEvent} event */
  #onEvent(event) {
    const { change, kind, spoke, namespace, name } = event;
    const { route, feed } = this.#state;
    if (change === "spoke" || change === "gap") this.#clusters.invalidate(spoke);
    else if (kind === "HostedCluster" && spoke && name) this.#clusters.markChanged(spoke, name);
    if (isFeedEvent(event) && feed.value) feed.value = newest([event, ...feed.value]);
    // An event about a pool does not name the pool's cluster.
    const mayConcern = kind === "NodePool" || name === route.name || route.kind === "NodePool";
    const isInTimeline = !kind || (namespace === route.namespace && mayConcern);
    this.#due.history ||= isDetail(route) && spoke === route.spoke && isInTimeline;
    this.#refreshSoon();
  }
}
