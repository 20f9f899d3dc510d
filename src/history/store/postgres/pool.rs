//! The connections on which reads run. Writers come first: a read takes no connection that a shard needs to write.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};

use super::{
    connection::{Connection, Connector, DatabaseError},
    writer::TAKEOVER_AFTER,
};
use crate::{
    history::{Error, READ_TIMEOUT},
    limits,
};

const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// How often a connection that is in use makes sure again that no writer needs it.
const RECHECK_AFTER: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);

/// The connections that the server, the role and the database still allow, and the shards that are not writing.
const ROOM: &str = "SELECT least(
        current_setting('max_connections')::int8 - current_setting('superuser_reserved_connections')::int8
            - coalesce(current_setting('reserved_connections', true)::int8, 0)
            - count(*) FILTER (WHERE datid IS NOT NULL AND usesysid IS NOT NULL),
        (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user AND NOT rolsuper)
            - count(*) FILTER (WHERE usename = session_user),
        (SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database())
            - count(*) FILTER (WHERE datname = current_database() AND usesysid IS NOT NULL)
    ), $1 - (SELECT count(*) FROM recorders WHERE id < $1 AND active AND renewed > now() - make_interval(secs => $2))
    FROM pg_stat_activity";

pub struct Pool {
    pub connector: Connector,
    permits: Semaphore,
    /// The one that was used last is last.
    idle: Mutex<Vec<(Pooled, Instant)>>,
    /// How many shards may want to write.
    shards: AtomicU32,
    /// Set while the writer gets no answer at all.
    hung: Mutex<Option<String>>,
}

struct Pooled {
    connection: Connection,
    /// When there was last room for it and for another. `None` if it took the last room, and must not be kept.
    had_room: Option<Instant>,
}

impl Pool {
    pub fn new(connector: Connector) -> Self {
        Self {
            connector,
            permits: Semaphore::new(limits::HISTORY_READERS),
            idle: Mutex::default(),
            shards: AtomicU32::new(1),
            hung: Mutex::default(),
        }
    }

    pub fn expect_writers(&self, shards: u32) {
        self.shards.store(shards, Relaxed);
    }

    /// Takes note of how a call of this shard's writer ended. It makes one several times a second.
    pub fn note_writer(&self, error: Option<&anyhow::Error>) {
        let error = error.and_then(|error| error.downcast_ref());
        *self.hung.lock() = match error {
            Some(silence @ DatabaseError::NoAnswer(_)) => Some(silence.to_string()),
            _ => None,
        };
        let is_locked_out = matches!(error, Some(DatabaseError::TooManyConnections(_)));
        self.idle
            .lock()
            .retain(|(_, used)| !is_locked_out && used.elapsed() < IDLE_TIMEOUT);
    }

    /// `read` sees one snapshot. If it fails or its caller goes, its connection is closed.
    pub async fn read<T>(
        &self,
        read: impl AsyncFnOnce(&Connection) -> Result<T>,
    ) -> Result<T, Error> {
        // While the database is known to hang, fail at once. Otherwise requests would fill the server's limit of them.
        if let Some(cause) = self.hung.lock().clone() {
            return Err(Error::Database(cause));
        }
        let mut refusal = None;
        let run = async {
            let _permit = self.permits.acquire().await?;
            let pooled = loop {
                match self.begin().await {
                    Err(error)
                        if matches!(
                            error.downcast_ref(),
                            Some(DatabaseError::TooManyConnections(_))
                        ) =>
                    {
                        refusal = Some(error);
                    }
                    outcome => break outcome?,
                }
                sleep(RETRY_INTERVAL).await;
            };
            refusal = None;
            let answer = read(&pooled.connection).await?;
            pooled.connection.commit().await?;
            if pooled.had_room.is_some() {
                self.idle.lock().push((pooled, Instant::now()));
            }
            Ok(answer)
        };
        let outcome = timeout(READ_TIMEOUT, run).await.unwrap_or_else(|_| {
            Err(refusal.unwrap_or_else(|| {
                anyhow!(
                    "{}; check it, or ask for a shorter time",
                    DatabaseError::NoAnswer(READ_TIMEOUT)
                )
            }))
        });
        outcome.map_err(|error| Error::Database(format!("{error:#}")))
    }

    /// A connection for the caller to keep, if no writer needs its place.
    pub async fn connect_beside_writers(&self) -> Result<Connection> {
        let connection = self.connector.connect().await?;
        Ok(self.check_room(connection).await?.connection)
    }

    /// A connection on which a read has begun.
    async fn begin(&self) -> Result<Pooled> {
        let idle = self.idle.lock().pop();
        // The server may have closed it without a word, as when it fails over.
        if let Some((pooled, _)) = idle
            && self.connector.can_reuse(&pooled.connection)
            && pooled.connection.begin_read().await.is_ok()
        {
            if pooled
                .had_room
                .is_some_and(|checked| checked.elapsed() < RECHECK_AFTER)
            {
                return Ok(pooled);
            }
            return self.check_room(pooled.connection).await;
        }
        let connection = self.connector.connect().await?;
        connection.begin_read().await?;
        self.check_room(connection).await
    }

    async fn check_room(&self, connection: Connection) -> Result<Pooled> {
        let shards = i64::from(self.shards.load(Relaxed));
        let row = connection
            .query_one(ROOM, &[&shards, &TAKEOVER_AFTER.as_secs_f64()])
            .await?;
        let free = row.try_get::<_, i64>(0)?.max(0);
        let needed: i64 = row.try_get(1)?;
        if free < needed {
            let cause = "its remaining connections are kept for the shards' writers; raise its limit of connections";
            return Err(DatabaseError::TooManyConnections(cause.into()).into());
        }
        Ok(Pooled {
            connection,
            had_room: (free > needed).then(Instant::now),
        })
    }
}
