//! Drives recorders on a real server step by step, with times that the test gives.

mod faults;
mod pruning;
#[path = "../../../../tests/support/postgres.rs"]
mod server;

use std::rc::Rc;

use tokio::runtime::Runtime;

use super::{
    buffer::Buffer,
    connection::Connection,
    recorder::{Claim, Present, Recorder},
    *,
};
use crate::{
    history::{Cursor, EventRecord, journal::Write, query::DuplicateProbe},
    testing::at,
};

pub struct TestDatabase {
    connector: Connector,
    runtime: Runtime,
    server: server::Postgres,
}

impl TestDatabase {
    pub fn start() -> Rc<Self> {
        let server = server::Postgres::start();
        let runtime = Runtime::new().unwrap();
        let url = UrlSource::Text(server.create_database("fleet"));
        Rc::new(Self {
            connector: runtime
                .block_on(async { Connector::new(url, None) })
                .unwrap(),
            runtime,
            server,
        })
    }

    fn connect(&self) -> Connection {
        self.runtime.block_on(self.connector.connect()).unwrap()
    }

    fn sql(&self, text: &str) -> String {
        self.server.sql("fleet", text).trim().into()
    }

    /// A new process of this shard, which starts once the previous one has been given up on.
    pub fn recorder(self: &Rc<Self>, index: Index, started: Time) -> TestRecorder {
        let connection = self.connect();
        let recorder = Recorder::new(index, started);
        self.runtime
            .block_on(connection.script(&format!(
                "UPDATE recorders SET active = false WHERE id = {index}"
            )))
            .unwrap();
        let mut new = TestRecorder {
            database: self.clone(),
            index,
            connection,
            recorder,
            buffer: Buffer::default(),
            through: started,
        };
        assert_eq!(new.claim().unwrap(), Claim::Intact);
        new
    }
}

pub struct TestRecorder {
    connection: Connection,
    database: Rc<TestDatabase>,
    index: Index,
    recorder: Recorder,
    buffer: Buffer,
    through: Time,
}

impl TestRecorder {
    fn run<T>(&self, work: impl Future<Output = Result<T>>) -> T {
        self.database.runtime.block_on(work).unwrap()
    }

    fn claim(&mut self) -> Result<Claim> {
        self.connection = self.database.connect();
        self.database
            .runtime
            .block_on(self.recorder.claim(&self.connection, self.buffer.committed))
    }

    fn commit(&mut self, now: Time) -> Result<Option<Time>> {
        let present = Present {
            now,
            incident_store: None,
            partial_spokes: Vec::new(),
        };
        self.database.runtime.block_on(self.recorder.write(
            &self.connection,
            &mut self.buffer,
            present,
        ))
    }

    /// No event counts as late.
    pub fn write(&mut self, writes: Vec<Write>) {
        if let Some(&Write::Alive(time)) = writes.last() {
            self.through = time;
        }
        self.buffer.add(writes, self.through).unwrap();
        self.commit(at(0)).unwrap();
    }

    pub fn last_known(&self, spoke: &SpokeName) -> Option<LastKnown> {
        self.run(self.connection.last_known(spoke))
    }

    pub fn fleet_events(&self, query: &EventQuery) -> (Vec<(Cursor, EventRecord)>, bool) {
        self.run(self.connection.events(query, None))
    }

    pub fn events(&self, query: &EventQuery) -> EventSlice {
        let (records, more) = self.run(self.connection.events(query, Some(self.index)));
        let records = records.into_iter().map(|(_, record)| record).collect();
        let extent = self.run(self.connection.progress()).extent;
        EventSlice {
            records,
            more,
            extent,
            spokes: self.run(self.connection.spokes_of_recorder(self.index)),
        }
    }

    pub fn has_duplicate(&self, probe: &DuplicateProbe) -> bool {
        self.run(self.connection.has_duplicate(self.index, probe))
    }

    /// Of all recorders, or of this one.
    pub fn intervals(&self, query: &IntervalQuery, of_fleet: bool) -> Vec<RecordedSlice> {
        let rows = self.run(
            self.connection
                .intervals(query, Some(self.index).filter(|_| !of_fleet)),
        );
        rows.into_slices(None).unwrap().into_values().collect()
    }

    pub fn expire(&self, events_before: Time, intervals_before: Time) {
        assert!(self.run(prune::prune(
            &self.connection,
            events_before,
            intervals_before
        )));
    }
}
