//! The history with its real writer thread and file.

use std::{
    path::Path,
    sync::{
        Barrier,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
};

use futures::{FutureExt, future::join_all};

use super::*;
use crate::{
    clock::now,
    history::{
        ChangeKind,
        fixtures::{SPOKE, all_events, contact, created, view},
    },
    index::{StuckAfter, Topology},
    limits,
    model::{Interval, Kind},
};

fn unstarted(directory: &Path) -> SqliteHistory {
    let directory = Some(directory.into());
    let hour = Duration::from_hours(1);
    let retention = Retention {
        events: hour,
        intervals: hour,
    };
    SqliteHistory::open(Settings {
        directory,
        retention,
        size: 1 << 30,
        has_peers: false,
    })
    .unwrap()
}

fn start(history: &SqliteHistory) {
    history
        .start(Arc::new(SharedState::new(
            Topology::default(),
            StuckAfter::default(),
        )))
        .unwrap();
}

async fn started(directory: &Path) -> SqliteHistory {
    let history = unstarted(directory);
    start(&history);
    written(&history).await;
    history
}

/// Waits for the writer with no deadline, so that a slow machine changes no outcome.
async fn written(history: &SqliteHistory) {
    let end = history.writer.flush();
    history
        .writer
        .wait_for(|status| status.written >= end)
        .await
        .unwrap();
}

/// Stops the writer, as a write to a hung volume does, until the sender is dropped.
fn hang_writer(history: &SqliteHistory) -> mpsc::Sender<()> {
    let (release, released) = mpsc::channel();
    let (hung, is_hung) = mpsc::channel();
    history
        .writer
        .send(WriterRequest::ReadMemory(Box::new(move |_| {
            _ = (hung.send(()), released.recv())
        })));
    is_hung.recv().unwrap();
    release
}

#[tokio::test]
async fn a_burst_of_40_000_changes_is_all_recorded_even_if_the_process_ends_at_once() {
    let directory = tempfile::tempdir().unwrap();
    let history = unstarted(directory.path());
    history.observe(vec![created(&view(0..1), now()); 40_000]);
    assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 0);
    start(&history);
    let (reply, closed) = oneshot::channel();
    history.writer.send(WriterRequest::Close(reply));
    closed.await.unwrap();

    let slice = started(directory.path())
        .await
        .events(&all_events(), 0)
        .await
        .unwrap()
        .remove(0);
    assert_eq!(
        slice
            .records
            .iter()
            .filter(|record| record.event.change == ChangeKind::Created)
            .count(),
        40_000
    );
    assert_eq!(
        (slice.records.len(), slice.extent.pruned),
        (40_000, Serial::default())
    );
}

#[tokio::test]
async fn what_memory_pruned_is_not_reported_lost_while_the_file_has_it() {
    let directory = tempfile::tempdir().unwrap();
    let history = started(directory.path()).await;
    history.observe(vec![created(&view(0..1), now() - Duration::from_secs(1))]);
    written(&history).await;
    let saved = history.writer.status().unwrap().written.time;
    history
        .writer
        .send(WriterRequest::ReadMemory(Box::new(|memory| {
            // The expiry that began at the start may be past the events already.
            while memory.upkeep().unwrap() {}
            memory.expire(now() + Duration::from_secs(1), now(), None);
            while memory.upkeep().unwrap() {}
            assert_ne!(memory.extent().unwrap().pruned, Serial::default());
        })));
    history
        .writer
        .wait_for(|status| status.written.time > saved + Duration::from_secs(1))
        .await
        .unwrap();
    let other_program = rusqlite::Connection::open(directory.path().join("history.db")).unwrap();
    // Writes fail from here on, and so does catching up, while reads still work.
    let refuse = "CREATE TRIGGER no_writes BEFORE UPDATE ON extent BEGIN DELETE FROM missing; END;
        CREATE TRIGGER no_catching_up BEFORE UPDATE ON intervals BEGIN DELETE FROM missing; END";
    other_program.execute_batch(refuse).unwrap();
    history
        .writer
        .wait_for(|status| status.unsaved_since.is_some())
        .await
        .unwrap();

    let slices = history.events(&all_events(), 0).await.unwrap();
    let found: Vec<_> = slices
        .iter()
        .map(|slice| (slice.records.len(), slice.extent.pruned))
        .collect();
    assert_eq!(found, [(1, Serial::default()), (0, Serial::default())]);
    assert!(!history.is_up());
}

#[tokio::test]
async fn a_reader_answers_without_a_stuck_writer_and_says_that_it_is_behind() {
    let directory = tempfile::tempdir().unwrap();
    let view = view(0..1);
    let history = started(directory.path()).await;
    history.observe(vec![contact(&view, now()), created(&view, now())]);
    // An observed interval that ends in the millisecond in which it began is empty.
    tokio::time::sleep(Duration::from_millis(2)).await;
    written(&history).await;
    let release = hang_writer(&history);
    let settled = history.writer.status().unwrap().written.time;
    history.observe(vec![created(&view, now())]);

    let slice = history.events(&all_events(), 0).await.unwrap().remove(0);
    assert_eq!(
        (
            slice.records.len(),
            slice.extent.behind,
            slice.extent.settled
        ),
        (1, true, Serial::at(settled))
    );
    let kind = Kind::HostedCluster;
    let range = Interval(settled - Duration::from_hours(1), now());
    let query = IntervalQuery {
        kind,
        range,
        filter: Default::default(),
        with_attributes: false,
        after: None,
        limit: 1,
    };
    assert_eq!(
        history.intervals(query).await.unwrap()[0].spokes[&SPOKE.into()].observed[0].1,
        settled
    );

    drop(release);
    written(&history).await;
    assert_eq!(
        history.events(&all_events(), 0).await.unwrap()[0]
            .records
            .len(),
        2
    );
}

#[tokio::test]
async fn reads_that_hang_time_out_and_keep_their_permits_so_that_no_more_threads_are_used() {
    let directory = tempfile::tempdir().unwrap();
    let history = started(directory.path()).await;
    let entered = Arc::new(AtomicUsize::new(0));
    let volume = Arc::new(Barrier::new(limits::HISTORY_READERS + 1));
    tokio::time::pause();
    for _ in 0..2 {
        let read = |_| {
            let entered = entered.clone();
            let volume = volume.clone();
            history.readers.read(&history.writer, move |_, _| {
                Ok((entered.fetch_add(1, SeqCst), volume.wait()))
            })
        };
        let mut reads = join_all((0..50).map(read)).boxed_local();
        let answers = loop {
            match futures::poll!(&mut reads) {
                std::task::Poll::Ready(answers) => break answers,
                _ if entered.load(SeqCst) < limits::HISTORY_READERS => {
                    tokio::task::yield_now().await
                }
                _ => tokio::time::advance(Duration::from_secs(1)).await,
            }
        };
        assert!(
            answers
                .iter()
                .all(|answer| matches!(answer, Err(Error::Timeout)))
        );
        assert_eq!(entered.load(SeqCst), limits::HISTORY_READERS);
    }
    assert!(matches!(
        history.events(&all_events(), 0).now_or_never(),
        Some(Err(Error::Timeout))
    ));

    volume.wait();
    tokio::time::resume();
    let recovered = async {
        while history.events(&all_events(), 0).await.is_err() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(1), recovered)
        .await
        .expect("reads work once the volume answers");
}

#[tokio::test]
async fn last_known_objects_are_given_once_and_only_soon_after_the_start() {
    let directory = tempfile::tempdir().unwrap();
    let history = started(directory.path()).await;
    history.observe(vec![contact(&view(0..3), now())]);
    written(&history).await;
    history.close().await;

    let mut history = started(directory.path()).await;
    let claims = history
        .claims
        .replace((Mutex::default(), Instant::now() - Duration::from_millis(1)));
    assert!(history.last_known(&SPOKE.into()).await.is_none());
    history.claims = claims;
    assert_eq!(
        history
            .last_known(&SPOKE.into())
            .await
            .unwrap()
            .objects
            .len(),
        3
    );
    assert!(history.last_known(&SPOKE.into()).await.is_none());
}
