// Says plainly what the page cannot see, and whether it is live.

import { h } from "../dom.js";
import { age, joined, plural, someOf, utc } from "../format.js";
import { total } from "../health.js";
import { href } from "../route.js";
import { glyph } from "./parts.js";

const MOST_LISTED = 3;

/** @param {string} key @param {Health} look @param {Child} lead @param {Child[]} rest */
export function notice(key, look, lead, ...rest) {
  const text = h("p", {}, h("strong", {}, lead), " ", rest);
  return h("div.notice", { "data-key": key, "data-health": look }, glyph(look), text);
}

/** @param {State} state @returns {[state: string, label: string]} */
export function connection({ trouble, streaming, readAt }) {
  if (trouble) return ["lost", "Disconnected"];
  if (!readAt) return ["waiting", "Connecting"];
  return streaming ? ["live", "Live"] : ["waiting", "Polling"];
}

/** @param {State} state */
export function offlineNotice({ trouble, readAt }) {
  const shown = readAt !== null && `What you see is from ${utc(readAt)} and is not current.`;
  return (
    trouble &&
    notice("offline", "unavailable", `No connection to fleetwatch: ${trouble}.`, joined(" ", shown, "Trying again."))
  );
}

/** @param {State} state */
export function coverageNotices({ fleet, spokes }) {
  if (!fleet) return null;
  const troubled = spokes.filter(({ state, error }) => state !== "live" || error);
  troubled.sort((a, b) => Number(b.state === "lost") - Number(a.state === "lost"));
  const rest = troubled.slice(MOST_LISTED);
  const more = h(
    "summary",
    {},
    `${plural(rest.length, "more spoke")}: ${someOf(
      rest.map(({ name }) => name),
      8,
    )}`,
  );
  return [
    partialNotice(fleet),
    troubled.slice(0, MOST_LISTED).map(spokeNotice),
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
  const silent = missingShards.length > 0 && `No answer from shard ${someOf(missingShards.map(String), 8)}.`;
  const said = joined(" ", silent, warnings.join("; "));
  if (complete)
    return said && notice("partial", "degraded", "Every spoke is watched, but the shards need a look.", said);
  // A spoke that is merely lost has a notice of its own.
  return (
    (said || !unknownSpokes.length) && notice("partial", "unknown", "Partial answer.", said || "Spokes may be missing.")
  );
}

/** @param {Spoke} spoke */
function spokeNotice({ name, state, error, lastContact, hostedClusters }) {
  const link = h("a", { href: href({ spoke: name }) }, name);
  const why = error && h("span.why", {}, `${error.stage}: ${error.message}`);
  if (state === "live") return notice(`spoke ${name}`, "degraded", ["Spoke ", link, " is live, with a fault."], why);
  const blind = hostedClusters
    ? `Nothing current is known of its ${plural(total(hostedClusters), "cluster")}.`
    : "Its clusters are not counted.";
  const contact = lastContact && `Last contact ${age(lastContact)} ago.`;
  return notice(`spoke ${name}`, "unknown", ["Spoke ", link, ` is ${state}.`], joined(" ", blind, contact), " ", why);
}
