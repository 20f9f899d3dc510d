//! All incidents, open and resolved. It gives each a lasting id, and says when it ends.

use std::{sync::Arc, time::Duration};

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::{
    Incident, MIN_MEMBERS, Population,
    explain::Explanation,
    impact::{fitting, goes_on, measure, onset},
    incident::Impact,
    suspects::suspects,
};
use crate::{
    index::FailingObject,
    limits,
    model::{
        Health, IncidentCause, InternedString, Kind, Membership, ObjectFailure, OpenIncident,
        SpokeName, Time,
    },
};

/// For this long an incident is taking shape, and has paged nobody. A new factor gives it a new id, the one that a
/// restart would give it. If another incident takes its members, it leaves no trace.
const FORMING: Duration = Duration::from_mins(1);
/// For this long a resolved incident reopens, if some of its members have gone on failing.
const LINGERING: Duration = Duration::from_mins(15);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct IncidentStore {
    /// An object that fits several open incidents belongs to the first.
    pub incidents: Vec<Incident>,
}

/// Each failure of one cause, with the id of the incident that it is a member of.
pub type Members = HashMap<ObjectFailure, Option<InternedString>>;

/// What is known now of one cause.
pub struct CauseReport<'a> {
    pub cause: &'a IncidentCause,
    /// The objects on live spokes that fail by it.
    pub objects: &'a [&'a FailingObject],
    /// What the last update returned, if this process made one.
    pub earlier: Option<&'a Members>,
    /// Empty if none were found, or none were looked for.
    pub explanations: Vec<Explanation>,
    /// Whether a spoke may have members that cannot be seen.
    pub is_unknown: &'a dyn Fn(&SpokeName) -> bool,
}

impl Incident {
    pub(super) fn is_forming(&self, now: Time) -> bool {
        now.since(self.opened) < FORMING
    }

    pub(super) fn is_followed(&self) -> bool {
        self.is_open() || self.is_lingering
    }
}

impl IncidentStore {
    pub fn open(&self) -> impl Iterator<Item = &Incident> {
        self.incidents.iter().filter(|incident| incident.is_open())
    }

    /// The incidents that were open at an earlier time, each as it was at its worst.
    pub fn as_of(&self, time: Time) -> Self {
        let open = self
            .incidents
            .iter()
            .filter(|it| it.since <= time && it.until.is_none_or(|until| time < until));
        Self {
            incidents: open
                .map(|it| Incident {
                    until: None,
                    current: it.peak.clone(),
                    ..it.clone()
                })
                .collect(),
        }
    }

    pub fn open_incidents(&self) -> Arc<[OpenIncident]> {
        let brief = |Incident {
                         id,
                         membership,
                         suspects,
                         ..
                     }: &Incident| OpenIncident {
            id: id.clone(),
            membership: membership.clone(),
            suspects: suspects.clone(),
        };
        self.open().map(brief).collect()
    }

    pub fn find(&self, id: &str) -> Option<&Incident> {
        let current = self.incidents.iter().find(|incident| incident.id == id);
        current.or_else(|| self.incidents.iter().find(|incident| incident.has_id(id)))
    }

    /// Adds what another shard or an earlier process knew. Of two states of one incident, the later wins.
    pub fn merge(&mut self, others: Vec<Incident>) {
        for other in others {
            match self
                .incidents
                .iter_mut()
                .find(|known| known.has_id(&other.id) || other.has_id(&known.id))
            {
                Some(known) if known.updated < other.updated => *known = other,
                Some(_) => {}
                None => self.incidents.push(other),
            }
        }
    }

    /// Forgets the incidents that were resolved before `cutoff`, and the oldest of too many.
    pub fn prune(&mut self, cutoff: Time) {
        let mut ends: Vec<_> = self
            .incidents
            .iter()
            .filter_map(|incident| incident.until)
            .collect();
        ends.sort_unstable();
        let oldest_kept = ends
            .iter()
            .nth_back(limits::RESOLVED_INCIDENTS - 1)
            .map_or(cutoff, |&end| end.max(cutoff));
        self.incidents
            .retain(|incident| incident.until.is_none_or(|until| until >= oldest_kept));
    }

    /// Brings the incidents of one cause up to date.
    pub(super) fn update(
        &mut self,
        mut report: CauseReport,
        population: &mut Population,
        now: Time,
    ) -> Members {
        let is_followed = |incident: &mut Incident| {
            incident.is_followed() && incident.membership.cause == *report.cause
        };
        let before: Vec<_> = self.incidents.extract_if(.., is_followed).collect();
        // The explained come first, in the order in which they took their members.
        let mut explained = Vec::new();
        let mut unexplained = before.clone();
        unexplained
            .iter_mut()
            .for_each(|incident| retain_members(incident, &report));
        for explanation in std::mem::take(&mut report.explanations) {
            let mut incident = match successor_of(&unexplained, &explanation, report.objects) {
                Some(at) => unexplained.remove(at),
                None if before
                    .iter()
                    .any(|incident| is_remnant(&explanation, incident, &report)) =>
                {
                    continue;
                }
                None => new_incident(explanation.membership.clone(), now),
            };
            let is_renamed = incident.is_forming(now)
                && incident.membership.factor != explanation.membership.factor;
            // What the last few members happen to share says less than what all of them shared.
            let count = explanation.members.count_ones(..) as u64;
            let peak = incident.peak.count();
            if count > peak * 2
                || (count * 5 >= peak * 4 && incident.membership.retained.is_empty())
            {
                incident.membership = explanation.membership;
                if is_renamed || incident.id.is_empty() {
                    let id =
                        self.unused_id(&incident.membership, explained.iter().chain(&unexplained));
                    incident
                        .former_ids
                        .extend(std::mem::replace(&mut incident.id, id).present());
                    incident.peak = Impact::default();
                }
            }
            explained.push(Incident {
                until: None,
                is_lingering: false,
                ..incident
            });
        }

        let found = explained.len();
        let mut all_members: Members = report
            .objects
            .iter()
            .map(|it| (it.failure(), None))
            .collect();
        let mut free: FixedBitSet = (0..report.objects.len()).collect();
        for (at, mut incident) in explained.into_iter().chain(unexplained).enumerate() {
            let fitting = fitting(&incident.membership, report.objects);
            let members = &fitting & &free;
            let impact = measure(&incident, &report, &fitting, &members, population);
            if !incident.is_open() {
                incident.is_lingering = impact.count() > 0
                    && incident
                        .until
                        .is_some_and(|until| now.since(until) < LINGERING);
            } else if at < found
                || goes_on(&incident, &impact, &report, free.difference_count(&members))
            {
                free.difference_with(&members);
                all_members.extend(
                    members
                        .ones()
                        .map(|at| (report.objects[at].failure(), Some(incident.id.clone()))),
                );
                incident.is_critical |= report.cause.kind == Kind::HostedCluster
                    && impact.health()[Health::Unavailable] > 0;
                if impact.count() + u64::from(incident.is_forming(now)) > incident.peak.count() {
                    incident.since = onset(&members, report.objects)
                        .map_or(incident.since, |it| it.min(incident.since));
                    incident.peak = impact.clone();
                }
                let failing: Vec<_> = members.ones().map(|at| report.objects[at]).collect();
                incident.suspects = suspects(&incident.membership.factor, &failing, population);
                incident.current = impact;
            } else if incident.is_forming(now) && fitting.count_ones(..) >= MIN_MEMBERS {
                continue;
            } else {
                (incident.until, incident.is_lingering) = (Some(now), impact.count() > 0);
            }
            if !before.contains(&incident) {
                incident.updated = now;
            }
            self.incidents.push(incident);
        }
        all_members
    }

    /// A hash of the cause and the factor, so that any shard that starts afresh finds the same. A recurrence gets a number.
    fn unused_id<'a>(
        &'a self,
        membership: &Membership,
        others: impl Iterator<Item = &'a Incident> + Clone,
    ) -> InternedString {
        let Membership {
            cause:
                IncidentCause {
                    kind,
                    type_,
                    reason,
                    code,
                    owner,
                },
            factor,
            began_from,
            ..
        } = membership;
        let code = code.as_deref().unwrap_or_default();
        let owner = owner.map_or("", |owner| owner.as_str());
        // A burst with no factor is told from another by its hour.
        let hour = began_from
            .filter(|_| factor.0.is_empty())
            .map(|from| from.millis() / 3_600_000);
        let shared = hour.map_or_else(|| factor.to_string(), |hour| hour.to_string());
        let digest =
            Sha256::digest([kind.as_str(), type_, reason, code, owner, &shared].join("\n"));
        let stem: String = digest[..5]
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let ids = self
            .incidents
            .iter()
            .chain(others)
            .flat_map(|it| it.former_ids.iter().chain([&it.id]));
        let number = |rest: &str| {
            if rest.is_empty() {
                Some(1)
            } else {
                rest.strip_prefix('-')?.parse::<u64>().ok()
            }
        };
        match ids.filter_map(|id| number(id.strip_prefix(&stem)?)).max() {
            Some(last) => format!("{stem}-{}", last + 1).into(),
            None => stem.into(),
        }
    }
}

fn new_incident(membership: Membership, now: Time) -> Incident {
    Incident {
        id: InternedString::default(),
        former_ids: Vec::new(),
        membership,
        since: now,
        opened: now,
        until: None,
        updated: now,
        current: Impact::default(),
        peak: Impact::default(),
        is_critical: false,
        is_lingering: false,
        suspects: Vec::new(),
    }
}

/// The incident that an explanation continues: one with its factor, or else the oldest that it has much in common with.
fn successor_of(
    incidents: &[Incident],
    explanation: &Explanation,
    objects: &[&FailingObject],
) -> Option<usize> {
    let Explanation {
        membership: Membership { factor, .. },
        members,
    } = explanation;
    let is_same = |incident: &Incident| {
        incident.membership.factor == *factor
            && (!factor.0.is_empty()
                || members
                    .ones()
                    .any(|at| objects[at].fits(&incident.membership)))
    };
    // A small fault elsewhere in time, or a small part of a fleet-wide one, is a fault of its own.
    let overlaps = |incident: &Incident| {
        let common = members
            .ones()
            .filter(|&at| objects[at].fits(&incident.membership))
            .count();
        incident.is_open()
            && common > 0
            && common * 2 > fitting(&incident.membership, objects).count_ones(..)
    };
    let oldest = |is_related: &dyn Fn(&Incident) -> bool| {
        (0..incidents.len())
            .filter(|&at| is_related(&incidents[at]))
            .min_by_key(|&at| incidents[at].opened)
    };
    oldest(&is_same).or_else(|| oldest(&overlaps))
}

/// Keeps the members that have lost the factor, for as long as they fail.
fn retain_members(incident: &mut Incident, report: &CauseReport) {
    let Incident {
        id,
        membership,
        current,
        ..
    } = incident;
    let is_retained = |object: &&&FailingObject| {
        let failure = object.failure();
        let was_member = report.earlier.and_then(|it| it.get(&failure)?.as_ref()) == Some(id);
        membership.retained.contains(&failure) || (was_member && !object.fits(membership))
    };
    let nearby = report
        .objects
        .iter()
        .filter(|object| current.spokes.contains_key(&object.spoke));
    let unseen = membership
        .retained
        .iter()
        .filter(|failure| (report.is_unknown)(&failure.spoke))
        .cloned();
    membership.retained = nearby
        .filter(is_retained)
        .map(|it| it.failure())
        .chain(unseen)
        .collect();
}

/// Whether it only describes what is left of an incident under repair, such as the spokes whose turn has not come.
fn is_remnant(explanation: &Explanation, incident: &Incident, report: &CauseReport) -> bool {
    let is_new = |at: usize| {
        report
            .earlier
            .is_some_and(|earlier| !earlier.contains_key(&report.objects[at].failure()))
    };
    let held = explanation
        .members
        .ones()
        .filter(|&at| report.objects[at].fits(&incident.membership));
    incident.is_open()
        && held.count() * 2 > explanation.members.count_ones(..)
        && (fitting(&incident.membership, report.objects).count_ones(..) as u64)
            < incident.peak.count()
        && !explanation.members.ones().any(is_new)
}
