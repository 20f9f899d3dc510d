//! All incidents, open and resolved. It gives each a lasting id, and says when it ends.

use std::{sync::Arc, time::Duration};

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::{
    Incident, MIN_MEMBERS, Population,
    correlate::Correlation,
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
    pub correlations: Vec<Correlation>,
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
        let open = self.incidents.iter().filter(|incident| {
            incident.since <= time && incident.until.is_none_or(|until| time < until)
        });
        Self {
            incidents: open
                .map(|incident| Incident {
                    until: None,
                    current: incident.peak.clone(),
                    ..incident.clone()
                })
                .collect(),
        }
    }

    pub fn open_incidents(&self) -> Arc<[OpenIncident]> {
        let brief = |incident: &Incident| OpenIncident {
            id: incident.id.clone(),
            membership: incident.membership.clone(),
            suspects: incident.suspects.clone(),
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
        for incident in &mut unexplained {
            retain_members(incident, &report);
        }
        for correlation in std::mem::take(&mut report.correlations) {
            let mut incident = match successor_of(&unexplained, &correlation, report.objects) {
                Some(index) => unexplained.remove(index),
                None if before
                    .iter()
                    .any(|incident| is_remnant(&correlation, incident, &report)) =>
                {
                    continue;
                }
                None => new_incident(correlation.membership.clone(), now),
            };
            let is_renamed = incident.is_forming(now)
                && incident.membership.factor != correlation.membership.factor;
            // Keep the factor when few members are left: what those share may be chance.
            let count = correlation.members.count_ones(..) as u64;
            let peak = incident.peak.count();
            if count > peak * 2
                || (count * 5 >= peak * 4 && incident.membership.retained.is_empty())
            {
                incident.membership = correlation.membership;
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
            .map(|object| (object.failure(), None))
            .collect();
        let mut free: FixedBitSet = (0..report.objects.len()).collect();
        for (index, mut incident) in explained.into_iter().chain(unexplained).enumerate() {
            let fitting = fitting(&incident.membership, report.objects);
            let members = &fitting & &free;
            let impact = measure(&incident, &report, &fitting, &members, population);
            if !incident.is_open() {
                incident.is_lingering = impact.count() > 0
                    && incident
                        .until
                        .is_some_and(|until| now.since(until) < LINGERING);
            } else if index < found
                || goes_on(&incident, &impact, &report, free.difference_count(&members))
            {
                free.difference_with(&members);
                all_members.extend(
                    members
                        .ones()
                        .map(|index| (report.objects[index].failure(), Some(incident.id.clone()))),
                );
                incident.is_critical |= report.cause.kind == Kind::HostedCluster
                    && impact.health()[Health::Unavailable] > 0;
                if impact.count() + u64::from(incident.is_forming(now)) > incident.peak.count() {
                    incident.since = onset(&members, report.objects)
                        .map_or(incident.since, |onset| onset.min(incident.since));
                    incident.peak = impact.clone();
                }
                let failing: Vec<_> = members.ones().map(|index| report.objects[index]).collect();
                incident.suspects = suspects(&incident.membership.factor, &failing, population);
                incident.current = impact;
            } else if incident.is_forming(now) && fitting.count_ones(..) >= MIN_MEMBERS {
                continue;
            } else {
                incident.until = Some(now);
                incident.is_lingering = impact.count() > 0;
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
        // Bursts with no factor are told apart by the hour in which they began.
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
            .flat_map(|incident| incident.former_ids.iter().chain([&incident.id]));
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

/// The incident that a correlation continues: one with its factor, or else the oldest that it has much in common with.
fn successor_of(
    incidents: &[Incident],
    correlation: &Correlation,
    objects: &[&FailingObject],
) -> Option<usize> {
    let Correlation {
        membership: Membership { factor, .. },
        members,
    } = correlation;
    let is_same = |incident: &Incident| {
        incident.membership.factor == *factor
            && (!factor.0.is_empty()
                || members
                    .ones()
                    .any(|index| objects[index].fits(&incident.membership)))
    };
    // A small fault at another time, or a small part of a fleet-wide one, is a separate incident.
    let overlaps = |incident: &Incident| {
        let common = members
            .ones()
            .filter(|&index| objects[index].fits(&incident.membership))
            .count();
        incident.is_open()
            && common > 0
            && common * 2 > fitting(&incident.membership, objects).count_ones(..)
    };
    let oldest = |is_related: &dyn Fn(&Incident) -> bool| {
        (0..incidents.len())
            .filter(|&index| is_related(&incidents[index]))
            .min_by_key(|&index| incidents[index].opened)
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
        let was_member = report
            .earlier
            .and_then(|members| members.get(&failure)?.as_ref())
            == Some(id);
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
        .map(|object| object.failure())
        .chain(unseen)
        .collect();
}

/// Whether it only describes what is left of an incident under repair, such as the spokes whose turn has not come.
fn is_remnant(correlation: &Correlation, incident: &Incident, report: &CauseReport) -> bool {
    let is_new = |index: usize| {
        report
            .earlier
            .is_some_and(|earlier| !earlier.contains_key(&report.objects[index].failure()))
    };
    let held = correlation
        .members
        .ones()
        .filter(|&index| report.objects[index].fits(&incident.membership));
    incident.is_open()
        && held.count() * 2 > correlation.members.count_ones(..)
        && (fitting(&incident.membership, report.objects).count_ones(..) as u64)
            < incident.peak.count()
        && !correlation.members.ones().any(is_new)
}
