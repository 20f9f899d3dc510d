//! The series of each spoke that this shard exports.

use std::borrow::Cow;

use super::{Family, Writer, writer::Millis};
use crate::{
    index::{DURATION_BUCKETS, InstallOutcome, STATUSES, SpokeSnapshot},
    model::{Health, Kind, OperatorState, Owner, Stage, Time},
};

type WriteSpoke = fn(&mut Writer, &SpokeSnapshot);

pub const CAPACITY: Family = Family::new(
    "fleetwatch_spoke_capacity_hostedclusters",
    "How many HostedClusters the spoke is meant to hold, by --spoke-capacity.",
);

pub const FAMILIES: &[(Family, WriteSpoke)] = &[
    (
        Family::new("fleetwatch_spoke_up", "1 while the spoke is live, else 0."),
        |out, spoke| {
            out.sample(&[], u64::from(spoke.is_live()));
        },
    ),
    (
        Family::new(
            "fleetwatch_spoke_last_contact_timestamp_seconds",
            "When the view was last proven current.",
        ),
        |out, spoke| {
            time(out, spoke.last_contact);
        },
    ),
    (
        Family::new(
            "fleetwatch_spoke_credential_expiry_timestamp_seconds",
            "When the credential expires, if nothing renews it.",
        ),
        |out, spoke| {
            time(out, spoke.credential_expiry);
        },
    ),
    (
        Family::new(
            "fleetwatch_spoke_operator_up",
            "1 while HyperShift's operator runs, 0 once it has stopped. Absent if unknown.",
        ),
        |out, spoke| match spoke.operator().state {
            OperatorState::Unknown => {}
            state => out.sample(&[], u64::from(state == OperatorState::Running)),
        },
    ),
    (
        Family::new(
            "fleetwatch_spoke_operator_info",
            "The version of HyperShift's operator, if it is known.",
        ),
        |out, spoke| {
            if let Some(version) = spoke.operator().version() {
                out.sample(&[("version", version)], 1_u64);
            }
        },
    ),
    (
        Family::new(
            "fleetwatch_spoke_errors_total",
            "Failed attempts, by the stage that failed.",
        ),
        |out, spoke| {
            for stage in Stage::ALL {
                out.sample(&[("stage", stage.as_str())], spoke.errors[stage as usize]);
            }
        },
    ),
    (
        Family::new("fleetwatch_spoke_events_total", "Watch events read."),
        |out, spoke| {
            for kind in Kind::ALL {
                out.sample(&[("kind", kind.as_str())], spoke.events[kind]);
            }
        },
    ),
    (
        Family::new(
            "fleetwatch_hostedclusters",
            "HostedClusters by health. Absent for a spoke that was never listed.",
        ),
        |out, spoke| {
            counts(out, spoke, Kind::HostedCluster);
        },
    ),
    (
        Family::new(
            "fleetwatch_nodepools",
            "NodePools by health. Absent for a spoke that was never listed.",
        ),
        |out, spoke| {
            counts(out, spoke, Kind::NodePool);
        },
    ),
    (
        Family::new(
            "fleetwatch_unreadable_objects",
            "Objects that are unknown because they could not be read.",
        ),
        |out, spoke| {
            for (kind, view) in Kind::ALL
                .into_iter()
                .filter_map(|kind| Some((kind, spoke.view.as_ref()?)))
            {
                out.sample(&[("kind", kind.as_str())], view.unreadable[kind]);
            }
        },
    ),
    (
        Family::new(
            "fleetwatch_condition_transitions_total",
            "Changes of a condition's status, by the new status.",
        ),
        |out, spoke| {
            for ((kind, type_), counts) in &spoke.counters.transitions {
                for (status, &count) in STATUSES.into_iter().zip(counts) {
                    out.sample(
                        &[("kind", kind.as_str()), ("type", type_), ("status", status)],
                        count,
                    );
                }
            }
        },
    ),
    (
        Family::new(
            "fleetwatch_installs_total",
            "Installs of HostedClusters, each by its first outcome.",
        ),
        installs,
    ),
    (
        Family::new(
            "fleetwatch_installs_blocked",
            "Installs with no outcome yet, and a fault that is neither silenced nor the user's.",
        ),
        |out, spoke| {
            for region in spoke.installs.by_region.keys().filter(|_| spoke.is_live()) {
                out.sample(&[("region", region)], spoke.installs.blocked(region) as u64);
            }
        },
    ),
    (
        Family {
            name: Cow::Borrowed("fleetwatch_operation_duration_seconds"),
            help: Cow::Borrowed("How long installs, upgrades and deletions took."),
            histogram: true,
        },
        durations,
    ),
];

fn time(out: &mut Writer, time: Option<Time>) {
    if let Some(time) = time {
        out.sample(&[], Millis(time.millis()));
    }
}

fn counts(out: &mut Writer, spoke: &SpokeSnapshot, kind: Kind) {
    let Some(counts) = spoke.counts(kind) else {
        return;
    };
    for health in Health::ALL {
        out.sample(&[("health", health.as_str())], counts[health]);
    }
}

fn installs(out: &mut Writer, spoke: &SpokeSnapshot) {
    for (region, counts) in &spoke.installs.by_region {
        for ((outcome, owner), count) in counts
            .iter()
            .map(|(&outcome, &count)| (InstallOutcome::labels(outcome), count))
        {
            out.sample(
                &[
                    ("region", region),
                    ("outcome", outcome),
                    ("owner", owner.map_or("", Owner::as_str)),
                ],
                count,
            );
        }
    }
}

fn durations(out: &mut Writer, spoke: &SpokeSnapshot) {
    for ((kind, operation), histogram) in &spoke.counters.durations {
        out.subject(&[
            ("spoke", &spoke.name),
            ("kind", kind.as_str()),
            ("operation", operation.as_str()),
        ]);
        for (bound, count) in DURATION_BUCKETS.into_iter().zip(histogram.buckets) {
            out.part("_bucket", &[("le", &format!("{bound}.0"))], count);
        }
        out.part("_bucket", &[("le", "+Inf")], histogram.count);
        out.part("_sum", &[], histogram.sum);
        out.part("_count", &[], histogram.count);
    }
}
