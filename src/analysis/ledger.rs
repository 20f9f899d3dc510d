//! All incidents, open and resolved. It gives each a lasting id, and says when it ends.

use std::time::Duration;

use fixedbitset::FixedBitSet;
use sha2::{Digest, Sha256};

use super::{
    Incident, MIN_MEMBERS, Population,
    chance::Sample,
    explain::Explanation,
    incident::{Evidence, Impact},
};
use crate::{
    index::FailingObject,
    limits,
    model::{Health, IncidentCause, Kind, Membership, SpokeName, Text, Time},
};

/// For this long an incident is taking shape, and has paged nobody. A new factor gives it a new id, the one that a
/// restart would give it. If another incident takes its members, it leaves no trace.
const FORMING: Duration = Duration::from_mins(1);
/// For this long a resolved incident reopens, if some of its members have gone on failing.
const LINGERING: Duration = Duration::from_mins(15);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    /// An object that fits several open incidents belongs to the first.
    pub incidents: Vec<Incident>,
}

/// What is known now of one cause.
pub struct CauseReport<'a> {
    pub cause: &'a IncidentCause,
    /// The objects on live spokes that fail by it.
    pub objects: &'a [&'a FailingObject],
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

impl Ledger {
    pub fn open(&self) -> impl Iterator<Item = &Incident> {
        self.incidents.iter().filter(|incident| incident.is_open())
    }

    pub fn find(&self, id: &str) -> Option<&Incident> {
        let current = self.incidents.iter().find(|incident| incident.id == id);
        current.or_else(|| self.incidents.iter().find(|incident| incident.has_id(id)))
    }

    /// Adds what another shard or an earlier process knew. Of two states of one incident, the later wins.
    pub fn unite(&mut self, others: Vec<Incident>) {
        for other in others {
            match self.incidents.iter_mut().find(|known| known.has_id(&other.id) || other.has_id(&known.id)) {
                Some(known) if known.updated < other.updated => *known = other,
                Some(_) => {}
                None => self.incidents.push(other),
            }
        }
    }

    /// Forgets the incidents that were resolved before `cutoff`, and the oldest of too many.
    pub fn prune(&mut self, cutoff: Time) {
        let mut ends = Vec::from_iter(self.incidents.iter().filter_map(|incident| incident.until));
        ends.sort_unstable();
        let oldest_kept = ends.iter().nth_back(limits::RESOLVED_INCIDENTS - 1).map_or(cutoff, |&end| end.max(cutoff));
        self.incidents.retain(|incident| incident.until.is_none_or(|until| until >= oldest_kept));
    }

    /// Brings the incidents of one cause up to date.
    pub(super) fn update(&mut self, mut report: CauseReport, population: &mut Population, now: Time) {
        let is_followed =
            |incident: &mut Incident| incident.is_followed() && incident.membership.cause == *report.cause;
        let before = Vec::from_iter(self.incidents.extract_if(.., is_followed));
        // The explained come first, in the order in which they took their members.
        let (mut explained, mut unexplained) = (Vec::new(), before.clone());
        for explanation in std::mem::take(&mut report.explanations) {
            let mut incident = match successor_of(&unexplained, &explanation, report.objects) {
                Some(at) => unexplained.remove(at),
                None => new_incident(explanation.membership.clone(), now),
            };
            let is_renamed = incident.is_forming(now) && incident.membership.factor != explanation.membership.factor;
            // What the last few members happen to share says less than what all of them shared.
            if explanation.members.count_ones(..) as u64 * 5 >= incident.peak.count() * 4 {
                incident.membership = explanation.membership;
                if is_renamed || incident.id.is_empty() {
                    let id = self.unused_id(&incident.membership, explained.iter().chain(&unexplained));
                    incident.former_ids.extend(std::mem::replace(&mut incident.id, id).present());
                    incident.peak = Impact::default();
                }
            }
            explained.push(Incident { until: None, is_lingering: false, ..incident });
        }

        let found = explained.len();
        let mut free = FixedBitSet::from_iter(0..report.objects.len());
        for (at, mut incident) in explained.into_iter().chain(unexplained).enumerate() {
            let fitting = fitting(&incident.membership, report.objects);
            let members = &fitting & &free;
            let impact = measure(&incident, &report, &members, population);
            if !incident.is_open() {
                incident.is_lingering =
                    impact.count() > 0 && incident.until.is_some_and(|until| now.since(until) < LINGERING);
            } else if at < found || goes_on(&incident, &impact, &report, free.difference_count(&members)) {
                free.difference_with(&members);
                incident.since = members.ones().map(|at| report.objects[at].began).fold(incident.since, Time::min);
                incident.is_critical |=
                    report.cause.kind == Kind::HostedCluster && impact.health()[Health::Unavailable] > 0;
                if impact.count() >= incident.peak.count() {
                    incident.peak = impact.clone();
                }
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
    }

    /// A hash of the cause and the factor, so that any shard that starts afresh finds the same. A recurrence gets a number.
    fn unused_id<'a>(&'a self, membership: &Membership, others: impl Iterator<Item = &'a Incident> + Clone) -> Text {
        let Membership { cause: IncidentCause { kind, type_, reason, code, owner }, factor, .. } = membership;
        let (code, owner) = (code.as_deref().unwrap_or_default(), owner.map_or("", |owner| owner.as_str()));
        let digest = Sha256::digest([kind.as_str(), type_, reason, code, owner, &factor.to_string()].join("\n"));
        let stem = String::from_iter(digest[..5].iter().map(|byte| format!("{byte:02x}")));
        let ids = self.incidents.iter().chain(others).flat_map(|it| it.former_ids.iter().chain([&it.id]));
        let number = |rest: &str| if rest.is_empty() { Some(1) } else { rest.strip_prefix('-')?.parse::<u64>().ok() };
        match ids.filter_map(|id| number(id.strip_prefix(&stem)?)).max() {
            Some(last) => format!("{stem}-{}", last + 1).into(),
            None => stem.into(),
        }
    }
}

fn new_incident(membership: Membership, now: Time) -> Incident {
    Incident {
        id: Text::default(),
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
    }
}

fn fitting(membership: &Membership, objects: &[&FailingObject]) -> FixedBitSet {
    (0..objects.len()).filter(|&at| objects[at].fits(membership)).collect()
}

/// The incident that an explanation continues: one with its factor, or else the oldest that it has much in common with.
fn successor_of(incidents: &[Incident], explanation: &Explanation, objects: &[&FailingObject]) -> Option<usize> {
    let related = incidents.iter().enumerate().filter_map(|(at, incident)| {
        let (factor, members) = (&incident.membership.factor, fitting(&incident.membership, objects));
        let common = members.intersection_count(&explanation.members);
        let is_same = *factor == explanation.membership.factor && (common > 0 || !factor.0.is_empty());
        // A small fault elsewhere in time, or a small part of a fleet-wide one, is a fault of its own.
        let overlaps = incident.is_open() && common * 2 > members.count_ones(..);
        (is_same || overlaps).then_some((!is_same, incident.opened, at))
    });
    related.min().map(|(.., at)| at)
}

fn measure(incident: &Incident, report: &CauseReport, members: &FixedBitSet, population: &mut Population) -> Impact {
    let Incident { membership, current: earlier, .. } = incident;
    let mut spokes = earlier.spokes.clone();
    spokes.retain(|spoke, _| (report.is_unknown)(spoke));
    let unseen: u64 = spokes.values().map(|counts| counts.total()).sum();
    for member in members.ones().map(|at| report.objects[at]) {
        spokes.entry(member.spoke.clone()).or_default()[member.health] += 1;
    }
    let fitting = fitting(membership, report.objects).count_ones(..) as u64;
    let in_time = report.objects.iter().filter(|object| membership.is_in_time(object.began)).count() as u64;
    let seen_total = match membership.factor.0.iter().any(|(key, _)| key.is_from_pods()) {
        true => fitting,
        false => population.count(&membership.factor).unwrap_or(earlier.evidence.total).max(fitting),
    };
    let evidence = Evidence {
        affected: fitting + unseen,
        total: if unseen > 0 { earlier.evidence.total.max(seen_total + unseen) } else { seen_total },
        others_affected: in_time - fitting,
        others_total: population.total.saturating_sub(seen_total).max(in_time - fitting),
    };
    Impact { spokes, evidence }
}

/// It takes less to go on than to begin. `elsewhere` counts the failures that are in no incident so far.
fn goes_on(incident: &Incident, impact: &Impact, report: &CauseReport, elsewhere: usize) -> bool {
    let Evidence { total, others_total, others_affected, .. } = impact.evidence;
    let inside = Sample::new(impact.count() as usize, total as f64);
    let stands_out = match &incident.membership {
        Membership { factor, began_until: None, .. } if factor.0.is_empty() => inside.failing >= inside.total / 20.0,
        _ => inside.has_odds(2.0, Sample::new(elsewhere.min(others_affected as usize), others_total as f64)),
    };
    // A lost spoke resolves nothing.
    impact.spokes.keys().any(report.is_unknown) || (impact.count() >= MIN_MEMBERS as u64 && stands_out)
}
