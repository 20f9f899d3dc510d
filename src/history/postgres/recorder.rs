//! A recorder is the part of the history that one shard index writes. One process at a time holds it, as it would a Lease.

use std::{collections::HashMap, time::Duration};

use anyhow::{Result, ensure};

use super::{
    buffer::Buffer, connection::Connection, insert::execute_for, intervals::CurrentIntervals,
};
use crate::{
    analysis::IncidentStore,
    history::{
        ChangeKind, EventRecord,
        rows::{Rows, StateRow},
    },
    model::{InternedString, SpokeName, Time},
    shard::Index,
};

/// Another process may take a recorder over once it has been silent for this long.
const TAKEOVER_AFTER: Duration = Duration::from_secs(3);
/// Readers stop waiting for a recorder that was silent for this long, while another could write.
pub const INACTIVE_AFTER: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
#[error(
    "another fleetwatch writes to it as shard {0}; give each installation its own database or schema"
)]
pub struct RecorderTaken(Index);

/// What the database has of this process's batches.
#[derive(Debug, PartialEq)]
pub enum Claim {
    /// All that it acknowledged.
    Intact,
    /// Also the one whose acknowledgement never came.
    OneMore,
    /// It lacks what came after this time: it was restored or replaced, or another process has had the recorder.
    LostSince(Time),
}

pub struct Recorder {
    index: Index,
    process: i64,
    started: Time,
    has_claimed: bool,
    /// A loss that was found, until the takeover that follows it is known to be committed.
    lost_since: Option<Time>,
    pub current: CurrentIntervals,
    /// When each incident that this process wrote was last updated.
    incidents: HashMap<InternedString, Time>,
}

/// What goes with a batch, as it is at the moment of writing.
pub struct Present<'a> {
    pub now: Time,
    /// `None` if it has not changed.
    pub incident_store: Option<&'a IncidentStore>,
    pub partial_spokes: Vec<SpokeName>,
}

impl Recorder {
    pub fn new(index: Index, started: Time) -> Self {
        let (current, incidents) = Default::default();
        Self {
            index,
            process: fastrand::i64(..),
            started,
            has_claimed: false,
            lost_since: None,
            current,
            incidents,
        }
    }

    fn id(&self) -> i64 {
        self.index.into()
    }

    /// Call this on each new connection. `committed` is the last batch that was acknowledged.
    pub async fn claim(&mut self, connection: &Connection, committed: i64) -> Result<Claim> {
        let id = self.id();
        let takeover_after = TAKEOVER_AFTER.as_secs_f64();
        connection.begin().await?;
        let add = "INSERT INTO recorders (id, began, written_through) VALUES ($1, $2, $2) ON CONFLICT DO NOTHING";
        connection.execute(add, &[&id, &self.started]).await?;
        let find = "SELECT process IS NOT DISTINCT FROM $2, batch, written_through, active AND renewed > now() - make_interval(secs => $3)
            FROM recorders WHERE id = $1 FOR UPDATE";
        let row = connection
            .query_one(find, &[&id, &self.process, &takeover_after])
            .await?;
        let is_own: bool = row.try_get(0)?;
        let batch: i64 = row.try_get(1)?;
        let is_intact = is_own && batch == committed;
        let has_one_more = is_own && batch == committed + 1;
        if is_intact && self.has_claimed && self.lost_since.is_none() {
            return connection.commit().await.map(|()| Claim::Intact);
        }
        if !is_intact && !has_one_more {
            ensure!(is_own || !row.try_get(3)?, RecorderTaken(self.index));
            self.lost_since = self
                .lost_since
                .or(Some(row.try_get(2)?))
                .filter(|_| self.has_claimed);
            self.take_over(connection, committed).await?;
        }
        let current = self.read_current(connection).await?;
        connection.commit().await?;
        (self.current, self.has_claimed) = (current, true);
        self.incidents.clear();
        Ok(self.lost_since.take().map_or(
            if has_one_more {
                Claim::OneMore
            } else {
                Claim::Intact
            },
            Claim::LostSince,
        ))
    }

    /// What the previous process was watching counts as observed for as long as that process wrote.
    async fn take_over(&self, connection: &Connection, batch: i64) -> Result<()> {
        let close =
            "UPDATE observed SET finish = greatest(last_contact, written_through) FROM recorders
            WHERE recorder = $1 AND finish IS NULL AND id = $1";
        connection.execute(close, &[&self.id()]).await?;
        let take = "UPDATE recorders SET process = $2, batch = $3, active = true, renewed = now() WHERE id = $1";
        connection
            .execute(take, &[&self.id(), &self.process, &batch])
            .await
            .map(drop)
    }

    async fn read_current(&self, connection: &Connection) -> Result<CurrentIntervals> {
        let select = "SELECT spoke, object, start, health_since, operation_since, status, attributes, identity
            FROM intervals JOIN names USING (object, recorder) WHERE recorder = $1 AND finish IS NULL";
        let mut current = CurrentIntervals::default();
        for row in connection.query(select, &[&self.id()]).await? {
            let documents = [row.try_get(5)?, row.try_get(6)?, row.try_get(7)?];
            let state = StateRow {
                health_since: row.try_get(3)?,
                operation_since: row.try_get(4)?,
                documents,
            };
            current.insert(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?, &state);
        }
        Ok(current)
    }

    /// Commits the oldest batch, and returns how far the history then reaches.
    pub async fn write(
        &mut self,
        connection: &Connection,
        buffer: &mut Buffer,
        present: Present<'_>,
    ) -> Result<Option<Time>> {
        let Some((batch, mut rows, deleted)) = buffer.next_batch()? else {
            return Ok(None);
        };
        let id = self.id();
        let mut current = self.current.clone();
        let ended = current.apply(&batch.interval_changes, &mut rows);

        connection.begin().await?;
        let renew =
            "UPDATE recorders SET batch = $3, written_through = $4, partial_spokes = $5, active = true, renewed = now()
            WHERE id = $1 AND process = $2 AND batch = $3::int8 - 1";
        let renewed = connection
            .execute(
                renew,
                &[
                    &id,
                    &self.process,
                    &batch.number,
                    &batch.through,
                    &present.partial_spokes,
                ],
            )
            .await?;
        ensure!(
            renewed == 1,
            "it was restored or replaced, or another fleetwatch has taken this shard's place"
        );
        let end = "UPDATE intervals SET finish = ended.finish FROM unnest($2::int8[], $3::int8[], $4::int8[]) AS ended (object, start, finish)
            WHERE (intervals.object, recorder, intervals.start) = (ended.object, $1, ended.start)";
        execute_for!(
            connection,
            end,
            [id],
            ended,
            |(object, interval)| object,
            interval.0,
            interval.1
        );
        for (spoke, present) in &batch.spokes {
            let delete =
                "DELETE FROM objects WHERE spoke = $1 AND recorder = $2 AND object <> ALL ($3)";
            connection
                .execute(
                    delete,
                    &[spoke, &id, &present.as_deref().unwrap_or_default()],
                )
                .await?;
        }
        let delete = "DELETE FROM objects WHERE recorder = $1 AND (spoke, object) IN (SELECT * FROM unnest($2::text[], $3::int8[]))";
        execute_for!(
            connection,
            delete,
            [id],
            deleted,
            |(spoke, object)| spoke,
            object
        );
        rows.events = with_starts_of_gaps(connection, rows.events).await?;
        if let Some(incident_store) = present.incident_store {
            self.sync_incidents(connection, incident_store, &mut rows)
                .await?;
        }
        connection.insert(id, &rows, present.now).await?;
        connection.commit().await?;

        self.current = current;
        if let Some(incident_store) = present.incident_store {
            self.incidents = incident_store
                .incidents
                .iter()
                .map(|it| (it.id.clone(), it.updated))
                .collect();
        }
        Ok(buffer.acknowledge())
    }

    async fn sync_incidents(
        &self,
        connection: &Connection,
        incident_store: &IncidentStore,
        rows: &mut Rows,
    ) -> Result<()> {
        let mut gone = self.incidents.clone();
        rows.incidents.extend(
            incident_store
                .incidents
                .iter()
                .filter(|it| gone.remove(&it.id) != Some(it.updated))
                .cloned(),
        );
        let gone: Vec<_> = gone.into_keys().collect();
        execute_for!(
            connection,
            "DELETE FROM incidents WHERE recorder = $1 AND id = ANY ($2)",
            [self.id()],
            gone,
            |id| id
        );
        Ok(())
    }

    /// Readers need not wait for it from here on.
    pub async fn release(&self, connection: &Connection) -> Result<()> {
        let release = "UPDATE recorders SET active = false WHERE id = $1 AND process = $2";
        connection
            .execute(release, &[&self.id(), &self.process])
            .await
            .map(drop)
    }
}

/// Only a shard that has itself been writing for [`INACTIVE_AFTER`] may call this: when the database returns, all are silent.
pub async fn deactivate_silent_recorders(connection: &Connection) -> Result<()> {
    let deactivate = "UPDATE recorders SET active = false WHERE id IN
        (SELECT id FROM recorders WHERE active AND renewed < now() - make_interval(secs => $1) FOR UPDATE SKIP LOCKED)";
    connection
        .execute(deactivate, &[&INACTIVE_AFTER.as_secs_f64()])
        .await
        .map(drop)
}

/// A spoke that started while the database was away has a gap with no start. It starts at the last contact that any
/// recorder had before it, and is no gap if there was none.
async fn with_starts_of_gaps(
    connection: &Connection,
    events: Vec<(EventRecord, bool)>,
) -> Result<Vec<(EventRecord, bool)>> {
    let mut kept = Vec::with_capacity(events.len());
    for (mut record, is_first_list) in events {
        let EventRecord {
            event, fingerprint, ..
        } = &mut record;
        if event.change == ChangeKind::Gap && event.from.is_none() {
            let select = "SELECT max(last_contact) FROM observed WHERE spoke = $1 AND start < $2";
            let last_contact = connection
                .query_one(select, &[&event.spoke, &event.time])
                .await?;
            let Some(start) = last_contact
                .try_get::<_, Option<Time>>(0)?
                .map(|it| it.min(event.time))
            else {
                continue;
            };
            (event.from, fingerprint.earliest) = (Some(start.to_string().into()), Some(start));
        }
        kept.push((record, is_first_list));
    }
    Ok(kept)
}
