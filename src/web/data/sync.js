// Keeps the state current: events say when and what to read, and a slow poll makes up for any that are missed.

import { serverNow } from "../format.js";
import { href, isDetail } from "../route.js";
import { Refused, attempt, getAll, getJson, messageOf } from "./api.js";
import { Clusters } from "./clusters.js";
import { isNews, newest, readFeed } from "./feed.js";
import { readFocus } from "./focus.js";
import { readStream } from "./stream.js";

/** Milliseconds between one round and the next, and between the rarer kinds of read. */
const EVERY = { busy: 1000, idle: 5000, hidden: 60_000, review: 30_000, whole: 300_000 };

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export class Sync {
  #state;
  #draw;
  #clusters = new Clusters();
  /** @type {AbortController | null} */
  #stream = null;
  #due = { review: 0, whole: 0, feed: true, history: true, round: false };
  #wake = () => {};

  /** @param {State} state @param {() => void} draw */
  constructor(state, draw) {
    this.#state = state;
    this.#draw = draw;
    state.clusters = this.#clusters.bySpoke;
    // A browser has six connections for each host, so tabs in the background must not hold one each.
    document.addEventListener("visibilitychange", () => (document.hidden ? this.#stream?.abort() : this.#hurry()));
  }

  /** Runs until the API refuses. */
  async run() {
    for (;;) {
      const started = Date.now();
      await this.#round();
      this.#draw();
      if (this.#state.refusal) return this.#stream?.abort();
      // The slower the daemon answers, the less it is asked.
      await sleep(Math.min(Math.max(EVERY.busy, 2 * (Date.now() - started)), EVERY.idle));
      if (this.#due.round || (this.#clusters.isBehind && !document.hidden)) continue;
      await new Promise((resolve) => {
        this.#wake = () => resolve(null);
        setTimeout(resolve, document.hidden ? EVERY.hidden : EVERY.idle - EVERY.busy);
      });
    }
  }

  /** Reads what a new route shows, without waiting for a round. */
  async refocus() {
    await this.#readFocus(true);
    this.#draw();
  }

  #hurry() {
    this.#due.round = true;
    this.#wake();
  }

  async #round() {
    const state = this.#state;
    this.#due.round = false;
    try {
      /** @type {[Fleet, Spoke[]]} */
      const [fleet, spokes] = await Promise.all([getJson("fleet"), getAll("spokes")]);
      if (!this.#stream && !document.hidden) this.#listen();
      await this.#readClusters(spokes);
      const { history, feed } = this.#due;
      Object.assign(this.#due, { history: false, feed: false });
      await Promise.all([this.#readFocus(history), feed && this.#readFeed()]);
      Object.assign(state, { fleet, spokes, trouble: null, readAt: serverNow() });
    } catch (error) {
      if (error instanceof Refused) state.refusal = error.message;
      else state.trouble = messageOf(error);
      this.#clusters.distrust();
    }
  }

  /** @param {Spoke[]} spokes */
  async #readClusters(spokes) {
    const now = Date.now();
    if (now >= this.#due.whole) {
      this.#due.whole = now + EVERY.whole;
      this.#clusters.distrust();
    } else if (now >= this.#due.review || !this.#state.streaming) {
      Object.assign(this.#due, { review: now + EVERY.review, history: true });
      this.#due.feed ||= !this.#state.streaming || !this.#state.feed.value;
      await this.#clusters.review();
    }
    await this.#clusters.update(spokes);
  }

  /** @param {boolean} withHistory */
  async #readFocus(withHistory) {
    const state = this.#state;
    const asked = href(state.route);
    const focus = await readFocus(state.route, withHistory);
    if (href(state.route) === asked) Object.assign(state.focus, focus);
  }

  async #readFeed() {
    const read = await attempt(readFeed());
    this.#state.feed = read.value ? { value: newest([...read.value, ...(this.#state.feed.value ?? [])]) } : read;
  }

  async #listen() {
    const state = this.#state;
    const onOpen = () => {
      state.streaming = true;
      // Whatever happened before the stream began has to be read.
      Object.assign(this.#due, { review: 0, feed: true });
      this.#hurry();
    };
    this.#stream = new AbortController();
    await readStream(this.#stream, onOpen, (event) => this.#note(event));
    this.#stream = null;
    if (!state.streaming) return;
    state.streaming = false;
    this.#draw();
    this.#hurry();
  }

  /** @param {FleetEvent} event */
  #note(event) {
    const { change, kind, spoke, namespace, name } = event;
    const { route, feed } = this.#state;
    if (change === "spoke" || change === "gap") this.#clusters.distrust(spoke);
    else if (kind === "HostedCluster" && spoke && name) this.#clusters.markChanged(spoke, name);
    if (isNews(event) && feed.value) feed.value = newest([event, ...feed.value]);
    // An event does not say whose pool it is about.
    const mayConcern = kind === "NodePool" || name === route.name || route.kind === "NodePool";
    this.#due.history ||= isDetail(route) && spoke === route.spoke && namespace === route.namespace && mayConcern;
    this.#hurry();
  }
}
