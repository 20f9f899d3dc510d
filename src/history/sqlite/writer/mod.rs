//! The one thread that writes history. Each round is short: one transaction, the waiting requests, one step of upkeep.

mod handle;

use std::{
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
pub use handle::{WriterHandle, WriterRequest, WriterStatus};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Settings, disk::Disk, store::Store};
use crate::{
    analysis::IncidentStore,
    clock::now,
    history::{
        Lifetimes, Retention,
        heartbeat::Heartbeat,
        journal::{Journal, Write},
        queue::{ChangeQueue, QueueOffset},
    },
    limits,
    model::Interval,
    state::SharedState,
};

/// About how many changes go into one transaction.
pub const BATCH: usize = 2048;
/// How long last known objects are kept after a start for a spoke that this shard does not hold yet.
pub const CLAIM_PERIOD: Duration = Duration::from_mins(10);
/// The longest that a change waits for its write to begin, unless there is a backlog.
const FLUSH_INTERVAL: Duration = Duration::from_millis(250);
/// How often the file records that this process runs.
const ALIVE_INTERVAL: Duration = Duration::from_millis(500);
/// How often the spokes' labels and operator versions are looked at, and the lifetimes of peers are saved.
const SPOKE_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_EXPIRY_INTERVAL: Duration = Duration::from_mins(10);

pub struct HistoryWriter {
    queue: Arc<Mutex<ChangeQueue>>,
    unsaved_incidents: Arc<Mutex<Option<Arc<IncidentStore>>>>,
    requests: mpsc::Receiver<WriterRequest>,
    wake: mpsc::Receiver<()>,
    status: watch::Sender<Option<Arc<WriterStatus>>>,
    heartbeat: Heartbeat,
    journal: Journal,
    /// Written even beside a disk, so that it has the recent past when the disk fails.
    memory: Store,
    disk: Option<Disk>,
    lifetimes: Lifetimes,
    retention: Retention,
    written: QueueOffset,
    started: Instant,
    next_alive: Instant,
    next_expiry: Instant,
    next_spoke_check: Instant,
    next_upkeep: Instant,
}

impl HistoryWriter {
    /// Touches no file.
    pub fn new(
        Settings {
            directory,
            retention,
            size,
            has_peers,
        }: Settings,
    ) -> Result<(Self, WriterHandle)> {
        let started = Instant::now();
        let now = now();
        let heartbeat = Heartbeat::default();
        let mut queue = ChangeQueue::new(limits::HISTORY_QUEUE, now);
        let written = queue.end(now);
        let queue = Arc::new(Mutex::new(queue));
        let requests = mpsc::channel();
        let wake = mpsc::sync_channel(1);
        let status = watch::channel(None);
        let unsaved_incidents = Arc::<Mutex<_>>::default();
        let writer = Self {
            queue: queue.clone(),
            unsaved_incidents: unsaved_incidents.clone(),
            requests: requests.1,
            wake: wake.1,
            status: status.0,
            heartbeat: heartbeat.clone(),
            journal: Journal::default(),
            memory: Store::in_memory(size.min(limits::HISTORY_MEMORY_BYTES), has_peers, now)?,
            disk: directory.map(|directory| Disk::new(directory, size, now, heartbeat.clone())),
            lifetimes: Lifetimes::default(),
            retention,
            written,
            started,
            next_alive: started + ALIVE_INTERVAL,
            next_expiry: started,
            next_spoke_check: started,
            next_upkeep: started,
        };
        Ok((
            writer,
            WriterHandle {
                heartbeat,
                queue,
                unsaved_incidents,
                requests: requests.0,
                wake: wake.0,
                status: status.1,
            },
        ))
    }

    /// Runs until it is asked to close, or its handle is dropped.
    pub fn run(mut self, state: &SharedState) {
        self.heartbeat.beat();
        self.journal.spokes = self.disk.as_mut().and_then(Disk::open).unwrap_or_default();
        loop {
            if let Some(disk) = &mut self.disk {
                let views = || {
                    state
                        .snapshot()
                        .spokes
                        .into_iter()
                        .filter_map(|spoke| Some((spoke.name.clone(), spoke.view.clone()?)))
                };
                disk.recover(&self.memory, || views().collect());
            }
            let topology = state.topology();
            let answering = topology.peers.iter().filter(|&(_, &is_up)| is_up);
            self.lifetimes
                .add_peers(answering.map(|(&peer, _)| (peer, Interval(now(), now()))));
            if Instant::now() >= self.next_spoke_check {
                self.next_spoke_check = Instant::now() + SPOKE_CHECK_INTERVAL;
                self.journal.note_spokes(&state.snapshot());
                self.sync_lifetimes();
            }
            let has_backlog = self.write_batch();
            for request in self.requests.try_iter().collect::<Vec<_>>() {
                match (request, &mut self.disk) {
                    (WriterRequest::ReadMemory(read), _) => read(&mut self.memory),
                    (WriterRequest::LastKnown(spoke, reply), disk) => {
                        _ = reply.send(disk.as_mut().and_then(|disk| disk.last_known(&spoke)));
                    }
                    (WriterRequest::Incidents(reply), disk) => {
                        _ = reply.send(disk.as_mut().and_then(Disk::incidents).unwrap_or_default());
                    }
                    (WriterRequest::FileFailed(error), Some(disk)) => disk.read_failed(&error),
                    (WriterRequest::FileFailed(_), None) => {}
                    (WriterRequest::Close(reply), _) => {
                        self.close();
                        _ = reply.send(());
                        return;
                    }
                }
                self.heartbeat.beat();
            }
            let pause = self.upkeep(state);
            if !has_backlog && self.wake.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected)
            {
                return;
            }
        }
    }

    /// Without a file that can be read, the history began with this process.
    fn sync_lifetimes(&mut self) {
        self.lifetimes.began = self.memory.extent().ok().map(|extent| extent.began.time());
        if let Some(disk) = &mut self.disk {
            disk.sync_lifetimes(&mut self.lifetimes);
        }
    }

    /// True if the batch did not empty the queue.
    fn write_batch(&mut self) -> bool {
        let mut queue = self.queue.lock();
        let (messages, written) = queue.take(BATCH, now());
        let has_backlog = queue.len() > 0;
        drop(queue);
        let mut writes = self.journal.digest(messages);
        if self.disk.is_some() && Instant::now() >= self.next_alive {
            self.next_alive = Instant::now() + ALIVE_INTERVAL;
            writes.push(Write::Alive(written.time));
        }
        let incident_store = self.unsaved_incidents.lock().clone();
        writes.extend(
            incident_store
                .clone()
                .filter(|_| self.disk.is_some())
                .map(Write::Incidents),
        );
        if !writes.is_empty() {
            if let Err(error) = self.memory.write(&writes) {
                tracing::error!(%error, "history could not be kept in memory");
            }
            if let Some(disk) = &mut self.disk {
                disk.write(&writes, written.time);
            }
        }
        if self
            .disk
            .as_ref()
            .is_none_or(|disk| disk.unsaved_since().is_none())
        {
            self.unsaved_incidents.lock().take_if(|latest| {
                incident_store.is_some_and(|written| Arc::ptr_eq(latest, &written))
            });
        }
        self.written = written;
        self.heartbeat.beat();
        self.status.send_replace(Some(Arc::new(WriterStatus {
            written,
            spokes: self.journal.spokes.clone(),
            ongoing: self.journal.ongoing.clone(),
            lifetimes: self.lifetimes.clone(),
            file: self.disk.as_ref().and_then(Disk::read_pool),
            unsaved_since: self.disk.as_ref().and_then(Disk::unsaved_since),
        })));
        has_backlog
    }

    /// Does one step of checking or pruning if one is due, and returns how long the writer may then sleep.
    fn upkeep(&mut self, state: &SharedState) -> Duration {
        let began = Instant::now();
        if began >= self.next_expiry {
            self.next_expiry = began + (self.retention.events / 10).min(MAX_EXPIRY_INTERVAL);
            let held = || {
                state
                    .snapshot()
                    .spokes
                    .into_iter()
                    .map(|spoke| spoke.name.clone())
                    .collect()
            };
            let held = (self.started.elapsed() > CLAIM_PERIOD).then(held);
            let events = now() - self.retention.events;
            let intervals = now() - self.retention.intervals;
            self.memory.expire(events, intervals, None);
            if let Some(store) = self.disk.as_mut().and_then(Disk::store) {
                store.expire(events, intervals, held);
            }
        }
        if began >= self.next_upkeep {
            let in_memory = self.memory.upkeep();
            let in_memory = in_memory
                .inspect_err(|error| tracing::error!(%error, "history could not be pruned"));
            let busy = in_memory.unwrap_or(false) | self.disk.as_mut().is_some_and(Disk::upkeep);
            // Resting for as long as a step took leaves half of the time to writes, and to other users of the CPU.
            // Without a file nothing can be lost, and readers flush for themselves, so there is no hurry.
            let idle = if self.disk.is_some() {
                FLUSH_INTERVAL
            } else {
                4 * FLUSH_INTERVAL
            };
            self.next_upkeep = Instant::now()
                + if busy {
                    began.elapsed().min(FLUSH_INTERVAL)
                } else {
                    idle
                };
        }
        self.next_upkeep.saturating_duration_since(Instant::now())
    }

    fn close(mut self) {
        let end = self.queue.lock().end(now());
        self.write_batch();
        while self.written < end {
            self.write_batch();
        }
        if let Some(disk) = &mut self.disk {
            disk.sync_lifetimes(&mut self.lifetimes);
            disk.write(&[Write::Alive(self.written.time)], self.written.time);
        }
    }
}
