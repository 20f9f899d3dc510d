//! A spoke, its queue, journal and store, driven step by step with times that the test gives.

mod clock;
mod duplicates;
mod filters;
mod handover;
mod month;
mod observed;
mod order;
mod stored;
pub mod stores;
mod writer;

use std::time::Duration;

use serde_json::{Value, json};

use self::stores::{Storage, TestStore, on_both_stores};
use super::{
    fixtures::SPOKE,
    journal::Journal,
    query::{EventFilter, Order},
    queue::{CHANGE_BYTES, ChangeQueue},
    *,
};
use crate::{
    document::report::AvailabilityDoc,
    fleet::events::merge_slices as merge_events,
    index::{Entry, SpokeIndex, Update, Visibility},
    model::{Failure, Health, Interval, Kind, Stage},
    peer::ShardResponse,
    report::{ReportQuery, ReportSlice, Topic, availability::AvailabilityReport, merge_slices},
    shard::ShardStatus,
    testing::{Builder, CATALOGUE, at, cluster, moment, new_cluster, pool},
};

struct TestShard {
    spoke: SpokeIndex,
    queue: ChangeQueue,
    /// The latest time that the queue has been given.
    now: Time,
    journal: Journal,
    store: TestStore,
}

impl TestShard {
    fn with(store: TestStore) -> Self {
        let spoke = SpokeIndex::new(
            SPOKE.into(),
            Visibility::default(),
            Duration::from_secs(30),
            CATALOGUE.clone(),
        );
        Self {
            spoke,
            queue: ChangeQueue::new(7 * CHANGE_BYTES, moment(0)),
            now: at(0),
            journal: Journal::default(),
            store,
        }
    }

    fn start(storage: &Storage, index: Index) -> Self {
        Self::with(storage.open(index, at(0)))
    }

    /// Has listed a healthy `oak` at second 100.
    fn new(storage: &Storage, index: Index) -> Self {
        let mut shard = Self::start(storage, index);
        shard.list(&[cluster("oak")], 100);
        shard
    }

    fn act(&mut self, act: impl FnOnce(&mut SpokeIndex)) {
        act(&mut self.spoke);
        self.queue_changes();
        self.store
            .write(self.journal.digest(self.queue.take(usize::MAX).0));
    }

    fn queue_changes(&mut self) {
        for change in self.spoke.take_changes() {
            self.tick(change.time);
            self.queue.push(change);
        }
    }

    fn tick(&mut self, time: Time) {
        self.now = self.now.max(time);
        self.queue.tick(moment(0) + self.now.since(at(0)));
    }

    /// Its process has run until then.
    fn alive(&mut self, second: u64) {
        self.store.write_through(Vec::new(), at(second));
    }

    fn list(&mut self, objects: &[Builder], second: u64) {
        self.act(|spoke| {
            spoke.replace(
                objects.iter().map(Builder::build).collect(),
                moment(second),
                moment(second),
            );
        });
    }

    fn put(&mut self, object: Builder, version: u64, second: u64) {
        self.act(|spoke| {
            spoke.apply(
                vec![Update::Put(object.build())],
                &version.to_string(),
                moment(second),
            );
        });
    }

    fn contact(&mut self, second: u64) {
        self.act(|spoke| spoke.contact(moment(second), moment(second)));
    }

    fn reply(&self, query: &EventQuery, writers: Vec<Index>) -> ShardResponse<EventSlice> {
        let pages = self.store.events(query, writers.len() > 1).pages;
        ShardResponse {
            status: ShardStatus::default().into(),
            body: EventSlice {
                pages,
                writers,
                ..EventSlice::default()
            },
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
        also: None,
        order,
        after: None,
        limit,
    };
    let from_peers = merged(shards, query.clone(), false);
    if shards.len() > 1 && shards[0].store.is_shared() {
        assert_eq!(merged(&shards[..1], query, true), from_peers);
    }
    from_peers
}

/// With `of_all`, each of `shards` answers for all that share its store.
fn merged(shards: &[&TestShard], mut query: EventQuery, of_all: bool) -> Vec<Event> {
    let writers = |shard: &TestShard| {
        if of_all {
            (0..9).collect()
        } else {
            vec![shard.store.index]
        }
    };
    let mut events = Vec::new();
    loop {
        let mut replies: Vec<_> = shards
            .iter()
            .map(|shard| shard.reply(&query, writers(shard)))
            .collect();
        let mut merged = merge_events(&query, &mut replies);
        let wanted = EvidenceQuery::new(&merged.items);
        let mut evidence = Evidence::default();
        for shard in shards {
            evidence.merge(shard.store.evidence(&wanted, of_all));
        }
        evidence.remove_duplicates(&mut merged.items);
        events.extend(merged.items.into_iter().map(|(_, record)| record.event));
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
    merge_slices(&slices(shards, &query), range, |name, pieces| {
        report.add(name, pieces);
    });
    let row = json!(AvailabilityDoc::rows(&report, &[], range, 0.9995)[0]);
    ["available", "unavailable", "unobserved"].map(|state| row[format!("{state}Seconds")].clone())
}
