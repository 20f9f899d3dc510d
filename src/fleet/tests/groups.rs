//! Groups that are merged from several shards equal a plain count.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use proptest::{collection::vec, prelude::*, sample::subsequence};
use serde_json::json;

use crate::{
    fleet::{MergedResponse, ShardResponse},
    index::{Grouping, ObjectFilter, Snapshot, SpokeIndex, StuckAfter, Topology, Visibility},
    model::{Failure, Health, Kind, Labels, Source, SpokeName, Stage},
    shard::Placement,
    testing::{CATALOGUE, cluster, moment, pool, seeded},
};

const KEYS: [&str; 6] = [
    "spoke",
    "region",
    "health",
    "cause",
    "label:tier",
    "spokeLabel:ring",
];

#[derive(Clone, Debug)]
struct TestCluster {
    spoke: usize,
    region: &'static str,
    tier: &'static str,
    is_down: bool,
    pools: usize,
}

#[derive(Clone, Copy, Debug)]
struct TestSpoke {
    is_live: bool,
    /// Its first holder has lost it, and holds other objects from before. A second copy must then count.
    has_stale_copy: bool,
}

fn ring(spoke: usize) -> &'static str {
    ["canary", "main"][spoke % 2]
}

/// What a key's value is, worked out with none of the product's code.
fn value(of: &TestCluster, spokes: &[TestSpoke], kind: Kind, key: &str) -> String {
    let is_down = of.is_down && kind == Kind::HostedCluster;
    match key {
        "spoke" => return format!("s{}", of.spoke),
        "region" => of.region,
        "label:tier" => of.tier,
        "spokeLabel:ring" => ring(of.spoke),
        "health" if !spokes[of.spoke].is_live => "unknown",
        "health" => ["healthy", "unavailable"][usize::from(is_down)],
        _ => ["", "Available"][usize::from(is_down && spokes[of.spoke].is_live)],
    }
    .into()
}

fn snapshot(
    index: u32,
    (totals, copies): (u32, u32),
    spokes: &[TestSpoke],
    clusters: &[TestCluster],
) -> Snapshot {
    let name = |spoke| SpokeName::from(format!("s{spoke}"));
    let held = spokes.iter().enumerate().filter_map(|(at, spoke)| {
        let holders = Placement::new(totals, copies).holders(&name(at));
        let is_stale = holders.iter().position(|&holder| holder == index)? == 0
            && holders.len() > 1
            && spoke.has_stale_copy
            && spoke.is_live;
        let own = clusters
            .iter()
            .enumerate()
            .filter(|(_, spec)| (spec.spoke == at) != is_stale);
        let objects = own.flat_map(|(number, spec)| {
            let name = format!("c{number}");
            let built = cluster(&name).set("/spec/platform/aws/region", spec.region);
            let built = built.set(
                "/metadata/labels",
                if spec.tier.is_empty() {
                    json!({})
                } else {
                    json!({"tier": spec.tier})
                },
            );
            let of_cluster = pool(2, 2).set("/spec/clusterName", name.as_str());
            let pools = (0..spec.pools).map(move |at| {
                of_cluster
                    .clone()
                    .set("/metadata/name", format!("{name}-{at}"))
            });
            pools.chain([built.with(if spec.is_down { "Available=False" } else { "" })])
        });
        let mut held = SpokeIndex::new(
            name(at),
            Visibility::default(),
            Duration::from_hours(1),
            CATALOGUE.clone(),
        );
        held.replace(
            objects.map(|object| object.build()).collect(),
            moment(100),
            moment(100),
        );
        if is_stale || !spoke.is_live {
            held.fail(Failure::new(Stage::Reach, "lost").fatal(), moment(100));
        }
        Some(held.snapshot())
    });
    let labels = |at| {
        (
            name(at),
            [("ring".into(), ring(at).into())]
                .into_iter()
                .collect::<Labels>(),
        )
    };
    let topology = Topology {
        index,
        totals: Some(totals),
        copies,
        known: (0..spokes.len())
            .map(|at| (name(at), Source::Kubeconfig))
            .collect(),
        spoke_labels: Arc::new((0..spokes.len()).map(labels).collect()),
        ..Topology::default()
    };
    Snapshot {
        now: moment(100),
        incidents: Arc::default(),
        stuck_after: StuckAfter::default(),
        topology: Arc::new(topology),
        spokes: held.collect(),
    }
}

fn any_cluster() -> impl Strategy<Value = TestCluster> {
    let regions = prop::sample::select(&["", "east", "west"]);
    let tiers = prop::sample::select(&["", "gold", "tin"]);
    (0..6usize, regions, tiers, any::<bool>(), 0..3usize).prop_map(
        |(spoke, region, tier, is_down, pools)| TestCluster {
            spoke,
            region,
            tier,
            is_down,
            pools,
        },
    )
}

/// A key, whether it is negated, and values.
fn any_requirement() -> impl Strategy<Value = (&'static str, bool, Vec<&'static str>)> {
    let values: [&[&str]; 6] = [
        &["s0", "s1", "s2", "s3"],
        &["", "east", "west"],
        &["healthy", "unavailable", "unknown"],
        &["", "Available"],
        &["", "gold", "tin"],
        &["canary", "main"],
    ];
    (0..KEYS.len()).prop_flat_map(move |at| {
        (
            Just(KEYS[at]),
            any::<bool>(),
            subsequence(values[at], 1..=2),
        )
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, ..seeded() })]

    #[test]
    fn groups_from_one_to_five_shards_equal_a_plain_count(
        spokes in vec((prop::bool::weighted(0.8), any::<bool>()).prop_map(|(is_live, has_stale_copy)| TestSpoke { is_live, has_stale_copy }), 6),
        clusters in vec(any_cluster(), 0..25),
        (kind, copies) in (prop::sample::select(&Kind::ALL), 1..=3u32),
        requirements in vec(any_requirement(), 0..3),
        needs_tier in any::<bool>(),
        by in subsequence(&KEYS, 0..=3).prop_shuffle(),
    ) {
        let mut expected = BTreeMap::<(Vec<String>, String), u64>::new();
        for each in &clusters {
            let value = |key: &str| value(each, &spokes, kind, key);
            let holds = |(key, is_negated, values): &(&str, bool, Vec<&str>)| values.contains(&&*value(key)) != *is_negated;
            let objects = if kind == Kind::NodePool { each.pools as u64 } else { 1 };
            if requirements.iter().all(holds) && !(needs_tier && each.tier.is_empty()) && objects > 0 {
                *expected.entry((by.iter().map(|key| value(key)).collect(), value("health"))).or_default() += objects;
            }
        }

        let written = requirements.iter().map(|(key, not, values)| format!("{key}{}={}", if *not { "!" } else { "" }, values.join(",")));
        let filter = ObjectFilter {
            requirements: written.map(|text| text.parse().unwrap()).collect(),
            selectors: vec![if needs_tier { "tier" } else { "" }.parse().unwrap()],
            ..ObjectFilter::default()
        };
        let grouping = Grouping { kind, filter, by: by.iter().map(|key| key.parse().unwrap()).collect() };
        for totals in 1..=5 {
            let responses = (0..totals).map(|index| {
                let snapshot = snapshot(index, (totals, copies), &spokes, &clusters);
                let sent = serde_json::from_value(json!(grouping.count(&snapshot))).unwrap();
                ShardResponse { status: Arc::new(snapshot.status()), body: sent }
            });
            let merged = MergedResponse::fleet(responses.collect(), Vec::new(), &BTreeMap::new());
            let groups = merged.groups().into_iter();
            let counted = groups.flat_map(|(values, counts)| Health::ALL.map(|health| ((values.to_vec(), health.to_string()), counts[health])));
            prop_assert_eq!(&counted.filter(|(_, count)| *count > 0).collect::<BTreeMap<_, _>>(), &expected, "{} shards", totals);
        }
    }
}
