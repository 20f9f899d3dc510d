//! Everything that a shard knows of one spoke. The spoke's task is its only owner.

mod operators;
mod recover;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Change, ChangeDetail, ControlPlanes, LastKnown, Origin, SpokeSnapshot, StuckAfter, Update,
    Visibility,
    counters::Counters,
    installs::Installs,
    leases::Leases,
    objects::{EntryChange, Objects},
    observed_time::ObservedTime,
};
use crate::{
    health::Catalogue,
    limits,
    model::{Connection, Failure, Kind, Moment, Object, Operator, PerKind, SpokeName, Stage, Time},
};

/// How far apart two copies may end one grace period: they see progress at different moments, on different clocks.
const COPY_SKEW: Duration = Duration::from_mins(1);

#[derive(Debug)]
pub struct SpokeIndex {
    name: SpokeName,
    connection: Connection,
    objects: Objects,
    control_planes: ControlPlanes,
    hypershift_leases: Leases,
    control_plane_leases: Leases,
    operator: Operator,
    is_operator_version_read: bool,
    /// Why the spoke's definition says that it is lost.
    lost_reason: Option<Failure>,
    listed: bool,
    exporting: bool,
    observed_time: ObservedTime,
    counters: Arc<Counters>,
    installs: Installs,
    errors: [u64; Stage::ALL.len()],
    events: PerKind<u64>,
    /// An error in the spoke's definition, which leaves the last good definition in use.
    misconfigured: Option<Failure>,
    /// Why objects of a live spoke may be missing, as when a ManifestWork cannot be read.
    pub blind_spot: Option<Failure>,
    pub credential_expiry: Option<Time>,
    pub reads_control_planes: bool,
    changes: Vec<Change>,
}

impl SpokeIndex {
    pub fn new(
        name: SpokeName,
        visibility: Visibility,
        stale_after: Duration,
        catalogue: Arc<Catalogue>,
    ) -> Self {
        Self {
            name,
            connection: Connection::new(stale_after),
            objects: Objects::new(visibility, catalogue),
            control_planes: ControlPlanes::default(),
            hypershift_leases: Leases::default(),
            control_plane_leases: Leases::default(),
            operator: Operator::default(),
            is_operator_version_read: false,
            lost_reason: None,
            listed: false,
            exporting: false,
            observed_time: ObservedTime::default(),
            counters: Arc::default(),
            installs: Installs::default(),
            errors: Default::default(),
            events: PerKind::default(),
            misconfigured: None,
            blind_spot: None,
            credential_expiry: None,
            reads_control_planes: false,
            changes: Vec::new(),
        }
    }

    pub fn with_stuck_after(mut self, stuck_after: StuckAfter) -> Self {
        self.installs.stuck_after = stuck_after;
        self
    }

    /// When [`Self::expire`] is next due.
    pub fn expires_at(&self) -> Option<Instant> {
        self.connection.expires_at()
    }

    pub fn check_limits(&self) -> Result<(), Failure> {
        limits::check_spoke(self.objects.len(), self.objects.view.condition_bytes)
    }

    /// Only the exporting shard's view is served, so a standby does not read control planes.
    pub fn control_planes(&mut self) -> Option<&mut ControlPlanes> {
        (self.exporting && self.connection.is_live()).then_some(&mut self.control_planes)
    }

    /// Shows what an earlier process knew as the last known view. The first list is compared with it.
    pub fn restore(
        &mut self,
        LastKnown {
            last_contact,
            objects,
        }: LastKnown,
        now: Moment,
    ) {
        // A grace period that has ended since then ends after the first list, with its event.
        let last_judged = objects
            .iter()
            .map(|object| object.since)
            .max()
            .max(last_contact);
        for known in &objects {
            self.counters.start_series(&known.object);
        }
        self.objects
            .restore(objects, last_judged.map_or(now.time, |at| at.min(now.time)));
        for entry in self.objects.view.entries[Kind::HostedCluster].values() {
            self.control_planes.note(None, Some(entry));
            self.installs.note(None, Some(entry));
        }
        self.installs.skip_stuck(last_contact.unwrap_or(now.time));
        self.control_plane_leases = Leases::restored(self.objects.stopped_operators());
        self.listed = true;
        self.connection.restore(last_contact);
    }

    /// Replaces all objects with those of a list, which proved `contact`.
    pub fn replace(&mut self, listed: Vec<Arc<Object>>, contact: Moment, now: Moment) {
        let updates = self.objects.difference(listed);
        if self.listed {
            self.report(
                ChangeDetail::Relisted,
                Origin::Spoke,
                self.connection.last_contact(),
                now,
            );
        }
        self.update(
            updates,
            if self.listed {
                Origin::Relist
            } else {
                Origin::FirstList
            },
            now,
        );
        if !std::mem::replace(&mut self.listed, true) {
            self.installs.skip_stuck(now.time);
        }
        self.contact(contact, now);
    }

    /// Applies the updates of the watch event with this resourceVersion.
    pub fn apply(&mut self, updates: Vec<Update>, resource_version: &str, now: Moment) {
        for kind in Kind::ALL {
            self.events[kind] +=
                u64::from(self.exporting && updates.iter().any(|update| update.kind() == kind));
        }
        self.update(updates, Origin::Watch(resource_version.into()), now);
    }

    fn update(&mut self, updates: Vec<Update>, origin: Origin, now: Moment) {
        let changes = self.objects.apply(
            updates,
            now.time,
            self.observed_time.reading_at(now.instant),
        );
        self.record(changes, &origin, self.connection.last_contact(), now);
    }

    /// When [`Self::recheck`] is next due. Verdicts do not turn while the spoke is lost.
    pub fn recheck_at(&self, now: Moment) -> Option<Instant> {
        let at = self
            .objects
            .next_recheck()
            .filter(|_| self.connection.is_live())?;
        now.instant.checked_add(at.since(now.time))
    }

    /// Turns the verdicts whose grace period has ended.
    pub fn recheck(&mut self, now: Moment) {
        if let Some(due) = self.objects.next_recheck()
            && self.connection.is_live()
            && due <= now.time
        {
            let changes = self
                .objects
                .recheck(now.time, self.observed_time.reading_at(now.instant));
            self.record(changes, &Origin::Elapsed, Some(due - COPY_SKEW), now);
        }
    }

    /// No copy can have recorded the same changes before `earliest`.
    fn record(
        &mut self,
        changes: Vec<EntryChange>,
        origin: &Origin,
        earliest: Option<Time>,
        now: Moment,
    ) {
        for (before, after) in changes {
            if let Some(after) = &after
                && before.as_ref().is_none_or(|before| {
                    !before
                        .object
                        .conditions
                        .have_types_of(&after.object.conditions)
                })
            {
                self.counters.start_series(&after.object);
            }
            if let Some(before) = &before
                && self.exporting
            {
                Arc::make_mut(&mut self.counters).count(before, after.as_deref(), now.time);
            }
            self.installs.note(before.as_ref(), after.as_ref());
            self.control_planes
                .note(before.as_deref(), after.as_deref());
            self.report(
                ChangeDetail::Object { before, after },
                origin.clone(),
                earliest,
                now,
            );
        }
    }

    pub fn contact(&mut self, at: Moment, now: Moment) {
        let earlier = self.connection.last_contact();
        self.change_connection(now, |connection| connection.contact(at, now));
        if self.connection.is_live() && earlier != Some(at.time) {
            let view = self.objects.view.clone();
            self.report(
                ChangeDetail::Contact { at: at.time, view },
                Origin::Spoke,
                earlier,
                now,
            );
            self.installs.count_stuck(now.time);
        }
    }

    pub fn fail(&mut self, failure: Failure, now: Moment) {
        self.errors[failure.stage as usize] += u64::from(self.exporting);
        self.change_connection(now, |connection| connection.fail(failure, now));
    }

    /// Loses the spoke if its last contact is too old. The owner calls this before any other change.
    pub fn expire(&mut self, now: Moment) {
        self.change_connection(now, |connection| connection.expire(now));
    }

    fn change_connection(&mut self, now: Moment, change: impl FnOnce(&mut Connection)) {
        let status = |connection: &Connection| {
            (
                connection.state,
                connection.error().map(|error| error.stage),
            )
        };
        let before = status(&self.connection);
        let last_contact = self.connection.last_contact();
        change(&mut self.connection);
        if status(&self.connection) != before {
            self.control_planes.forget();
            self.hypershift_leases.interrupt();
            self.control_plane_leases.interrupt();
            let detail = ChangeDetail::Connection {
                from: before.0,
                connection: self.connection.clone(),
            };
            self.report(detail, Origin::Spoke, last_contact, now);
        }
    }

    pub fn set_exporting(&mut self, exporting: bool, now: Moment) {
        if self.exporting && !exporting {
            self.control_planes.forget();
        }
        self.exporting = exporting;
        self.installs.exporting = exporting;
        self.observed_time.set_exporting(exporting, now.instant);
    }

    pub fn set_misconfigured(&mut self, failure: Option<Failure>) {
        self.errors[Stage::Config as usize] +=
            u64::from(failure.is_some() && failure != self.misconfigured);
        self.misconfigured = failure;
    }

    /// Reports that this shard no longer holds the spoke. It must be the last change.
    pub fn release(&mut self, now: Moment) {
        self.report(
            ChangeDetail::Released,
            Origin::Spoke,
            self.connection.last_contact(),
            now,
        );
    }

    fn report(
        &mut self,
        what: ChangeDetail,
        origin: Origin,
        last_contact: Option<Time>,
        now: Moment,
    ) {
        let change = Change {
            time: now.time,
            spoke: self.name.clone(),
            what,
            origin,
            last_contact,
        };
        if let Some(proof) = change.proof() {
            self.observed_time.note(proof, now);
        }
        self.changes.push(change);
    }

    /// What has happened since the last call, in order.
    pub fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    pub fn snapshot(&self) -> Arc<SpokeSnapshot> {
        Arc::new(SpokeSnapshot {
            name: self.name.clone(),
            state: self.connection.state,
            last_contact: self.connection.last_contact(),
            error: self
                .connection
                .error()
                .or(self.misconfigured.as_ref())
                .or(self.blind_spot.as_ref())
                .cloned(),
            view: self.listed.then(|| self.objects.view.clone()),
            has_blind_spot: self.blind_spot.is_some(),
            control_planes: self.control_planes.reports.clone(),
            reads_control_planes: self.reads_control_planes,
            exporting: self.exporting,
            counters: self.counters.clone(),
            installs: self.installs.counts.clone(),
            errors: self.errors,
            events: self.events.clone(),
            credential_expiry: self.credential_expiry,
            operator: self.operator.clone(),
            is_operator_version_read: self.is_operator_version_read,
            connection: self.connection.clone(),
            observed_time: self.observed_time.proven,
        })
    }
}
