//! Counts a shard's objects by their target versions.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Entry, ObjectFilter, Snapshot, Upgrade, ViewContext, upgrade::Outcome};
use crate::{
    health::upgrade::is_in_grace_period,
    model::{
        Attribute, AttributeKey, IncidentCause, InternedString, Kind, OpenIncident, RolloutKind,
        SpokeName, Time, UpgradeCounts, UpgradeFailure, UpgradeState, version,
    },
};

/// The version of each release image, by its digest.
pub type Releases = BTreeMap<InternedString, InternedString>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RolloutQuery {
    pub kinds: Vec<RolloutKind>,
    pub filter: ObjectFilter,
    pub soak: Duration,
    pub by: Vec<AttributeKey>,
    /// If set, other versions get only what it takes to compare with them.
    pub version: Option<InternedString>,
    pub detail: RolloutDetail,
    /// They come with the request, so that every shard judges by the same ones.
    pub incidents: Arc<[OpenIncident]>,
    /// For the objects that cannot tell which version their own digest is.
    pub releases: Releases,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RolloutDetail {
    pub durations: bool,
    pub times: bool,
    /// How many objects of each state to name, on each spoke.
    pub examples: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ShardRollouts {
    /// What this shard's objects know, whatever the filter.
    pub releases: Releases,
    /// They stay apart by spoke, because only one holder's view of each spoke may count.
    pub spokes: Vec<SpokeRollouts>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SpokeRollouts {
    pub spoke: SpokeName,
    /// Objects with no known version have the empty one.
    pub counts_by_version: Vec<(RolloutKind, InternedString, RolloutCounts)>,
    /// Objects that cannot be read, so that any version may target them.
    pub unreadable: u64,
    /// The first reading of the operator's version is still to come.
    pub is_operator_unread: bool,
}

/// The failure, its cause and its incident.
pub type FailureKey = (
    UpgradeFailure,
    Option<IncidentCause>,
    Option<InternedString>,
);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RolloutCounts {
    pub counts: UpgradeCounts,
    #[serde(with = "pairs")]
    pub groups: BTreeMap<Vec<InternedString>, UpgradeCounts>,
    #[serde(with = "pairs")]
    pub causes: BTreeMap<FailureKey, u64>,
    /// Objects that are done, and will fail if a condition stays as it is to the end of its grace period.
    pub in_grace_period: u64,
    /// Objects that are done, and have a fault that is older than their upgrade.
    pub older_faults: u64,
    pub first_start: Option<Time>,
    pub last_start: Option<Time>,
    pub last_completion: Option<Time>,
    /// In seconds.
    pub durations: Vec<u32>,
    /// When each fault began that is in no incident, be it older than the upgrade or newer.
    pub fault_onsets: Vec<Time>,
    pub times: UpgradeTimes,
    pub examples: Vec<Upgrade>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UpgradeTimes {
    pub started: Vec<Time>,
    pub completed: Vec<Time>,
    pub failed: Vec<Time>,
}

impl RolloutQuery {
    pub const DEFAULT_SOAK: Duration = Duration::from_mins(30);

    /// Counts alone, of every object.
    pub fn new(kinds: &[RolloutKind], incidents: Arc<[OpenIncident]>) -> Self {
        Self {
            kinds: kinds.into(),
            filter: ObjectFilter::default(),
            soak: Self::DEFAULT_SOAK,
            by: Vec::new(),
            version: None,
            detail: RolloutDetail::default(),
            incidents,
            releases: Releases::new(),
        }
    }

    pub fn run(&self, snapshot: &Snapshot) -> ShardRollouts {
        let mut spokes = Vec::new();
        for spoke in &snapshot.spokes {
            let context = ViewContext::new(snapshot, spoke);
            if self
                .filter
                .includes_spoke(&spoke.name, context.spoke_labels)
            {
                spokes.push(SpokeRollouts {
                    is_operator_unread: snapshot.is_operator_unread(spoke),
                    ..self.on_spoke(context)
                });
            }
        }
        ShardRollouts {
            releases: self.known_releases(snapshot),
            spokes,
        }
    }

    /// The versions of the digests that this shard's objects name.
    fn known_releases(&self, snapshot: &Snapshot) -> Releases {
        // A pool names its digest's version only as it begins to roll, so the clusters are asked first.
        let kinds = Kind::ALL.into_iter().filter(|&kind| {
            kind == Kind::HostedCluster || self.kinds.contains(&RolloutKind::NodePool)
        });
        let views = || {
            snapshot
                .spokes
                .iter()
                .filter_map(|spoke| spoke.view.as_ref())
        };
        let entries =
            kinds.flat_map(|kind| views().flat_map(move |view| view.entries[kind].values()));
        let mut releases = Releases::new();
        for entry in entries {
            if let Some(digest) = &entry.object.release_digest
                && !releases.contains_key(digest)
                && let Some(target) = entry.object.attributes.get(Attribute::TargetVersion)
                && target != digest
            {
                releases.insert(digest.clone(), target.clone());
            }
        }
        releases
    }

    pub fn on_spoke(&self, context: ViewContext) -> SpokeRollouts {
        let context = ViewContext {
            incidents: &self.incidents,
            ..context
        };
        let mut counts_by_version = HashMap::<_, RolloutCounts>::default();
        let mut unreadable = 0;
        let none = InternedString::default();
        for &kind in &self.kinds {
            let entries = self.filter.select(context, kind.objects(), None);
            for entry in entries.filter(|entry| entry.object.deleted.is_none()) {
                unreadable += u64::from(entry.object.unreadable.is_some());
                let target = match kind {
                    RolloutKind::Operator => context.spoke.operator.version(),
                    _ => entry.profile.attributes.get(Attribute::TargetVersion),
                };
                let target =
                    target.map_or(&none, |target| self.releases.get(target).unwrap_or(target));
                let outcome = context.outcome(entry, kind, target, self.soak);
                if let Some(left) = outcome
                    .progress
                    .previous_version
                    .filter(|left| version::is_downgrade(left, target))
                {
                    let state = UpgradeState::RolledBack;
                    let progress = outcome.progress;
                    let rolled_back = Outcome {
                        progress,
                        state,
                        failure: None,
                        cause: None,
                        incident: None,
                    };
                    self.count(
                        counts_by_version.entry((kind, left)).or_default(),
                        left,
                        context,
                        entry,
                        &rolled_back,
                    );
                }
                self.count(
                    counts_by_version.entry((kind, target)).or_default(),
                    target,
                    context,
                    entry,
                    &outcome,
                );
            }
        }
        let counts_by_version = counts_by_version
            .into_iter()
            .map(|((kind, version), rollout)| (kind, version.clone(), rollout))
            .collect();
        SpokeRollouts {
            spoke: context.spoke.name.clone(),
            counts_by_version,
            unreadable,
            is_operator_unread: false,
        }
    }

    pub fn is_about(&self, version: &str) -> bool {
        self.version
            .as_ref()
            .is_none_or(|wanted| **wanted == *version::without_prefix(version))
    }

    fn count(
        &self,
        rollout: &mut RolloutCounts,
        version: &InternedString,
        context: ViewContext,
        entry: &Entry,
        outcome: &Outcome,
    ) {
        let state = outcome.state;
        let failure = outcome.failure.map(|(failure, _)| failure);
        rollout.counts.count(state, failure);
        let is_judged = !matches!(state, UpgradeState::RolledBack | UpgradeState::Unknown);
        if is_judged && entry.fault().is_some() && context.incident(entry).is_none() {
            rollout.fault_onsets.push(entry.fault_began());
        }
        if !self.is_about(version) {
            return;
        }
        if !self.by.is_empty() {
            let values = self
                .by
                .iter()
                .map(|key| context.value(entry, key).into())
                .collect();
            rollout
                .groups
                .entry(values)
                .or_default()
                .count(state, failure);
        }
        let progress = outcome.progress;
        let is_done = state == UpgradeState::Done;
        let in_grace_period = is_done
            && progress
                .exposed_since
                .is_some_and(|since| is_in_grace_period(&entry.object, &entry.verdict, since));
        rollout.in_grace_period += u64::from(in_grace_period);
        let has_older_fault = is_done && entry.fault().is_some();
        rollout.older_faults += u64::from(has_older_fault);
        let rank = if is_done {
            has_older_fault
                .then_some(rollout.older_faults)
                .or(in_grace_period.then_some(rollout.in_grace_period))
        } else {
            Some(rollout.counts[state])
        };
        if rank.is_some_and(|rank| rank <= self.detail.examples) {
            rollout.examples.push(outcome.named(context, entry));
        }
        rollout.last_start = rollout.last_start.max(progress.started);
        if state == UpgradeState::RolledBack {
            return;
        }
        if let Some(failure) = failure {
            *rollout
                .causes
                .entry((failure, outcome.cause.clone(), outcome.incident.cloned()))
                .or_default() += 1;
        }
        let earliest = progress.started.or(progress.completed);
        rollout.first_start = rollout.first_start.into_iter().chain(earliest).min();
        rollout.last_completion = rollout.last_completion.max(progress.completed);
        if self.detail.durations
            && progress.previous_version.is_some()
            && let Some((started, completed)) = progress.started.zip(progress.completed)
        {
            let seconds = completed.since(started).as_secs();
            rollout
                .durations
                .push(seconds.try_into().unwrap_or(u32::MAX));
        }
        if self.detail.times {
            let failed = outcome.failure.map(|(_, since)| since);
            rollout.times.started.extend(earliest.or(failed));
            rollout.times.completed.extend(progress.completed);
            rollout.times.failed.extend(failed);
        }
    }
}

impl RolloutCounts {
    pub fn add(&mut self, other: Self) {
        self.counts += other.counts;
        for (values, counts) in other.groups {
            *self.groups.entry(values).or_default() += counts;
        }
        for (key, count) in other.causes {
            *self.causes.entry(key).or_default() += count;
        }
        self.in_grace_period += other.in_grace_period;
        self.older_faults += other.older_faults;
        self.first_start = self.first_start.into_iter().chain(other.first_start).min();
        self.last_start = self.last_start.max(other.last_start);
        self.last_completion = self.last_completion.max(other.last_completion);
        self.durations.extend(other.durations);
        self.fault_onsets.extend(other.fault_onsets);
        self.times.started.extend(other.times.started);
        self.times.completed.extend(other.times.completed);
        self.times.failed.extend(other.times.failed);
        self.examples.extend(other.examples);
    }
}

/// A map as a list of pairs, since JSON has only strings as keys.
mod pairs {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(
        map: &BTreeMap<impl Serialize, impl Serialize>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(map)
    }

    pub fn deserialize<'de, D, K, V>(deserializer: D) -> Result<BTreeMap<K, V>, D::Error>
    where
        D: Deserializer<'de>,
        K: Deserialize<'de> + Ord,
        V: Deserialize<'de>,
    {
        Ok(Vec::<(K, V)>::deserialize(deserializer)?
            .into_iter()
            .collect())
    }
}
