//! The health logic that is specific to a NodePool.

mod machines;
mod nodes;
pub(super) mod roll;

use machines::Machines;

use super::{
    Finding, Verdict, VerdictState,
    assessment::{Assessment, InferredCause, ServingState},
    findings::{Findings, Situations, Subject},
    rule::{Role, Situation},
    upgrade,
};
use crate::model::{Object, Operation, Owner, Pool};

const REPLICAS: &str = "Replicas";

/// Whether its nodes are brought by the user, and it says nothing of them.
pub(super) fn has_no_machines(object: &Object, pool: &Pool) -> bool {
    pool.user_provisioned
        && pool.replicas.is_none_or(|has| has == 0)
        && object.conditions.get("Ready").is_none()
}

pub(super) fn assess<'a>(
    subject: Subject<'a>,
    pool: &Pool,
    before: Option<(&Object, &Verdict)>,
    mut state: VerdictState,
    mut situations: Situations,
) -> Assessment<'a> {
    let Subject {
        object,
        catalogue,
        now,
    } = subject;
    let updating = subject
        .bad_conditions()
        .any(|(_, rule)| rule.role == Role::Progress);
    upgrade::track_pool(&mut state, object, before.map(|(object, _)| object), now);
    if has_no_machines(object, pool) {
        return assess_without_machines(subject, updating, state, situations);
    }
    let machines = Machines::of(subject);
    let ready = object.conditions.truth("Ready");
    let counts = pool.replicas.zip(pool.wanted);
    let short = counts.is_some_and(|(has, wants)| has < wants);
    let surplus = counts.is_some_and(|(has, wants)| has > wants);
    let empty = pool.replicas == Some(0);
    // When an autoscaler wants a first node, the only sign is a condition about the new machine.
    let scaling_from_zero = pool.autoscaled && empty && machines.exist;
    let wants_none = pool.wanted == Some(0) && pool.has_status && !scaling_from_zero;
    // A roll can take every node away for a time, as an in-place upgrade of a single node does.
    let rolling = updating
        && (!empty || before.is_some() && state.served && !state.lost_nodes && !wants_none);

    nodes::track(&mut state, subject, pool, before, &machines, rolling);
    state.served |= nodes::has_served(object, pool, before.is_none());
    let installing = !state.served && !wants_none;
    // HyperShift says `Updating…` of a new pool until all its nodes are in, and gives a Replace pool a version only then.
    let is_new = installing || state.filling || object.version.is_empty();
    state.filling = is_new && !wants_none && (installing || short || updating);
    roll::track(&mut state, object, pool, before, now);

    // With no node at all, Ready=False alone is an outage unless something shows that machines are being created.
    let expected = !empty || installing || machines.reported || state.growing;
    let scaling = (short
        || surplus
        || scaling_from_zero
        || installing
        || machines.moving
        || ready == Some(false))
        && expected
        && !machines.failing
        && !state.lost_nodes;

    situations.lost_nodes = state.lost_nodes;
    // The conditions about machines are False for as long as a pool is empty, so `Ready` shows when scaling began.
    let not_ready_since = object
        .conditions
        .get("Ready")
        .filter(|_| ready == Some(false))
        .and_then(|condition| condition.changed);
    situations.node_progress = state.progressed.max(not_ready_since);
    situations.machines_changed = machines.changed;
    situations.set(Situation::Installing, installing);
    situations.set(Situation::NoNodesWanted, wants_none && !machines.moving);
    situations.set(
        Situation::AllNodes,
        counts.map_or(ready == Some(true), |(has, wants)| has >= wants),
    );
    situations.set(Situation::Scaling, scaling);
    situations.set(Situation::Rolling, rolling && !installing);
    let findings = Findings::of(subject, &situations, &state);

    let resizing = surplus || (short && scaling && !installing);
    // Where a condition shows the wait, that condition's own period applies.
    let is_unexplained = resizing && !rolling && !machines.exist && ready != Some(false);
    let resize_end = catalogue.grace_end(object, REPLICAS, state.progressed);
    let resize_end = resize_end.filter(|_| is_unexplained && !situations.is(Situation::Paused));
    let stalled = resize_end.filter(|&end| end <= now);

    let is_failing = findings.has(Finding::Fault) || stalled.is_some();
    let service = if installing {
        ServingState::NotYet
    } else if empty && !wants_none && (!(scaling || rolling) || is_failing) {
        ServingState::Down
    } else if pool.replicas.is_none() && ready.is_none() && !wants_none {
        ServingState::Unknown
    } else {
        ServingState::Up
    };
    let count = |reason, owner| {
        let known = |count: Option<u32>| count.map_or("?".to_owned(), |count| count.to_string());
        let message = format!(
            "{} of {} nodes are available",
            known(pool.replicas),
            known(pool.wanted)
        );
        InferredCause::new(REPLICAS, "False", reason, &message, owner)
    };
    let fault = match service {
        _ if stalled.is_some() => {
            Some(count("ScalingStalled", Some(Owner::Operator)).since(stalled))
        }
        ServingState::Down => Some(count("NoNodes", Some(Owner::Cloud))),
        ServingState::Unknown => Some(count("NotReported", Some(Owner::Operator))),
        _ => (state.lost_nodes && !rolling).then(|| count("NodesLost", Some(Owner::Cloud))),
    };
    let progress = findings
        .all(Finding::Change)
        .filter(|found| matches!(found.role(), Some(Role::Progress | Role::Availability)));
    let progress_began = progress.filter_map(|found| found.condition.changed).min();
    let change_began = progress_began.or(findings
        .change_began()
        .filter(|_| !resizing && !scaling_from_zero));
    Assessment {
        findings,
        service,
        doubt: None,
        fault,
        change: resizing.then(|| count("Scaling", None)),
        change_began,
        rolling_out: if state.filling {
            Some(Operation::Provision)
        } else {
            rolling.then_some(Operation::Upgrade)
        },
        awaits_workers: false,
        grace_end: resize_end.filter(|&end| now < end),
        state,
    }
}

/// HyperShift gives such a pool a version once it has published the configuration for the nodes.
fn assess_without_machines(
    subject: Subject,
    updating: bool,
    mut state: VerdictState,
    mut situations: Situations,
) -> Assessment {
    state.served |= !subject.object.version.is_empty();
    situations.set(Situation::Installing, !state.served);
    situations.set(Situation::NoNodesWanted, true);
    let findings = Findings::of(subject, &situations, &state);
    // The version is written before `UpdatingVersion` turns False.
    state.filling = !state.served || (state.filling && updating);
    Assessment {
        service: if state.served {
            ServingState::Up
        } else {
            ServingState::NotYet
        },
        doubt: None,
        fault: None,
        change: None,
        change_began: findings.change_began(),
        rolling_out: if state.filling {
            Some(Operation::Provision)
        } else {
            updating.then_some(Operation::Upgrade)
        },
        awaits_workers: false,
        grace_end: None,
        findings,
        state,
    }
}
