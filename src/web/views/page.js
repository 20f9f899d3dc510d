// Draws the state.

import { hasToken } from "../data/api.js";
import { byId, patch } from "../dom.js";
import { joined } from "../format.js";
import { isDetail, isOverview, isReport, isRollout } from "../route.js";
import { detailPage } from "./detail.js";
import { connection, coverageNotices, offlineNotice } from "./notices.js";
import { drawOverview } from "./overview.js";
import { drawTip } from "./pointer.js";
import { reportPage, reportTitle } from "./report.js";
import { rolloutPage } from "./rollout.js";
import { rolloutsPage } from "./rollouts.js";
import { headline } from "./summary.js";

/** @param {State} state @param {string} back The overview's last URL. */
export function drawPage(state, back) {
  const { fleet, authError, route } = state;
  const view = authError ? "sign-in" : fleet && (isOverview(route) ? "overview" : "detail");
  const focused = document.activeElement;
  for (const id of ["sign-in", "detail", "overview"]) byId(id).hidden = id !== view;
  byId("sign-out").hidden = !hasToken();

  const [link, label] = authError ? ["refused", "Not signed in"] : connection(state);
  document.body.dataset.link = link;
  patch(byId("link"), label);
  patch(byId("refusal"), authError && hasToken() && `That token was refused: ${authError}`);
  patch(byId("offline"), !authError && offlineNotice(state));
  patch(byId("notices"), !authError && coverageNotices(state));
  const page = isReport(route)
    ? reportPage
    : isRollout(route)
      ? rolloutPage
      : isDetail(route)
        ? detailPage
        : rolloutsPage;
  patch(byId("detail"), view === "detail" && page(state, back));
  const groupBy = document.getElementById("rollout-by");
  if (groupBy instanceof HTMLSelectElement && groupBy.value !== (route.by || "spoke"))
    groupBy.value = route.by || "spoke";
  if (view === "overview" && fleet) drawOverview(state, fleet);
  drawTip();

  const title = isReport(route) ? reportTitle(route) : route.rollout || route.name || "Rollouts";
  const subject = view === "detail" ? title : fleet && headline(fleet);
  document.title = joined(" · ", authError || state.connectionError ? label : subject, "fleetwatch");
  // A row that moves loses the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}
