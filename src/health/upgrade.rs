//! How far an object has got towards its target version, and which of its faults are newer, by its own timestamps.

use super::{Finding, PoolUpgrade, Verdict, VerdictState};
use crate::model::{
    Cluster, Condition, Detail, Health, InternedString, Object, Operation, Pool, Time,
    VersionHistory,
};

const UPDATING_VERSION: &str = "UpdatingVersion";
/// As faults, these say that a release was refused. `Progressing` is a fault only when it is `Blocked`.
const REFUSALS: [&str; 4] = [
    "ValidReleaseImage",
    "ValidReleaseInfo",
    "ClusterVersionReleaseAccepted",
    "Progressing",
];

#[derive(Clone, Copy, Debug)]
pub struct UpgradeProgress<'a> {
    /// `None` if nothing has happened yet, or nothing says when it did.
    pub started: Option<Time>,
    /// `None` while it is under way.
    pub completed: Option<Time>,
    /// A fault that began at or after this time may be the upgrade's. `None` if the upgrade has not begun.
    pub exposed_since: Option<Time>,
    /// `None` for an install, and for a pool whose upgrade was over when it was first seen.
    pub previous_version: Option<&'a InternedString>,
    /// The condition that says that the release was refused.
    pub refusal: Option<Condition<'a>>,
}

pub fn progress<'a>(
    object: &'a Object,
    verdict: &'a Verdict,
    target: &InternedString,
) -> UpgradeProgress<'a> {
    let (mut progress, is_accepted) = match &object.detail {
        Detail::Cluster(cluster) => cluster_progress(object, cluster, verdict, target),
        Detail::Pool(pool) => pool_progress(object, pool, verdict, target),
    };
    if verdict.underway.is_some_and(|underway| {
        underway.operation == Operation::Provision && !verdict.awaits_workers
    }) {
        progress.completed = None;
        progress.exposed_since = progress.exposed_since.or(object.created);
    }
    if progress.completed.is_none() {
        // Ignore a refusal from before the operator read this spec or accepted this release: it is about another release.
        let unread_since = object.unobserved.as_ref().and_then(|spec| spec.written);
        let earliest = if is_accepted && verdict.state.served {
            progress.started
        } else {
            unread_since
        };
        let mut faults = findings(object, verdict, Finding::Fault);
        progress.refusal = faults.find(|condition| {
            REFUSALS.contains(&condition.type_.as_str()) && condition.changed >= earliest
        });
    }
    progress
}

/// The progress, and whether the status has accepted the target.
fn cluster_progress<'a>(
    object: &'a Object,
    cluster: &'a Cluster,
    verdict: &Verdict,
    target: &InternedString,
) -> (UpgradeProgress<'a>, bool) {
    let control_plane = cluster.control_plane_rollout.as_ref();
    let whole = cluster.rollout.as_ref();
    // An entry has no version until the release's image has been read.
    let is_target =
        |history: &&VersionHistory| history.version == *target || history.version.is_empty();
    let at_target = || control_plane.into_iter().chain(whole).filter(is_target);
    let upgrading = verdict
        .underway
        .filter(|underway| underway.operation == Operation::Upgrade && underway.timed);

    // With no workers the whole cluster's history never completes. With workers it ends after the control plane's.
    let is_complete = match (control_plane, whole) {
        (Some(control_plane), _) => {
            let lags = |whole: &VersionHistory| whole.partial || whole.version != *target;
            let operators_roll = whole.is_some_and(lags)
                && !verdict.awaits_workers
                && !cluster.has_control_plane_release;
            control_plane.version == *target && !control_plane.partial && !operators_roll
        }
        (None, Some(whole)) => {
            whole.version == *target && (!whole.partial || verdict.awaits_workers)
        }
        (None, None) => object.version == *target && upgrading.is_none(),
    };
    let newest = control_plane.or(whole);
    let is_accepted = is_complete || newest.as_ref().is_some_and(is_target);
    let started = if is_accepted {
        at_target().filter_map(|history| history.started).min()
    } else {
        upgrading
            .map(|underway| underway.since)
            .or(verdict.state.unobserved_since)
    };
    let completed = is_complete.then(|| {
        let stated = at_target().filter_map(|history| history.completed).max();
        let recovered = Some(verdict.since).filter(|_| verdict.health == Health::Healthy);
        stated.or(started.max(recovered)).unwrap_or(verdict.since)
    });
    let previous_version = match newest {
        Some(newest) if is_accepted => newest.previous_version.as_ref(),
        Some(newest) => Some(&newest.version),
        None => Some(&object.version).filter(|&version| !version.is_empty() && version != target),
    };
    // OCM feedback may have a history without times. No fault is then known to be older.
    let first_attempt = at_target()
        .filter_map(|history| history.first_attempt)
        .min()
        .filter(|_| is_accepted);
    let exposed_since = first_attempt
        .or(started)
        .or(is_accepted.then(|| Time::from_millis(0)));
    (
        UpgradeProgress {
            started,
            completed,
            exposed_since,
            previous_version,
            refusal: None,
        },
        is_accepted,
    )
}

fn pool_progress<'a>(
    object: &'a Object,
    pool: &Pool,
    verdict: &'a Verdict,
    target: &InternedString,
) -> (UpgradeProgress<'a>, bool) {
    let updating = object.conditions.get(UPDATING_VERSION);
    let remembered = verdict.state.pool_upgrade.as_deref();
    let is_updating = updating.is_some_and(|updating| updating.truth() == Some(true));
    // A pool that is rolled back in mid-upgrade has its target version at once, and nodes that do not.
    let has_other_nodes = verdict.underway.is_some_and(|underway| underway.timed)
        && pool
            .node_versions
            .iter()
            .any(|nodes| !nodes.version.is_empty() && nodes.version != *target);
    let is_complete = object.version == *target && !is_updating && !has_other_nodes;
    let started = remembered.and_then(|upgrade| upgrade.started);
    let changed = updating.and_then(|updating| updating.changed);
    let completed = is_complete.then(|| {
        changed
            .or(object.created)
            .max(started)
            .unwrap_or(verdict.since)
    });
    // Where the start was not seen, it is no earlier than the change of the spec, if that was the last one.
    let unseen_start = || {
        let failed =
            findings(object, verdict, Finding::Fault).find(|fault| fault.type_ == UPDATING_VERSION);
        [
            pool.spec_written,
            verdict.state.unobserved_since,
            completed,
            failed.and_then(|failed| failed.changed),
        ]
        .into_iter()
        .flatten()
        .min()
    };
    let previous_version = (remembered.map(|upgrade| &upgrade.previous_version))
        .or(Some(&object.version))
        .filter(|&version| !version.is_empty() && version != target);
    let exposed_since = started.or_else(unseen_start);
    (
        UpgradeProgress {
            started,
            completed,
            exposed_since,
            previous_version,
            refusal: None,
        },
        is_updating,
    )
}

/// Remembers when a pool's upgrade began and from which version, as its status forgets both when the upgrade ends.
pub(super) fn track_pool(
    state: &mut VerdictState,
    object: &Object,
    before: Option<&Object>,
    now: Time,
) {
    let updating = |object: &Object| {
        let condition = object
            .conditions
            .get(UPDATING_VERSION)
            .filter(|condition| condition.truth() == Some(true))?;
        Some(condition.changed.unwrap_or(now))
    };
    // A pool that names its release by digest reports its target only while it rolls, and not in every message.
    let is_same_digest = |before: &&Object| {
        object.release_digest.is_some()
            && before.release_digest == object.release_digest
            && updating(before).is_some()
    };
    let retargeted = before.filter(|before| {
        before.target_version() != object.target_version() && !is_same_digest(before)
    });
    if let Some(before) = retargeted {
        // In mid-upgrade the condition keeps the time of the former target.
        let started = updating(before).map(|_| now);
        state.pool_upgrade = Some(Box::new(PoolUpgrade {
            previous_version: before.target_version().clone(),
            started,
        }));
    }
    // If the condition gives no time for a new version, as in a pool with no nodes, use now.
    let changed = |object: &Object| {
        object
            .conditions
            .get(UPDATING_VERSION)
            .and_then(|condition| condition.changed)
    };
    let jumped = before.filter(|earlier| {
        !earlier.version.is_empty()
            && earlier.version != object.version
            && changed(earlier) == changed(object)
    });
    if let Some(started) = updating(object).or(jumped.map(|_| now)) {
        let first_seen = || {
            Box::new(PoolUpgrade {
                previous_version: jumped.unwrap_or(object).version.clone(),
                started: None,
            })
        };
        state
            .pool_upgrade
            .get_or_insert_with(first_seen)
            .started
            .get_or_insert(started);
    }
}

/// A fault that began at or after some time.
#[derive(Clone, Copy, Debug)]
pub struct NewerFault<'a> {
    pub began: Time,
    /// `None` if it is the verdict's cause.
    pub behind_cause: Option<Condition<'a>>,
}

/// For an object whose cause is a fault: that fault, if it began at or after `since`, or else another that did.
pub fn newer_fault<'a>(
    object: &'a Object,
    verdict: &'a Verdict,
    since: Time,
) -> Option<NewerFault<'a>> {
    let began = |condition: Condition| verdict.state.began(condition).unwrap_or(verdict.since);
    let cause = &verdict.cause.as_ref()?.cause;
    let cause_began = object
        .conditions
        .get(&cause.type_)
        .map_or(verdict.since, began);
    if cause_began >= since {
        return Some(NewerFault {
            began: cause_began,
            behind_cause: None,
        });
    }
    // Whatever else fails while an object is down is a symptom.
    let headline = object.conditions.get(object.kind().headline());
    if verdict.health == Health::Unavailable
        && headline.is_none_or(|headline| began(headline) < since)
    {
        return None;
    }
    // HyperShift resets the reconcile error's time whenever its message changes.
    let mut others = findings(object, verdict, Finding::Fault)
        .filter(|condition| condition.type_ != "ReconciliationSucceeded");
    others
        .find(|&condition| began(condition) >= since)
        .map(|condition| NewerFault {
            began: began(condition),
            behind_cause: Some(condition),
        })
}

/// Whether a condition that turned at or after `since` will be a fault when its grace period ends.
pub fn is_in_grace_period(object: &Object, verdict: &Verdict, since: Time) -> bool {
    verdict.recheck_at.is_some()
        && findings(object, verdict, Finding::Change)
            .any(|condition| condition.changed >= Some(since))
}

fn findings<'a>(
    object: &'a Object,
    verdict: &'a Verdict,
    wanted: Finding,
) -> impl Iterator<Item = Condition<'a>> {
    let found = verdict
        .findings
        .iter()
        .filter(move |&&(_, finding)| finding == wanted);
    found.filter_map(|&(index, _)| object.conditions.get_index(index))
}
