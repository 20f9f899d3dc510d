// The control plane's failing components, and their pods.

import { h } from "../dom.js";
import { age, joined, plural } from "../format.js";
import { badge, empty, panel, quoted } from "./parts.js";

/** @type {Record<Schemas["PodProblem"], string>} */
const POD_PROBLEMS = {
  crashLoop: "crash-loops",
  imagePull: "cannot pull its image",
  oomKilled: "was OOM-killed",
  cannotStart: "cannot start",
  failed: "has failed",
  notReady: "is not ready",
  unschedulable: "cannot be scheduled",
};

/** @param {Detail["readsControlPlane"]} isRead */
function whyNotRead(isRead) {
  return isRead
    ? "Not read yet. The failing component will be named here shortly."
    : "Not checked. The failing component is named here with --control-planes, for a spoke that is watched directly.";
}

/** @param {Detail} detail */
export function controlPlanePanel({ kind, health, stale, controlPlane, readsControlPlane }) {
  if (kind !== "HostedCluster" || stale || (health === "healthy" && !controlPlane)) return null;
  if (!controlPlane) return panel("Control plane", null, empty(whyNotRead(readsControlPlane)));
  const { namespace, checkedAt, error, components } = controlPlane;
  return panel(
    "Control plane",
    `${namespace}, checked ${age(checkedAt)} ago`,
    error && empty(`Cannot read all of the control plane (${error.stage}): ${error.message}`),
    components.map(componentRow),
    !error && !components.length && empty("No component is failing or rolling out."),
  );
}

/** @param {Component} component */
function componentRow({
  kind,
  name,
  available,
  progressing,
  degraded,
  reason,
  message,
  replicas,
  readyReplicas,
  pods,
}) {
  const flags = [available === false && "unavailable", degraded && "degraded", progressing && "progressing"];
  const [worst = "degraded", ...others] = flags.filter((flag) => typeof flag === "string");
  return h(
    "div.finding",
    { "data-key": `${kind}/${name}` },
    badge(worst),
    h(
      "div",
      {},
      h("span.term", {}, name),
      " ",
      h("span.dim", {}, joined(" · ", kind, ...others, reason)),
      quoted(message),
      pods.slice(0, 1).map(podRow),
      pods.length > 1 && h("details", {}, h("summary", {}, `${pods.length - 1} more`), pods.slice(1).map(podRow)),
    ),
    h("span.dim", {}, typeof replicas === "number" && `${readyReplicas ?? 0} of ${replicas} ready`),
  );
}

/** @param {FailingPod} pod */
function podRow({ name, container, node, problem, reason, message, restarts }) {
  const facts = joined(
    " · ",
    container && `container ${container}`,
    node && `node ${node}`,
    reason,
    restarts ? plural(restarts, "restart") : null,
  );
  const label = h("b", {}, POD_PROBLEMS[problem] ?? problem);
  return h("div.pod", {}, h("span.term", {}, name), " ", label, " ", h("span.dim", {}, facts), quoted(message));
}
