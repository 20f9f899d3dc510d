// Wires the URL, the keyboard and the forms to the state, and starts reading.

import { setToken } from "./data/api.js";
import { questionOf } from "./data/matches.js";
import { ReportLoader } from "./data/reports.js";
import { RolloutPoller } from "./data/rollouts.js";
import { Sync } from "./data/sync.js";
import { byId } from "./dom.js";
import { href, isOverview, isReport, isRollout, kindOf, readRoute } from "./route.js";
import { drawPage } from "./views/page.js";
import { watchMap } from "./views/pointer.js";
import { keepOneRange, submittedRoute } from "./views/report-form.js";

/** @type {State} */
const pageState = {
  route: readRoute(),
  connectionError: null,
  authError: null,
  streaming: false,
  readAt: null,
  fleet: null,
  spokes: [],
  clusters: new Map(),
  feed: { value: [] },
  resolved: { value: [] },
  matches: null,
  isSearching: false,
  routeData: {},
  rollouts: {},
  report: {},
};
/** The overview's URL, scroll position and focus, to restore on return. */
let overview = { address: "#", scroll: 0, focused: document.activeElement };

/** Whether the current step of the browser's history is a search that is still being typed. */
let isTyping = false;
/** How long the keyboard must rest before a search is sent, in milliseconds. */
const SEARCH_DELAY = 120;
/** The timer of the search that waits to be sent. */
let searchTimer = 0;

const searchBox = /** @type {HTMLInputElement} */ (byId("q"));
const tokenBox = /** @type {HTMLInputElement} */ (byId("token"));
const sync = new Sync(pageState, redraw);
const rolloutPoller = new RolloutPoller(pageState, redraw);
const reportLoader = new ReportLoader(pageState, redraw);

/** A link that names only an incident lists the kind of object that its members are. */
function followIncidentKind() {
  const { route, fleet } = pageState;
  const kind = fleet?.incidents.find(({ id }) => id === route.incident)?.kind;
  if (kind && kind !== kindOf(route) && isOverview(route))
    location.replace(href({ ...route, kind: kind === "NodePool" ? kind : "" }));
}

function redraw() {
  try {
    rolloutPoller.follow();
    reportLoader.follow();
    drawPage(pageState, overview.address);
    followIncidentKind();
  } catch (error) {
    // A page that failed to draw must not look live.
    reportError(error);
    drawPage(
      { ...pageState, fleet: null, readAt: null, connectionError: "its response cannot be displayed" },
      overview.address,
    );
  }
}

/** Shows the route in the URL. @param {boolean} [isKeystroke] */
function navigate(isKeystroke = false) {
  const from = pageState.route;
  const to = readRoute();
  if (isOverview(from)) overview = { address: href(from), scroll: scrollY, focused: document.activeElement };
  if (href({ ...from, rows: "" }) !== href({ ...to, rows: "" })) pageState.routeData = {};
  // An answer to the search so far is better than an empty list between two keys. No other answer will do.
  if (isKeystroke && !pageState.isSearching && pageState.matches?.question !== questionOf(from))
    pageState.matches = null;
  pageState.isSearching = isKeystroke;
  pageState.route = to;
  clearTimeout(searchTimer);
  if (searchBox.value !== to.q) searchBox.value = to.q;
  redraw();
  // Another grouping of the same rollout keeps the reader's place.
  if (isRollout(to) && from.by !== to.by && href({ ...from, by: to.by }) === href(to)) return;
  // So do more rows, and another order.
  const keepsPlace = href(from) !== href(to) && href({ ...from, rows: to.rows, sortBy: to.sortBy }) === href(to);
  if (!isOverview(to) && !keepsPlace) {
    scrollTo(0, 0);
    byId("detail").querySelector("h1")?.focus({ preventScroll: true });
  } else if (!isOverview(from) && href(to) === overview.address) {
    scrollTo(0, overview.scroll);
    if (overview.focused instanceof HTMLElement) overview.focused.focus({ preventScroll: true });
  }
  if (isKeystroke) {
    searchTimer = setTimeout(sendSearch, SEARCH_DELAY);
    return;
  }
  if (!pageState.fleet) return;
  // On a phone the members are several screens below the link.
  const showsMembers = to.incident && to.incident !== from.incident && isOverview(from);
  sync.loadRoute().then(() => {
    if (showsMembers && pageState.route === to && matchMedia("(max-width: 720px)").matches)
      byId("list").scrollIntoView();
  });
}

function search() {
  const { route } = pageState;
  const address = href({ ...(isOverview(route) ? route : {}), q: searchBox.value, rows: "" });
  // A search adds one step to the browser's history, not one for each key.
  if (isTyping) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  isTyping = true;
  navigate(true);
}

async function sendSearch() {
  const { route } = pageState;
  clearTimeout(searchTimer);
  if (pageState.fleet) await sync.loadRoute();
  if (pageState.route !== route) return;
  pageState.isSearching = false;
  redraw();
}

/** Waits for the answer to what was typed, so that the row is a match of it. */
async function focusFirstMatch() {
  if (pageState.isSearching) await sendSearch();
  if (document.activeElement === searchBox) firstRow()?.focus();
}

const firstRow = () => byId("list").querySelector("tbody")?.querySelector("a");

/** @param {KeyboardEvent} event */
function shortcut(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || pageState.authError) return;
  // A filter or a label may have a slash in it.
  if (event.target instanceof Element && event.target.closest("#report-form :is(input, select)")) return;
  if (event.key === "/" && event.target !== searchBox) {
    searchBox.focus();
    searchBox.select();
  } else if (event.key === "Enter" && event.target === searchBox) {
    focusFirstMatch();
  } else if (event.key === "Escape") {
    location.hash = isOverview(pageState.route) ? "" : overview.address;
  } else {
    return;
  }
  event.preventDefault();
}

/** Reloads the page, so that no data read with the previous token remains. @param {string | null} token */
function signIn(token) {
  setToken(token);
  location.reload();
}

addEventListener("hashchange", () => {
  isTyping = false;
  navigate();
});
addEventListener("keydown", shortcut);
searchBox.addEventListener("input", search);
searchBox.addEventListener("blur", () => (isTyping = false));
// Outside a form, each <select> picks the key to group by.
addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement && !target.form)
    location.hash = href({ ...pageState.route, by: target.value === "spoke" ? "" : target.value });
});
for (const type of ["input", "change"])
  byId("detail").addEventListener(type, ({ target }) => {
    if ((target instanceof HTMLInputElement || target instanceof HTMLSelectElement) && target.form)
      keepOneRange(target.form, target.name);
  });
byId("detail").addEventListener("submit", (event) => {
  event.preventDefault();
  if (!(event.target instanceof HTMLFormElement)) return;
  const address = href(submittedRoute(event.target, pageState.route));
  if (address !== href(pageState.route)) return void (location.hash = address);
  reportLoader.forget();
  redraw();
});
byId("detail").addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement) || !isReport(pageState.route)) return;
  if (target.id === "print") print();
  if (target.dataset.download) reportLoader.download(/** @type {ReportTopic} */ (target.dataset.download));
});
// Rows that were held under the pointer take their places.
for (const id of ["incidents", "list", "side", "detail"])
  byId(id).addEventListener("pointerleave", () => setTimeout(redraw));
byId("skip").addEventListener("click", () => firstRow()?.focus());
byId("sign-out").addEventListener("click", () => signIn(null));
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(tokenBox.value.trim());
});
watchMap();
navigate();
sync.run().then(() => tokenBox.focus());
