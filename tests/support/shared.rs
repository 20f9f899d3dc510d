//! Servers that are too slow to start for each test.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// A value for all the tests that run at the same time. Unlike a plain `static`, it is dropped when the last one ends.
pub struct Shared<T>(Mutex<Weak<T>>);

impl<T> Shared<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Weak::new()))
    }

    pub fn get_or_start(&self, start: impl FnOnce() -> T) -> Arc<T> {
        let mut shared = self.0.lock();
        shared.upgrade().unwrap_or_else(|| {
            let value = Arc::new(start());
            *shared = Arc::downgrade(&value);
            value
        })
    }
}
