//! A store picks the same events as the filter that streams apply.

use super::*;

on_both_stores!(every_combination_of_filters_picks_what_it_matches);

fn every_combination_of_filters_picks_what_it_matches(storage: &Storage) {
    let mut shard = TestShard::new(storage, 0);
    shard.put(down(), 1, 101);
    shard.put(pool(0, 2), 2, 102);
    shard.list(&[cluster("elm"), pool(2, 2)], 110);
    let all = shard.store.own_records(&fixtures::all_events());
    let pool = all
        .iter()
        .find(|record| record.event.kind == Some(Kind::NodePool))
        .unwrap()
        .event
        .name
        .clone();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut found = 0;
    for _ in 0..300 {
        let mut text = |values: &[&str]| {
            values
                .get(rng.usize(..values.len() * 3))
                .map(|&value| InternedString::from(value))
        };
        let filter = EventFilter {
            spoke: text(&[SPOKE, "other"]).map(|name| name.as_str().into()),
            namespace: text(&["clusters"]),
            name: text(&["oak", pool.as_deref().unwrap()]),
            cluster: text(&["oak", "elm"]),
            type_: text(&["Available"]),
            kind: Kind::ALL.get(rng.usize(..6)).copied(),
            with_gaps: rng.bool(),
            changes: [ChangeKind::Health, ChangeKind::Gap, ChangeKind::Spoke]
                .into_iter()
                .filter(|_| rng.usize(..4) == 0)
                .collect(),
            since: rng.bool().then(|| at(102)),
            until: rng.bool().then(|| at(102)),
        };
        let matches = |record: &&EventRecord| {
            filter.matches(record.serial, &record.event, record.cluster.as_ref())
        };
        let expected: Vec<_> = all
            .iter()
            .filter(matches)
            .map(|record| record.serial)
            .collect();
        let query = EventQuery {
            filter,
            ..fixtures::all_events()
        };
        assert_eq!(
            shard
                .store
                .own_records(&query)
                .iter()
                .map(|record| record.serial)
                .collect::<Vec<_>>(),
            expected,
            "{query:?}"
        );
        found += usize::from(!expected.is_empty());
    }
    assert!(found > 50, "{found}");
}
