//! The one writer. It moves changes from the queue through the buffer into the store, and keeps trying while that is down.

use std::{
    collections::{BTreeMap, HashMap},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    ChangeKind, EventRecord, Lifetimes, Retention,
    buffer::Buffer,
    heartbeat::Heartbeat,
    journal::Journal,
    queue::{CLOCK_STEP, ChangeQueue, QueueOffset},
    rows::Commit,
    store::{Claim, Cutoffs, Reach, Store, StoreWriter, Takeover},
};
use crate::{
    analysis::{Incident, IncidentStore},
    clock, limits,
    model::{InternedString, Interval, Moment, SpokeName, Time},
    shard::Index,
    state::SharedState,
};

/// With this many changes in the queue, the writer does not wait for its next round.
pub const WAKE_AT: usize = 2048;
/// How many changes are taken from the queue at once.
const TAKEN_CHANGES: usize = 1024;
/// The longest that a change waits for its write to begin. A commit with no change shows readers that none is to come.
const FLUSH_INTERVAL: Duration = Duration::from_millis(250);
/// In memory nothing can be lost, and readers flush for themselves, so there is no hurry.
const MEMORY_FLUSH_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const INCIDENT_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A store that makes no progress for this long is down, though no error may ever come.
const HUNG_AFTER: Duration = Duration::from_secs(15);
/// After a kill, the previous process seems to be writing for this long at most.
const TAKEOVER_PATIENCE: Duration = Duration::from_secs(5);
/// How long after its start a shard may still take on the spokes that its predecessor held.
const CLAIM_PERIOD: Duration = Duration::from_mins(10);
const MAX_PRUNE_INTERVAL: Duration = Duration::from_mins(10);

/// What the writer shares with the spokes and the readers. No lock here is ever held during I/O.
pub struct Inbox {
    queue: Mutex<ChangeQueue>,
    /// The latest incidents, to be saved.
    pub incidents: Mutex<Option<Arc<IncidentStore>>>,
    /// Those that the writer has read, until they are taken.
    pub stored_incidents: Mutex<Vec<Incident>>,
    pub status: watch::Sender<Status>,
    pub heartbeat: Heartbeat,
    pub wake: Notify,
    pub closing: CancellationToken,
}

pub struct Status {
    /// Everything before this point is in the store.
    pub written: QueueOffset,
    /// Why nothing can be written.
    pub failure: Option<String>,
    pub lifetimes: Lifetimes,
    /// It has tried at least once to open the store and claim it.
    pub has_started: bool,
    pub has_stopped: bool,
}

impl Inbox {
    pub fn new(now: Moment) -> Self {
        let mut queue = ChangeQueue::new(limits::HISTORY_QUEUE_BYTES, now);
        let status = Status {
            written: queue.end(),
            failure: None,
            lifetimes: Lifetimes::default(),
            has_started: false,
            has_stopped: false,
        };
        Self {
            queue: Mutex::new(queue),
            incidents: Mutex::default(),
            stored_incidents: Mutex::default(),
            status: watch::Sender::new(status),
            heartbeat: Heartbeat::default(),
            wake: Notify::new(),
            closing: CancellationToken::new(),
        }
    }

    /// The queue, with the present time.
    pub fn queue(&self) -> MutexGuard<'_, ChangeQueue> {
        let mut queue = self.queue.lock();
        queue.tick(clock::moment());
        queue
    }

    pub async fn wait_for(&self, accept: impl FnMut(&Status) -> bool) {
        // It cannot fail, as the sender is `self`.
        self.status.subscribe().wait_for(accept).await.ok();
    }
}

#[derive(Debug, thiserror::Error)]
enum WriteError {
    #[error(
        "another fleetwatch writes to it as shard {0}; give each installation its own database or schema"
    )]
    Taken(Index),
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

/// The half of the writer that goes on while a call to the store is under way.
struct Intake {
    inbox: Arc<Inbox>,
    store_name: &'static str,
    journal: Journal,
    buffer: Buffer,
    buffer_bytes: usize,
}

impl Intake {
    /// Runs a call to the store. However long that takes, changes keep moving into the buffer.
    async fn during<T>(&mut self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let mut call = pin!(call);
        loop {
            if let Ok(outcome) = timeout(FLUSH_INTERVAL, &mut call).await {
                self.inbox.heartbeat.beat();
                return outcome;
            }
            if self.inbox.heartbeat.age() > HUNG_AFTER {
                self.report(Some(format!(
                    "it gave no answer within {} s",
                    HUNG_AFTER.as_secs()
                )));
            }
            self.fill()?;
        }
    }

    /// A backlog is smaller in the queue, so it stays there for as long as the store is working it off and it fits.
    fn fill(&mut self) -> Result<()> {
        let is_down = self.inbox.status.borrow().failure.is_some();
        while self.buffer.bytes() < self.buffer_bytes {
            let mut queue = self.inbox.queue();
            if self.buffer.batch_count() > 1 && !is_down && !queue.is_half_full() {
                return Ok(());
            }
            queue.resume();
            let (messages, end) = queue.take(TAKEN_CHANGES);
            let is_empty = queue.len() == 0;
            drop(queue);
            self.buffer.add(self.journal.digest(messages), end)?;
            if is_empty {
                return Ok(());
            }
        }
        if is_down && !self.inbox.queue().is_paused() {
            self.inbox.queue().pause();
            tracing::error!(
                "--database-buffer is full; changes are dropped until the {} is back",
                self.store_name
            );
        }
        Ok(())
    }

    fn acknowledge(&mut self) {
        if let Some(end) = self.buffer.acknowledge() {
            self.inbox.status.send_modify(|status| status.written = end);
        }
    }

    fn report(&self, failure: Option<String>) {
        self.inbox.status.send_if_modified(|status| {
            match &failure {
                _ if status.failure == failure => return false,
                Some(error) => tracing::error!(
                    error,
                    "the {} is unavailable; history waits in memory",
                    self.store_name
                ),
                None => tracing::info!("history is being saved again"),
            }
            status.failure = failure;
            true
        });
    }
}

pub struct Writer {
    store: Box<dyn StoreWriter>,
    reach: Reach,
    inbox: Arc<Inbox>,
    state: Arc<SharedState>,
    intake: Intake,
    is_claimed: bool,
    /// A commit has worked since the last takeover, so another takeover means that the store has lost it.
    has_committed: bool,
    /// The incidents as they were last written.
    written_incidents: Option<Arc<IncidentStore>>,
    /// Each stored incident, with when it was last updated if this process wrote it.
    stored_incidents: HashMap<InternedString, Option<Time>>,
    /// The spokes that the previous process had not released, and when each was last observed.
    inherited: BTreeMap<SpokeName, Time>,
    started: Instant,
    next_incident_check: Instant,
}

impl Writer {
    pub fn new(
        store: Arc<dyn Store>,
        inbox: Arc<Inbox>,
        state: Arc<SharedState>,
        buffer_bytes: usize,
    ) -> Self {
        Self {
            store: store.writer(state.topology().index, inbox.heartbeat.clone()),
            reach: store.reach(),
            intake: Intake {
                inbox: inbox.clone(),
                store_name: store.name(),
                journal: Journal::default(),
                buffer: Buffer::new(store.reach() != Reach::Process),
                buffer_bytes,
            },
            inbox,
            state,
            is_claimed: false,
            has_committed: false,
            written_incidents: None,
            stored_incidents: HashMap::new(),
            inherited: BTreeMap::new(),
            started: Instant::now(),
            next_incident_check: Instant::now(),
        }
    }

    /// Runs until it is asked to close, and has then written all or failed.
    #[tracing::instrument(name = "history", skip_all)]
    pub async fn run(mut self) {
        let flush_interval = if self.reach == Reach::Process {
            MEMORY_FLUSH_INTERVAL
        } else {
            FLUSH_INTERVAL
        };
        loop {
            let is_closing = self.inbox.closing.is_cancelled();
            let outcome = self.write_queued().await;
            self.is_claimed &= outcome.is_ok();
            let pause = match outcome {
                Ok(()) if self.intake.buffer.batch_count() > 0 => Duration::ZERO,
                Ok(()) => flush_interval,
                Err(WriteError::Taken(_)) if self.started.elapsed() < TAKEOVER_PATIENCE => {
                    FLUSH_INTERVAL
                }
                Err(error) => {
                    self.intake.report(Some(error.to_string()));
                    RETRY_INTERVAL
                }
            };
            self.mark_started();
            if is_closing {
                break;
            } else if self.is_claimed {
                timeout(pause, self.inbox.wake.notified()).await.ok();
            } else {
                timeout(pause, self.inbox.closing.cancelled()).await.ok();
            }
        }
        if !self.is_claimed {
            let since = self.saved();
            tracing::warn!(%since, "the {} is unavailable; the latest history was not saved", self.intake.store_name);
        }
        self.store.close().await;
        self.inbox
            .status
            .send_modify(|status| status.has_stopped = true);
    }

    fn saved(&self) -> Time {
        self.inbox.status.borrow().written.time
    }

    fn mark_started(&self) {
        self.inbox
            .status
            .send_if_modified(|status| !std::mem::replace(&mut status.has_started, true));
    }

    /// One round: everything that is queued now. Under a steady load there is always more, and a round must still end.
    async fn write_queued(&mut self) -> Result<(), WriteError> {
        let snapshot = self.state.snapshot();
        self.intake.journal.note_spokes(&snapshot);
        let spokes = snapshot.spokes.iter();
        let partial_spokes: Vec<_> = spokes
            .filter(|spoke| spoke.has_blind_spot)
            .map(|spoke| spoke.name.clone())
            .collect();
        self.store
            .expect_writers(snapshot.topology.totals.unwrap_or(1));
        let end = self.inbox.queue().end();
        if self.started.elapsed() > CLAIM_PERIOD && !self.inherited.is_empty() {
            self.inherited
                .retain(|spoke, _| snapshot.spoke(spoke).is_none());
            self.intake
                .journal
                .release_inherited(std::mem::take(&mut self.inherited));
        }
        // A hung store must not keep old views alive.
        drop(snapshot);
        self.intake.fill()?;
        if !(self.is_claimed && self.store.is_open()) {
            self.claim().await?;
        }
        self.note_peers();
        loop {
            self.commit(&partial_spokes).await?;
            if Instant::now() >= self.next_incident_check {
                self.read_incidents().await?;
            }
            if self.inbox.status.borrow().written >= end {
                return Ok(());
            }
            self.intake.fill()?;
        }
    }

    #[tracing::instrument(level = "debug", skip_all)]
    async fn claim(&mut self) -> Result<(), WriteError> {
        let began = self.saved().min(clock::now());
        self.intake.during(self.store.open(began)).await?;
        self.read_incidents().await?;
        let committed = self.intake.buffer.committed();
        match self.intake.during(self.store.claim(committed)).await? {
            Claim::Resumed { committed: stored } if stored > committed => {
                self.intake.acknowledge();
                self.has_committed = true;
            }
            Claim::Resumed { .. } => {}
            Claim::TookOver(takeover) => self.take_over(*takeover)?,
            Claim::Taken => return Err(WriteError::Taken(self.state.topology().index)),
        }
        self.is_claimed = true;
        self.mark_started();
        Ok(())
    }

    fn take_over(&mut self, takeover: Takeover) -> Result<()> {
        let Takeover {
            written_through,
            last_contact,
            planner,
            spokes,
            lifetimes,
        } = takeover;
        let saved = self.saved();
        clock::not_before(written_through, last_contact);
        let Intake {
            journal,
            buffer,
            store_name,
            ..
        } = &mut self.intake;
        if std::mem::take(&mut self.has_committed) {
            let since = written_through.min(saved);
            tracing::error!(%since, "the {store_name} lacks history that this shard wrote; each spoke gets a gap");
            let mut queue = self.inbox.queue();
            queue.lose(since);
            let (messages, end) = queue.take(usize::MAX);
            drop(queue);
            buffer.add(journal.digest(messages), end)?;
            buffer.keep_only_events();
        }
        let now = clock::now();
        // `saved` may be by a clock that has since been corrected.
        let began = saved.clamp(now - self.started.elapsed() - CLOCK_STEP, now);
        buffer.spare_until(written_through.min(now));
        if written_through.since(now) > CLOCK_STEP {
            tracing::warn!(until = %written_through, "the {store_name} has history that is dated in the future; it is dated back");
            buffer.rewind_first(began);
        }
        buffer.start_from(planner);
        self.inherited = spokes;
        self.written_incidents = None;
        for updated in self.stored_incidents.values_mut() {
            *updated = None;
        }
        self.inbox.status.send_modify(|status| {
            status.lifetimes.began = lifetimes.began;
            status.lifetimes.add_peers(lifetimes.peers);
        });
        Ok(())
    }

    /// A shard's own history leaves with it, so the others must remember that it ran.
    fn note_peers(&self) {
        if self.reach == Reach::Fleet {
            return;
        }
        let now = clock::now();
        let topology = self.state.topology();
        let answering = topology.peers.iter().filter(|&(_, &is_up)| is_up);
        self.inbox.status.send_if_modified(|status| {
            status.lifetimes.cut_at(now);
            status
                .lifetimes
                .add_peers(answering.map(|(&peer, _)| (peer, Interval(now, now))));
            // Nobody waits for this.
            false
        });
    }

    async fn commit(&mut self, partial_spokes: &[SpokeName]) -> Result<()> {
        let Some(mut commit) = self.intake.buffer.next_commit(clock::now())? else {
            return Ok(());
        };
        commit.partial_spokes = partial_spokes.to_vec();
        commit.peers = self.inbox.status.borrow().lifetimes.peers.clone();
        commit.rows.events = self.with_starts_of_gaps(commit.rows.events).await?;
        let incidents = self.add_incidents(&mut commit);
        let deleted_incidents = commit.deleted_incidents.clone();
        self.intake.during(self.store.commit(commit)).await?;
        self.has_committed = true;
        self.intake.acknowledge();
        self.intake.report(None);
        if let Some(incidents) = incidents {
            for id in deleted_incidents {
                self.stored_incidents.remove(&id);
            }
            let written = incidents.incidents.iter();
            self.stored_incidents
                .extend(written.map(|incident| (incident.id.clone(), Some(incident.updated))));
            self.written_incidents = Some(incidents);
        }
        Ok(())
    }

    /// Adds what differs from the stored incidents, and returns the incidents if there are new ones to save.
    fn add_incidents(&self, commit: &mut Commit) -> Option<Arc<IncidentStore>> {
        let latest = self.inbox.incidents.lock().clone()?;
        let is_written = self
            .written_incidents
            .as_ref()
            .is_some_and(|written| Arc::ptr_eq(written, &latest));
        if is_written || self.reach == Reach::Process {
            return None;
        }
        let mut absent = self.stored_incidents.clone();
        let changed = latest
            .incidents
            .iter()
            .filter(|incident| absent.remove(&incident.id) != Some(Some(incident.updated)));
        commit.rows.incidents = changed.cloned().collect();
        // The latest incidents cannot have dropped those that nobody has taken yet.
        for unmerged in &*self.inbox.stored_incidents.lock() {
            absent.remove(&unmerged.id);
        }
        commit.deleted_incidents = absent.into_keys().collect();
        Some(latest)
    }

    async fn read_incidents(&mut self) -> Result<()> {
        self.next_incident_check = Instant::now() + INCIDENT_CHECK_INTERVAL;
        let found = self.intake.during(self.store.new_incidents()).await?;
        if !found.is_empty() {
            for incident in &found {
                self.stored_incidents
                    .entry(incident.id.clone())
                    .or_default();
            }
            *self.inbox.stored_incidents.lock() = found;
        }
        Ok(())
    }

    /// A spoke that started while the store was down has a gap with no start. It starts at the last contact that any
    /// writer had before it, and is no gap if there was none.
    async fn with_starts_of_gaps(&mut self, events: Vec<EventRecord>) -> Result<Vec<EventRecord>> {
        let mut kept = Vec::with_capacity(events.len());
        for mut record in events {
            let EventRecord {
                event, fingerprint, ..
            } = &mut record;
            if let (ChangeKind::Gap, None, Some(spoke)) = (event.change, &event.from, &event.spoke)
            {
                let Some(contact) = self
                    .intake
                    .during(self.store.last_contact(spoke, event.time))
                    .await?
                else {
                    continue;
                };
                let start = contact.min(event.time);
                event.from = Some(start.to_string().into());
                fingerprint.earliest = Some(start);
            }
            kept.push(record);
        }
        Ok(kept)
    }
}

/// Applies the retention, by a time that two clocks have reached. So no one wrong clock deletes anything.
#[tracing::instrument(name = "pruning", skip_all)]
pub async fn prune(store: Arc<dyn Store>, retention: Retention) {
    let interval = (retention.events / 10).clamp(RETRY_INTERVAL, MAX_PRUNE_INTERVAL);
    loop {
        let Some(now) = clock::confirmed() else {
            sleep(RETRY_INTERVAL).await;
            continue;
        };
        let cutoffs = Cutoffs {
            events: now - retention.events,
            intervals: now - retention.intervals,
        };
        if let Err(error) = store.prune(cutoffs).await {
            tracing::warn!(
                error = format!("{error:#}"),
                "history could not be pruned; it will be retried"
            );
        }
        sleep(interval).await;
    }
}
