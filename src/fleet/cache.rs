//! Keeps what was costly to compute for its reader's next request, while no other reader needs the memory.

use std::{
    hash::Hash,
    sync::{Arc, Weak},
    time::Duration,
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::budget::Share;

/// An entry that was used this recently is in use, as between two pages. It is not dropped for another reader.
pub const IN_USE_FOR: Duration = Duration::from_secs(2);
/// How much longer an entry stays if no reader lacks room.
pub const IDLE_FOR: Duration = Duration::from_secs(30);

/// A value lives for as long as a reader has it, and for a while after [`Self::keep`].
pub struct Cache<K, V> {
    /// The share that pays for the values.
    share: Share,
    entries: Mutex<HashMap<K, Entry<V>>>,
}

struct Entry<V> {
    value: Weak<V>,
    /// The task that owns the value between requests.
    _keeper: Option<AbortOnDropHandle<()>>,
}

impl<K: Eq + Hash, V: Send + Sync + 'static> Cache<K, V> {
    pub fn new(share: Share) -> Self {
        Self {
            share,
            entries: Mutex::default(),
        }
    }

    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.entries.lock().get(key)?.value.upgrade()
    }

    /// The value that other readers have, or else a new one that they will get too.
    pub fn get_or_default(&self, key: K) -> Arc<V>
    where
        V: Default,
    {
        let mut entries = self.entries.lock();
        if let Some(value) = entries.get(&key).and_then(|entry| entry.value.upgrade()) {
            return value;
        }
        let value = Arc::default();
        insert(&mut entries, key, Arc::downgrade(&value), None);
        value
    }

    /// Call it at each use.
    pub fn keep(&self, key: K, value: Arc<V>) {
        let share = self.share.clone();
        let weak = Arc::downgrade(&value);
        let keeper = tokio::spawn(async move {
            sleep(IN_USE_FOR).await;
            _ = timeout(IDLE_FOR, share.pressure()).await;
            drop(value);
        });
        let keeper = Some(AbortOnDropHandle::new(keeper));
        insert(&mut self.entries.lock(), key, weak, keeper);
    }
}

fn insert<K: Eq + Hash, V>(
    entries: &mut HashMap<K, Entry<V>>,
    key: K,
    value: Weak<V>,
    _keeper: Option<AbortOnDropHandle<()>>,
) {
    entries.retain(|_, entry| entry.value.strong_count() > 0);
    entries.insert(key, Entry { value, _keeper });
}
