//! How an incident goes on and ends.

use super::*;

fn with_a_broken_spoke() -> Fleet {
    let mut fleet = Fleet::regular(300);
    fleet.fail_now(30..38);
    assert_eq!(fleet.incidents(), ["spoke=3: 8"]);
    fleet
}

fn ids(fleet: &Fleet) -> Vec<String> {
    fleet
        .incident_store
        .incidents
        .iter()
        .map(|incident| incident.id.to_string())
        .collect()
}

#[test]
fn an_id_survives_members_coming_and_going_and_is_the_one_that_a_fresh_start_gives() {
    let mut fleet = with_a_broken_spoke();
    let first = ids(&fleet);
    fleet.repair(30..36);
    fleet.fail_now(38..40);
    assert_eq!(fleet.incidents_after(MINUTE * 5), ["spoke=3: 4"]);
    assert_eq!(ids(&fleet), first);

    let mut fresh = Fleet::regular(300);
    fresh.fail_now(33..40);
    fresh.analyse();
    assert_eq!(ids(&fresh), first);
}

#[test]
fn a_repair_resolves_it_and_a_recurrence_is_another_incident() {
    let mut fleet = with_a_broken_spoke();
    fleet.repair(30..38);
    assert_eq!(fleet.incidents_after(MINUTE * 5), [""; 0]);
    let resolved = fleet.incident_store.incidents[0].clone();
    assert_eq!(resolved.until, Some(fleet.now));
    assert_eq!(
        resolved.summary(),
        "8 of 10 clusters on spoke 3 were unavailable, against 0 of 290 others"
    );

    fleet.now = fleet.now + HOUR;
    fleet.fail_now(30..38);
    assert_eq!(fleet.incidents(), ["spoke=3: 8"]);
    assert_eq!(
        ids(&fleet),
        [resolved.id.to_string(), format!("{}-2", resolved.id)]
    );
}

#[test]
fn an_incident_that_dips_below_three_members_reopens_under_its_id() {
    let mut fleet = with_a_broken_spoke();
    let first = ids(&fleet);
    fleet.repair(30..36);
    assert_eq!(fleet.incidents_after(MINUTE * 5), [""; 0]);
    fleet.fail_now(30..36);
    assert_eq!(fleet.incidents_after(MINUTE), ["spoke=3: 8"]);
    assert_eq!(ids(&fleet), first);
}

#[test]
fn a_lost_spoke_resolves_nothing() {
    let mut fleet = with_a_broken_spoke();
    fleet.lost_spoke = Some(3);
    fleet.repair(30..38);
    assert_eq!(fleet.incidents_after(HOUR), ["spoke=3: 8"]);
    fleet.lost_spoke = None;
    assert_eq!(fleet.incidents(), [""; 0]);
}

#[test]
fn a_fault_that_spreads_keeps_its_id_and_gets_the_wider_factor() {
    let mut fleet = Fleet::regular(600);
    fleet.set("region", |index| index / 60);
    fleet.fail_now(0..10);
    assert_eq!(fleet.incidents(), ["spoke=0: 10"]);
    let first = ids(&fleet);
    fleet.fail_now(10..60);
    assert_eq!(fleet.incidents_after(MINUTE * 5), ["region=0: 60"]);
    assert_eq!(ids(&fleet), first);
}

#[test]
fn a_fault_that_takes_the_fleet_spoke_by_spoke_and_is_repaired_so_is_one_incident() {
    let mut fleet = Fleet::regular(150);
    fleet.set("spoke", |index| index / 30);
    for spoke in 0..5 {
        fleet.fail_now(spoke * 30..spoke * 30 + 30);
        fleet.incidents_after(Duration::from_secs(2));
    }
    assert_eq!(fleet.incidents_after(MINUTE * 2), [": 150"]);
    let first = ids(&fleet);
    assert_eq!(first.len(), 1);
    for left in [140, 120, 90, 60, 38, 30] {
        fleet.repair(0..150 - left);
        assert_eq!(fleet.incidents_after(MINUTE * 2), [format!(": {left}")]);
        assert_eq!(ids(&fleet), first);
    }
}

#[test]
fn a_rollback_resolves_nothing_until_the_members_recover() {
    let mut fleet = Fleet::regular(150);
    fleet.set("targetVersion", |index| if index % 10 == 0 { 8 } else { 7 });
    fleet.fail_now([0, 30, 50, 80, 140]);
    assert_eq!(fleet.incidents(), ["targetVersion=8: 5"]);
    fleet.lost_spoke = Some(3);
    fleet.set("targetVersion", |_| 7);
    assert_eq!(fleet.incidents_after(MINUTE * 2), ["targetVersion=8: 5"]);
    fleet.lost_spoke = None;
    for _ in 0..2 {
        assert_eq!(fleet.incidents_after(MINUTE * 2), ["targetVersion=8: 5"]);
        assert!(
            fleet.incident_store.incidents[0]
                .summary()
                .starts_with("5 of 15 clusters going to 8 are")
        );
        fleet.detector = Detector::default();
    }
    fleet.repair(0..150);
    assert_eq!(fleet.incidents_after(MINUTE), [""; 0]);
    let summaries: Vec<_> = fleet
        .incident_store
        .incidents
        .iter()
        .map(Incident::summary)
        .collect();
    assert_eq!(
        summaries,
        ["5 of 15 clusters going to 8 were unavailable, against 0 of 135 others"]
    );
}

#[test]
fn a_second_burst_has_the_id_that_a_fresh_start_gives_it_and_an_old_one_is_not_found() {
    let mut fleet = Fleet::regular(1000);
    fleet.fail_now((0..1000).step_by(83));
    fleet.incidents_after(HOUR * 2);
    fleet.fail_now((1..1000).step_by(89));
    fleet.analyse();
    let named = |fleet: &Fleet| {
        fleet
            .incident_store
            .open()
            .map(|incident| (incident.since, incident.id.clone()))
            .collect::<BTreeMap<_, _>>()
    };
    let before = named(&fleet);
    fleet.detector = Default::default();
    fleet.incident_store = Default::default();
    fleet.analyse();
    assert_eq!((before.len(), named(&fleet)), (2, before));
    fleet.detector = Default::default();
    fleet.incident_store = Default::default();
    assert_eq!(fleet.incidents_after(HOUR * 25), [""; 0]);
}

#[test]
fn one_old_failure_does_not_backdate_an_outage() {
    let mut fleet = Fleet::regular(300);
    fleet.fail([30]);
    fleet.fail_now(31..40);
    let began = fleet.now;
    assert_eq!(fleet.incidents(), ["spoke=3: 10"]);
    fleet.repair(33..40);
    assert_eq!(fleet.incidents_after(MINUTE * 5), ["spoke=3: 3"]);
    assert_eq!(fleet.incident_store.incidents[0].since, began);
}

#[test]
fn of_two_states_of_an_incident_the_later_wins_and_old_ones_are_pruned() {
    let mut fleet = with_a_broken_spoke();
    let open = fleet.incident_store.clone();
    fleet.repair(30..38);
    fleet.incidents_after(MINUTE * 5);
    for (mut incident_store, other) in [
        (open.clone(), &fleet.incident_store),
        (fleet.incident_store.clone(), &open),
    ] {
        incident_store.merge(other.incidents.clone());
        assert_eq!(incident_store, fleet.incident_store);
    }
    for (mut incident_store, cutoff, kept) in [
        (open, HOUR, 1),
        (fleet.incident_store.clone(), Duration::ZERO, 1),
        (fleet.incident_store, MINUTE, 0),
    ] {
        incident_store.prune(fleet.now + cutoff);
        assert_eq!(incident_store.incidents.len(), kept);
    }
}

#[test]
fn the_stored_form_of_an_incident_does_not_change() {
    let incident = with_a_broken_spoke().incident_store.incidents.remove(0);
    let stored = include_str!("incident.json");
    assert_eq!(
        serde_json::to_value(&incident).unwrap(),
        serde_json::from_str::<serde_json::Value>(stored).unwrap()
    );
    assert_eq!(serde_json::from_str::<Incident>(stored).unwrap(), incident);
}
