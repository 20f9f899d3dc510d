//! Builds a verdict from the assessment of [`cluster`] or [`pool`].

use internment::ArcIntern;

use super::{
    Catalogue, Finding, Pools, VerdictState, Workers,
    assessment::{Assessment, InferredCause, ServingState},
    cluster,
    findings::{ConditionFinding, Situations, Subject},
    pool,
    rule::Situation,
};
use crate::model::{
    Cause, Detail, Health, IncidentCause, InternedString, Kind, Object, Operation, Owner, Time,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub health: Health,
    pub since: Time,
    /// `None` while deleting or unknown.
    pub available: Option<bool>,
    pub progressing: bool,
    pub degraded: bool,
    pub paused: bool,
    /// A cluster has no workers, and its version history can get no further without them.
    pub awaits_workers: bool,
    pub cause: Option<Box<RootCause>>,
    pub underway: Option<Underway>,
    /// The abnormal conditions, by their index in the object's list, most likely cause first.
    pub findings: Box<[(usize, Finding)]>,
    /// When the next grace period ends. The object must then be judged again.
    pub recheck_at: Option<Time>,
    /// Shared, as it is the same for nearly all objects that are at rest.
    pub state: ArcIntern<VerdictState>,
}

/// A cause, with its reason reduced to a bounded value for labels and grouping.
#[derive(Clone, Debug, PartialEq)]
pub struct RootCause {
    pub cause: Cause,
    pub short_reason: InternedString,
}

impl RootCause {
    pub fn incident_cause(&self, kind: Kind) -> IncidentCause {
        let Cause {
            type_, code, owner, ..
        } = &self.cause;
        IncidentCause {
            kind,
            type_: type_.clone(),
            reason: self.short_reason.clone(),
            code: code.clone(),
            owner: *owner,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Underway {
    pub operation: Operation,
    pub since: Time,
    /// False for a change that rolls nothing out, such as scaling. It can be stuck, but is not timed as an upgrade.
    pub timed: bool,
}

/// What a cluster's verdict depends on beside the cluster itself.
#[derive(Clone, Copy)]
pub struct ClusterContext {
    pub pools: Pools,
    /// The last renewal of its control-plane operator's Lease, if that operator has stopped.
    pub operator_stopped: Option<Time>,
}

impl From<Pools> for ClusterContext {
    fn from(pools: Pools) -> Self {
        Self {
            pools,
            operator_stopped: None,
        }
    }
}

impl From<Workers> for ClusterContext {
    fn from(workers: Workers) -> Self {
        Pools::from(workers).into()
    }
}

/// Judges `object`. `before` is what was last seen under the same UID.
pub fn judge(
    object: &Object,
    before: Option<(&Object, &Verdict)>,
    context: ClusterContext,
    catalogue: &Catalogue,
    now: Time,
) -> Verdict {
    let subject = Subject {
        object,
        catalogue,
        now,
    };
    let paused = object.conditions.truth("ReconciliationActive") == Some(false);
    let mut situations = Situations::default();
    situations.set(Situation::Paused, paused);

    let mut state = before
        .map(|(_, verdict)| VerdictState::clone(&verdict.state))
        .unwrap_or_default();
    let timed = subject
        .bad_conditions()
        .filter(|(_, rule)| rule.grace_period.on(&object.platform).is_some());
    state.note_transitions(timed.map(|(condition, _)| condition), before, now);
    state.note_generation(object, before.map(|(object, _)| object), now);

    let mut assessment = match (&object.unreadable, &object.detail) {
        (Some(why), _) => Assessment::unknown(
            InferredCause::new(
                "Readable",
                "False",
                "Unreadable",
                why,
                Some(Owner::Operator),
            ),
            state,
        ),
        (None, Detail::Cluster(detail)) => {
            cluster::assess(subject, detail, context, state, situations)
        }
        (None, Detail::Pool(detail)) => pool::assess(subject, detail, before, state, situations),
    };
    assessment.check_generation(subject);
    let verdict = build_verdict(subject, assessment, paused);
    let Some((earlier, before)) = before else {
        return verdict;
    };
    let new_outage = is_another_outage(earlier, before, object, &verdict).then_some(verdict.since);
    let verdict = keep_start_times(
        verdict,
        before,
        earlier.target_version() != object.target_version(),
        now,
    );
    Verdict {
        since: new_outage.unwrap_or(verdict.since),
        ..verdict
    }
}

/// Whether a cluster has recovered and failed again since it was last seen, as it may while its spoke is lost.
fn is_another_outage(
    earlier: &Object,
    before: &Verdict,
    object: &Object,
    verdict: &Verdict,
) -> bool {
    let turned = |object: &Object| object.conditions.get("Available")?.changed;
    [before.health, verdict.health] == [Health::Unavailable; 2]
        && verdict.since > before.since
        && turned(earlier)
            .zip(turned(object))
            .is_some_and(|(earlier, later)| earlier < later)
}

fn build_verdict(subject: Subject, assessment: Assessment, paused: bool) -> Verdict {
    let Subject { object, now, .. } = subject;
    let Assessment {
        findings,
        service,
        doubt,
        fault,
        change,
        change_began,
        rolling_out,
        ..
    } = &assessment;
    let faulty = findings.has(Finding::Fault) || fault.is_some();
    let changing = findings.has(Finding::Change) || change.is_some();
    let health = match service {
        _ if doubt.is_some() => Health::Unknown,
        _ if object.deleted.is_some() => Health::Deleting,
        ServingState::NotYet => Health::Provisioning,
        ServingState::Unknown => Health::Unknown,
        ServingState::Down => Health::Unavailable,
        ServingState::Up if faulty => Health::Degraded,
        ServingState::Up if changing => Health::Progressing,
        ServingState::Up => Health::Healthy,
    };
    let degraded = match health {
        Health::Degraded | Health::Provisioning => faulty,
        Health::Unavailable if !changing => true,
        _ => findings.has_deeper_fault(),
    };
    let progressing = match health {
        Health::Deleting => false,
        Health::Provisioning => !degraded,
        _ => changing,
    };
    let headline = || object.conditions.get(object.kind().headline())?.changed;
    let since = match health {
        Health::Deleting => object.deleted,
        Health::Provisioning => object.created,
        Health::Unknown => doubt
            .as_ref()
            .and_then(|doubt| doubt.since)
            .or_else(headline),
        Health::Unavailable => headline(),
        Health::Degraded => fault
            .as_ref()
            .and_then(|fault| fault.since)
            .or(findings.fault_began()),
        Health::Progressing => *change_began,
        Health::Healthy => findings.last_recovery.or(object.created),
    };
    let since = since.map_or(now, |since| since.min(now));
    let underway = match health {
        Health::Deleting => Some(Underway {
            operation: Operation::Delete,
            since,
            timed: true,
        }),
        Health::Provisioning => Some(Underway {
            operation: Operation::Provision,
            since,
            timed: true,
        }),
        Health::Unknown => None,
        _ if *rolling_out == Some(Operation::Provision) => Some(Underway {
            operation: Operation::Provision,
            since: object.created.unwrap_or(now).min(now),
            timed: true,
        }),
        _ => progressing.then(|| Underway {
            operation: Operation::Upgrade,
            since: change_began.map_or(now, |began| began.min(now)),
            timed: rolling_out.is_some(),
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
        awaits_workers: assessment.awaits_workers,
        cause: pick_cause(subject, &assessment, health).map(Box::new),
        underway,
        findings: findings
            .ranked
            .iter()
            .map(|found| (found.index, found.finding))
            .collect(),
        recheck_at: findings
            .all(Finding::Change)
            .filter_map(|found| found.grace_end)
            .chain(assessment.grace_end)
            .min(),
        state: assessment.state.into(),
    }
}

fn pick_cause(subject: Subject, assessment: &Assessment, health: Health) -> Option<RootCause> {
    let stated = |finding| {
        assessment
            .findings
            .all(finding)
            .next()
            .map(|found: &ConditionFinding| RootCause {
                cause: found.cause(subject),
                short_reason: found.short_reason(&subject.object.platform),
            })
    };
    let inferred = |inference: &Option<InferredCause>| {
        let cause = inference
            .as_ref()
            .filter(|_| health != Health::Deleting)?
            .cause
            .clone();
        Some(RootCause {
            short_reason: cause.reason.clone(),
            cause,
        })
    };
    inferred(&assessment.doubt)
        .or_else(|| stated(Finding::Fault))
        .or_else(|| inferred(&assessment.fault))
        .or_else(|| stated(Finding::Change))
        .or_else(|| inferred(&assessment.change))
}

/// Keeps the start times of an unchanged health and operation. A new health cannot begin before the previous one did.
/// An upgrade to another target, such as the rollback of one that is stuck, is a new operation.
fn keep_start_times(
    mut verdict: Verdict,
    before: &Verdict,
    has_new_target: bool,
    now: Time,
) -> Verdict {
    if verdict.health == before.health {
        verdict.since = before.since;
    } else if verdict.since <= before.since
        && !matches!(verdict.health, Health::Deleting | Health::Provisioning)
    {
        verdict.since = now;
    } else if let (Health::Provisioning, Health::Healthy, Some(underway)) =
        (verdict.health, before.health, &mut verdict.underway)
    {
        // A pool that was made with no replicas is provisioned from when it is first scaled up.
        verdict.since = now;
        underway.since = now;
    }
    if let (Some(underway), Some(earlier)) = (&mut verdict.underway, before.underway)
        && underway.operation == earlier.operation
        && !(has_new_target && underway.operation == Operation::Upgrade)
    {
        underway.since = earlier.since;
        underway.timed |= earlier.timed;
    }
    verdict
}
