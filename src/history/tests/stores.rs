//! Either database behind one set of calls, so that one suite of tests runs on both.

use std::{collections::BTreeMap, rc::Rc};

use tempfile::TempDir;

use crate::{
    history::{
        IntervalQuery,
        heartbeat::Heartbeat,
        journal::Write,
        postgres::tests::{TestDatabase, TestRecorder},
        query::{DuplicateProbe, EventQuery, EventSlice},
        sqlite::store::Store,
    },
    index::{LastKnown, recorded::RecordedSlice},
    model::{SpokeName, Time},
    shard::Index,
};

/// Makes two tests of each function that takes a [`Storage`].
macro_rules! on_both_databases {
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
pub(super) use on_both_databases;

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

    /// As a new process of this shard finds it.
    pub fn open(&self, index: Index, now: Time) -> TestStore {
        match self {
            Self::Sqlite(directory) => Store::open(
                &directory.path().join(format!("{index}.db")),
                1 << 30,
                now,
                &Heartbeat::default(),
            )
            .unwrap()
            .into(),
            Self::Postgres(database) => {
                TestStore::Postgres(Box::new(database.recorder(index, now)))
            }
        }
    }
}

pub enum TestStore {
    Sqlite(Box<Store>),
    Postgres(Box<TestRecorder>),
}

impl From<Store> for TestStore {
    fn from(store: Store) -> Self {
        Self::Sqlite(Box::new(store))
    }
}

impl TestStore {
    pub fn write(&mut self, writes: Vec<Write>) {
        match self {
            Self::Sqlite(store) => store.write(&writes).unwrap(),
            Self::Postgres(recorder) => recorder.write(writes),
        }
    }

    pub fn expire(&mut self, before: Time) {
        match self {
            Self::Sqlite(store) => {
                store.expire(before, before, None);
                while store.upkeep().unwrap() {}
            }
            Self::Postgres(recorder) => recorder.expire(before, before),
        }
    }

    pub fn last_known(&self, spoke: &SpokeName) -> Option<LastKnown> {
        match self {
            Self::Sqlite(store) => store.last_known(spoke).unwrap(),
            Self::Postgres(recorder) => recorder.last_known(spoke),
        }
    }

    pub fn events(&self, query: &EventQuery, index: Index) -> EventSlice {
        match self {
            Self::Sqlite(store) => store.events(query, index).unwrap(),
            Self::Postgres(recorder) => recorder.events(query),
        }
    }

    pub fn has_duplicate(&self, probe: &DuplicateProbe) -> bool {
        match self {
            Self::Sqlite(store) => store.has_duplicate(probe).unwrap(),
            Self::Postgres(recorder) => recorder.has_duplicate(probe),
        }
    }

    /// `stores` are one shard's, or those of all shards.
    pub fn intervals(stores: &[&Self], query: &IntervalQuery) -> Vec<RecordedSlice> {
        let mut slices = Vec::new();
        for store in stores {
            match store {
                Self::Sqlite(store) => {
                    slices.push(store.intervals(query, &BTreeMap::new()).unwrap())
                }
                Self::Postgres(recorder) => return recorder.intervals(query, stores.len() > 1),
            }
        }
        slices
    }
}
