//! Measures an incident against the objects that fail now.

use std::time::Duration;

use fixedbitset::FixedBitSet;

use super::{
    Incident, MIN_MEMBERS, Population,
    chance::Sample,
    incident::{Evidence, Impact},
    incident_store::CauseReport,
};
use crate::{
    index::FailingObject,
    model::{Counts, Membership, Time},
};

pub fn fitting(membership: &Membership, objects: &[&FailingObject]) -> FixedBitSet {
    (0..objects.len())
        .filter(|&index| objects[index].fits(membership))
        .collect()
}

/// `members` are those of the `fitting` objects that no earlier incident has taken.
pub fn measure(
    incident: &Incident,
    report: &CauseReport,
    fitting: &FixedBitSet,
    members: &FixedBitSet,
    population: &mut Population,
) -> Impact {
    let Incident {
        membership,
        current: earlier,
        ..
    } = incident;
    let mut spokes = earlier.spokes.clone();
    spokes.retain(|spoke, _| (report.is_unknown)(spoke));
    let unseen: u64 = spokes.values().map(Counts::total).sum();
    for member in members.ones().map(|index| report.objects[index]) {
        spokes.entry(member.spoke.clone()).or_default()[member.health] += 1;
    }
    let fitting = fitting.count_ones(..) as u64;
    let in_time = report
        .objects
        .iter()
        .filter(|object| membership.is_in_time(object.began))
        .count() as u64;
    let seen_total = match membership.factor.is_from_pods() {
        true => fitting,
        // After a rollback no object has the factor, so count those that had it.
        false if !membership.retained.is_empty() => {
            earlier.evidence.total.saturating_sub(unseen).max(fitting)
        }
        false => population
            .count(&membership.factor)
            .unwrap_or(earlier.evidence.total)
            .max(fitting),
    };
    let evidence = Evidence {
        affected: members.count_ones(..) as u64 + unseen,
        total: if unseen > 0 {
            earlier.evidence.total.max(seen_total + unseen)
        } else {
            seen_total
        },
        others_affected: in_time.saturating_sub(fitting),
        others_total: population
            .total
            .saturating_sub(seen_total)
            .max(in_time.saturating_sub(fitting)),
    };
    Impact { spokes, evidence }
}

/// An open incident stays open at a lower threshold than it took to open (hysteresis).
/// `elsewhere` counts the failures that are in no incident so far.
pub fn goes_on(
    incident: &Incident,
    impact: &Impact,
    report: &CauseReport,
    elsewhere: usize,
) -> bool {
    let Evidence {
        total,
        others_total,
        others_affected,
        ..
    } = impact.evidence;
    let inside = Sample::new(impact.count() as usize, total as f64);
    let stands_out = match &incident.membership {
        Membership {
            factor,
            began_until: None,
            ..
        } if factor.0.is_empty() => inside.failing >= inside.total / 20.0,
        _ => inside.has_odds(
            2.0,
            Sample::new(elsewhere.min(others_affected as usize), others_total as f64),
        ),
    };
    // Losing a spoke never resolves an incident.
    impact.spokes.keys().any(report.is_unknown)
        || (impact.count() >= MIN_MEMBERS as u64 && stands_out)
}

/// When the first member failed, apart from a few that were failing long before the others.
pub fn onset(members: &FixedBitSet, objects: &[&FailingObject]) -> Option<Time> {
    let mut onsets: Vec<_> = members.ones().map(|index| objects[index].began).collect();
    onsets.sort_unstable();
    let last = *onsets.last()?;
    let follows_gap = |&index: &usize| {
        onsets[index].since(onsets[index - 1])
            > Duration::from_hours(1).max(last.since(onsets[index]) * 10)
    };
    Some(onsets[(1..=onsets.len() / 4).rfind(follows_gap).unwrap_or(0)])
}
