//! Either store behind the buffer, with times that the test gives, so that one suite of tests runs on both.

use std::{
    rc::Rc,
    sync::{Arc, LazyLock},
};

use anyhow::Result;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::{
    history::{
        EventRecord, IntervalQuery,
        buffer::Buffer,
        duplicates::{Evidence, EvidenceQuery},
        heartbeat::Heartbeat,
        journal::Write,
        query::EventQuery,
        queue::{ChangeQueue, QueueOffset},
        store::{
            Claim, Cutoffs, Reach, Store, StoreWriter, StoredEvents, Takeover,
            postgres::tests::TestDatabase,
            sqlite::{Settings, SqliteStore},
        },
    },
    index::{LastKnown, recorded::RecordedSlice},
    model::{SpokeName, Time},
    shard::Index,
    testing::{at, moment},
};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Makes two tests of each function that takes a [`Storage`].
macro_rules! on_both_stores {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {$(
            #[test]
            fn $test() {
                super::$test(&$crate::history::tests::stores::Storage::sqlite());
            }
        )+}
        mod postgres {$(
            #[test]
            #[ignore = "needs PostgreSQL"]
            fn $test() {
                super::$test(&$crate::history::tests::stores::Storage::postgres());
            }
        )+}
    };
}
pub(super) use on_both_stores;

/// Where the shards of one test keep their history.
pub enum Storage {
    Sqlite(TempDir),
    Postgres(Rc<TestDatabase>),
}

impl Storage {
    pub fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().unwrap())
    }

    pub fn postgres() -> Self {
        Self::Postgres(TestDatabase::start())
    }

    /// As a new process of this shard finds it. A state directory's previous process must have been dropped.
    pub fn store(&self, index: Index) -> Arc<dyn Store> {
        match self {
            Self::Sqlite(directory) => {
                sqlite(Some(directory.path().join(index.to_string())), 1 << 30)
            }
            Self::Postgres(database) => database.store_after_takeover(index),
        }
    }

    pub fn open(&self, index: Index, now: Time) -> TestStore {
        TestStore::open(self.store(index), index, now)
    }
}

pub fn sqlite(directory: Option<std::path::PathBuf>, max_bytes: u64) -> Arc<dyn Store> {
    Arc::new(
        SqliteStore::new(Settings {
            directory,
            max_bytes,
            has_peers: true,
        })
        .unwrap(),
    )
}

pub fn offset(time: Time) -> QueueOffset {
    let mut offset = ChangeQueue::new(0, moment(0)).end();
    offset.time = time;
    offset
}

pub struct TestStore {
    pub store: Arc<dyn Store>,
    pub writer: Box<dyn StoreWriter>,
    pub buffer: Buffer,
    pub index: Index,
    /// Without its planner.
    pub takeover: Takeover,
    through: Time,
}

impl TestStore {
    pub fn open(store: Arc<dyn Store>, index: Index, now: Time) -> Self {
        let mut writer = store.writer(index, Heartbeat::default());
        RUNTIME.block_on(writer.open(now)).unwrap();
        let Claim::TookOver(mut takeover) = RUNTIME.block_on(writer.claim(0)).unwrap() else {
            panic!("a new process must take over");
        };
        let mut buffer = Buffer::new(store.reach() != Reach::Process);
        buffer.start_from(std::mem::take(&mut takeover.planner));
        Self {
            store,
            writer,
            buffer,
            index,
            takeover: *takeover,
            through: now,
        }
    }

    /// As after an error.
    pub fn claim(&mut self) -> Claim {
        RUNTIME.block_on(self.writer.open(self.through)).unwrap();
        RUNTIME
            .block_on(self.writer.claim(self.buffer.committed()))
            .unwrap()
    }

    /// Commits the oldest batch, and returns how far the history then reaches.
    pub fn commit(&mut self, now: Time) -> Result<Option<Time>> {
        let Some(commit) = self.buffer.next_commit(now)? else {
            return Ok(None);
        };
        RUNTIME.block_on(self.writer.commit(commit))?;
        Ok(self.buffer.acknowledge().map(|end| end.time))
    }

    /// No event counts as late.
    pub fn write(&mut self, writes: Vec<Write>) {
        self.buffer.add(writes, offset(self.through)).unwrap();
        while self.commit(at(0)).unwrap().is_some() {}
    }

    /// The process has then run until `time`.
    pub fn write_through(&mut self, writes: Vec<Write>, time: Time) {
        self.through = time;
        self.write(writes);
    }

    pub fn prune(&self, events: Time, intervals: Time) {
        RUNTIME
            .block_on(self.store.prune(Cutoffs { events, intervals }))
            .unwrap();
    }

    pub fn last_known(&self, spoke: &SpokeName) -> Option<LastKnown> {
        RUNTIME.block_on(self.store.last_known(spoke)).unwrap()
    }

    /// Its own, or with `of_all` those of every shard that shares it.
    pub fn events(&self, query: &EventQuery, of_all: bool) -> StoredEvents {
        RUNTIME
            .block_on(self.store.events(query, (!of_all).then_some(self.index)))
            .unwrap()
    }

    pub fn own_records(&self, query: &EventQuery) -> Vec<EventRecord> {
        let page = self.events(query, false).pages.remove(0);
        page.records.into_iter().map(|(_, record)| record).collect()
    }

    pub fn evidence(&self, query: &EvidenceQuery, of_all: bool) -> Evidence {
        RUNTIME
            .block_on(self.store.evidence(query, (!of_all).then_some(self.index)))
            .unwrap()
    }

    pub fn is_shared(&self) -> bool {
        self.store.reach() == Reach::Fleet
    }

    /// `stores` are one shard's, or those of all shards.
    pub fn intervals(stores: &[&Self], query: &IntervalQuery) -> Vec<RecordedSlice> {
        let read = |store: &Self, only| {
            let rows = RUNTIME
                .block_on(store.store.intervals(query, only))
                .unwrap();
            rows.into_slices(None).unwrap().into_values()
        };
        match stores {
            [first, _, ..] if first.is_shared() => read(first, None).collect(),
            _ => stores
                .iter()
                .flat_map(|store| read(store, Some(store.index)))
                .collect(),
        }
    }
}

impl Drop for TestStore {
    /// Frees a state directory's lock. A database is left as a killed process leaves it.
    fn drop(&mut self) {
        if !self.is_shared() {
            RUNTIME.block_on(self.writer.close());
        }
    }
}
