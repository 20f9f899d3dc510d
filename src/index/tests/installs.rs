//! Each install is counted once.

use super::*;

const STUCK: u64 = 45 * 60;

fn blocked() -> Builder {
    new_cluster("oak").with("ValidOIDCConfiguration=False")
}

/// Each count above zero, with its outcome and owner.
fn counted(spoke: &SpokeIndex) -> Vec<String> {
    let snapshot = spoke.snapshot();
    let counts = snapshot
        .installs
        .by_region
        .values()
        .flatten()
        .filter(|(_, count)| **count > 0);
    let line = |(outcome, count): (&InstallOutcome, &u64)| match outcome.labels() {
        (name, Some(owner)) => format!("{count} {name} by {owner}"),
        (name, None) => format!("{count} {name}"),
    };
    counts.map(line).collect()
}

fn wait(spoke: &mut SpokeIndex, second: u64) {
    spoke.contact(moment(second), moment(second));
    spoke.recheck(moment(second));
}

#[test]
fn an_install_that_ends_is_counted_by_how_it_ended() {
    let silenced = blocked().set(
        "/metadata/labels/hypershift.openshift.io~1silence-cluster-alerts",
        "",
    );
    for (before, after, is_blocked, expected) in [
        (blocked(), vec![cluster("oak")], true, "1 succeeded"),
        (
            blocked(),
            vec![blocked().deleted()],
            true,
            "1 failed by cloud",
        ),
        (blocked(), vec![], true, "1 failed by cloud"),
        (
            new_cluster("oak").with("ValidConfiguration=False"),
            vec![],
            false,
            "1 failed by user",
        ),
        (
            new_cluster("oak"),
            vec![new_cluster("oak").deleted()],
            false,
            "1 cancelled",
        ),
        (silenced, vec![], false, "1 silenced"),
    ] {
        let mut spoke = spoke(&[before, pool(0, 0)]);
        assert_eq!(
            (
                counted(&spoke).len(),
                spoke.snapshot().installs.blocked("none")
            ),
            (0, is_blocked.into())
        );
        relist(&mut spoke, &after, 200);
        relist(&mut spoke, &[], 300);
        assert_eq!(
            (counted(&spoke), spoke.snapshot().installs.blocked("none")),
            (vec![expected.into()], 0)
        );
    }
}

#[test]
fn a_stuck_install_is_counted_when_its_time_is_up_and_not_again() {
    let mut spoke = spoke(&[blocked()]);
    wait(&mut spoke, STUCK - 1);
    assert_eq!(counted(&spoke), [""; 0]);
    wait(&mut spoke, STUCK);
    assert_eq!(
        (counted(&spoke), spoke.snapshot().installs.blocked("none")),
        (vec!["1 stuck by cloud".into()], 0)
    );
    put(&mut spoke, new_cluster("oak"), STUCK + 1);
    wait(&mut spoke, STUCK + 2);
    put(&mut spoke, cluster("oak"), STUCK + 3);
    assert_eq!(counted(&spoke), ["1 stuck by cloud"]);
}

#[test]
fn an_install_that_was_stuck_before_a_handover_or_a_restart_is_not_counted_again() {
    let unlisted = || {
        let mut spoke = SpokeIndex::new(
            "east-1".into(),
            Visibility::default(),
            Duration::MAX,
            CATALOGUE.clone(),
        );
        spoke.set_exporting(true, moment(0));
        spoke
    };
    let restored = |last_contact| {
        let mut restored = unlisted();
        restored.restore(
            last_known(&spoke(&[blocked()]), last_contact),
            moment(STUCK + 5),
        );
        restored
    };
    let mut standby = spoke(&[blocked()]);
    standby.set_exporting(false, moment(100));
    wait(&mut standby, STUCK);
    standby.set_exporting(true, moment(STUCK + 5));
    for (mut spoke, expected) in [
        (unlisted(), 0),
        (standby, 0),
        (restored(STUCK), 0),
        (restored(STUCK - 1), 1),
    ] {
        relist(&mut spoke, &[blocked()], STUCK + 10);
        wait(&mut spoke, STUCK + 20);
        relist(&mut spoke, &[], STUCK + 30);
        assert_eq!(counted(&spoke), vec!["1 stuck by cloud"; expected]);
    }
}

#[test]
fn the_series_of_a_region_start_at_zero_and_are_bounded() {
    let in_region = |at| {
        cluster(&format!("oak-{at}"))
            .on("AWS")
            .set("/spec/platform/aws/region", format!("r{at}"))
    };
    let snapshot = spoke(&(0..100).map(in_region).collect::<Vec<_>>()).snapshot();
    let regions = &snapshot.installs.by_region;
    assert!(
        regions.len() == 65 && regions.contains_key(&crate::model::InternedString::from("none"))
    );
    assert!(regions.values().all(|counts| counts.values().eq(&[0; 11])));
}
