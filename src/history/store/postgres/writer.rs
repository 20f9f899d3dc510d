//! The connection on which a shard writes. One process at a time holds a shard's rows, as it would a Lease.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use tokio::time::Instant;

use super::{connection::Connection, pool::Pool, restore, write};
use crate::{
    analysis::Incident,
    clock::{self, Reading},
    history::{
        rows::Commit,
        store::{Claim, StoreWriter},
    },
    model::{SpokeName, Time},
    shard::Index,
};

/// Another process may take a shard's rows over once their writer has been silent for this long.
pub const TAKEOVER_AFTER: Duration = Duration::from_secs(3);
/// Readers stop waiting for a writer that was silent for this long, while another could write.
const INACTIVE_AFTER: Duration = Duration::from_secs(5);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
/// The batch number from a takeover until the first commit. A takeover whose answer was lost is then simply made again.
const NO_BATCH: i64 = -1;

pub struct PostgresWriter {
    pool: Arc<Pool>,
    index: Index,
    process: i64,
    began: Option<Time>,
    /// With the time since which every call has worked.
    connection: Option<(Connection, Instant)>,
    /// The latest import as of the last reading of the incidents. `None` before the first.
    incidents_read: Option<i64>,
    next_upkeep: Instant,
}

impl PostgresWriter {
    pub fn new(pool: Arc<Pool>, index: Index) -> Self {
        Self {
            pool,
            index,
            process: fastrand::i64(..),
            began: None,
            connection: None,
            incidents_read: None,
            next_upkeep: Instant::now(),
        }
    }

    fn db(&self) -> Result<&Connection> {
        Ok(&self.connection.as_ref().context("it is not connected")?.0)
    }

    /// An error closes the connection, which rolls its transaction back.
    fn finish<T>(&mut self, outcome: Result<T>) -> Result<T> {
        self.pool.note_writer(outcome.as_ref().err());
        if outcome.is_err() {
            self.connection = None;
        }
        outcome
    }

    async fn connect(&mut self) -> Result<()> {
        if !self.is_open() {
            self.connection = None;
            let connection = self.pool.connector.connect().await?;
            read_clock(&connection).await?;
            self.connection = Some((connection, Instant::now()));
        }
        Ok(())
    }

    async fn try_claim(&self, committed: i64) -> Result<Claim> {
        let db = self.db()?;
        let id = i64::from(self.index);
        // Opening may have corrected the clock.
        let began = self.began.map(|began| began.min(clock::now()));
        db.begin().await?;
        let add = "INSERT INTO recorders (id, began, written_through) VALUES ($1, $2, $2) ON CONFLICT DO NOTHING";
        db.execute(add, &[&id, &began]).await?;
        let find = "SELECT process IS NOT DISTINCT FROM $2, batch, active AND renewed > now() - make_interval(secs => $3)
                    FROM recorders WHERE id = $1 FOR UPDATE";
        let row = db
            .query_one(find, &[&id, &self.process, &TAKEOVER_AFTER.as_secs_f64()])
            .await?;
        let is_own: bool = row.try_get(0)?;
        let stored: i64 = row.try_get(1)?;
        let claim = if is_own && (stored == committed || stored == committed + 1) {
            Claim::Resumed { committed: stored }
        } else if !is_own && row.try_get(2)? {
            Claim::Taken
        } else {
            let take = "UPDATE recorders SET process = $2, batch = $3, active = true, renewed = now() WHERE id = $1";
            db.execute(take, &[&id, &self.process, &NO_BATCH]).await?;
            Claim::TookOver(Box::new(restore::take_over(db, id).await?))
        };
        db.commit().await?;
        Ok(claim)
    }

    async fn try_commit(&mut self, commit: &Commit) -> Result<()> {
        self.upkeep().await?;
        let db = self.db()?;
        let id = i64::from(self.index);
        db.begin().await?;
        let renew = "UPDATE recorders SET batch = $3, written_through = $4, partial_spokes = $5, active = true, renewed = now()
                     WHERE id = $1 AND process = $2 AND batch IN ($3::int8 - 1, $6)";
        let renewed = db
            .execute(
                renew,
                &[
                    &id,
                    &self.process,
                    &commit.number,
                    &commit.through,
                    &commit.partial_spokes,
                    &NO_BATCH,
                ],
            )
            .await?;
        ensure!(
            renewed == 1,
            "cannot commit: the database was restored, or another process writes as shard {id}"
        );
        write::commit(db, id, commit).await?;
        db.commit().await
    }

    async fn upkeep(&mut self) -> Result<()> {
        let Some((db, since)) = self
            .connection
            .as_ref()
            .filter(|_| Instant::now() >= self.next_upkeep)
        else {
            return Ok(());
        };
        self.next_upkeep = Instant::now() + UPKEEP_INTERVAL;
        // When the database returns all are silent, so only a shard that has been writing for a while may judge.
        if since.elapsed() > INACTIVE_AFTER {
            let deactivate = "UPDATE recorders SET active = false WHERE id IN (
                SELECT id FROM recorders WHERE id <> $1 AND active AND renewed < now() - make_interval(secs => $2) FOR UPDATE SKIP LOCKED)";
            db.execute(
                deactivate,
                &[&i64::from(self.index), &INACTIVE_AFTER.as_secs_f64()],
            )
            .await?;
        }
        read_clock(db).await
    }

    async fn try_new_incidents(&mut self) -> Result<Vec<Incident>> {
        let imported = Some(restore::latest_import(self.db()?).await?);
        if self.incidents_read == imported {
            return Ok(Vec::new());
        }
        let incidents = restore::incidents(self.db()?).await?;
        self.incidents_read = imported;
        Ok(incidents)
    }
}

#[async_trait]
impl StoreWriter for PostgresWriter {
    async fn open(&mut self, began: Time) -> Result<()> {
        self.began = Some(began);
        let outcome = self.connect().await;
        self.finish(outcome)
    }

    async fn claim(&mut self, committed: i64) -> Result<Claim> {
        let outcome = self.try_claim(committed).await;
        self.finish(outcome)
    }

    async fn commit(&mut self, commit: Commit) -> Result<()> {
        let outcome = self.try_commit(&commit).await;
        self.finish(outcome)
    }

    async fn new_incidents(&mut self) -> Result<Vec<Incident>> {
        let outcome = self.try_new_incidents().await;
        self.finish(outcome)
    }

    async fn last_contact(&mut self, spoke: &SpokeName, time: Time) -> Result<Option<Time>> {
        let outcome = restore::last_contact(self.db()?, spoke, time).await;
        self.finish(outcome)
    }

    fn expect_writers(&self, shards: u32) {
        self.pool.expect_writers(shards);
    }

    fn is_open(&self) -> bool {
        self.db().is_ok_and(|db| self.pool.connector.can_reuse(db))
    }

    /// Readers need not wait for this shard from here on.
    async fn close(&mut self) {
        if let Some((db, _)) = self.connection.take() {
            let release = "UPDATE recorders SET active = false WHERE id = $1 AND process = $2";
            db.execute(release, &[&i64::from(self.index), &self.process])
                .await
                .ok();
        }
    }
}

async fn read_clock(db: &Connection) -> Result<()> {
    let asked = std::time::Instant::now();
    let row = db
        .query_one(
            "SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::int8",
            &[],
        )
        .await?;
    clock::observe(
        clock::Source::Database,
        Reading::new(row.try_get(0)?, asked),
    );
    Ok(())
}
