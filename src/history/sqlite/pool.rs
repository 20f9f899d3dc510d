//! Read-only connections to the history file. In WAL mode they take no lock that the writer needs.

use std::path::Path;

use anyhow::Result;
use parking_lot::Mutex;

use super::store::Store;
use crate::limits;

/// The idle connections, or `None` once the pool is closed.
pub struct ReadPool(Mutex<Option<Vec<Store>>>);

impl ReadPool {
    /// Opens every connection at once, so that all read the same file even if it is replaced later.
    pub fn open(file: &Path) -> Result<Self> {
        let connect = |_| Store::read_only(file).and_then(|store| store.extent().map(|_| store));
        Ok(Self(Mutex::new(Some(
            (0..limits::HISTORY_READERS)
                .map(connect)
                .collect::<Result<_>>()?,
        ))))
    }

    /// Blocks while `read` runs. `None` if the pool is closed.
    pub fn with<T>(&self, read: impl FnOnce(&mut Store) -> T) -> Option<T> {
        let mut store = self.0.lock().as_mut()?.pop()?;
        let answer = read(&mut store);
        if let Some(idle) = self.0.lock().as_mut() {
            idle.push(store);
        }
        Some(answer)
    }

    /// Closing a file can block, so it is done here and not by whichever async task drops the pool last.
    pub fn close(&self) {
        let idle = self.0.lock().take();
        drop(idle);
    }
}
