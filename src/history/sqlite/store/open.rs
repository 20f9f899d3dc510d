//! Opens and creates databases, migrates those of earlier formats, and refuses other files.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use rusqlite::{Connection, OpenFlags};

use super::{PROGRESS_INTERVAL, Store, UnusableFile, check::IntegrityCheck};
use crate::{
    history::{Serial, heartbeat::Heartbeat},
    model::Time,
};

/// The version of the stored format, in `PRAGMA user_version`.
pub(super) const FORMAT: i32 = 2;
/// "fltw", in `PRAGMA application_id`.
const APPLICATION: i32 = 0x666c_7477;

const BY_SUBJECT: &str = "CREATE INDEX events_by_subject ON events (subject);";
const BY_OBJECT: &str = "CREATE INDEX events_by_cluster ON events (cluster); CREATE INDEX events_by_name ON events (name);";

/// A file up to this size is checked whole before the first write.
const QUICK_CHECK_BYTES: u64 = 32 << 20;
/// How long a larger file is checked before the first write. The rest is checked between writes.
const FIRST_CHECK_TIME: Duration = Duration::from_secs(1);
/// How long to wait for another program's lock on the file.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

impl Store {
    /// Only peers look events up by their subject, and an index costs time for every event.
    pub fn in_memory(max_bytes: u64, has_peers: bool, now: Time) -> Result<Self> {
        let store = Self {
            durable: false,
            max_bytes,
            ..Self::on(Connection::open_in_memory()?)?
        };
        store
            .db
            .execute_batch("PRAGMA journal_mode = OFF; PRAGMA temp_store = MEMORY")?;
        store.create(if has_peers { BY_SUBJECT } else { "" }, now)?;
        Ok(store)
    }

    /// Opens a file for writing, unless it is damaged or of no known format.
    pub fn open(path: &Path, max_bytes: u64, now: Time, heartbeat: &Heartbeat) -> Result<Self> {
        let mut is_new = true;
        let mut check = None;
        if path.try_exists()? {
            let mut existing = Self::read_only(path)?.reporting_to(heartbeat)?;
            is_new = existing.is_blank()?;
            check = if is_new {
                None
            } else {
                existing.begin_check()?
            };
        }
        let db = Connection::open_with_flags(
            path,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
        )?;
        // The database stays a little under its size, which leaves room for the next write and the write-ahead log.
        let mut store = Self {
            max_bytes: max_bytes / 10 * 9,
            check,
            ..Self::on(db)?
        }
        .reporting_to(heartbeat)?;
        // A commit then survives the death of the process without waiting for the disk.
        store.db.execute_batch(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
             PRAGMA journal_size_limit = 1048576; PRAGMA wal_autocheckpoint = 250; PRAGMA temp_store = MEMORY",
        )?;
        if is_new {
            store.create(&[BY_SUBJECT, BY_OBJECT].concat(), now)?;
        }
        // On a full disk this is left to the first write that works, and the file can be read meanwhile.
        store.needs_takeover = store.transaction(|| store.take_over()).is_err();
        Ok(store)
    }

    pub fn read_only(path: &Path) -> Result<Self> {
        let store = Self::on(Connection::open_with_flags(
            path,
            OpenFlags::SQLITE_OPEN_READ_ONLY,
        )?)?;
        // In KiB. Every write empties a reader's cache, so a larger one would gain little.
        store.db.pragma_update(None, "cache_size", -512)?;
        Ok(store)
    }

    pub(super) fn on(db: Connection) -> Result<Self> {
        db.busy_timeout(BUSY_TIMEOUT)?;
        // Room for every statement that writes or prunes.
        db.set_prepared_statement_cache_capacity(64);
        Ok(Self {
            db,
            durable: true,
            max_bytes: 0,
            needs_takeover: false,
            check: None,
            expiry: None,
            sweep: None,
            footprint: None,
        })
    }

    /// A long statement that is getting on must not be taken for a hung volume.
    fn reporting_to(mut self, heartbeat: &Heartbeat) -> Result<Self> {
        let heartbeat = heartbeat.clone();
        let beat = move || {
            heartbeat.beat();
            false
        };
        self.db.progress_handler(PROGRESS_INTERVAL, Some(beat))?;
        Ok(self)
    }

    /// True for a blank file, and false for one of a known format. Any other is an error.
    pub(super) fn is_blank(&self) -> Result<bool> {
        let pragma = |name| {
            self.db
                .pragma_query_value(None, name, |row| row.get::<_, i32>(0))
        };
        bail!(UnusableFile(
            match (pragma("application_id")?, pragma("user_version")?) {
                (0, 0) if self.number("SELECT count(*) FROM sqlite_schema")? == 0 =>
                    return Ok(true),
                (APPLICATION, 1..=FORMAT) => return Ok(false),
                (_, format) if format > FORMAT => {
                    format!(
                        "it has format {format}, from a newer release, and this one reads up to format {FORMAT}"
                    )
                }
                _ => "it is not a fleetwatch database".into(),
            }
        ))
    }

    /// Checks as much as can be checked quickly, and returns what is left.
    fn begin_check(&mut self) -> Result<Option<IntegrityCheck>> {
        if self.size()? <= QUICK_CHECK_BYTES {
            return self.quick_check().map(|()| None);
        }
        let deadline = Instant::now() + FIRST_CHECK_TIME;
        self.check = Some(IntegrityCheck::default());
        while Instant::now() < deadline && self.check_step()? {}
        Ok(self.check.take())
    }

    fn create(&self, indexes: &str, now: Time) -> Result<()> {
        self.transaction(|| {
            self.db
                .execute_batch(&[include_str!("schema.sql"), indexes].concat())?;
            self.db
                .execute("INSERT INTO extent VALUES (?, 0, 0, 0)", [Serial::at(now)])?;
            self.db.pragma_update(None, "application_id", APPLICATION)?;
            Ok(self.db.pragma_update(None, "user_version", FORMAT)?)
        })
    }
}
