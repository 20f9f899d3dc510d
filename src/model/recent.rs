//! Interning looks a value up in a table that all threads share. Remembering the recent ones spares most of that.

use std::{
    cell::RefCell,
    hash::{BuildHasher, Hash},
};

use foldhash::fast::FixedState;

const SLOTS: usize = 1024;
/// A longer text is not remembered, so that the memory that a thread pins stays small.
pub const LONGEST: usize = 1024;

/// The values that one thread has interned lately.
pub struct Recent<T>(RefCell<Box<[Option<T>]>>);

impl<T: Clone> Recent<T> {
    pub fn new() -> Self {
        Self(RefCell::new(vec![None; SLOTS].into()))
    }

    pub fn get_or_intern(
        &self,
        key: impl Hash,
        matches: impl FnOnce(&T) -> bool,
        intern: impl FnOnce() -> T,
    ) -> T {
        let slot = &mut self.0.borrow_mut()[FixedState::default().hash_one(key) as usize % SLOTS];
        slot.take_if(|known| !matches(known));
        slot.get_or_insert_with(intern).clone()
    }
}
