// Notices about missing data, and the state of the connection.

import { h } from "../dom.js";
import { age, joined, plural, truncatedList, utc } from "../format.js";
import { total } from "../health.js";
import { href } from "../route.js";
import { glyph } from "./parts.js";

const MAX_LISTED = 3;
const MISSING_HISTORY = "history may be missing: ";

/** @param {string} warning */
export const isMissingHistory = (warning) => warning.startsWith(MISSING_HISTORY);

/** The advice is for whoever runs fleetwatch, so it is not printed. @param {string} warning */
export function missingHistoryNotice(warning) {
  const [reason, advice] = warning.slice(MISSING_HISTORY.length).split("; ");
  const dated = reason?.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) => (Date.parse(time) ? utc(time) : time));
  const rest = advice && h("span.screen-only", {}, `; ${advice}`);
  return notice(warning, "unknown", "This report may be incomplete.", `History may be missing: ${dated}`, rest, ".");
}

/** @param {string} key @param {Health} health @param {Child} lead @param {Child[]} rest */
export function notice(key, health, lead, ...rest) {
  const text = h("p", {}, h("strong", {}, lead), " ", rest);
  return h("div.notice", { "data-key": key, "data-health": health }, glyph(health), text);
}

/** @param {State} state @returns {[state: string, label: string]} */
export function connection({ connectionError, streaming, readAt }) {
  if (connectionError) return ["lost", "Disconnected"];
  if (!readAt) return ["waiting", "Connecting"];
  return streaming ? ["live", "Live"] : ["waiting", "Polling"];
}

/** @param {State} state */
export function offlineNotice({ connectionError, readAt }) {
  const shown = readAt !== null && `What you see is from ${utc(readAt)} and is not current.`;
  return (
    connectionError &&
    notice(
      "offline",
      "unavailable",
      `No connection to fleetwatch: ${connectionError}.`,
      joined(" ", shown, "Trying again."),
    )
  );
}

/** @param {State} state */
export function coverageNotices({ fleet, spokes }) {
  if (!fleet) return null;
  const failing = spokes.filter(({ state, error }) => state !== "live" || error);
  failing.sort((a, b) => Number(b.state === "lost") - Number(a.state === "lost"));
  const rest = failing.slice(MAX_LISTED);
  const more = h(
    "summary",
    {},
    `${plural(rest.length, "more spoke")}: ${truncatedList(
      rest.map(({ name }) => name),
      8,
    )}`,
  );
  return [
    partialNotice(fleet),
    failing.slice(0, MAX_LISTED).map(spokeNotice),
    rest.length > 0 && h("details", {}, more, rest.map(spokeNotice)),
    fleet.sources.map(
      ({ source, error }) =>
        error &&
        notice(`source ${source}`, "unknown", `Discovery by ${source} fails at ${error.stage}.`, error.message),
    ),
  ];
}

/** @param {Coverage} coverage */
function partialNotice({ complete, missingShards, unknownSpokes, warnings = [] }) {
  const missing = missingShards.length > 0 && `No answer from shard ${truncatedList(missingShards.map(String), 8)}.`;
  const message = joined(" ", missing, warnings.join("; "));
  if (complete)
    return (
      message && notice("partial", "degraded", "Every spoke is watched, but the shards report a problem.", message)
    );
  // A spoke that is lost has its own notice.
  return (
    (message || !unknownSpokes.length) &&
    notice("partial", "unknown", "Partial answer.", message || "Spokes may be missing.")
  );
}

/** @param {Spoke} spoke */
function spokeNotice({ name, state, error, lastContact, hostedClusters }) {
  const link = h("a", { href: href({ spoke: name }) }, name);
  const why = error && h("span.why", {}, `${error.stage}: ${error.message}`);
  if (state === "live") return notice(`spoke ${name}`, "degraded", ["Spoke ", link, " is live, with a fault."], why);
  const impact = hostedClusters
    ? `The state of its ${plural(total(hostedClusters), "cluster")} is unknown.`
    : "Its clusters are not counted.";
  const contact = lastContact && `Last contact ${age(lastContact)} ago.`;
  return notice(`spoke ${name}`, "unknown", ["Spoke ", link, ` is ${state}.`], joined(" ", impact, contact), " ", why);
}
