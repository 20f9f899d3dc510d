use proptest::{
    collection::vec,
    option::weighted,
    prelude::*,
    sample::{select, subsequence},
};

use super::*;
use crate::{
    history::{journal::Write, sqlite::store::Store},
    testing::{at, seeded},
};

fn text() -> impl Strategy<Value = InternedString> {
    select(&["a", "b"][..]).prop_map(InternedString::from)
}

fn spoke() -> impl Strategy<Value = SpokeName> {
    select(&["east", "west"][..]).prop_map(SpokeName::from)
}

prop_compose! {
    /// An event and its cluster, as the journal records them.
    fn event()(
        change in select(&ChangeKind::ALL[..]),
        kind in select(&Kind::ALL[..]),
        spoke in spoke(),
        (namespace, name, pool_cluster, type_) in (text(), text(), text(), weighted(0.7, text())),
    ) -> (Event, Option<InternedString>) {
        let event = Event::new(change, at(0), Some(spoke));
        if matches!(change, ChangeKind::Spoke | ChangeKind::Gap) {
            return (event, None);
        }
        let cluster = if kind == Kind::NodePool { pool_cluster } else { name.clone() };
        (Event { kind: Some(kind), namespace: Some(namespace), name: Some(name), type_, ..event }, Some(cluster))
    }
}

prop_compose! {
    fn filter()(
        spoke in weighted(0.25, spoke()),
        [namespace, name, cluster, type_] in [(); 4].map(|()| weighted(0.25, text())),
        kind in weighted(0.25, select(&Kind::ALL[..])),
        with_gaps in any::<bool>(),
        changes in subsequence(&ChangeKind::ALL[..], 0..4),
        [since, until] in [(); 2].map(|()| weighted(0.25, (0..30u64).prop_map(at))),
    ) -> EventFilter {
        EventFilter { spoke, namespace, name, cluster, kind, type_, with_gaps, changes, since, until }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..seeded() })]

    #[test]
    fn a_filter_matches_in_memory_what_it_selects_in_sql(events in vec(event(), 30), filters in vec(filter(), 30)) {
        let records = (0..).zip(events).map(|(second, (event, cluster))| {
            let fingerprint = Fingerprint::new(&event, "", None, None);
            EventRecord { serial: Serial::at(at(second)).next(), fingerprint, event, cluster }
        });
        let mut store = Store::in_memory(1 << 20, false, at(0)).unwrap();
        store.write(&Vec::from_iter(records.map(|record| Write::Event(record.into())))).unwrap();
        let read = |filter| {
            store.events(&EventQuery { filter, order: Order::Oldest, after: None, limit: 100 }, 0).unwrap().records
        };

        let all = read(EventFilter::default());
        prop_assert_eq!(all.len(), 30);
        for filter in filters {
            let selected = Vec::from_iter(read(filter.clone()).iter().map(|record| record.serial));
            for EventRecord { serial, event, cluster, .. } in &all {
                let expected = selected.contains(serial);
                prop_assert_eq!(filter.matches(*serial, event, cluster.as_ref()), Some(expected));
                // Without the cluster the result may be unknown, but never wrong.
                prop_assert_ne!(filter.matches(*serial, event, None), Some(!expected));
            }
        }
    }
}
