//! A spoke, its queue, journal and store, driven step by step with times that the test gives.

mod duplicates;
mod filters;
mod handover;
mod month;
mod observed;
mod order;
mod stored;
mod stores;

use std::{path::Path, time::Duration};

use serde_json::{Value, json};

use self::stores::{Storage, TestStore, on_both_databases};
use super::{
    fixtures::SPOKE,
    heartbeat::Heartbeat,
    journal::Journal,
    query::{EventFilter, EventQuery, EventSlice, Order},
    queue::ChangeQueue,
    sqlite::store::Store,
    *,
};
use crate::{
    analysis::IncidentStore,
    document::report::AvailabilityDoc,
    fleet::events::{DuplicatePlan, merge_shards},
    index::{Entry, SpokeIndex, Update, Visibility},
    model::{Failure, Health, Interval, Kind, Stage},
    peer::ShardResponse,
    report::{ReportQuery, ReportSlice, Topic, availability::AvailabilityReport, merge_slices},
    shard::{Index, ShardStatus},
    testing::{Builder, CATALOGUE, at, cluster, moment, new_cluster, pool},
};

struct TestShard {
    index: Index,
    spoke: SpokeIndex,
    queue: ChangeQueue,
    journal: Journal,
    store: TestStore,
}

impl TestShard {
    fn with(index: Index, store: impl Into<TestStore>) -> Self {
        let spoke = SpokeIndex::new(
            SPOKE.into(),
            Visibility::default(),
            Duration::from_secs(30),
            CATALOGUE.clone(),
        );
        Self {
            index,
            spoke,
            queue: ChangeQueue::new(6, at(0)),
            journal: Journal::default(),
            store: store.into(),
        }
    }

    fn start(storage: &Storage, index: Index) -> Self {
        Self::with(index, storage.open(index, at(0)))
    }

    /// Has listed a healthy `oak` at second 100.
    fn new(storage: &Storage, index: Index) -> Self {
        let mut shard = Self::start(storage, index);
        shard.list(&[cluster("oak")], 100);
        shard
    }

    fn on_disk(directory: &Path, max_bytes: u64) -> Self {
        Self::with(
            0,
            Store::open(
                &directory.join("history.db"),
                max_bytes,
                at(0),
                &Heartbeat::default(),
            )
            .unwrap(),
        )
    }

    fn act(&mut self, act: impl FnOnce(&mut SpokeIndex)) {
        act(&mut self.spoke);
        self.spoke
            .take_changes()
            .into_iter()
            .for_each(|change| self.queue.push(change));
        self.store
            .write(self.journal.digest(self.queue.take(usize::MAX, at(0)).0));
    }

    fn list(&mut self, objects: &[Builder], second: u64) {
        self.act(|spoke| {
            spoke.replace(
                objects.iter().map(Builder::build).collect(),
                moment(second),
                moment(second),
            )
        });
    }

    fn put(&mut self, object: Builder, version: u64, second: u64) {
        self.act(|spoke| {
            spoke.apply(
                vec![Update::Put(object.build())],
                &version.to_string(),
                moment(second),
            )
        });
    }

    fn contact(&mut self, second: u64) {
        self.act(|spoke| spoke.contact(moment(second), moment(second)));
    }

    fn reply(&self, query: &EventQuery) -> ShardResponse<EventSlice> {
        let answer = EventSlice {
            spokes: self.journal.spokes.clone(),
            ..self.store.events(query, self.index)
        };
        ShardResponse {
            status: ShardStatus {
                index: self.index,
                ..ShardStatus::default()
            }
            .into(),
            body: answer,
        }
    }

    fn entries(&mut self, kind: Kind) -> Vec<Entry> {
        self.spoke.snapshot().view.as_ref().unwrap().entries[kind]
            .values()
            .map(|entry| Entry::clone(entry))
            .collect()
    }
}

fn slices(shards: &[&TestShard], query: &ReportQuery) -> Vec<ReportSlice> {
    let recorded = TestStore::intervals(
        &shards.iter().map(|shard| &shard.store).collect::<Vec<_>>(),
        &query.into(),
    );
    recorded
        .into_iter()
        .map(|slice| query.reduce(slice, &IncidentStore::default()))
        .collect()
}

fn down() -> Builder {
    cluster("oak").with("Available=False")
}

/// The merged events of some kinds, fetched `limit` at a time. `shards` are one shard, or all.
fn paged(shards: &[&TestShard], changes: &[ChangeKind], order: Order, limit: usize) -> Vec<Event> {
    let filter = EventFilter {
        changes: changes.to_vec(),
        ..EventFilter::default()
    };
    let query = EventQuery {
        filter,
        order,
        after: None,
        limit,
    };
    let from_peers = paged_from_peers(shards, query.clone());
    if shards.len() > 1 && matches!(shards[0].store, TestStore::Postgres(_)) {
        assert_eq!(paged_from_database(shards[0], query), from_peers);
    }
    from_peers
}

fn paged_from_database(shard: &TestShard, mut query: EventQuery) -> Vec<Event> {
    let (TestStore::Postgres(recorder), mut events) = (&shard.store, Vec::new()) else {
        panic!("it has no database")
    };
    loop {
        let (page, more) = recorder.fleet_events(&query);
        query.after = page.last().map(|(cursor, _)| *cursor);
        events.extend(page.into_iter().map(|(_, record)| record.event));
        if !more {
            return events;
        }
    }
}

fn paged_from_peers(shards: &[&TestShard], mut query: EventQuery) -> Vec<Event> {
    let mut events = Vec::new();
    loop {
        let mut replies: Vec<_> = shards.iter().map(|shard| shard.reply(&query)).collect();
        let merged = merge_shards(&query, &mut replies);
        let DuplicatePlan {
            mut is_duplicate,
            probes,
        } = DuplicatePlan::new(&merged.items, &replies);
        for shard in shards {
            for (position, probe) in probes.get(&shard.index).into_iter().flatten() {
                is_duplicate[*position] |= shard.store.has_duplicate(probe);
            }
        }
        let first_records = merged
            .items
            .into_iter()
            .zip(is_duplicate)
            .filter(|(_, is_duplicate)| !is_duplicate);
        events.extend(first_records.map(|((_, record), _)| record.event));
        query.after = merged.watermark;
        if merged.watermark.is_none() {
            return events;
        }
    }
}

/// Each event of one kind, as its second and its `to`.
fn summary(shards: &[&TestShard], change: ChangeKind) -> Vec<String> {
    let line = |event: Event| {
        format!(
            "{} {}",
            event.time.since(at(0)).as_secs(),
            event.to.unwrap_or_default()
        )
    };
    paged(shards, &[change], Order::Oldest, 100)
        .into_iter()
        .map(line)
        .collect()
}

/// The seconds available, unavailable and unobserved of the one cluster, from second 0 to 1000.
fn seconds(shards: &[&TestShard]) -> [Value; 3] {
    let topic = Topic::Availability;
    let kind = Kind::HostedCluster;
    let range = Interval(at(0), at(1000));
    let query = ReportQuery {
        topic,
        kind,
        range,
        filter: Default::default(),
        by: Vec::new(),
        after: None,
        limit: 10,
    };
    let mut report = AvailabilityReport::default();
    merge_slices(&slices(shards, &query), range, |name, it| {
        report.add(name, it)
    });
    let row = json!(AvailabilityDoc::rows(&report, &[], range, 0.9995)[0]);
    ["available", "unavailable", "unobserved"].map(|state| row[format!("{state}Seconds")].clone())
}
