//! Verdicts that turn with no watch event: at the end of a grace period, and when an operator stops.

use super::*;
use crate::model::{OperatorState, SpokeState, Stage};

const END: u64 = 10 + 25 * 60;

fn rolling() -> Builder {
    cluster("oak").with("Degraded=True/UnavailableReplicas")
}

fn long_lived() -> SpokeIndex {
    SpokeIndex::new(
        "east".into(),
        Visibility::default(),
        Duration::from_hours(24),
        CATALOGUE.clone(),
    )
}

fn health_changes(spoke: &mut SpokeIndex) -> Vec<(Health, Health)> {
    let health = |change: Change| match change.what {
        ChangeDetail::Object { before, after } => {
            Some((before?.verdict.health, after?.verdict.health))
        }
        _ => None,
    };
    spoke
        .take_changes()
        .into_iter()
        .filter_map(health)
        .filter(|(from, to)| from != to)
        .collect()
}

#[test]
fn a_verdict_turns_at_the_end_of_its_period_alike_on_copies_that_started_apart() {
    for started in [100, 1000] {
        let mut spoke = long_lived();
        relist(&mut spoke, &[rolling()], started);
        assert_eq!(spoke.recheck_at(moment(started)), Some(moment(END).instant));
        spoke.recheck(moment(END - 1));
        assert_eq!(health_changes(&mut spoke), []);
        spoke.recheck(moment(END + 2));
        assert_eq!(
            health_changes(&mut spoke),
            [(Health::Progressing, Health::Degraded)]
        );
        assert_eq!(
            (
                entries(&spoke, Kind::HostedCluster)[0].verdict.since,
                spoke.recheck_at(moment(END))
            ),
            (at(END), None)
        );
    }
}

#[test]
fn a_period_that_ends_during_a_restart_turns_once_the_spoke_is_live_again() {
    let mut first = long_lived();
    let mut second = long_lived();
    relist(&mut first, &[rolling()], 100);
    second.restore(last_known(&first, 100), moment(5000));
    second.recheck(moment(5000));
    assert_eq!(
        (health(&second), second.recheck_at(moment(5000))),
        (Health::Progressing, None)
    );
    relist(&mut second, &[rolling()], 5001);
    second.recheck(moment(5001));
    assert_eq!(
        health_changes(&mut second),
        [(Health::Progressing, Health::Degraded)]
    );
}

/// Reads the Leases of HyperShift's operator and of the control plane of `oak`, last renewed at these seconds.
fn read_leases(spoke: &mut SpokeIndex, second: u64, hypershift: u64, control_plane: u64) {
    let listed = |namespace: &str, renewed| {
        let now = moment(second).instant;
        LeaseReading::Listed {
            renewals: [(namespace.to_owned(), at(renewed))].into(),
            sent: now,
            received: now,
        }
    };
    let hypershift = listed("hypershift", hypershift);
    let control_planes = listed("clusters-oak", control_plane);
    let reading = OperatorReading {
        hypershift,
        control_planes,
        version: None,
        is_version_read: true,
        stale_after: Duration::from_mins(2),
    };
    spoke.observe_operators(reading, moment(second));
}

#[test]
fn a_spoke_is_lost_while_hypershifts_operator_is_stopped() {
    let mut spoke = spoke(&[cluster("oak")]);
    read_leases(&mut spoke, 100, 90, 90);
    read_leases(&mut spoke, 220, 90, 210);
    spoke.contact(moment(225), moment(225));
    let lost = spoke.snapshot();
    assert_eq!(
        (lost.state, lost.error.as_ref().unwrap().stage),
        (SpokeState::Lost, Stage::Operator)
    );
    assert!(lost.operator().state == OperatorState::Stopped && spoke.is_watching());
    assert_eq!(
        lost.counts(Kind::HostedCluster).unwrap()[Health::Unknown],
        1
    );
    read_leases(&mut spoke, 250, 240, 240);
    assert!(
        spoke.snapshot().is_live() && spoke.snapshot().operator().state == OperatorState::Running
    );
}

#[test]
fn a_cluster_is_unknown_while_its_operator_is_stopped_unless_it_needs_none_or_is_down() {
    let debugged = "/metadata/annotations/hypershift.openshift.io~1debug-deployments";
    for (oak, stopped) in [
        (cluster("oak"), Health::Unknown),
        (cluster("oak").with("Available=False"), Health::Unavailable),
        (new_cluster("oak"), Health::Provisioning),
        (cluster("oak").deleted(), Health::Deleting),
        (
            cluster("oak").with("ReconciliationActive=False"),
            Health::Healthy,
        ),
        (
            cluster("oak").set(debugged, "ignition-server,control-plane-operator"),
            Health::Healthy,
        ),
    ] {
        let mut spoke = spoke(&[oak]);
        let running = health(&spoke);
        read_leases(&mut spoke, 100, 90, 90);
        read_leases(&mut spoke, 220, 210, 90);
        assert_eq!(health(&spoke), stopped);
        read_leases(&mut spoke, 250, 240, 240);
        assert_eq!(health(&spoke), running);
    }
}

#[test]
fn a_stopped_control_plane_operator_is_still_stopped_after_a_restart() {
    let mut first = spoke(&[cluster("oak")]);
    let mut second = long_lived();
    read_leases(&mut first, 100, 90, 90);
    read_leases(&mut first, 220, 210, 90);
    second.restore(last_known(&first, 220), moment(300));
    relist(&mut second, &[cluster("oak")], 301);
    read_leases(&mut second, 302, 300, 90);
    let cause = entries(&second, Kind::HostedCluster)[0]
        .verdict
        .cause
        .clone()
        .unwrap();
    assert_eq!(
        (health(&second), cause.short_reason.as_str()),
        (Health::Unknown, "OperatorStopped")
    );
}
