//! The bounded queue between the spokes and the store. A spoke never waits for it.

use std::collections::HashSet;

use crate::{
    index::{Change, ChangeDetail, Origin},
    model::{SpokeName, Time},
};

#[derive(Debug)]
pub enum Note {
    /// A [`ChangeDetail::Contact`] comes this way only when its view is needed.
    Change(Change),
    Contact {
        spoke: SpokeName,
        time: Time,
        at: Time,
    },
    /// From here on, changes were dropped.
    Missed {
        spoke: SpokeName,
        time: Time,
    },
}

pub struct Inbox {
    notes: Vec<Note>,
    capacity: usize,
    /// No later note is dated before this, so that the order of arrival is the order of time.
    clock: Time,
    /// Spokes whose whole view was passed on, and every change since.
    in_step: HashSet<SpokeName>,
    overflowing: HashSet<SpokeName>,
}

impl Inbox {
    pub fn new(capacity: usize, now: Time) -> Self {
        Self { notes: Vec::new(), capacity, clock: now, in_step: HashSet::new(), overflowing: HashSet::new() }
    }

    pub fn push(&mut self, change: Change) {
        // The view that follows a first list stands for all of its objects.
        if change.origin == Origin::FirstList {
            return;
        }
        self.clock = self.clock.max(change.time);
        let (spoke, time) = (change.spoke.clone(), self.clock);
        let full = self.notes.len() >= self.capacity;
        match change.what {
            ChangeDetail::Released => _ = self.in_step.remove(&spoke),
            ChangeDetail::Contact { .. } if full => return,
            ChangeDetail::Contact { at, .. } if !self.in_step.insert(spoke.clone()) => {
                return self.notes.push(Note::Contact { spoke, time, at });
            }
            _ if full => {
                self.in_step.remove(&spoke);
                if self.overflowing.insert(spoke.clone()) {
                    self.notes.push(Note::Missed { spoke, time });
                }
                return;
            }
            _ => {}
        }
        self.notes.push(Note::Change(Change { time, ..change }));
    }

    /// Everything so far, and a time before which nothing more will come.
    pub fn take(&mut self, now: Time) -> (Vec<Note>, Time) {
        self.clock = self.clock.max(now);
        self.overflowing.clear();
        (std::mem::take(&mut self.notes), self.clock)
    }
}
