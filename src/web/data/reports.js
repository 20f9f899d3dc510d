// Reads reports. They are costly, so each is read once for its parameters, and never polled.

import { joined, utcDay } from "../format.js";
import { reportParams, reportRouteError, reportRows } from "../report.js";
import { isReport } from "../route.js";
import { attempt, getJson, request } from "./api.js";

const DOWNLOAD_TIMEOUT = 120_000;

export class ReportLoader {
  #state;
  #draw;
  /** The parameters of each report that is shown or awaited. @type {Map<ReportTopic, string>} */
  #asked = new Map();

  /** @param {State} state @param {() => void} draw */
  constructor(state, draw) {
    this.#state = state;
    this.#draw = draw;
  }

  /** Reads the reports whose parameters have changed. Call it before each drawing. */
  follow() {
    const { route, fleet, authError } = this.#state;
    if (!fleet || authError || !isReport(route) || reportRouteError(route)) return this.forget();
    const { availability, outages, operations } = reportParams(route);
    const limit = reportRows(route);
    this.#load("availability", { ...availability, limit });
    this.#load("outages", { ...outages, limit });
    this.#load("operations", { ...operations, limit: 1 });
  }

  /** Makes the next drawing read every report again. */
  forget() {
    this.#asked.clear();
    this.#state.report = {};
  }

  /** Saves every row of the range that is shown. A plain link could not send the token. @param {ReportTopic} topic */
  async download(topic) {
    const { route, report } = this.#state;
    const shown = report[topic]?.value;
    if (!shown) return;
    const { since, until } = shown;
    const params = { ...reportParams(route)[topic], month: "", since, until, format: /** @type {const} */ ("csv") };
    const response = request(topic, params, AbortSignal.timeout(DOWNLOAD_TIMEOUT));
    const { value: file, error } = await attempt(response.then((reply) => reply.blob()));
    report.downloadError = error;
    this.#draw();
    if (!file) return;
    const link = document.createElement("a");
    const { spoke, namespace, name, labelSelector, where } = params;
    const range = route.month || `${utcDay(since)}-to-${utcDay(until)}`;
    // The filters tell one customer's file from another's. The browser replaces what a file name cannot hold.
    link.download = `${joined("-", topic, spoke, namespace, name, labelSelector, ...[where].flat(), range)}.csv`;
    link.href = URL.createObjectURL(file);
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_TIMEOUT);
  }

  /** @template {ReportTopic} T @param {T} topic @param {Params<T>} params */
  async #load(topic, params) {
    const wanted = JSON.stringify(params);
    const before = this.#asked.get(topic);
    if (wanted === before) return;
    this.#asked.set(topic, wanted);
    // The numbers stay while only the order or the number of rows changes.
    const subject = (/** @type {string} */ json) => JSON.stringify({ ...JSON.parse(json), sortBy: "", limit: 0 });
    if (before && subject(before) !== subject(wanted)) delete this.#state.report[topic];
    const outcome = await attempt(getJson(topic, params));
    if (this.#asked.get(topic) !== wanted) return;
    Object.assign(this.#state.report, { [topic]: outcome });
    this.#draw();
  }
}
