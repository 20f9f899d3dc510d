//! The bounded queue between the spokes and the writer. A spoke never waits for room in it.

use std::collections::{HashMap, VecDeque};

use crate::{
    index::{Change, ChangeDetail, Origin, View},
    model::{Kind, SpokeName, Time},
};

#[derive(Debug)]
#[allow(
    clippy::large_enum_variant,
    reason = "in a long queue nearly every message is a change"
)]
pub enum QueueMessage {
    /// A [`ChangeDetail::Contact`] is queued whole only when the stores need its view.
    Change(Change),
    /// A contact without its view.
    Contact {
        spoke: SpokeName,
        time: Time,
        at: Time,
    },
    /// Changes of the spoke were not recorded between two times, as far as those are known.
    Dropped {
        spoke: SpokeName,
        time: Time,
        from: Option<Time>,
        to: Option<Time>,
        why: &'static str,
    },
}

impl QueueMessage {
    fn time(&self) -> Time {
        let (Self::Change(Change { time, .. })
        | Self::Contact { time, .. }
        | Self::Dropped { time, .. }) = self;
        *time
    }

    /// About how many objects the writer has to write for it.
    fn cost(&self) -> usize {
        match self {
            Self::Change(Change {
                what: ChangeDetail::Contact { view, .. },
                ..
            }) => 1 + object_count(view),
            _ => 1,
        }
    }
}

/// A point in the stream of messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueOffset {
    /// How many messages came before this point.
    messages: u64,
    /// No message after this point is dated earlier.
    pub time: Time,
}

pub struct ChangeQueue {
    messages: VecDeque<QueueMessage>,
    taken: u64,
    /// The capacity for an empty fleet. Each object adds [`Self::PER_OBJECT`].
    base_capacity: usize,
    objects: usize,
    spokes: HashMap<SpokeName, QueuedSpoke>,
    /// No later message is dated before this, so that the order of arrival is the order of time.
    clock: Time,
    /// The writer has no room, so the queue counts as full.
    is_paused: bool,
}

#[derive(Default)]
struct QueuedSpoke {
    objects: usize,
    /// The spoke's whole view was queued, and so was every change since.
    synced: bool,
    /// The spoke's latest change was dropped.
    dropping: bool,
}

impl ChangeQueue {
    /// A change to every object at once must fit, and so must the change that undoes it.
    const PER_OBJECT: usize = 2;

    pub fn new(base_capacity: usize, now: Time) -> Self {
        Self {
            messages: VecDeque::new(),
            taken: 0,
            base_capacity,
            objects: 0,
            spokes: HashMap::new(),
            clock: now,
            is_paused: false,
        }
    }

    pub fn len(&self) -> usize {
        self.messages.len()
    }

    /// Makes room for the changes of a spoke with this many objects.
    pub fn size_for(&mut self, spoke: &SpokeName, objects: usize) {
        let counted = &mut self.spokes.entry(spoke.clone()).or_default().objects;
        self.objects = self.objects - std::mem::replace(counted, objects) + objects;
    }

    pub fn push(&mut self, change: Change) {
        // The view that follows a first list stands for all of its objects.
        if change.origin == Origin::FirstList {
            return;
        }
        self.clock = self.clock.max(change.time);
        let spoke = change.spoke.clone();
        let time = self.clock;
        match &change.what {
            ChangeDetail::Contact { view, .. } => self.size_for(&spoke, object_count(view)),
            ChangeDetail::Released => {
                self.objects -= self
                    .spokes
                    .remove(&spoke)
                    .map_or(0, |released| released.objects);
                return self
                    .messages
                    .push_back(QueueMessage::Change(Change { time, ..change }));
            }
            _ => {}
        }
        let full =
            self.is_paused || self.len() >= self.base_capacity + Self::PER_OBJECT * self.objects;
        let state = self.spokes.entry(spoke.clone()).or_default();
        let message = match change.what {
            // The next contact proves the same and more.
            ChangeDetail::Contact { .. } if full => return,
            ChangeDetail::Contact { at, .. } if state.synced => {
                QueueMessage::Contact { spoke, time, at }
            }
            _ if full && state.dropping => return,
            _ if full => {
                state.synced = false;
                let why = if self.is_paused {
                    "the database was unavailable for longer than --database-buffer lasts, and changes were dropped"
                } else {
                    "changes came faster than they could be recorded, and some were dropped"
                };
                QueueMessage::Dropped {
                    spoke,
                    time,
                    from: Some(time),
                    to: None,
                    why,
                }
            }
            _ => {
                state.synced |= matches!(change.what, ChangeDetail::Contact { .. });
                QueueMessage::Change(Change { time, ..change })
            }
        };
        state.dropping = full;
        self.messages.push_back(message);
    }

    /// Drops changes until [`Self::resume`]. False if it does so already.
    pub fn pause(&mut self) -> bool {
        !std::mem::replace(&mut self.is_paused, true)
    }

    /// Gives the gaps of the pause their end.
    pub fn resume(&mut self, now: Time) {
        if std::mem::take(&mut self.is_paused) {
            for message in &mut self.messages {
                if let QueueMessage::Dropped { to, .. } = message {
                    to.get_or_insert(now);
                }
            }
        }
    }

    /// What was written from `since` on is lost. Each spoke gets a gap, and its next contact brings its whole view.
    pub fn start_again(&mut self, since: Time, now: Time) {
        self.resume(now);
        let time = self.end(now).time;
        let why = "the database lost what was written in this time, as after a restore";
        for (spoke, state) in &mut self.spokes {
            state.synced = false;
            self.messages.push_back(QueueMessage::Dropped {
                spoke: spoke.clone(),
                time,
                from: Some(since),
                to: Some(time),
                why,
            });
        }
    }

    /// Call this before a first list that could not be compared with the last known objects.
    pub fn start_unrestored(&mut self, spoke: &SpokeName, now: Time) {
        let time = self.end(now).time;
        let why = "the shard took the spoke on while the database was unavailable, so changes in this time made no events";
        self.messages.push_back(QueueMessage::Dropped {
            spoke: spoke.clone(),
            time,
            from: None,
            to: Some(time),
            why,
        });
    }

    /// The point after everything that has been pushed.
    pub fn end(&mut self, now: Time) -> QueueOffset {
        self.clock = self.clock.max(now);
        QueueOffset {
            messages: self.taken + self.len() as u64,
            time: self.clock,
        }
    }

    /// The oldest messages, until they cost `budget`, and the point after them.
    pub fn take(&mut self, mut budget: usize, now: Time) -> (Vec<QueueMessage>, QueueOffset) {
        let mut batch = Vec::new();
        while let Some(message) = self.messages.pop_front_if(|_| budget > 0) {
            budget = budget.saturating_sub(message.cost());
            batch.push(message);
        }
        self.taken += batch.len() as u64;
        let waiting = self.messages.front().map(|next| QueueOffset {
            messages: self.taken,
            time: next.time(),
        });
        if waiting.is_none() {
            // Give back the memory of a burst.
            self.messages = VecDeque::new();
        }
        (batch, waiting.unwrap_or_else(|| self.end(now)))
    }
}

fn object_count(view: &View) -> usize {
    Kind::ALL
        .into_iter()
        .map(|kind| view.entries[kind].len())
        .sum()
}

#[cfg(test)]
mod tests;
