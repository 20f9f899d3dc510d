//! The health logic that is specific to a NodePool.

use super::{
    Catalogue, Finding,
    findings::{Findings, Situations},
    rule::{Role, Rule, Situation},
    verdict::{Assessment, InferredCause, Memory, ServingState},
};
use crate::model::{Condition, Kind, Object, Owner, Pool};

/// Reasons that only mean that the pool has no machines.
const NO_MACHINES: [&str; 2] = ["AsExpected", "NotFound"];
/// Prefixes of the reasons that report a failed machine.
const MACHINE_STATES: [&str; 3] = ["Instance", "Node", "Failed"];

pub(super) fn assess<'a>(
    object: &'a Object,
    pool: &Pool,
    earlier: Option<&Pool>,
    memory: Memory,
    mut situations: Situations,
    catalogue: &'a Catalogue,
) -> Assessment<'a> {
    let bad: Vec<(&Condition, &Rule)> = (object.conditions.iter())
        .filter_map(|condition| Some((condition, catalogue.find(Kind::NodePool, &condition.type_)?.1)))
        .filter(|(condition, rule)| rule.is_bad(condition))
        .collect();
    let ready = object.conditions.truth("Ready");
    let counts = pool.replicas.zip(pool.wanted);
    let short = counts.is_some_and(|(has, wants)| has < wants);
    let empty = pool.replicas == Some(0);
    // When an autoscaler wants a first node, the only sign is a condition about the new machine.
    let is_about_a_machine = |(condition, rule): &(&Condition, &Rule)| {
        let names_a_machine_state = |reason: &str| {
            rule.waiting_reasons.contains(reason) || MACHINE_STATES.iter().any(|start| reason.starts_with(start))
        };
        is_about_machines(rule) && condition.reasons().any(names_a_machine_state)
    };
    let scaling_from_zero = pool.autoscaled && empty && bad.iter().any(is_about_a_machine);
    let wants_none = pool.wanted == Some(0) && pool.has_status && !scaling_from_zero;
    let rolling = !empty && bad.iter().any(|(_, rule)| rule.role == Role::Progress);

    let mut memory = track_nodes(memory, earlier, pool, rolling);
    memory.served |= pool.replicas.map_or(ready == Some(true), |has| has > 0) || !object.version.is_empty();
    let installing = !memory.served && !wants_none;

    let mut machines = bad.iter().filter(|(_, rule)| is_about_machines(rule)).peekable();
    let machines_report = machines.peek().is_some();
    let machines_fine = machines.all(|(condition, rule)| {
        condition.reasons().all(|reason| rule.waiting_reasons.contains(reason) || NO_MACHINES.contains(&reason))
    });
    // With no node at all, Ready=False alone is an outage unless something shows that machines are being created.
    let expected = !empty || installing || machines_report || memory.growing;
    let scaling = (short || scaling_from_zero || installing || ready == Some(false))
        && expected
        && machines_fine
        && !memory.lost_nodes;

    situations.lost_nodes = memory.lost_nodes;
    situations.set(Situation::Installing, installing);
    situations.set(Situation::NoNodesWanted, wants_none);
    situations.set(Situation::AllNodes, counts.map_or(ready == Some(true), |(has, wants)| has >= wants));
    situations.set(Situation::Scaling, scaling);
    situations.set(Situation::Rolling, rolling && !installing);
    let findings = Findings::of(object, catalogue, &situations);

    let service = if installing {
        ServingState::NotYet
    } else if empty && !wants_none && (!scaling || findings.has(Finding::Fault)) {
        ServingState::Down
    } else if pool.replicas.is_none() && ready.is_none() && !wants_none {
        ServingState::Unknown
    } else {
        ServingState::Up
    };
    let count = |reason, owner| {
        let known = |count: Option<u32>| count.map_or("?".to_owned(), |count| count.to_string());
        let message = format!("{} of {} nodes are available", known(pool.replicas), known(pool.wanted));
        InferredCause::new("Replicas", "False", reason, &message, owner)
    };
    let fault = match service {
        ServingState::Down => Some(count("NoNodes", Some(Owner::Cloud))),
        ServingState::Unknown => Some(count("NotReported", None)),
        _ => (memory.lost_nodes && !rolling).then(|| count("NodesLost", Some(Owner::Cloud))),
    };
    let resizing = counts.is_some_and(|(has, wants)| has > wants) || (short && scaling && !installing);
    let change = resizing.then(|| count("Scaling", None));
    // The conditions about machines can be False for days on an idle pool, so their times do not show when scaling began.
    let progress =
        findings.all(Finding::Change).filter(|found| matches!(found.role(), Some(Role::Progress | Role::Availability)));
    let progress_began = progress.filter_map(|found| found.condition.changed).min();
    let change_began =
        if resizing || scaling_from_zero { progress_began } else { findings.began(Finding::Change, progress_began) };
    Assessment { findings, service, fault, change, change_began, rolling_out: rolling, memory }
}

fn is_about_machines(rule: &Rule) -> bool {
    !rule.waiting_reasons.is_empty() && rule.ordinary_when.contains(&Situation::Scaling)
}

/// Distinguishes lost nodes from newly requested nodes. The conditions look the same in both cases.
fn track_nodes(memory: Memory, earlier: Option<&Pool>, pool: &Pool, rolling: bool) -> Memory {
    let Some((has, wants)) = pool.replicas.zip(pool.wanted) else { return memory };
    if has >= wants {
        return Memory { lost_nodes: false, growing: false, ..memory };
    }
    let had = earlier.and_then(|earlier| earlier.replicas);
    let wanted = earlier.and_then(|earlier| earlier.wanted);
    // Nodes that were removed by scaling down are not lost.
    let lost = had.zip(wanted).is_some_and(|(had, wanted)| has < had.min(wanted));
    Memory {
        lost_nodes: memory.lost_nodes || (lost && !rolling),
        growing: memory.growing || wanted.is_some_and(|wanted| wanted < wants),
        ..memory
    }
}
