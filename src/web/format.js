// Formats numbers, durations and times.

const NUMBER = new Intl.NumberFormat("en");
let clockSkew = 0;

/** Ages use the server's clock, because the browser's may be wrong. @param {string | null} date */
export function setServerTime(date) {
  const skew = Date.parse(date ?? "") - Date.now();
  clockSkew = Math.abs(skew) > 5000 ? skew : 0;
}

export const serverNow = () => Date.now() + clockSkew;

/** Orders east-2 before east-10. */
export const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

/** @param {number} count */
export const formatNumber = (count) => NUMBER.format(count);

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

/** To the second below an hour, and to the minute above, as in `2h 59m`. @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return seconds > 0 ? "<1s" : "0s";
  /** @type {[number, string][]} */
  const parts = [
    [seconds / 86400, "d"],
    [(seconds % 86400) / 3600, "h"],
    [(seconds % 3600) / 60, "m"],
    [seconds < 3600 ? seconds % 60 : 0, "s"],
  ];
  return joined(" ", ...parts.map(([count, unit]) => count >= 1 && formatNumber(Math.floor(count)) + unit));
}

/** Coarser than a duration, so that a list of ages is short and does not flicker. @param {string | number} time */
export function age(time) {
  const seconds = Math.max(0, (serverNow() - new Date(time).getTime()) / 1000);
  const step = seconds < 60 ? 1 : seconds < 86400 ? 60 : 3600;
  return duration(seconds - (seconds % step));
}

/** @param {string | number} time */
export const utcDay = (time) => new Date(time).toISOString().slice(0, 10);

/** @param {string | number} time */
export const utcClock = (time) => new Date(time).toISOString().slice(11, 19);

/** @param {string | number} time */
export const utc = (time) => `${utcDay(time)} ${utcClock(time)} UTC`;

/** Rounded down, so that any downtime shows. @param {number} ratio */
export const percent = (ratio) => (ratio === 1 ? "100%" : `${(Math.floor(ratio * 1e5 + 1e-9) / 1e3).toFixed(3)}%`);

/** To a tenth, and rounded down too. @param {number} ratio */
export const roughPercent = (ratio) =>
  ratio > 0 && ratio < 0.001 ? "<0.1%" : `${Math.floor(ratio * 1e3 + 1e-9) / 10}%`;

/** A digest is cut short. @param {string} version */
export const shortVersion = (version) => version.replace(/^(sha256:.{12}).*/, "$1");

/** @param {string[]} names @param {number} max */
export function truncatedList(names, max) {
  const rest = names.length - max;
  return rest > 0 ? `${names.slice(0, max).join(", ")} and ${formatNumber(rest)} more` : names.join(", ");
}

/** @param {string} separator @param {(string | false | null | undefined)[]} parts */
export const joined = (separator, ...parts) => parts.filter(Boolean).join(separator);
