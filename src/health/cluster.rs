//! The health logic that is specific to a HostedCluster.

use super::{
    Catalogue, Finding, Pools, Workers,
    findings::{Findings, Situations},
    rule::Situation,
    verdict::{Assessment, InferredCause, Memory, ServingState},
};
use crate::model::{Cluster, Object, Owner, Rollout};

pub(super) fn assess<'a>(
    object: &'a Object,
    cluster: &Cluster,
    Pools { workers, since: pools_since }: Pools,
    mut memory: Memory,
    mut situations: Situations,
    catalogue: &'a Catalogue,
) -> Assessment<'a> {
    let ever_completed = |rollout: &Option<Rollout>| rollout.as_ref().is_some_and(|rollout| rollout.ever_completed);
    let completed = ever_completed(&cluster.rollout);
    let available = object.conditions.truth("Available");
    memory.served |= available == Some(true)
        || cluster.has_been_available
        || completed
        || ever_completed(&cluster.control_plane_rollout);
    situations.set(Situation::Installing, !memory.served);
    detect_situations(&mut situations, object, cluster, workers);

    let findings = Findings::of(object, catalogue, &situations);
    let service = match available {
        _ if !memory.served => ServingState::NotYet,
        Some(true) => ServingState::Up,
        Some(false) => ServingState::Down,
        None => ServingState::Unknown,
    };
    let fault = match service {
        ServingState::Unknown => Some(availability_not_reported(object)),
        _ => (completed && workers == Workers::AllLost).then(|| {
            let message = "every pool that wants nodes has lost them all";
            let lost = InferredCause::new("NodePools", "False", "AllNodesLost", message, Some(Owner::Cloud));
            InferredCause { since: pools_since, ..lost }
        }),
    };
    let change = rollout_in_progress(object, cluster, &situations).map(|rollout| {
        let message = format!(
            "the rollout of {} has not completed",
            rollout.version.present().as_deref().unwrap_or("the release")
        );
        InferredCause {
            since: rollout.started,
            ..InferredCause::new("VersionHistory", "Partial", "RollingOut", &message, None)
        }
    });
    let reports_progress = findings.all(Finding::Change).any(|found| found.condition.type_.ends_with("Progressing"));
    let installed_before =
        completed || !situations.is(Situation::WorkersJoining) && ever_completed(&cluster.control_plane_rollout);
    let rolling_out = installed_before && (change.is_some() || reports_progress);
    let began = findings.began(Finding::Change, change.as_ref().and_then(|change| change.since));
    // A cluster can have no workers for days, so the change began when nodes were first wanted.
    let change_began = if situations.is(Situation::WorkersJoining) { began.max(pools_since) } else { began };
    Assessment { findings, service, fault, change, change_began, rolling_out, memory }
}

/// Works out which ordinary situations the cluster is in.
fn detect_situations(situations: &mut Situations, object: &Object, cluster: &Cluster, workers: Workers) {
    let connections = ["DataPlaneConnectionAvailable", "ControlPlaneConnectionAvailable"];
    let connections = || connections.iter().filter_map(|type_| object.conditions.get(type_));
    let reports_no_workers = connections().any(|connection| connection.reason == "NoWorkerNodesAvailable");
    let no_workers = workers == Workers::NoneWanted || (workers == Workers::Unknown && reports_no_workers);
    situations.set(Situation::NoWorkers, no_workers);

    let history = cluster.rollout.as_ref();
    let first_rollout = history.is_some_and(|rollout| !rollout.ever_completed);
    situations.set(Situation::FirstRollout, first_rollout);
    let joining = match workers {
        Workers::Unknown | Workers::NoneWanted => false,
        Workers::NoneYet | Workers::Some | Workers::AllLost => first_rollout || history.is_none(),
        // Once every node is there and connected, a failing operator cannot be waiting for a node.
        Workers::All if first_rollout => !connections().any(|connection| connection.truth() == Some(true)),
        Workers::All => history.is_none() && reports_no_workers,
    };
    situations.set(Situation::WorkersJoining, joining);

    let current = cluster.control_plane_rollout.as_ref().is_some_and(|control_plane| {
        let lags = history.is_some_and(|all| all.partial && all.version != control_plane.version);
        !control_plane.partial && !lags
    });
    // With no workers the history never completes, so an upgrade counts as done once it only waits for workers.
    let upgrading = history.is_some_and(|rollout| rollout.partial && rollout.ever_completed);
    let waits = reports_no_workers || object.conditions.truth("ClusterVersionSucceeding") == Some(false);
    situations
        .set(Situation::ControlPlaneCurrent, (current && !first_rollout) || (no_workers && (waits || !upgrading)));
}

/// The rollout that is under way, if a history shows one.
fn rollout_in_progress<'a>(object: &Object, cluster: &'a Cluster, situations: &Situations) -> Option<&'a Rollout> {
    let partial = |rollout: &'a Option<Rollout>| rollout.as_ref().filter(|rollout| rollout.partial);
    let is_idle = situations.is(Situation::ControlPlaneCurrent)
        || (!situations.is(Situation::WorkersJoining)
            && object.conditions.truth("ClusterVersionProgressing") == Some(false));
    partial(&cluster.control_plane_rollout).or(partial(&cluster.rollout).filter(|_| !is_idle))
}

fn availability_not_reported(object: &Object) -> InferredCause {
    let message = object.conditions.get("Available").and_then(|available| available.message.present());
    let message = message.as_deref().unwrap_or("the cluster has served, and no longer says whether it does");
    InferredCause::new("Available", "Unknown", "NotReported", message, None)
}
