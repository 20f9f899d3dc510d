//! Runs reads of the database, a few at a time and each with a deadline.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, anyhow};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};

use super::{
    PostgresHistory, Progress,
    connection::{Connection, NoAnswer},
};
use crate::{
    history::{Cursor, Error, EventRecord, IntervalQuery, READ_TIMEOUT, query::EventQuery},
    index::recorded::RecordedSlice,
    limits,
    model::{InternedString, SpokeName, Time},
    report::ObjectName,
    shard::Index,
};

/// How long a read waits for earlier changes to be written, before it answers without them.
const BACKLOG_TIMEOUT: Duration = Duration::from_secs(1);
const BACKLOG_POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct ReadPool {
    permits: Semaphore,
    idle: Mutex<Vec<Connection>>,
}

impl Default for ReadPool {
    fn default() -> Self {
        Self {
            permits: Semaphore::new(limits::HISTORY_READERS),
            idle: Mutex::default(),
        }
    }
}

impl PostgresHistory {
    /// `read` sees one snapshot. If it fails or its caller goes, its connection is closed.
    pub(super) async fn read<T>(
        &self,
        read: impl for<'c> FnOnce(&'c Connection) -> BoxFuture<'c, Result<T>>,
    ) -> Result<T, Error> {
        // While the database is known to hang, fail at once. Otherwise requests would fill the server's limit of them.
        if let Some(failure) = self
            .shared
            .status
            .borrow()
            .failure
            .as_ref()
            .filter(|it| it.is_hung)
        {
            return Err(Error::Database(failure.message.clone()));
        }
        let run = async {
            let _permit = self.pool.permits.acquire().await?;
            let idle = self
                .pool
                .idle
                .lock()
                .pop()
                .filter(|it| self.shared.connector.can_reuse(it));
            let connection = match idle {
                // The server may have closed it without a word, as when it fails over.
                Some(connection) if connection.begin_read().await.is_ok() => connection,
                _ => {
                    let connection = self.shared.connector.connect().await?;
                    connection.begin_read().await.map(|()| connection)?
                }
            };
            let answer = read(&connection).await?;
            connection.commit().await?;
            self.pool.idle.lock().push(connection);
            Ok(answer)
        };
        let outcome: Result<T> = timeout(READ_TIMEOUT, run).await.unwrap_or_else(|_| {
            Err(anyhow!(
                "{}; check it, or ask for a shorter time",
                NoAnswer(READ_TIMEOUT)
            ))
        });
        outcome.map_err(|error| Error::Database(format!("{error:#}")))
    }

    /// Why this shard cannot write, if it cannot.
    pub fn write_failure(&self) -> Option<String> {
        Some(
            self.shared
                .status
                .borrow()
                .failure
                .as_ref()?
                .message
                .clone(),
        )
    }

    pub async fn progress(&self) -> Result<Progress, Error> {
        self.read(|connection| Box::pin(connection.progress()))
            .await
    }

    /// Waits a little for every shard to have written what it saw up to `time`.
    pub async fn progress_beyond(&self, time: Time) -> Result<Progress, Error> {
        let deadline = Instant::now() + BACKLOG_TIMEOUT;
        loop {
            let progress = self.progress().await?;
            let own = self
                .index()
                .and_then(|index| progress.recorders.get(&index));
            let is_own_behind = own.is_none_or(|own| own.written_through <= time);
            if (!is_own_behind && progress.behind(time).is_empty())
                || Instant::now() > deadline
                || self.write_failure().is_some()
            {
                return Ok(progress);
            }
            if is_own_behind {
                self.shared.wake.notify_one();
            }
            sleep(BACKLOG_POLL_INTERVAL).await;
        }
    }

    /// For each query, the first events of the whole fleet, and whether more follow. `Progress` is of the same moment.
    pub async fn fleet_events(
        &self,
        queries: Vec<EventQuery>,
    ) -> Result<(Vec<(Vec<(Cursor, EventRecord)>, bool)>, Progress), Error> {
        self.read(|connection| {
            Box::pin(async move {
                let mut pages = Vec::new();
                for query in &queries {
                    pages.push(connection.events(query, None).await?);
                }
                Ok((pages, connection.progress().await?))
            })
        })
        .await
    }

    pub async fn spokes_of_cluster(
        &self,
        namespace: Option<InternedString>,
        name: InternedString,
    ) -> Result<BTreeSet<SpokeName>, Error> {
        self.read(|connection| {
            Box::pin(async move {
                connection
                    .spokes_of_cluster(namespace.as_ref(), &name)
                    .await
            })
        })
        .await
    }

    /// The object at which the query's slice ends, unless it has too many intervals or is the last.
    pub async fn watermark(&self, query: IntervalQuery) -> Result<Option<ObjectName>, Error> {
        self.read(|connection| Box::pin(async move { connection.watermark(&query).await }))
            .await
    }

    /// One slice for each recorder that matters, or only for one.
    pub async fn intervals_by_recorder(
        &self,
        query: IntervalQuery,
        only: Option<Index>,
    ) -> Result<BTreeMap<i64, RecordedSlice>, Error> {
        let read = self.read(|connection| {
            Box::pin(async move {
                Ok((
                    connection.intervals(&query, only).await?,
                    connection.progress().await?,
                ))
            })
        });
        let (rows, progress) = read.await?;
        let topology = self.state.get().map(|state| state.topology());
        let fleet = topology
            .filter(|it| it.sources.iter().all(|source| source.listed))
            .map(|topology: Arc<_>| {
                let peers_only = topology.peer_only_spokes.values().flat_map(BTreeMap::keys);
                topology
                    .known
                    .keys()
                    .chain(peers_only)
                    .cloned()
                    .chain(progress.watched_spokes())
                    .collect::<BTreeSet<_>>()
            });
        let slices = tokio::task::spawn_blocking(move || rows.into_slices(fleet.as_ref())).await;
        slices
            .map_err(anyhow::Error::from)
            .flatten()
            .map_err(Error::Failed)
    }
}
