//! Copies a state directory into the database, as a recorder of its own.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use tokio::sync::mpsc;

use super::{connection::Connector, write};
use crate::{clock::now, history::store::sqlite::Export};

/// No shard has an index this high.
pub const FIRST_IMPORT: i64 = 1 << 16;
/// The first rows of a large table can take a while to come from a slow volume.
const TIMEOUT: Duration = Duration::from_mins(10);

/// What a directory has.
#[derive(Debug, Default, PartialEq)]
pub struct Imported {
    pub events: usize,
    pub intervals: usize,
    pub incidents: usize,
    /// It had been imported before, so only what it has gained since was added.
    pub is_repeat: bool,
}

/// It is one transaction, so no report ever sees a part of a directory.
pub async fn import(connector: &Connector, directory: PathBuf) -> Result<Imported> {
    let export = tokio::task::spawn_blocking(move || Export::open(&directory)).await??;
    // Should one directory ever get two ids, it counts as two copies, which show once.
    let recorder = FIRST_IMPORT + export.origin % (i64::from(u32::MAX) - FIRST_IMPORT);
    let mut connection = connector
        .connect()
        .await
        .context("the database is unavailable")?;
    connection.timeout = TIMEOUT;
    connection.begin().await?;
    let add = "INSERT INTO recorders (id, batch, began, written_through) VALUES ($1, 1, $2, $3)
        ON CONFLICT (id) DO UPDATE SET batch = recorders.batch + 1, written_through = greatest(recorders.written_through, $3)
        RETURNING batch > 1";
    let is_repeat = connection
        .query_one(add, &[&recorder, &export.began, &export.written_through])
        .await?
        .try_get(0)?;
    connection
        .execute("DELETE FROM objects WHERE recorder = $1", &[&recorder])
        .await?;

    let (sender, mut receiver) = mpsc::channel(2);
    let reading = tokio::task::spawn_blocking(move || {
        export.read(|rows| sender.blocking_send(rows).ok().context("the import ended"))
    });
    let mut imported = Imported {
        is_repeat,
        ..Imported::default()
    };
    while let Some(rows) = receiver.recv().await {
        write::add_rows(&connection, recorder, &rows, now())
            .await
            .context("the database refused it, and has none of it")?;
        imported.events += rows.events.len();
        imported.intervals += rows.intervals.len();
        imported.incidents += rows.incidents.len();
    }
    reading.await??;
    connection.commit().await?;
    // Until autovacuum gets round to this, queries would be planned for the tables as they were.
    connection
        .script("ANALYZE events, intervals, names, documents, observed, spokes, spoke_attributes, objects")
        .await?;
    Ok(imported)
}
