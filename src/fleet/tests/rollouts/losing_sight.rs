//! Losing sight of a spoke or of a shard never turns anything else into `go`.

use proptest::{collection::vec, prelude::*};

use super::*;
use crate::testing::seeded;

const SPOKES: usize = 5;
const DIGEST: &str = "registry.example.com/ocp-release@sha256:1f0c";

/// Most are harmless, so that many fleets are one cluster away from `go`.
fn any_cluster() -> impl Strategy<Value = Builder> {
    let by_digest = |cluster: Builder| cluster.set("/spec/release/image", DIGEST);
    let harmless = vec![
        done(""),
        untouched(""),
        untouched("").with_at(DOWN, ago(5)),
        done("").with_at(DEGRADED, ago(90)),
        by_digest(done("")).set(
            "/status/version/desired",
            json!({"image": DIGEST, "version": NEW}),
        ),
    ];
    let others = vec![
        upgraded("", &[(NEW, 5, None)]),
        upgraded("", &[(NEW, 25, Some(5))]),
        upgraded("", &[(NEW, 300, None)]),
        upgraded("", &[(OLD, 50, Some(40)), (NEW, 300, None)]),
        done("").with_at(DOWN, ago(5)),
        done("").with_at("Degraded=True/UnavailableReplicas", ago(5)),
        by_digest(untouched("")).with("ValidReleaseImage=False"),
    ];
    prop_oneof![6 => prop::sample::select(harmless), 1 => prop::sample::select(others)]
}

fn any_gate() -> impl Strategy<Value = Gate> {
    let kinds = prop::sample::select(&[
        RolloutKind::HostedCluster,
        RolloutKind::HostedCluster,
        RolloutKind::Operator,
    ]);
    let limits = prop::sample::select(&["0", "1", "5%", "30%"]);
    (kinds, limits, 0..4_u64, any::<bool>()).prop_map(
        |(kind, limit, min_objects, counts_rollbacks)| Gate {
            kind,
            max_failed: limit.parse().unwrap(),
            min_objects,
            counts_rollbacks,
            ..gate(NEW)
        },
    )
}

fn any_filter() -> impl Strategy<Value = ObjectFilter> {
    let requirements = prop::sample::select(&[
        "",
        "",
        "spoke=s0,s1",
        "spoke!=s2",
        "health!=unknown",
        "namespace=clusters",
    ]);
    requirements.prop_map(|text| ObjectFilter {
        requirements: text.parse().into_iter().collect(),
        ..ObjectFilter::default()
    })
}

#[test]
fn no_loss_turns_another_decision_into_go() {
    let fleets = (
        vec(vec(any_cluster(), 0..4), SPOKES),
        vec(any::<bool>(), SPOKES),
        1..=4_usize,
        1..=2_usize,
    );
    let losses = vec((vec(0..SPOKES, 0..3), vec(0..4_usize, 0..3)), 6);
    let seen = std::cell::RefCell::new(BTreeMap::<_, u32>::new());
    let mut runner = proptest::test_runner::TestRunner::new(ProptestConfig {
        cases: 300,
        ..seeded()
    });
    let checked = runner.run(
        &(fleets, any_gate(), any_filter(), losses),
        |((spokes, operators, shards, copies), gate, filter, losses)| {
            let named = |(at, cluster): (usize, &Builder)| {
                cluster
                    .clone()
                    .set("/metadata/name", format!("c{at}"))
                    .build()
            };
            let objects: Vec<_> = spokes
                .iter()
                .map(|clusters| clusters.iter().enumerate().map(named).collect::<Vec<_>>())
                .collect();
            let decide = |lost: &[usize], silent: &[usize]| {
                let mut fleet = Fleet {
                    shards,
                    copies,
                    silent: silent.into(),
                    ..Fleet::of_objects(objects.clone(), NOW)
                };
                for (spoke, &is_new) in operators.iter().enumerate() {
                    fleet.set_operator(spoke, if is_new { NEW } else { OLD }, ago(60));
                }
                fleet.analyse();
                for &spoke in lost {
                    fleet.lose(spoke);
                }
                fleet.analyse();
                gate.decide(fleet.query(&gate, filter.clone()).gate_input())
                    .0
            };
            let whole = decide(&[], &[]);
            for (lost, silent) in losses {
                let partial = decide(&lost, &silent);
                prop_assert!(
                    partial != Decision::Go || whole == Decision::Go,
                    "{whole} became go without spokes {lost:?} and shards {silent:?}"
                );
                *seen.borrow_mut().entry((whole, partial)).or_default() += 1;
            }
            Ok(())
        },
    );
    checked.unwrap();
    // The cases reach every decision, and some that lose only what is not needed.
    let seen = seen.into_inner();
    for pair in Decision::ALL
        .into_iter()
        .flat_map(|whole| [(whole, whole), (whole, Decision::Unknown)])
    {
        assert!(
            seen.get(&pair).is_some_and(|&count| count >= 10),
            "{pair:?} is rare in {seen:?}"
        );
    }
}
