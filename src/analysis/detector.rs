//! Decides which causes to look into, and carries what was found into the incident store.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use foldhash::{HashMap, HashSet};

use super::{
    IncidentStore, MIN_MEMBERS, Population,
    burst::CONTEXT,
    correlate::{Correlation, correlate},
    incident_store::{CauseReport, Members},
    suspects,
};
use crate::{
    index::{FailingObject, digest},
    model::{Factor, IncidentCause, Kind, PerKind, SpokeName, Time},
};

/// A new failure is looked into at once. Recoveries and changes to the healthy objects seldom matter, and wait this long.
const REVIEW_INTERVAL: Duration = Duration::from_mins(1);
/// Single terms are counted first, then pairs, then the pairs that earlier findings hid.
const MAX_ROUNDS: usize = 6;

/// The fleet at one moment.
pub struct FleetFailures<'a> {
    /// The objects that fail on live spokes, ordered by spoke and name.
    pub objects: Vec<&'a FailingObject>,
    /// Whether a spoke is, or may be, in the fleet without being live.
    pub is_unknown: &'a (dyn Fn(&SpokeName) -> bool + Sync),
    pub now: Time,
}

#[derive(Default)]
pub struct Detector {
    /// The caller replaces a population when the fleet's objects change.
    pub populations: PerKind<Population>,
    causes: BTreeMap<IncidentCause, CauseState>,
    /// What the rounds so far have found.
    correlations: BTreeMap<IncidentCause, (Vec<Correlation>, bool)>,
    rounds: usize,
}

#[derive(Default)]
struct CauseState {
    /// A digest of each failing object with its terms.
    known: HashSet<u64>,
    /// When each current or recent fault began, by a digest of its cluster and that time.
    onsets: HashMap<u64, Time>,
    reviewed: Option<Time>,
    /// As of the last round.
    members: Option<Members>,
}

impl<'a> FleetFailures<'a> {
    fn by_cause(
        &self,
        incident_store: &IncidentStore,
    ) -> BTreeMap<IncidentCause, Vec<&'a FailingObject>> {
        let mut by_cause = HashMap::<_, Vec<_>>::default();
        for &object in &self.objects {
            by_cause.entry(&object.cause).or_default().push(object);
        }
        for incident in incident_store
            .incidents
            .iter()
            .filter(|incident| incident.is_followed())
        {
            by_cause.entry(&incident.membership.cause).or_default();
        }
        by_cause
            .into_iter()
            .map(|(cause, objects)| (cause.clone(), objects))
            .collect()
    }
}

impl Detector {
    /// Runs one round. Unless it returns true, the caller must count what the populations want, and call it again.
    pub fn advance(&mut self, fleet: &FleetFailures, incident_store: &mut IncidentStore) -> bool {
        let by_cause = fleet.by_cause(incident_store);
        let now = fleet.now;
        let misses =
            |populations: &PerKind<Population>| Kind::ALL.map(|kind| populations[kind].misses);
        let misses_before = misses(&self.populations);
        for (cause, objects) in &by_cause {
            let state = self.causes.entry(cause.clone()).or_default();
            let population = &mut self.populations[cause.kind];
            let of_cause = || {
                incident_store
                    .open()
                    .filter(|incident| incident.membership.cause == *cause)
            };
            let is_due = match self.correlations.get(cause) {
                Some((_, is_final)) => !is_final,
                None => {
                    state.is_due(objects, now)
                        || of_cause().any(|incident| incident.is_forming(now))
                }
            };
            if is_due {
                let misses = population.misses;
                let found = correlate(objects, &state.ended(objects), population, now);
                self.correlations
                    .insert(cause.clone(), (found, population.misses == misses));
            }
            for incident in of_cause().filter(|incident| !incident.membership.factor.is_from_pods())
            {
                population.count(&incident.membership.factor);
            }
            if objects.len() >= MIN_MEMBERS {
                for term in suspects::versions(objects).into_keys() {
                    population.count(&Factor(vec![term.clone()]));
                }
            }
        }
        self.rounds += 1;
        if misses(&self.populations) != misses_before && self.rounds < MAX_ROUNDS {
            return false;
        }
        for (cause, objects) in &by_cause {
            let correlations = self.correlations.remove(cause).map(|(found, _)| found);
            let state = self.causes.entry(cause.clone()).or_default();
            let was_reviewed = correlations.is_some();
            let report = CauseReport {
                cause,
                objects,
                earlier: state.members.as_ref(),
                correlations: correlations.unwrap_or_default(),
                is_unknown: fleet.is_unknown,
            };
            let mut members = incident_store.update(report, &mut self.populations[cause.kind], now);
            members.extend(
                state
                    .members
                    .take()
                    .into_iter()
                    .flatten()
                    .filter(|(failure, _)| (fleet.is_unknown)(&failure.spoke)),
            );
            state.members = Some(members);
            state.remember(objects, was_reviewed, now);
        }
        for (_, state) in self
            .causes
            .iter_mut()
            .filter(|(cause, _)| !by_cause.contains_key(cause))
        {
            state.members = Some(Members::default());
            state.remember(&[], false, now);
        }
        self.causes
            .retain(|cause, state| !state.onsets.is_empty() || by_cause.contains_key(cause));
        self.abandon();
        true
    }

    /// Forgets the rounds so far, as when a count could not be had.
    pub fn abandon(&mut self) {
        self.correlations.clear();
        self.rounds = 0;
    }
}

impl CauseState {
    fn is_due(&self, objects: &[&FailingObject], now: Time) -> bool {
        self.reviewed
            .is_none_or(|reviewed| now.since(reviewed) >= REVIEW_INTERVAL)
            || objects
                .iter()
                .any(|object| !self.known.contains(&digest(object)))
    }

    /// The onsets of the faults that were seen to end. They show the usual rate of this cause.
    fn ended(&self, objects: &[&FailingObject]) -> Vec<Time> {
        let current: BTreeSet<_> = objects
            .iter()
            .map(|object| digest((object.cluster(), object.began)))
            .collect();
        let mut ended: Vec<_> = self
            .onsets
            .iter()
            .filter(|(id, _)| !current.contains(id))
            .map(|(_, &began)| began)
            .collect();
        ended.sort_unstable();
        ended
    }

    fn remember(&mut self, objects: &[&FailingObject], was_reviewed: bool, now: Time) {
        self.known = objects.iter().map(digest).collect();
        self.onsets.retain(|_, began| now.since(*began) < CONTEXT);
        self.onsets.extend(
            objects
                .iter()
                .map(|object| (digest((object.cluster(), object.began)), object.began)),
        );
        if was_reviewed {
            self.reviewed = Some(now);
        }
    }
}
