//! The decision, and which incidents excuse a fault.

use super::*;

fn failing(name: &str) -> Builder {
    done(name).with_at(DEGRADED, ago(5))
}

/// Ten spokes of twenty clusters. `build` gets the numbers of the spoke and of the cluster on it.
fn fleet_of(build: impl Fn(usize, usize, &str) -> Builder) -> Fleet {
    let spoke = |spoke| {
        (0..20)
            .map(|at| build(spoke, at, &format!("c{at}")).build())
            .collect::<Vec<_>>()
    };
    Fleet::of_objects((0..10).map(spoke).collect(), NOW)
}

fn factors(fleet: &Fleet) -> Vec<String> {
    fleet
        .incident_store
        .open()
        .map(|incident| incident.membership.factor.to_string())
        .collect()
}

#[test]
fn the_limit_is_the_most_that_may_fail() {
    let fleet = Fleet::new(&[&[many(38, "ok", done), many(2, "bad", failing)].concat()]);
    let decide = |limit: &str| {
        fleet.decision(&Gate {
            max_failed: limit.parse().unwrap(),
            ..gate(NEW)
        })
    };
    assert_eq!(["2", "5%", "100%"].map(decide), [Decision::Go; 3]);
    assert_eq!(["1", "4.9%", "0", "0%"].map(decide), [Decision::Stop; 4]);
    assert_eq!("0.7%".parse::<MaxFailed>().unwrap().of(1000), 7);
    assert!(
        ["", "-1", "1.5", "101%", "NaN%", "%"]
            .iter()
            .all(|text| text.parse::<MaxFailed>().is_err())
    );
}

#[test]
fn stop_comes_before_unknown_and_that_before_wait() {
    let rolling = upgraded("elm", &[(NEW, 5, None)]);
    let strict = Gate {
        max_failed: MaxFailed::Count(0),
        ..gate(NEW)
    };
    let mut fleet = Fleet::new(&[&[rolling], &[failing("oak")], &[untouched("ash")]]);
    fleet.lose(2);
    assert_eq!(
        fleet.ask(&strict).1,
        [
            "1 of 2 clusters going to 4.19.8 failed (50.0%), over the limit of 0",
            "s1/clusters/oak is degraded, by a fault that began 5m ago: ClusterVersionSucceeding ClusterOperatorDegraded, owner operator",
            "no current data for spoke s2",
        ]
    );
    assert_eq!(fleet.decision(&strict), Decision::Stop);
    fleet.lose(1);
    let reasons = [
        "no current data for spokes s1, s2",
        "1 cluster of unknown health: s1/clusters/oak",
        "1 cluster still in progress: s0/clusters/elm (for 5m)",
    ];
    assert_eq!(
        fleet.ask(&strict),
        (Decision::Unknown, reasons.map(String::from).into())
    );
}

#[test]
fn a_mistyped_version_or_spoke_and_an_unreadable_cluster_are_unknown() {
    let mut fleet = Fleet::new(&[&[done("oak")]]);
    assert_eq!(
        fleet.ask(&gate(NEW)),
        (
            Decision::Go,
            vec!["1 of 1 cluster ran 4.19.8 for 30m or more, with no newer fault".into()]
        )
    );
    assert_eq!(
        ["4.19.80", "4.19", "4.19."].map(|typo| fleet.decision(&gate(typo))),
        [Decision::Unknown; 3]
    );
    let filter = ObjectFilter {
        spokes: vec!["s0".into(), "s9".into()],
        ..ObjectFilter::default()
    };
    assert_eq!(
        gate(NEW).decide(fleet.query(&gate(NEW), filter).gate_input()),
        (Decision::Unknown, vec!["there is no spoke \"s9\"".into()])
    );
    fleet.put(&done("elm").set("/status/conditions", 7));
    assert_eq!(
        fleet.ask(&gate(NEW)),
        (
            Decision::Unknown,
            vec!["spoke s0 has objects that cannot be read".into()]
        )
    );
}

#[test]
fn grace_periods_hold_the_gate_only_if_they_could_end_in_too_many_failures() {
    let missing_replica =
        |name: &str| done(name).with_at("Degraded=True/UnavailableReplicas", ago(5));
    let fleet = |count| {
        Fleet::new(&[&[
            many(40 - count, "ok", done),
            many(count, "odd", missing_replica),
        ]
        .concat()])
    };
    assert_eq!(
        [2, 3].map(|count| fleet(count).decision(&gate(NEW))),
        [Decision::Go, Decision::Wait]
    );
    let mut later = fleet(3);
    later.now += 20 * MINUTE;
    later.spokes[0].recheck(moment(later.now));
    assert_eq!(later.decision(&gate(NEW)), Decision::Stop);
}

#[test]
fn a_spokes_outage_is_no_failure_of_the_release() {
    let fleet = fleet_of(|spoke, at, name| {
        let cluster = if at < 4 { done(name) } else { untouched(name) };
        cluster.with_at(if spoke == 3 { DOWN } else { "" }, ago(2))
    });
    assert_eq!(
        (factors(&fleet), fleet.decision(&gate(NEW))),
        (vec!["spoke=s3".into()], Decision::Wait)
    );
    assert!(
        fleet.ask(&gate(NEW)).1[0].starts_with("4 clusters not judged, for being in incident ")
    );
}

#[test]
fn an_older_fault_is_ignored_even_in_an_incident() {
    let fleet =
        fleet_of(|spoke, _, name| done(name).with_at(if spoke == 3 { DOWN } else { "" }, ago(61)));
    assert_eq!(
        (factors(&fleet), fleet.decision(&gate(NEW))),
        (vec!["spoke=s3".into()], Decision::Go)
    );
    assert!(fleet.ask(&gate(NEW)).1[1].starts_with(
        "not counted: 20 clusters with a fault that is older than the upgrade: s3/clusters/c0, "
    ));
}

#[test]
fn the_old_version_and_a_pair_with_the_target_are_no_other_factor() {
    // The clusters that fail never complete, so they alone still have their old version.
    let stalled = |name: &str| {
        let entries = history(&[(NEW, 60, None), ("4.19.2", 3000, Some(2980))]);
        done(name)
            .set("/status/version/history", entries)
            .with_at(DEGRADED, ago(50))
    };
    let fleet = fleet_of(|_, at, name| match at {
        0 => stalled(&format!("x{name}")),
        1..8 => done(name),
        _ => untouched(name),
    });
    assert_eq!(
        (factors(&fleet), fleet.decision(&gate(NEW))),
        (vec!["version=4.19.2".into()], Decision::Stop)
    );

    let fleet = fleet_of(|_, at, name| {
        let cluster = if at < 10 { done(name) } else { untouched(name) };
        cluster
            .set("/spec/fips", at % 5 == 0)
            .with_at(if at == 0 || at == 5 { DEGRADED } else { "" }, ago(5))
    });
    assert_eq!(fleet.decision(&gate(NEW)), Decision::Stop);
    assert!(
        fleet
            .rollout(&gate(NEW))
            .shared()
            .to_string()
            .ends_with("=4.19.8,fips=true"),
        "{:?}",
        factors(&fleet)
    );
}

#[test]
fn a_canary_spoke_that_alone_has_the_version_is_no_other_factor() {
    let fleet = fleet_of(|spoke, _, name| {
        if spoke == 0 {
            failing(name)
        } else {
            untouched(name)
        }
    });
    assert_eq!(
        (factors(&fleet), fleet.decision(&gate(NEW))),
        (vec!["spoke=s0".into()], Decision::Stop)
    );
}

#[test]
fn an_incident_with_no_factor_excuses_only_if_the_untouched_fail_as_well() {
    let fleet = |targeted| {
        fleet_of(|_, at, name| {
            let cluster = if at < targeted {
                done(name)
            } else {
                untouched(name)
            };
            cluster.with_at(if at % 3 == 0 { DEGRADED } else { "" }, ago(5))
        })
    };
    let outcome = |fleet: Fleet| (factors(&fleet), fleet.decision(&gate(NEW)));
    assert_eq!(outcome(fleet(6)), (vec![String::new()], Decision::Wait));
    assert_eq!(outcome(fleet(20)), (vec![String::new()], Decision::Stop));
}

#[test]
fn an_operator_is_judged_by_the_faults_that_began_under_it() {
    let gate = Gate {
        kind: RolloutKind::Operator,
        ..gate("0.1.61")
    };
    let decide = |since, canary_faults: &str| {
        let mut fleet = fleet_of(|spoke, _, name| {
            untouched(name).with_at(if spoke == 0 { canary_faults } else { "" }, ago(40))
        });
        fleet.set_operator(0, "v0.1.61", ago(since));
        let before_all_are_read = fleet.decision(&gate);
        for spoke in 1..10 {
            fleet.set_operator(spoke, "v0.1.60", 0);
        }
        fleet.analyse();
        assert_ne!(before_all_are_read, Decision::Go);
        fleet.decision(&gate)
    };
    assert_eq!(
        [decide(29, ""), decide(30, ""), decide(39, DOWN)],
        [Decision::Wait, Decision::Go, Decision::Go]
    );
    assert_eq!(decide(41, DOWN), Decision::Stop);
}

#[test]
fn what_a_filter_or_a_silent_operator_leaves_out_is_said() {
    let mut fleet = Fleet::new(&[&[done("oak")], &[done("elm")]]);
    let warnings = fleet
        .query(
            &gate(NEW),
            ObjectFilter {
                version: Some(NEW.parse().unwrap()),
                ..ObjectFilter::default()
            },
        )
        .coverage
        .warnings;
    assert!(warnings[0].contains("may leave out the very objects that failed"));

    fleet.set_operator(0, "abc", 0);
    let [hypershift, control_planes] = [(); 2].map(|()| LeaseReading::Forbidden);
    let refused = OperatorReading {
        hypershift,
        control_planes,
        version: None,
        is_version_read: true,
        stale_after: Duration::ZERO,
    };
    fleet.spokes[1].observe_operators(refused, moment(NOW));
    let gate = Gate {
        kind: RolloutKind::Operator,
        ..gate("abc")
    };
    let all = fleet.query(&gate, ObjectFilter::default());
    assert_eq!(
        (gate.decide(all.gate_input()).0, &*all.coverage.warnings[0]),
        (
            Decision::Go,
            "not counted: the operator's version is not known on s1"
        )
    );
    let named = fleet.query(
        &gate,
        ObjectFilter {
            spokes: vec!["s0".into(), "s1".into()],
            ..ObjectFilter::default()
        },
    );
    assert_eq!(gate.decide(named.gate_input()).0, Decision::Unknown);
}
