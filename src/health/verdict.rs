//! Builds a verdict from the assessment of [`cluster`] or [`pool`].

use super::{
    Catalogue, Finding, Pools, cluster,
    findings::{ConditionFinding, Findings, Situations},
    pool,
    rule::Situation,
};
use crate::model::{Cause, Detail, Health, Object, Operation, Owner, Text, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub health: Health,
    pub since: Time,
    /// `None` while deleting or unknown.
    pub available: Option<bool>,
    pub progressing: bool,
    pub degraded: bool,
    pub paused: bool,
    pub cause: Option<Box<RootCause>>,
    pub underway: Option<Underway>,
    /// The abnormal conditions, by their index in the object's list, most likely cause first.
    pub findings: Box<[(usize, Finding)]>,
    pub memory: Memory,
}

/// A cause, with its reason reduced to a bounded value for labels and grouping.
#[derive(Clone, Debug, PartialEq)]
pub struct RootCause {
    pub cause: Cause,
    pub short_reason: Text,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Underway {
    pub operation: Operation,
    pub since: Time,
    /// False for a change that rolls nothing out, such as scaling. It can be stuck, but is not timed as an upgrade.
    pub timed: bool,
}

/// What was seen of an object earlier, under the same UID, and cannot be read from it now.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Memory {
    pub served: bool,
    /// A pool lost nodes that it wants, and does not have them back yet.
    pub lost_nodes: bool,
    /// A pool was asked for more nodes, and does not have them yet.
    pub growing: bool,
}

pub(super) enum ServingState {
    NotYet,
    Unknown,
    Down,
    Up,
}

/// A fault or change that no condition states, such as a replica count.
pub(super) struct InferredCause {
    pub cause: Cause,
    pub since: Option<Time>,
}

impl InferredCause {
    pub fn new(type_: &str, status: &str, reason: &str, message: &str, owner: Option<Owner>) -> Self {
        let (type_, status, reason, message) = (type_.into(), status.into(), reason.into(), message.into());
        Self { cause: Cause { type_, status, reason, message, owner }, since: None }
    }
}

/// The result of the logic that is specific to one kind.
pub(super) struct Assessment<'a> {
    pub findings: Findings<'a>,
    pub service: ServingState,
    pub fault: Option<InferredCause>,
    pub change: Option<InferredCause>,
    pub change_began: Option<Time>,
    pub rolling_out: bool,
    pub memory: Memory,
}

/// Judges `object`. `before` is what was last seen under the same UID; `pools` matter to clusters only.
pub fn judge(
    object: &Object,
    before: Option<(&Object, &Verdict)>,
    pools: Pools,
    catalogue: &Catalogue,
    now: Time,
) -> Verdict {
    let paused = object.conditions.truth("ReconciliationActive") == Some(false);
    let mut situations = Situations::default();
    situations.set(Situation::Paused, paused);
    let memory = before.map(|(_, verdict)| verdict.memory).unwrap_or_default();
    let assessment = match (&object.unreadable, &object.detail) {
        (Some(why), _) => Assessment {
            findings: Findings { ranked: Vec::new(), last_recovery: None },
            service: ServingState::Unknown,
            fault: Some(InferredCause::new("Readable", "False", "Unreadable", why, Some(Owner::Operator))),
            change: None,
            change_began: None,
            rolling_out: false,
            memory,
        },
        (None, Detail::Cluster(detail)) => cluster::assess(object, detail, pools, memory, situations, catalogue),
        (None, Detail::Pool(detail)) => {
            let earlier = before.and_then(|(object, _)| object.pool());
            pool::assess(object, detail, earlier, memory, situations, catalogue)
        }
    };
    let verdict = build_verdict(object, &assessment, paused, now);
    match before {
        Some((_, before)) => keep_start_times(verdict, before, now),
        None => verdict,
    }
}

fn build_verdict(object: &Object, assessment: &Assessment, paused: bool, now: Time) -> Verdict {
    let Assessment { findings, service, fault, change, change_began, .. } = assessment;
    let faulty = findings.has(Finding::Fault) || fault.is_some();
    let changing = findings.has(Finding::Change) || change.is_some();
    let health = match service {
        _ if object.unreadable.is_some() => Health::Unknown,
        _ if object.deleted.is_some() => Health::Deleting,
        ServingState::NotYet => Health::Provisioning,
        ServingState::Unknown => Health::Unknown,
        ServingState::Down => Health::Unavailable,
        ServingState::Up if faulty => Health::Degraded,
        ServingState::Up if changing => Health::Progressing,
        ServingState::Up => Health::Healthy,
    };
    let degraded =
        health == Health::Degraded || (health == Health::Unavailable && !changing) || findings.has_deeper_fault();
    let progressing = match health {
        Health::Deleting => false,
        Health::Provisioning => !degraded,
        _ => changing,
    };
    let headline = || object.conditions.get(object.kind().headline())?.changed;
    let since = match health {
        Health::Deleting => object.deleted,
        Health::Provisioning => object.created,
        Health::Unknown | Health::Unavailable => headline(),
        Health::Degraded => findings.began(Finding::Fault, fault.as_ref().and_then(|fault| fault.since)),
        Health::Progressing => *change_began,
        Health::Healthy => findings.last_recovery.or(object.created),
    };
    let since = since.map_or(now, |since| since.min(now));
    let underway = match health {
        Health::Deleting => Some(Underway { operation: Operation::Delete, since, timed: true }),
        Health::Provisioning => Some(Underway { operation: Operation::Provision, since, timed: true }),
        Health::Unknown => None,
        _ => progressing.then(|| Underway {
            operation: Operation::Upgrade,
            since: change_began.map_or(now, |began| began.min(now)),
            timed: assessment.rolling_out,
        }),
    };
    Verdict {
        health,
        since,
        available: match health {
            Health::Deleting | Health::Unknown => None,
            _ => Some(matches!(service, ServingState::Up)),
        },
        progressing,
        degraded,
        paused,
        cause: pick_cause(assessment, health).map(Box::new),
        underway,
        findings: findings.ranked.iter().map(|found| (found.at, found.finding)).collect(),
        memory: assessment.memory,
    }
}

fn pick_cause(assessment: &Assessment, health: Health) -> Option<RootCause> {
    let stated = |finding| {
        let ranked = |found: &ConditionFinding| RootCause { cause: found.cause(), short_reason: found.short_reason() };
        assessment.findings.all(finding).next().map(ranked)
    };
    let inferred = |inference: &Option<InferredCause>| {
        let cause = inference.as_ref().filter(|_| health != Health::Deleting)?.cause.clone();
        Some(RootCause { short_reason: cause.reason.clone(), cause })
    };
    stated(Finding::Fault)
        .or_else(|| inferred(&assessment.fault))
        .or_else(|| stated(Finding::Change))
        .or_else(|| inferred(&assessment.change))
}

/// Keeps the start times of an unchanged health and operation. A new health cannot begin before the previous one did.
fn keep_start_times(mut verdict: Verdict, before: &Verdict, now: Time) -> Verdict {
    if verdict.health == before.health {
        verdict.since = before.since;
    } else if verdict.since <= before.since && !matches!(verdict.health, Health::Deleting | Health::Provisioning) {
        verdict.since = now;
    }
    if let (Some(underway), Some(earlier)) = (&mut verdict.underway, before.underway)
        && underway.operation == earlier.operation
    {
        underway.since = earlier.since;
        underway.timed |= earlier.timed;
    }
    verdict
}
