//! Drives the journal into the stores, and reads them. Everything here may block, but for [`History::observe`].

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};

use super::{
    Serial,
    availability::{AvailabilityQuery, AvailabilitySlice},
    disk::Disk,
    inbox::Inbox,
    journal::{Journal, Write},
    query::{DuplicateCheck, EventQuery, EventSlice, Extent},
    store::Store,
};
use crate::{
    clock::now,
    index::{Change, LastKnown},
    limits,
    model::{SpokeName, Time},
    shard::Index,
    state::SharedState,
};

/// The most that a crash can lose, and the time to write it.
const FLUSH: Duration = Duration::from_millis(250);
const ALIVE: Duration = Duration::from_millis(500);
/// A disk that takes this long over a write is failing, though it never says so.
const HUNG: Duration = Duration::from_mins(1);
const LONGEST_SWEEP: Duration = Duration::from_mins(10);
/// How long last known objects wait for their spoke to be placed on this shard.
const UNCLAIMED: Duration = Duration::from_mins(10);

pub struct Settings {
    pub directory: Option<PathBuf>,
    pub retention: Duration,
    pub size: u64,
    pub has_peers: bool,
}

/// Why the history could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Failed(anyhow::Error),
}

pub struct History {
    inbox: Mutex<Inbox>,
    books: Mutex<Books>,
    last_known: Mutex<BTreeMap<SpokeName, LastKnown>>,
    /// When all was last written, unless that failed.
    flushed: Mutex<Option<Instant>>,
    retention: Duration,
}

struct Books {
    journal: Journal,
    /// Written even beside a disk, so that it has the recent past when that fails.
    memory: Store,
    disk: Option<Disk>,
    /// Everything before this has been written.
    settled: Time,
    /// When the file was last told that this process runs.
    alive: Time,
}

impl History {
    /// A state directory that cannot be used is reported, and is no error.
    pub fn open(Settings { directory, retention, size, has_peers }: Settings) -> Result<Self> {
        let now = now();
        let (disk, last_known) = directory.map(|directory| Disk::new(directory, size, now)).unzip();
        let (spokes, last_known) = last_known.unwrap_or_default();
        let mut journal = Journal::default();
        journal.spokes = spokes;
        let memory = Store::in_memory(size.min(limits::HISTORY_MEMORY_BYTES), has_peers, now)?;
        Ok(Self {
            inbox: Mutex::new(Inbox::new(limits::HISTORY_QUEUE, now)),
            flushed: Mutex::new(disk.as_ref().is_none_or(Disk::is_up).then(Instant::now)),
            books: Mutex::new(Books { journal, memory, disk, settled: now, alive: now }),
            last_known: Mutex::new(last_known),
            retention,
        })
    }

    pub fn observe(&self, changes: Vec<Change>) {
        let mut inbox = self.inbox.lock();
        changes.into_iter().for_each(|change| inbox.push(change));
    }

    /// What the process before this one knew of a spoke. It is given out once.
    pub fn recall(&self, spoke: &SpokeName) -> Option<LastKnown> {
        self.last_known.lock().remove(spoke)
    }

    /// False while the state directory cannot be written.
    pub fn is_up(&self) -> bool {
        self.flushed.lock().is_some_and(|at| at.elapsed() < HUNG)
    }

    /// Starts the thread that writes, prunes and retries for as long as the process lives.
    pub fn keep(self: Arc<Self>, state: Arc<SharedState>) -> std::io::Result<()> {
        let (started, mut sweep_at) = (Instant::now(), Instant::now());
        // Readers flush for themselves, so without a file there is no hurry.
        let pause = if self.books.lock().disk.is_some() { FLUSH } else { 4 * FLUSH };
        let keep = move || {
            loop {
                thread::sleep(pause);
                self.flush().retry(&state);
                if Instant::now() >= sweep_at {
                    sweep_at = Instant::now() + (self.retention / 10).min(LONGEST_SWEEP);
                    self.flush().expire(now() - self.retention, &state);
                }
                if started.elapsed() > UNCLAIMED {
                    self.last_known.lock().clear();
                }
            }
        };
        thread::Builder::new().name("history".into()).spawn(keep).map(drop)
    }

    /// Writes what is left, and closes the file.
    pub fn close(&self) {
        let mut books = self.flush();
        let end = [Write::Alive(books.settled)];
        books.change(|store| store.write(&end));
        books.disk = None;
    }

    /// Readers do this too, so that they see every change that the rest of the API shows.
    fn flush(&self) -> MutexGuard<'_, Books> {
        let mut books = self.books.lock();
        let (notes, settled) = self.inbox.lock().take(now());
        let mut writes = books.journal.digest(notes);
        if books.disk.is_some() && settled.since(books.alive) >= ALIVE {
            books.alive = settled;
            writes.push(Write::Alive(settled));
        }
        books.settled = settled;
        if !writes.is_empty() {
            books.change(|store| store.write(&writes));
        }
        *self.flushed.lock() = books.disk.as_ref().is_none_or(Disk::is_up).then(Instant::now);
        books
    }

    /// Asks the file if there is one, and memory if that has more. The flag tells `ask` that its store is current.
    fn read<T>(&self, books: MutexGuard<'_, Books>, ask: impl Fn(&Store, bool) -> Result<T>) -> Result<Vec<T>> {
        let (file, up) = books.disk.as_ref().map_or((None, false), |disk| (disk.reader(), disk.is_up()));
        let recent = (!up).then(|| ask(&books.memory, true)).transpose()?;
        drop(books);
        let saved = file.map(|file| ask(&file.lock(), up)).transpose();
        match saved {
            Ok(saved) => Ok(saved.into_iter().chain(recent).collect()),
            Err(error) => {
                let mut books = self.books.lock();
                books.disk.iter_mut().for_each(|disk| disk.fail(&error));
                Ok(vec![ask(&books.memory, true)?])
            }
        }
    }

    /// One slice for each store that was read.
    pub async fn events(self: &Arc<Self>, query: &EventQuery, index: Index) -> Result<Vec<EventSlice>, Error> {
        let query = query.clone();
        self.blocking(move |history| {
            let books = history.flush();
            let (settled, spokes) = (Serial::at(books.settled), books.journal.spokes.clone());
            let complete = |slice: EventSlice| EventSlice {
                extent: Extent { settled, ..slice.extent },
                spokes: spokes.clone(),
                ..slice
            };
            Ok(history.read(books, |store, _| store.events(&query, index))?.into_iter().map(complete).collect())
        })
        .await
    }

    /// For each probe, whether this shard recorded that event first.
    pub async fn duplicates(self: &Arc<Self>, DuplicateCheck(probes): &DuplicateCheck) -> Result<Vec<bool>, Error> {
        let probes = probes.clone();
        self.blocking(move |history| {
            let ask = |store: &Store, _| probes.iter().map(|probe| store.has_twin(probe)).collect::<Result<Vec<_>>>();
            let answers = history.read(history.flush(), ask)?;
            Ok((0..probes.len()).map(|at| answers.iter().any(|answer| answer[at])).collect())
        })
        .await
    }

    /// One slice for each store that was read.
    pub async fn availability(self: &Arc<Self>, query: &AvailabilityQuery) -> Result<Vec<AvailabilitySlice>, Error> {
        let query = query.clone();
        self.blocking(move |history| {
            let books = history.flush();
            let (open, none) = (books.journal.open.clone(), BTreeMap::new());
            history.read(books, |store, current| store.ledger(&query, if current { &open } else { &none }))
        })
        .await
    }

    /// What the previous process knew of a spoke. It is given out once.
    pub async fn last_known(&self, spoke: &SpokeName) -> Option<LastKnown> {
        self.recall(spoke)
    }

    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let history = self.clone();
        let answer = tokio::task::spawn_blocking(move || read(&history)).await;
        answer.unwrap_or_else(|panic| Err(panic.into())).map_err(Error::Failed)
    }
}

impl Books {
    fn change(&mut self, act: impl Fn(&mut Store) -> Result<()>) {
        if let Err(error) = act(&mut self.memory) {
            tracing::error!(%error, "history could not be kept in memory");
        }
        if let Some(disk) = &mut self.disk {
            disk.write(self.settled, act);
        }
    }

    fn retry(&mut self, state: &SharedState) {
        self.disk.iter_mut().for_each(Disk::look_for_file);
        if let Some(disk) = self.disk.as_mut().filter(|disk| disk.is_due_a_retry()) {
            let views = state.snapshot().spokes.into_iter().filter_map(|spoke| Some((spoke.name, spoke.view?)));
            disk.retry(&self.memory, &views.collect::<Vec<_>>());
        }
    }

    fn expire(&mut self, cutoff: Time, state: &SharedState) {
        let held: Vec<_> = state.snapshot().spokes.into_iter().map(|spoke| spoke.name).collect();
        self.change(|store| store.expire(cutoff, &held));
    }
}
