//! The health logic that is specific to a HostedCluster.

use super::{
    ClusterContext, Finding, Pools, VerdictState, Workers,
    assessment::{Assessment, InferredCause, ServingState},
    findings::{Findings, Situations, Subject},
    rule::Situation,
};
use crate::model::{Cluster, Condition, Object, Operation, Owner, Time, VersionHistory};

const DATA_PLANE: &str = "DataPlaneConnectionAvailable";

pub(super) fn assess<'a>(
    subject: Subject<'a>,
    cluster: &Cluster,
    ClusterContext {
        pools,
        operator_stopped,
    }: ClusterContext,
    mut state: VerdictState,
    mut situations: Situations,
) -> Assessment<'a> {
    let object = subject.object;
    let ever_completed = |rollout: &Option<VersionHistory>| {
        rollout
            .as_ref()
            .is_some_and(|rollout| rollout.ever_completed)
    };
    let completed = ever_completed(&cluster.rollout);
    let available = object.conditions.truth("Available");
    state.served |= available == Some(true)
        || cluster.has_been_available
        || completed
        || ever_completed(&cluster.control_plane_rollout);
    situations.set(Situation::Installing, !state.served);
    let workers = count_workers(subject, cluster, pools, &mut state);
    situations.set(Situation::WorkersLeaving, state.emptying);
    detect_situations(
        &mut situations,
        subject,
        cluster,
        Pools { workers, ..pools },
    );
    let connected = connections(object)
        .filter_map(|connection| connection.changed)
        .max();
    situations.node_progress = pools.progress.max(connected).max(state.progressed);

    let findings = Findings::of(subject, &situations, &state);
    let service = match available {
        _ if !state.served => ServingState::NotYet,
        Some(true) => ServingState::Up,
        Some(false) => ServingState::Down,
        None => ServingState::Unknown,
    };
    // HyperShift's own procedures pause a cluster before they scale its control plane down.
    let needs_operator = object.deleted.is_none()
        && !cluster.operator_scaled_down
        && !situations.is(Situation::Paused);
    state.operator_stopped = operator_stopped;
    let doubt = operator_stopped
        .filter(|_| needs_operator && matches!(service, ServingState::Up | ServingState::Unknown));
    let fault = match service {
        ServingState::Unknown => Some(availability_not_reported(object)),
        _ => (completed && workers == Workers::AllLost).then(|| {
            let message = "every pool that wants nodes has lost them all";
            InferredCause::new(
                "NodePools",
                "False",
                "AllNodesLost",
                message,
                Some(Owner::Cloud),
            )
            .since(pools.since)
        }),
    };
    let change = rollout_in_progress(object, cluster, &situations).map(|rollout| {
        let version = rollout.version.present();
        let message = format!(
            "the rollout of {} has not completed",
            version.as_deref().unwrap_or("the release")
        );
        InferredCause::new("VersionHistory", "Partial", "RollingOut", &message, None)
            .since(rollout.started)
    });
    // While workers come or go, the cluster version operator says Progressing with no new release.
    let nodes_change =
        situations.is(Situation::WorkersJoining) || situations.is(Situation::WorkersLeaving);
    let reports_progress = !nodes_change
        && findings
            .all(Finding::Change)
            .any(|found| found.condition.type_.ends_with("Progressing"));
    let installed_before = completed
        || !situations.is(Situation::WorkersJoining)
            && ever_completed(&cluster.control_plane_rollout);
    let rolling_out =
        (installed_before && (change.is_some() || reports_progress)).then_some(Operation::Upgrade);
    let began = change
        .as_ref()
        .and_then(|change| change.since)
        .or(findings.change_began());
    // A cluster can have no workers for days, so the change began when nodes were first wanted.
    let wanted_since = pools
        .since
        .max(state.progressed)
        .max(connected)
        .filter(|_| situations.is(Situation::WorkersJoining));
    let change_began = if rolling_out.is_some() {
        began
    } else {
        began.max(wanted_since)
    };
    let doubt = doubt.map(operator_has_stopped);
    let awaits_workers =
        situations.is(Situation::NoWorkers) && situations.is(Situation::ControlPlaneCurrent);
    Assessment {
        findings,
        service,
        doubt,
        fault,
        change,
        change_began,
        rolling_out,
        awaits_workers,
        grace_end: None,
        state,
    }
}

fn connections(object: &Object) -> impl Iterator<Item = Condition<'_>> {
    [DATA_PLANE, "ControlPlaneConnectionAvailable"]
        .into_iter()
        .filter_map(|type_| object.conditions.get(type_))
}

/// The workers of the pools, together with the nodes that no pool counts.
fn count_workers(
    subject: Subject,
    cluster: &Cluster,
    pools: Pools,
    state: &mut VerdictState,
) -> Workers {
    // The connection is checked only while there is a node.
    let connection = subject.object.conditions.truth(DATA_PLANE);
    let karpenter = cluster.auto_node;
    let awaits_karpenter =
        pools.workers == Workers::NoneWanted && karpenter.nodes == 0 && karpenter.claims > 0;
    if awaits_karpenter {
        state.progressed.get_or_insert(subject.now);
    } else if karpenter.claims == 0 {
        state.progressed = None;
    }
    state.emptying = pools.workers == Workers::NoneWanted
        && karpenter.nodes == 0
        && connection.is_some()
        && (pools.has_idle || state.emptying);
    match pools.workers {
        Workers::All => Workers::All,
        _ if karpenter.nodes > 0 => Workers::Some,
        _ if awaits_karpenter => Workers::NoneYet,
        Workers::NoneWanted if connection.is_some() => Workers::Some,
        counted => counted,
    }
}

/// Works out which ordinary situations the cluster is in.
fn detect_situations(
    situations: &mut Situations,
    subject: Subject,
    cluster: &Cluster,
    pools: Pools,
) {
    let object = subject.object;
    let workers = pools.workers;
    let reports_no_workers =
        connections(object).any(|connection| connection.reason == "NoWorkerNodesAvailable");
    let no_workers =
        workers == Workers::NoneWanted || (workers == Workers::Unknown && reports_no_workers);
    situations.set(Situation::NoWorkers, no_workers);

    let history = cluster.rollout.as_ref();
    let first_rollout = history.is_some_and(|rollout| !rollout.ever_completed);
    situations.set(Situation::FirstRollout, first_rollout);
    let joining = match workers {
        _ if no_workers => false,
        _ if first_rollout => true,
        Workers::NoneYet => true,
        Workers::AllLost => history.is_none(),
        _ => reports_no_workers || is_reconnecting(subject, pools.settled),
    };
    situations.set(Situation::WorkersJoining, joining);

    let current = cluster
        .control_plane_rollout
        .as_ref()
        .is_some_and(|control_plane| {
            let lags =
                history.is_some_and(|all| all.partial && all.version != control_plane.version);
            !control_plane.partial && !lags
        });
    // With no workers the history never completes, so an upgrade counts as done once it only waits for workers.
    let upgrading = history.is_some_and(|rollout| rollout.partial && rollout.ever_completed);
    let waits =
        reports_no_workers || object.conditions.truth("ClusterVersionSucceeding") == Some(false);
    situations.set(
        Situation::ControlPlaneCurrent,
        (current && !first_rollout) || (no_workers && (waits || !upgrading)),
    );
}

/// Whether the connections are those of first nodes: not up yet, or up for less long than the cluster operators have
/// been failing. A connection that changes well after a pool has `settled` has nothing to do with their arrival.
fn is_reconnecting(
    Subject {
        object, catalogue, ..
    }: Subject,
    settled: Option<Time>,
) -> bool {
    let operators = ["ClusterVersionSucceeding", "ClusterVersionAvailable"]
        .map(|type_| object.conditions.get(type_));
    let failing = operators
        .into_iter()
        .flatten()
        .filter(|condition| condition.truth() == Some(false));
    let failing_since = failing.filter_map(|condition| condition.changed).min();
    // A True condition shows that there have been nodes since its transition, whether or not a pool counts them.
    let working = connections(object)
        .chain(operators[0])
        .filter(|condition| condition.truth() == Some(true));
    let settled = working
        .filter_map(|condition| condition.changed)
        .chain(settled)
        .min();
    let arrivals_end = catalogue.grace_end(object, DATA_PLANE, settled);
    connections(object)
        .filter(|connection| arrivals_end.is_none_or(|end| connection.changed <= Some(end)))
        .any(|connection| match connection.truth() {
            Some(true) => failing_since.is_some() && failing_since < connection.changed,
            truth => truth.is_some(),
        })
}

/// The rollout that is under way, if a history shows one.
fn rollout_in_progress<'a>(
    object: &Object,
    cluster: &'a Cluster,
    situations: &Situations,
) -> Option<&'a VersionHistory> {
    let partial =
        |rollout: &'a Option<VersionHistory>| rollout.as_ref().filter(|rollout| rollout.partial);
    let is_idle = situations.is(Situation::ControlPlaneCurrent)
        || (!situations.is(Situation::WorkersJoining)
            && object.conditions.truth("ClusterVersionProgressing") == Some(false));
    partial(&cluster.control_plane_rollout).or(partial(&cluster.rollout).filter(|_| !is_idle))
}

fn availability_not_reported(object: &Object) -> InferredCause {
    let message = object
        .conditions
        .get("Available")
        .and_then(|available| available.message.present());
    let message = message
        .as_deref()
        .unwrap_or("the cluster has served, and no longer says whether it does");
    InferredCause::new(
        "Available",
        "Unknown",
        "NotReported",
        message,
        Some(Owner::Operator),
    )
}

fn operator_has_stopped(renewed: Time) -> InferredCause {
    let message = format!(
        "the control-plane operator has stopped: it last renewed its Lease at {renewed}, so Available and Degraded \
         are not current; check the control-plane-operator pod in the control plane's namespace"
    );
    InferredCause::new(
        "ControlPlaneOperator",
        "False",
        "OperatorStopped",
        &message,
        Some(Owner::Operator),
    )
    .since(Some(renewed))
}
