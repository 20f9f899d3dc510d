// What the views of rollouts share: the states, the order, and the gate's question as a query and as a command.

import { joined } from "./format.js";
import { isKey } from "./keys.js";
import { requirementsOf } from "./route.js";

/** The states of a targeted object, in the order of a progress bar. @type {Exclude<UpgradeState, "rolledBack">[]} */
export const TARGETED_STATES = ["done", "soaking", "inProgress", "inconclusive", "unknown", "failed"];

/** @type {Record<UpgradeState, string>} */
export const STATE_LABELS = {
  done: "done",
  soaking: "soaking",
  inProgress: "in progress",
  inconclusive: "inconclusive",
  unknown: "unknown",
  failed: "failed",
  rolledBack: "rolled back",
};

/** @type {Record<RolloutKind, string>} */
export const KIND_LABELS = { HostedCluster: "clusters", NodePool: "node pools", Operator: "operator" };

/** @param {Route} route @returns {RolloutKind} */
export const rolloutKindOf = ({ kind }) => (kind === "NodePool" || kind === "Operator" ? kind : "HostedCluster");

/** An operator's rollout counts the clusters on its spokes. @param {RolloutKind} kind */
export const countedNoun = (kind) => (kind === "NodePool" ? "pool" : "cluster");

/**
 * Those whose failures are in an incident come first, and pools after the clusters that they follow. Then the busiest come first.
 * @param {Rollout[]} rollouts
 */
export function activeRollouts(rollouts) {
  /** @param {Rollout} rollout */
  const rank = ({ causes, kind }) => (causes.some(({ incident }) => incident) ? 0 : kind === "NodePool" ? 2 : 1);
  /** @param {Rollout} rollout */
  const load = ({ inProgress, soaking, failed, rolledBack }) => inProgress + soaking + failed + rolledBack;
  return rollouts.filter(({ active }) => active).sort((a, b) => rank(a) - rank(b) || load(b) - load(a));
}

/** A filter that would be ignored is an error, because the decision would be about other objects. @param {Route} route */
export function rolloutRouteError(route) {
  const allowed = ["rollout", "kind", "by", "soak", "spoke", "where", "labelSelector"];
  const extra = route.unknown || Object.entries(route).find(([key, value]) => value && !allowed.includes(key))?.[0];
  if (extra) return `a rollout has no filter "${extra}"`;
  return route.by && !isKey(route.by) ? `there is no key "${route.by}" to group by` : null;
}

/** @param {Route} route */
export function rolloutFilters(route) {
  const { spoke, labelSelector, soak } = route;
  return { spoke, labelSelector, soak, where: requirementsOf(route) };
}

/** @param {Route} route @returns {Params<"gate">} */
export function gateParams(route) {
  const kind = rolloutKindOf(route);
  const subject = kind === "Operator" ? { operatorVersion: route.rollout } : { targetVersion: route.rollout, kind };
  return { ...subject, ...rolloutFilters(route) };
}

/** The command that asks what `gateParams` does. It is safe to paste into a shell. @param {Route} route */
export function gateCommand(route) {
  /** @param {string} name @param {string} value */
  const flag = (name, value) =>
    value && `--${name} ${/^[\w.,:/=@+-]+$/.test(value) ? value : `'${value.replaceAll("'", "'\\''")}'`}`;
  const kind = rolloutKindOf(route);
  return joined(
    " ",
    "fleetwatch gate",
    flag("server", `${location.origin}${location.pathname.replace(/\/$/, "")}`),
    flag(kind === "Operator" ? "operator-version" : "target-version", route.rollout),
    kind === "NodePool" && flag("kind", kind),
    flag("soak", route.soak),
    flag("spoke", route.spoke),
    flag("selector", route.labelSelector),
    ...requirementsOf(route).map((requirement) => flag("where", requirement)),
  );
}
