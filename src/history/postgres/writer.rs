//! Moves changes from the queue through the buffer into the database, and keeps trying while that is away.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::time::{Instant, timeout};

use super::{
    Shared,
    buffer::Buffer,
    connection::{Connection, NoAnswer},
    recorder::{self, Claim, INACTIVE_AFTER, Present, Recorder, RecorderTaken},
};
use crate::{
    clock::now,
    history::journal::{Journal, Write},
    model::Time,
    state::SharedState,
};

/// The longest that a change waits for its write to begin. A write with no change shows readers that none is to come.
const FLUSH_INTERVAL: Duration = Duration::from_millis(250);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
/// How long after its start a shard may still take on the spokes that its predecessor held.
const CLAIM_PERIOD: Duration = Duration::from_mins(10);
/// How many changes are taken from the queue at once.
const TAKEN_CHANGES: usize = 1024;

#[derive(Clone, Default)]
pub struct WriterStatus {
    pub failure: Option<WriteFailure>,
    /// It has tried at least once to read the stored incidents.
    pub has_started: bool,
    pub has_stopped: bool,
}

#[derive(Clone)]
pub struct WriteFailure {
    pub message: String,
    /// The database gave no answer at all.
    pub is_hung: bool,
}

pub struct DatabaseWriter {
    shared: Arc<Shared>,
    state: Arc<SharedState>,
    journal: Journal,
    buffer: Buffer,
    buffer_bytes: usize,
    recorder: Recorder,
    /// With the time since which every write has worked.
    connection: Option<(Connection, Instant)>,
    /// Everything before this time is in the database.
    saved: Time,
    /// When the latest import was, as of the last reading of the incidents. `None` before the first.
    incidents_read: Option<i64>,
    started: Instant,
    next_upkeep: Instant,
    has_released_strays: bool,
}

impl DatabaseWriter {
    pub fn new(
        shared: Arc<Shared>,
        state: Arc<SharedState>,
        buffer_bytes: usize,
        began: Time,
    ) -> Self {
        Self {
            recorder: Recorder::new(state.topology().index, began),
            shared,
            state,
            journal: Journal::default(),
            buffer: Buffer::default(),
            buffer_bytes,
            connection: None,
            saved: began,
            incidents_read: None,
            started: Instant::now(),
            next_upkeep: Instant::now(),
            has_released_strays: false,
        }
    }

    /// Runs until it is asked to close, and has then written all or failed.
    pub async fn run(mut self) {
        loop {
            let closing_at = self.shared.closing.is_cancelled().then(now);
            let outcome = self.write_through(closing_at.unwrap_or_else(now)).await;
            self.report(outcome.as_ref().err());
            match (closing_at, outcome) {
                (Some(_), _) => break,
                (None, Ok(())) => _ = timeout(FLUSH_INTERVAL, self.shared.wake.notified()).await,
                (None, Err(error)) => {
                    let pause = if error.is::<RecorderTaken>() {
                        FLUSH_INTERVAL
                    } else {
                        RETRY_INTERVAL
                    };
                    _ = timeout(pause, self.shared.closing.cancelled()).await;
                }
            }
        }
        match &self.connection {
            Some((connection, _)) => drop(self.recorder.release(connection).await),
            None => {
                tracing::warn!(since = %self.saved, "the database is unavailable; the latest history was not saved")
            }
        }
        self.shared
            .status
            .send_modify(|status| status.has_stopped = true);
    }

    async fn write_through(&mut self, time: Time) -> Result<()> {
        self.journal.note_spokes(&self.state.snapshot());
        self.fill_buffer()?;
        let (connection, since) = match self
            .connection
            .take()
            .filter(|(it, _)| self.shared.connector.can_reuse(it))
        {
            Some(connection) => connection,
            None => (self.connect().await?, Instant::now()),
        };
        loop {
            let incident_store = self.shared.incident_store.lock().clone();
            let spokes = self.state.snapshot().spokes;
            let partial_spokes = spokes
                .iter()
                .filter(|it| it.has_blind_spot)
                .map(|it| it.name.clone())
                .collect();
            let present = Present {
                now: now(),
                incident_store: incident_store.as_deref(),
                partial_spokes,
            };
            self.saved = self
                .recorder
                .write(&connection, &mut self.buffer, present)
                .await?
                .unwrap_or(self.saved);
            self.report(None);
            if Instant::now() >= self.next_upkeep {
                self.next_upkeep = Instant::now() + UPKEEP_INTERVAL;
                self.upkeep(&connection, since).await?;
            }
            if self.saved >= time && self.buffer.batch_count() == 0 {
                self.connection = Some((connection, since));
                return Ok(());
            }
            self.fill_buffer_if_behind(time)?;
        }
    }

    /// Under a steady load there is always more, and a round must still end.
    fn fill_buffer_if_behind(&mut self, time: Time) -> Result<()> {
        if self.saved < time {
            self.fill_buffer()
        } else {
            Ok(())
        }
    }

    /// A backlog that the database is working off stays in the queue. Changes are dropped only while it takes none.
    fn fill_buffer(&mut self) -> Result<()> {
        let is_failing = self.shared.status.borrow().failure.is_some();
        while self.buffer.bytes() < self.buffer_bytes {
            let mut queue = self.shared.queue.lock();
            queue.resume(now());
            let (messages, end) = queue.take(TAKEN_CHANGES, now());
            let is_empty = queue.len() == 0;
            drop(queue);
            self.buffer.add(self.journal.digest(messages), end.time)?;
            if is_empty {
                return Ok(());
            }
        }
        if is_failing && self.shared.queue.lock().pause() {
            tracing::error!(
                "--database-buffer is full; changes are dropped until the database is back"
            );
        }
        Ok(())
    }

    async fn connect(&mut self) -> Result<Connection> {
        let connection = self.shared.connector.connect().await?;
        self.shared
            .status
            .send_modify(|status| status.failure.iter_mut().for_each(|it| it.is_hung = false));
        self.read_incidents(&connection).await?;
        match self
            .recorder
            .claim(&connection, self.buffer.committed)
            .await?
        {
            Claim::Intact => {}
            Claim::OneMore => self.saved = self.buffer.acknowledge().unwrap_or(self.saved),
            Claim::LostSince(since) => {
                let since = since.min(self.saved);
                tracing::error!(%since, "the database lacks history that this shard wrote; each spoke gets a gap");
                let mut queue = self.shared.queue.lock();
                queue.start_again(since, now());
                let (messages, end) = queue.take(usize::MAX, now());
                drop(queue);
                self.buffer.add(self.journal.digest(messages), end.time)?;
                self.buffer.keep_only_events();
            }
        }
        Ok(connection)
    }

    /// Reads them at the start, and after each import.
    async fn read_incidents(&mut self, connection: &Connection) -> Result<()> {
        let imported = Some(connection.latest_import().await?);
        if self.incidents_read != imported {
            *self.shared.stored_incidents.lock() = connection.incidents().await?;
            self.incidents_read = imported;
            self.shared
                .status
                .send_modify(|status| status.has_started = true);
        }
        Ok(())
    }

    async fn upkeep(&mut self, connection: &Connection, writing_since: Instant) -> Result<()> {
        if writing_since.elapsed() > INACTIVE_AFTER {
            recorder::deactivate_silent_recorders(connection).await?;
        }
        self.read_incidents(connection).await?;
        let is_due = !self.has_released_strays && self.started.elapsed() > CLAIM_PERIOD;
        if is_due && self.buffer.batch_count() == 0 {
            let mut strays = self.recorder.current.spokes();
            self.state
                .snapshot()
                .spokes
                .iter()
                .for_each(|spoke| _ = strays.remove(&spoke.name));
            self.buffer.add(
                strays
                    .into_iter()
                    .map(|spoke| Write::Release(spoke, self.saved))
                    .collect(),
                self.saved,
            )?;
            self.has_released_strays = true;
        }
        Ok(())
    }

    fn report(&mut self, error: Option<&anyhow::Error>) {
        self.shared.heartbeat.beat();
        // After a kill, the previous process holds the recorder for a moment.
        if error.is_some_and(|error| error.is::<RecorderTaken>())
            && self.started.elapsed() < INACTIVE_AFTER
        {
            return;
        }
        let failure = error.map(|error| WriteFailure {
            message: format!("{error:#}"),
            is_hung: error.is::<NoAnswer>(),
        });
        self.shared.status.send_modify(|status| {
            match (&status.failure, &failure) {
                (before, Some(WriteFailure { message, .. }))
                    if before.as_ref().is_none_or(|it| it.message != *message) =>
                {
                    tracing::error!(
                        error = message,
                        "the database is unavailable; history waits in memory"
                    );
                }
                (Some(_), None) => tracing::info!("history is being saved again"),
                _ => {}
            }
            (status.failure, status.has_started) = (failure, true);
        });
    }
}
