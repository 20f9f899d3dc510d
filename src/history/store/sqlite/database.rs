//! A database that is open for writing, with the upkeep that runs between its commits.

use std::path::Path;

use anyhow::Result;
use rusqlite::OpenFlags;

use super::{
    check::IntegrityCheck, connection::Connection, migrate, prune::Pruner, restore,
    size_limit::SizeLimit, write,
};
use crate::{
    analysis::Incident,
    history::{
        heartbeat::Heartbeat,
        rows::Commit,
        store::{Claim, Cutoffs},
    },
    limits,
    model::Time,
};

const BY_SUBJECT: &str = "CREATE INDEX events_by_subject ON events (subject);";
const BY_OBJECT: &str = "CREATE INDEX events_by_cluster ON events (cluster); CREATE INDEX events_by_name ON events (name);";

pub struct Database {
    pub(super) db: Connection,
    pub(super) check: Option<IntegrityCheck>,
    pruner: Pruner,
    pub(super) limit: SizeLimit,
    /// The number of this process's last commit.
    committed: Option<i64>,
    has_read_incidents: bool,
}

impl Database {
    pub fn in_memory(max_bytes: u64, has_peers: bool, began: Time) -> Result<Self> {
        let db = Connection::open(":memory:", OpenFlags::default())?;
        db.execute_batch("PRAGMA journal_mode = OFF; PRAGMA temp_store = MEMORY")?;
        migrate::create(&db, if has_peers { BY_SUBJECT } else { "" }, began)?;
        Ok(Self::new(
            db,
            None,
            SizeLimit::of_memory(max_bytes.min(limits::HISTORY_MEMORY_BYTES)),
        ))
    }

    /// Opens a file and migrates it, unless it is damaged or of no known format.
    pub fn open(path: &Path, max_bytes: u64, began: Time, heartbeat: &Heartbeat) -> Result<Self> {
        let mut format = None;
        let mut check = None;
        if path.try_exists()? {
            let mut existing = Connection::read_only(path)?;
            existing.report_to(heartbeat)?;
            format = migrate::format(&existing)?;
            if format.is_some() {
                check = IntegrityCheck::begin(&existing)?;
            }
        }
        let mut db = Connection::open(
            path,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
        )?;
        db.report_to(heartbeat)?;
        // A commit then survives the death of the process without waiting for the disk.
        db.execute_batch(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
             PRAGMA journal_size_limit = 1048576; PRAGMA wal_autocheckpoint = 250; PRAGMA temp_store = MEMORY",
        )?;
        match format {
            Some(format) => migrate::bring_up_to_date(&db, format)?,
            None => migrate::create(&db, &[BY_SUBJECT, BY_OBJECT].concat(), began)?,
        }
        Ok(Self::new(db, check, SizeLimit::of_file(max_bytes)))
    }

    fn new(db: Connection, check: Option<IntegrityCheck>, limit: SizeLimit) -> Self {
        Self {
            db,
            check,
            pruner: Pruner::default(),
            limit,
            committed: None,
            has_read_incidents: false,
        }
    }

    pub fn connection(&mut self) -> &mut Connection {
        &mut self.db
    }

    /// The directory's lock keeps other processes out, so a database that this one has written has all of its commits.
    pub fn claim(&mut self) -> Result<Claim> {
        self.limit.ensure_objects_fit(&self.db)?;
        Ok(match self.committed {
            Some(committed) => Claim::Resumed { committed },
            None => Claim::TookOver(Box::new(restore::take_over(&self.db)?)),
        })
    }

    /// One transaction, and then enough pruning to make up for the room that it took.
    pub fn commit(&mut self, commit: &Commit) -> Result<()> {
        let Self {
            db, limit, pruner, ..
        } = self;
        let size = limit.size(db)?;
        limit.admit(db, || write::commit(db, commit))?;
        self.committed = Some(commit.number);
        if commit.rewind.is_some() {
            *pruner = Pruner::default();
        }
        while limit.size(db)? > size && limit.shrink_step(db, pruner)? {}
        Ok(())
    }

    pub fn new_incidents(&mut self) -> Result<Vec<Incident>> {
        if self.has_read_incidents {
            return Ok(Vec::new());
        }
        let incidents = restore::incidents(&self.db)?;
        self.has_read_incidents = true;
        Ok(incidents)
    }

    /// Has [`Self::upkeep`] delete what ended before the cutoffs.
    pub fn expire(&mut self, cutoffs: Cutoffs) {
        self.pruner.expire(cutoffs);
    }

    /// Does one short step of checking or pruning. False if there was nothing that could be done.
    pub fn upkeep(&mut self) -> Result<bool> {
        let Self {
            db, limit, pruner, ..
        } = self;
        if let Some(check) = self.check.take() {
            self.check = check.step(db)?;
            return Ok(true);
        }
        Ok(db.trim_wal()?
            && (pruner.expire_step(db)?
                || limit.shrink_step(db, pruner)?
                || pruner.sweep_step(db)?))
    }
}
