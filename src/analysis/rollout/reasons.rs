//! The gate's reasons, as sentences for a pipeline's log.

use std::time::Duration;

use super::{FailureShare, Gate, MaxFailed, Rollout};
use crate::{
    index::Upgrade,
    model::{
        Health, IncidentCause, InternedString, OpenIncident, RolloutKind, UpgradeFailure,
        UpgradeState, list_at_most, list_of, version,
    },
};

/// How many failed objects get a sentence each.
const FAILURES: usize = 10;
/// How many objects or versions one sentence names.
const NAMES: usize = 5;

#[derive(Clone, Copy)]
pub struct Reasons<'a> {
    pub gate: &'a Gate,
    pub rollout: &'a Rollout,
}

impl Gate {
    /// As in "1 cluster" and "2 node pools".
    fn objects(&self, count: u64) -> String {
        let noun = if self.kind == RolloutKind::NodePool {
            "node pool"
        } else {
            "cluster"
        };
        format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
    }

    fn target(&self) -> String {
        match self.kind {
            RolloutKind::Operator => format!("HyperShift operator {}", self.version),
            _ => self.version.to_string(),
        }
    }

    pub(super) fn nothing_targeted(&self, others: &[&Rollout]) -> String {
        let versions: Vec<_> = others
            .iter()
            .filter(|rollout| rollout.failures().total > 0)
            .map(|rollout| rollout.version.to_string())
            .collect();
        let nothing = match self.kind {
            RolloutKind::HostedCluster => "no cluster within the filters targets",
            RolloutKind::NodePool => "no node pool within the filters targets",
            RolloutKind::Operator => "no cluster within the filters is under",
        };
        let others = if versions.is_empty() {
            "the filters".into()
        } else {
            format!("it against {}", list_at_most(&versions, NAMES))
        };
        format!("{nothing} {}; check {others}", self.target())
    }

    pub(super) fn unknown_targets(&self, others: &[&Rollout]) -> Vec<String> {
        let digests = others.iter().filter(|rollout| {
            self.kind != RolloutKind::Operator && version::is_digest(&rollout.version)
        });
        let sentence = |rollout: &&Rollout| {
            let FailureShare { failed, total } = rollout.failures();
            let objects = self.objects(total);
            format!(
                "not counted: {objects} with the image {}, whose version nothing reports; {failed} failed",
                rollout.version
            )
        };
        digests.take(NAMES).map(sentence).collect()
    }
}

impl<'a> Reasons<'a> {
    pub fn done(self) -> String {
        let done = self.rollout.count(UpgradeState::Done);
        let total = self.gate.failures(self.rollout).total;
        let objects = self.gate.objects(total);
        let target = self.gate.target();
        format!(
            "{done} of {objects} ran {target} for {} or more, with no newer fault",
            rounded(self.gate.soak)
        )
    }

    /// How many have failed, what they share, and a sentence for each of the first few.
    pub fn failures(self) -> Vec<String> {
        let Self { gate, rollout } = self;
        let share @ FailureShare { failed, total } = self.gate.failures(self.rollout);
        if failed == 0 {
            return Vec::new();
        }
        let allowed = gate.max_failed.of(total);
        let limit = match gate.max_failed {
            MaxFailed::Count(_) => allowed.to_string(),
            percent => format!("{percent}, which allows {allowed}"),
        };
        let side = if failed > allowed { "over" } else { "within" };
        let which = if gate.kind == RolloutKind::Operator {
            "under"
        } else {
            "going to"
        };
        let objects = gate.objects(total);
        let target = gate.target();
        let rate = percent(share);
        let mut sentences = vec![format!(
            "{failed} of {objects} {which} {target} failed ({rate}), {side} the limit of {limit}"
        )];
        let untouched = rollout.untouched;
        sentences.extend((untouched.total > 0).then(|| {
            let failed = untouched.failed;
            let objects = gate.objects(untouched.total);
            let rate = percent(untouched);
            format!("in the same time, {failed} of {objects} with other versions failed ({rate})")
        }));
        sentences.extend(rollout.main_incident().map(|id| {
            if rollout.shared().0.is_empty() {
                format!("failures are in incident {id}, which no other factor explains")
            } else {
                format!("failures share {}; see incident {id}", rollout.shared())
            }
        }));
        sentences.extend(
            self.examples(UpgradeState::Failed)
                .take(FAILURES)
                .map(|upgrade| self.failure(upgrade)),
        );
        let unnamed = rollout
            .count(UpgradeState::Failed)
            .saturating_sub(FAILURES as u64);
        sentences.extend((unnamed > 0).then(|| format!("and {unnamed} more")));
        sentences
    }

    fn failure(self, upgrade: &Upgrade) -> String {
        let name = name(upgrade);
        let ago = |time| rounded(self.rollout.now.since(time));
        let what = match (upgrade.failure, upgrade.health) {
            (Some((UpgradeFailure::Refused, _)), _) => "refused the release".into(),
            (Some((UpgradeFailure::Fault, _)), Health::Provisioning) => {
                "is failing to install".into()
            }
            (Some((UpgradeFailure::Fault, since)), health) => {
                format!("is {health}, by a fault that began {} ago", ago(since))
            }
            _ => match upgrade
                .started
                .filter(|_| self.gate.kind != RolloutKind::Operator)
            {
                Some(started) => format!("is stuck, {} after it began", ago(started)),
                None => "is stuck".into(),
            },
        };
        format!(
            "{name} {what}{}",
            upgrade
                .cause
                .as_ref()
                .map(|found| format!(": {}", cause(found)))
                .unwrap_or_default()
        )
    }

    pub fn unknown(self) -> Option<String> {
        self.of_state(UpgradeState::Unknown, "of unknown health", name)
    }

    pub fn in_progress(self) -> Option<String> {
        self.of_state(
            UpgradeState::InProgress,
            "still in progress",
            |upgrade| match upgrade.started {
                _ if upgrade.paused => format!("{} (paused)", name(upgrade)),
                Some(started) => format!(
                    "{} (for {})",
                    name(upgrade),
                    rounded(self.rollout.now.since(started))
                ),
                None => format!("{} (not begun)", name(upgrade)),
            },
        )
    }

    pub fn soaking(self) -> Option<String> {
        let left = rounded(
            (self.rollout.totals.last_completion? + self.gate.soak).since(self.rollout.now),
        );
        self.of_state(
            UpgradeState::Soaking,
            &format!("soaking, for up to {left} more"),
            name,
        )
    }

    pub fn inconclusive(self) -> Option<String> {
        let is_named = |id: &InternedString| {
            self.examples(UpgradeState::Inconclusive)
                .any(|example| example.incident.as_ref() == Some(id))
        };
        let incidents = self
            .rollout
            .incidents
            .iter()
            .filter(|incident| is_named(&incident.id));
        let incidents: Vec<_> = incidents
            .map(|OpenIncident { id, membership, .. }| {
                if membership.factor.0.is_empty() {
                    format!("{id} (of other versions too)")
                } else {
                    format!("{id} ({})", membership.factor)
                }
            })
            .collect();
        self.of_state(
            UpgradeState::Inconclusive,
            &format!(
                "not judged, for being in incident {}",
                list_at_most(&incidents, NAMES)
            ),
            name,
        )
    }

    pub fn rollbacks(self) -> Option<String> {
        let counted = if self.gate.counts_rollbacks {
            "counted as failed"
        } else {
            "not counted"
        };
        self.of_state(
            UpgradeState::RolledBack,
            &format!("rolled back from {}, and {counted}", self.gate.version),
            name,
        )
    }

    pub fn too_few(self) -> String {
        let objects = self.gate.objects(self.gate.failures(self.rollout).total);
        let least = self.gate.min_objects;
        format!("only {objects} targeted, and the minimum is {least}")
    }

    pub fn in_grace_period(self) -> String {
        let count = self.rollout.totals.in_grace_period;
        let objects = self.gate.objects(count);
        let names = self.names_of_done(count, |health| health == Health::Progressing);
        format!("{objects} in a grace period, which would be over the limit as failures: {names}")
    }

    pub fn older_faults(self) -> Option<String> {
        let count = Some(self.rollout.totals.older_faults).filter(|&count| count > 0)?;
        let objects = self.gate.objects(count);
        let names = self.names_of_done(count, |health| health != Health::Progressing);
        Some(format!(
            "not counted: {objects} with a fault that is older than the upgrade: {names}"
        ))
    }

    fn names_of_done(self, count: u64, is_wanted: impl Fn(Health) -> bool) -> String {
        let wanted = self
            .examples(UpgradeState::Done)
            .filter(|upgrade| is_wanted(upgrade.health));
        list_of(&wanted.take(NAMES).map(name).collect::<Vec<_>>(), count)
    }

    fn examples(self, state: UpgradeState) -> impl Iterator<Item = &'a Upgrade> {
        self.rollout
            .examples()
            .filter(move |upgrade| upgrade.state == state)
    }

    fn of_state(
        self,
        state: UpgradeState,
        what: &str,
        name: impl Fn(&Upgrade) -> String,
    ) -> Option<String> {
        let count = Some(self.rollout.count(state)).filter(|&count| count > 0)?;
        let names = list_of(
            &self
                .examples(state)
                .take(NAMES)
                .map(name)
                .collect::<Vec<_>>(),
            count,
        );
        Some(format!("{} {what}: {names}", self.gate.objects(count)))
    }
}

fn name(Upgrade { spoke, key, .. }: &Upgrade) -> String {
    format!("{spoke}/{}/{}", key.namespace, key.name)
}

fn cause(
    IncidentCause {
        type_,
        reason,
        code,
        owner,
        ..
    }: &IncidentCause,
) -> String {
    let code = code
        .as_ref()
        .map(|code| format!(" ({code})"))
        .unwrap_or_default();
    format!(
        "{type_} {reason}{code}{}",
        owner
            .map(|owner| format!(", owner {owner}"))
            .unwrap_or_default()
    )
}

fn percent(share: FailureShare) -> String {
    format!("{:.1}%", 100.0 * share.rate().unwrap_or(0.0))
}

/// To the second below two minutes, and to the minute above.
fn rounded(span: Duration) -> String {
    let seconds = span.as_secs_f64().round() as u64;
    let seconds = if seconds < 120 {
        seconds
    } else {
        (seconds + 30) / 60 * 60
    };
    humantime::format_duration(Duration::from_secs(seconds)).to_string()
}
