// The choice of a report's range, objective, grouping and filters.

import { h } from "../dom.js";
import { FIXED_KEYS, labelKeys } from "../keys.js";
import { monthName, monthsAgo } from "../report.js";
import { href, requirementsOf } from "../route.js";

/** Intervals are kept for 400 days by default. */
const MONTH_CHOICES = 14;

/** @param {State} state */
export function reportForm({ route, clusters, spokes }) {
  const months = new Set([...Array.from({ length: MONTH_CHOICES }, (_, count) => monthsAgo(count)), route.month]);
  const labels = labelKeys([...clusters.values()].flat(), spokes);
  const keys = new Set([...labels, ...FIXED_KEYS, route.by]);
  /** @param {"month" | "by"} name @param {string} none @param {Set<string>} values @param {(value: string) => string} label */
  const select = (name, none, values, label) =>
    h(
      "select",
      { name },
      [...new Set(["", ...values])].map((value) =>
        h("option", { value, "data-key": value, selected: value === route[name] }, value ? label(value) : none),
      ),
    );
  /** @param {string} name @param {string} value @param {string} placeholder */
  const input = (name, value, placeholder) =>
    h("input", { name, value, placeholder, autocomplete: "off", spellcheck: "false" });
  /** @param {string} label @param {Child} control */
  const field = (label, control) => h("label", {}, h("span.dim", {}, label), control);
  // The key makes a new form for a new URL. Otherwise the fields would keep what was typed.
  return h(
    "form.panel.report-form",
    { id: "report-form", "data-key": href({ ...route, sortBy: "", rows: "" }), "aria-label": "Choose a report" },
    h("nav", { "aria-label": "Ranges" }, rangeLinks(route), reportChips(route)),
    field("Month", select("month", "A range", months, monthName)),
    field("From (UTC)", input("since", route.since, route.month ? "YYYY-MM-DD" : "30d")),
    field("Until, not included", input("until", route.until, route.month ? "YYYY-MM-DD" : "now")),
    field("Objective, %", input("objective", route.objective, "99.95")),
    field("Group by", select("by", "cluster", keys, String)),
    field("Add a filter", input("where", "", "label:customer=acme")),
    h("button.primary", {}, "Show"),
  );
}

/** @param {Route} route */
function rangeLinks(route) {
  /** @param {string} label @param {string} month @param {string} since */
  const link = (label, month, since) => {
    const isCurrent = route.month === month && route.since === since && !route.until;
    return h("a.range", { href: href({ ...route, month, since, until: "" }), "aria-current": isCurrent }, label);
  };
  return [
    link("Last month", monthsAgo(1), ""),
    link("This month", monthsAgo(0), ""),
    link("30 days", "", ""),
    link("7 days", "", "7d"),
    link("24 hours", "", "24h"),
  ];
}

/** Each filter in words, with the change that removes it. @param {Route} route @returns {[string, Partial<Route>][]} */
export function reportFilters(route) {
  const requirements = requirementsOf(route);
  /** @type {[string, Partial<Route>][]} */
  const all = [
    [route.name && `cluster ${[route.namespace, route.name].filter(Boolean).join("/")}`, { namespace: "", name: "" }],
    [route.spoke && `spoke ${route.spoke}`, { spoke: "" }],
    [route.labelSelector && `labels ${route.labelSelector}`, { labelSelector: "" }],
  ];
  for (const one of requirements) all.push([one, { where: requirements.filter((other) => other !== one).join("\n") }]);
  return all.filter(([label]) => label);
}

/** @param {Route} route */
const reportChips = (route) =>
  reportFilters(route).map(([label, without]) =>
    h("a.chip", { href: href({ ...route, ...without }), title: "Remove" }, label),
  );

/** A month and a range exclude each other, so a change to one empties the other. @param {HTMLFormElement} form @param {string} changed */
export function keepOneRange(form, changed) {
  const others = changed === "month" ? ["since", "until"] : ["since", "until"].includes(changed) ? ["month"] : [];
  for (const other of others.map((name) => form.elements.namedItem(name)))
    if (other instanceof HTMLInputElement || other instanceof HTMLSelectElement) other.value = "";
}

/** The report that the form asks for. @param {HTMLFormElement} form @param {Route} route @returns {Route} */
export function submittedRoute(form, route) {
  const data = new FormData(form);
  const text = (/** @type {string} */ name) => String(data.get(name) ?? "").trim();
  return {
    ...route,
    month: text("month"),
    since: text("since"),
    until: text("until"),
    objective: text("objective"),
    by: text("by"),
    // Another grouping has other columns.
    sortBy: text("by") === route.by ? route.sortBy : "",
    where: [...new Set([...requirementsOf(route), text("where")])].filter(Boolean).join("\n"),
  };
}
