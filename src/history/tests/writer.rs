//! The history with its real writer, on a store whose commits can be made to fail.

use std::{
    future::Future,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use async_trait::async_trait;
use tokio::sync::watch;

use super::{stores::RUNTIME, *};
use crate::{
    clock::now,
    history::{
        fixtures::{all_events, contact, created, view},
        heartbeat::Heartbeat,
        rows::Commit,
        slices::IntervalRows,
        store::{Claim, Cutoffs, Reach, StoreWriter, StoredEvents},
    },
    index::StuckAfter,
    limits::MIB,
};

on_both_stores!(
    a_burst_is_all_recorded_even_if_the_process_ends_at_once,
    changes_wait_while_the_store_is_down_and_reads_say_what_they_lack,
    a_commit_whose_answer_was_lost_is_not_written_again,
    a_full_buffer_makes_one_gap_with_an_end,
    a_read_answers_without_a_stuck_writer_and_says_that_it_is_behind,
    a_first_list_without_last_known_objects_is_a_gap_if_the_spoke_has_a_past,
);

#[derive(Clone, Copy, Default, PartialEq)]
enum Fault {
    #[default]
    None,
    Refuse,
    Hang,
}

#[derive(Clone)]
struct Faulty {
    store: Arc<dyn Store>,
    fault: watch::Sender<Fault>,
    /// The next commit with an event works, and is reported to have failed.
    loses_an_answer: Arc<AtomicBool>,
}

#[async_trait]
impl Store for Faulty {
    fn name(&self) -> &'static str {
        self.store.name()
    }
    fn reach(&self) -> Reach {
        self.store.reach()
    }
    fn writer(&self, index: Index, heartbeat: Heartbeat) -> Box<dyn StoreWriter> {
        Box::new(FaultyWriter(
            self.store.writer(index, heartbeat),
            self.clone(),
        ))
    }
    async fn events(&self, query: &EventQuery, only: Option<Index>) -> Result<StoredEvents, Error> {
        self.store.events(query, only).await
    }
    async fn evidence(
        &self,
        query: &EvidenceQuery,
        only: Option<Index>,
    ) -> Result<Evidence, Error> {
        self.store.evidence(query, only).await
    }
    async fn spokes_of_cluster(
        &self,
        namespace: Option<&InternedString>,
        name: &InternedString,
    ) -> Result<BTreeSet<SpokeName>, Error> {
        self.store.spokes_of_cluster(namespace, name).await
    }
    async fn intervals(
        &self,
        query: &IntervalQuery,
        only: Option<Index>,
    ) -> Result<IntervalRows, Error> {
        self.store.intervals(query, only).await
    }
    async fn last_known(&self, _: &SpokeName) -> Result<Option<LastKnown>, Error> {
        Err(Error::Timeout)
    }
    async fn prune(&self, cutoffs: Cutoffs) -> anyhow::Result<()> {
        self.store.prune(cutoffs).await
    }
}

struct FaultyWriter(Box<dyn StoreWriter>, Faulty);

#[async_trait]
impl StoreWriter for FaultyWriter {
    async fn open(&mut self, began: Time) -> anyhow::Result<()> {
        self.0.open(began).await
    }
    async fn claim(&mut self, committed: i64) -> anyhow::Result<Claim> {
        self.0.claim(committed).await
    }
    async fn commit(&mut self, commit: Commit) -> anyhow::Result<()> {
        let mut fault = self.1.fault.subscribe();
        let fault = *fault.wait_for(|&fault| fault != Fault::Hang).await?;
        ensure!(fault == Fault::None, "it is full");
        let is_lost = !commit.rows.events.is_empty() && self.1.loses_an_answer.swap(false, SeqCst);
        self.0.commit(commit).await?;
        ensure!(!is_lost, "the connection broke");
        Ok(())
    }
    async fn new_incidents(&mut self) -> anyhow::Result<Vec<Incident>> {
        self.0.new_incidents().await
    }
    async fn last_contact(
        &mut self,
        spoke: &SpokeName,
        time: Time,
    ) -> anyhow::Result<Option<Time>> {
        self.0.last_contact(spoke, time).await
    }
    async fn close(&mut self) {
        self.0.close().await;
    }
}

/// One process of shard 0. Its waits have no deadline, so that a slow machine changes no outcome.
struct Process {
    history: History,
    faulty: Faulty,
}

impl Process {
    fn new(storage: &Storage, buffer_bytes: usize) -> Self {
        let faulty = Faulty {
            store: storage.store(0),
            fault: watch::Sender::default(),
            loses_an_answer: Arc::default(),
        };
        let retention = Retention {
            events: Duration::from_hours(1),
            intervals: Duration::from_hours(1),
        };
        Self {
            history: History::new(Arc::new(faulty.clone()), retention, buffer_bytes),
            faulty,
        }
    }

    fn start(self) -> Self {
        let state = SharedState::new(Topology::default(), StuckAfter::default());
        self.history.start(Arc::new(state)).unwrap();
        self
    }

    fn listed(storage: &Storage, buffer_bytes: usize) -> Self {
        let process = Self::new(storage, buffer_bytes).start();
        process.history.observe(vec![contact(&view(0..1), now())]);
        process.await_written();
        process
    }

    fn create(&self, count: usize) {
        self.history
            .observe(vec![created(&view(0..1), now()); count]);
    }

    fn await_written(&self) {
        let end = self.history.inbox.queue().end();
        run(self
            .history
            .inbox
            .wait_for(|status| status.written >= end && status.failure.is_none()));
    }

    fn refuse_commits(&self) {
        self.faulty.fault.send_replace(Fault::Refuse);
        run(self
            .history
            .inbox
            .wait_for(|status| status.failure.is_some()));
    }

    fn recover(&self) {
        self.faulty.fault.send_replace(Fault::None);
        self.await_written();
    }

    fn slice(&self) -> EventSlice {
        run(self.history.events(&all_events(), Writers::Own)).unwrap()
    }

    fn events(&self, change: ChangeKind) -> Vec<Event> {
        let records = self.slice().pages.remove(0).records.into_iter();
        records
            .map(|(_, record)| record.event)
            .filter(|event| event.change == change)
            .collect()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.faulty.fault.send_replace(Fault::None);
        self.history.inbox.closing.cancel();
        run(self.history.inbox.wait_for(|status| status.has_stopped));
    }
}

fn run<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}

fn a_burst_is_all_recorded_even_if_the_process_ends_at_once(storage: &Storage) {
    let process = Process::new(storage, MIB);
    process.create(40_000);
    drop(process.start());
    assert_eq!(
        Process::listed(storage, MIB)
            .events(ChangeKind::Created)
            .len(),
        40_000
    );
}

fn changes_wait_while_the_store_is_down_and_reads_say_what_they_lack(storage: &Storage) {
    let process = Process::listed(storage, MIB);
    process.create(1);
    process.await_written();
    process.refuse_commits();
    let began = now();
    process.create(2);

    let slice = process.slice();
    assert_eq!(
        (
            slice.pages[0].records.len(),
            slice.extent.settled,
            slice.silent
        ),
        (1, None, vec![0])
    );
    let unsaved = process.history.status().unsaved.unwrap();
    assert!(
        unsaved.cause == "it is full" && unsaved.since.is_some_and(|since| since <= began),
        "{unsaved:?}"
    );
    assert!(!process.history.is_up());

    process.recover();
    assert_eq!(
        [ChangeKind::Created, ChangeKind::Gap].map(|change| process.events(change).len()),
        [3, 0]
    );
    assert!(process.history.status().unsaved.is_none());
}

fn a_commit_whose_answer_was_lost_is_not_written_again(storage: &Storage) {
    let process = Process::listed(storage, MIB);
    process.faulty.loses_an_answer.store(true, SeqCst);
    process.create(1);
    process.await_written();
    process.create(1);
    process.await_written();
    assert!(!process.faulty.loses_an_answer.load(SeqCst));
    assert_eq!(
        [ChangeKind::Created, ChangeKind::Gap].map(|change| process.events(change).len()),
        [2, 0]
    );
}

fn a_full_buffer_makes_one_gap_with_an_end(storage: &Storage) {
    let process = Process::listed(storage, 1000);
    process.refuse_commits();
    process.create(100);
    while !process.history.inbox.queue().is_paused() {
        std::thread::sleep(Duration::from_millis(10));
    }
    process.create(100);
    process.recover();
    assert_eq!(process.events(ChangeKind::Created).len(), 100);
    let gaps = process.events(ChangeKind::Gap);
    assert!(
        matches!(&gaps[..], [gap] if gap.from.is_some() && gap.to.is_some()),
        "{gaps:?}"
    );
}

fn a_read_answers_without_a_stuck_writer_and_says_that_it_is_behind(storage: &Storage) {
    let process = Process::listed(storage, MIB);
    process.faulty.fault.send_replace(Fault::Hang);
    process.create(1);
    let slice = process.slice();
    assert_eq!(
        (slice.pages[0].records.len(), slice.extent.behind),
        (0, true)
    );
    process.recover();
    assert_eq!(process.events(ChangeKind::Created).len(), 1);
}

fn a_first_list_without_last_known_objects_is_a_gap_if_the_spoke_has_a_past(storage: &Storage) {
    let gaps_after_a_start = || {
        let process = Process::new(storage, MIB).start();
        assert!(run(process.history.last_known(&SPOKE.into())).is_none());
        let listed = now();
        process.history.observe(vec![contact(&view(0..1), listed)]);
        process.await_written();
        (listed, process.events(ChangeKind::Gap))
    };
    let (first_list, gaps) = gaps_after_a_start();
    assert_eq!(gaps, []);
    let (second_list, gaps) = gaps_after_a_start();
    let from = gaps[0].from.as_deref().and_then(Time::parse).unwrap();
    assert!(
        gaps.len() == 1 && (first_list..=second_list).contains(&from),
        "{gaps:?}"
    );
}
