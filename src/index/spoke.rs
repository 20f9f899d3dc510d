//! Everything that a shard knows of one spoke.

use std::{sync::Arc, time::Duration};

use super::{
    Change, ChangeDetail, Connection, LastKnown, Origin, SpokeSnapshot, Update, Visibility,
    control_planes::ControlPlanes,
    counters::Counters,
    objects::{Objects, Step},
    stopwatch::Stopwatch,
};
use crate::{
    health::Catalogue,
    model::{Failure, Kind, Object, PerKind, SpokeName, SpokeState, Stage, Time},
};

#[derive(Debug)]
pub struct SpokeIndex {
    name: SpokeName,
    link: Connection,
    objects: Objects,
    planes: ControlPlanes,
    listed: bool,
    /// It has a new address or credential, which no list has yet proved good.
    rerouted: bool,
    released: bool,
    exporting: bool,
    stopwatch: Stopwatch,
    counters: Arc<Counters>,
    errors: [u64; Stage::ALL.len()],
    events: PerKind<u64>,
    /// A fault in the spoke's definition, which leaves the last good one in use.
    misconfigured: Option<Failure>,
    /// A part of a live spoke that cannot be read, or even named.
    pub blind_spot: Option<Failure>,
    pub credential_expiry: Option<Time>,
    changes: Vec<Change>,
}

impl SpokeIndex {
    pub fn new(name: SpokeName, scope: Visibility, stale_after: Duration, catalogue: Arc<Catalogue>) -> Self {
        Self {
            name,
            link: Connection::new(stale_after),
            objects: Objects::new(scope, catalogue),
            planes: ControlPlanes::default(),
            listed: false,
            rerouted: false,
            released: false,
            exporting: false,
            stopwatch: Stopwatch::default(),
            counters: Arc::default(),
            errors: Default::default(),
            events: PerKind::default(),
            misconfigured: None,
            blind_spot: None,
            credential_expiry: None,
            changes: Vec::new(),
        }
    }

    pub fn state(&self) -> SpokeState {
        self.link.state
    }

    pub fn is_listed(&self) -> bool {
        self.listed
    }

    pub fn object_count(&self) -> usize {
        self.objects.len()
    }

    pub fn condition_bytes(&self) -> usize {
        self.objects.view.condition_bytes
    }

    /// Only the exporter's view is served, so a standby spares the spoke the reading.
    pub fn planes(&mut self) -> Option<&mut ControlPlanes> {
        (self.exporting && self.link.state == SpokeState::Live).then_some(&mut self.planes)
    }

    /// Swaps in a whole list, which was current at `as_of`.
    pub fn replace(&mut self, listed: Vec<Arc<Object>>, as_of: Time, now: Time) {
        let updates = self.objects.difference(listed);
        if self.listed {
            self.report(ChangeDetail::Relisted, Origin::Spoke, self.link.last_contact, now);
        }
        self.update(updates, if self.listed { Origin::Relist } else { Origin::FirstList }, now);
        (self.listed, self.rerouted) = (true, false);
        self.contact(as_of, now);
    }

    /// Shows what an earlier process knew as the last known view, for the first list to be compared with.
    pub fn restore(&mut self, LastKnown { last_contact, objects }: LastKnown, now: Time) {
        self.objects.restore(objects, now);
        for entry in Kind::ALL.into_iter().flat_map(|kind| self.objects.view.entries[kind].values()) {
            self.planes.note(None, Some(entry));
        }
        (self.listed, self.link.last_contact) = (true, last_contact);
    }

    /// Says that this shard is done with the spoke, and silences a task that has yet to notice.
    pub fn release(&mut self, now: Time) {
        self.report(ChangeDetail::Released, Origin::Spoke, self.link.last_contact, now);
        self.released = true;
    }

    /// Applies what the watch event with this resource version brought.
    pub fn apply(&mut self, updates: Vec<Update>, version: &str, now: Time) {
        self.update(updates, Origin::Watch(version.into()), now);
    }

    fn update(&mut self, updates: Vec<Update>, origin: Origin, now: Time) {
        let stopwatch = self.stopwatch.read(now);
        for step in self.objects.apply(updates, now, stopwatch) {
            self.record(step, origin.clone(), now);
        }
    }

    fn record(&mut self, (before, after): Step, origin: Origin, now: Time) {
        if let Some(before) = before.as_ref().filter(|_| self.exporting) {
            Arc::make_mut(&mut self.counters).count(before, after.as_deref(), now);
        }
        self.planes.note(before.as_deref(), after.as_deref());
        self.report(ChangeDetail::Object { before, after }, origin, self.link.last_contact, now);
    }

    pub fn count_event(&mut self, kind: Kind) {
        self.events[kind] += u64::from(self.exporting);
    }

    pub fn contact(&mut self, at: Time, now: Time) {
        let earlier = self.link.last_contact;
        self.relink(now, |link| link.contact(at, now));
        if self.link.state == SpokeState::Live && earlier != Some(at) {
            self.report(ChangeDetail::Contact { at, view: self.objects.view.clone() }, Origin::Spoke, earlier, now);
        }
    }

    pub fn fail(&mut self, failure: Failure, now: Time) {
        self.errors[failure.stage as usize] += u64::from(self.exporting);
        let failure = if self.rerouted { failure.fatal() } else { failure };
        self.relink(now, |link| link.fail(failure, now));
    }

    /// A failure right after a change of definition is no passing break, so it is not ridden out.
    pub fn reroute(&mut self) {
        self.rerouted = true;
    }

    /// See [`Connection::bar`].
    pub fn bar(&mut self, why: Option<Failure>, now: Time) {
        if let Some(why) = why.as_ref().filter(|why| self.link.error().is_none_or(|error| error.stage != why.stage)) {
            self.errors[why.stage as usize] += u64::from(self.exporting);
        }
        self.relink(now, |link| link.bar(why, now));
    }

    /// Called before every read and write, so that no timer has to fire for old data to be known as old.
    pub fn expire(&mut self, now: Time) {
        self.relink(now, |link| link.expire(now));
    }

    fn relink(&mut self, now: Time, change: impl FnOnce(&mut Connection)) {
        let standing = |link: &Connection| (link.state, link.error().map(|error| error.stage));
        let (before, last_contact) = (standing(&self.link), self.link.last_contact);
        change(&mut self.link);
        if standing(&self.link) != before {
            // Time after the last contact was not observed. Only what was already served stays counted.
            self.stopwatch.abandon();
            self.planes.forget();
            self.set_exporting(self.exporting, now);
            self.report(
                ChangeDetail::Connection { from: before.0, connection: self.link.clone() },
                Origin::Spoke,
                last_contact,
                now,
            );
        }
    }

    pub fn set_exporting(&mut self, exporting: bool, now: Time) {
        if self.exporting && !exporting {
            self.planes.forget();
        }
        self.exporting = exporting;
        self.stopwatch.run(exporting && self.link.state == SpokeState::Live, now);
    }

    pub fn set_misconfigured(&mut self, failure: Option<Failure>) {
        self.errors[Stage::Config as usize] += u64::from(failure.is_some() && failure != self.misconfigured);
        self.misconfigured = failure;
    }

    fn report(&mut self, what: ChangeDetail, origin: Origin, last_contact: Option<Time>, time: Time) {
        if !self.released {
            self.changes.push(Change { time, spoke: self.name.clone(), what, origin, last_contact });
        }
    }

    /// What has happened since the last call, in order.
    pub fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    pub fn snapshot(&mut self, now: Time) -> SpokeSnapshot {
        SpokeSnapshot {
            name: self.name.clone(),
            state: self.link.state,
            last_contact: self.link.last_contact,
            error: self.link.error().or(self.misconfigured.as_ref()).or(self.blind_spot.as_ref()).cloned(),
            view: self.listed.then(|| self.objects.view.clone()),
            has_blind_spot: self.blind_spot.is_some(),
            control_planes: self.planes.findings.clone(),
            exporting: self.exporting,
            stopwatch: self.stopwatch.read(now),
            counters: self.counters.clone(),
            errors: self.errors,
            events: self.events.clone(),
            credential_expiry: self.credential_expiry,
        }
    }
}
