//! The queue between the spokes and the writer. It is bounded in bytes, and a spoke never waits for room in it.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use crate::{
    index::{Change, ChangeDetail, Entry, Origin, View},
    model::{Kind, Moment, Object, SpokeName, Time},
};

/// The clock has stepped if it moves this much more or less than the monotonic one.
pub const CLOCK_STEP: Duration = Duration::from_secs(1);
/// What a change keeps in memory, beside text: its message, and the state that it replaces.
pub const CHANGE_BYTES: usize =
    size_of::<QueueMessage>() + size_of::<Entry>() + size_of::<Object>();

#[derive(Debug)]
#[allow(
    clippy::large_enum_variant,
    reason = "in a long queue nearly every message is a change"
)]
pub enum QueueMessage {
    /// A [`ChangeDetail::Contact`] is queued whole only when the store needs its view.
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
    /// The clock was set back to this time.
    ClockSetBack(Time),
}

impl QueueMessage {
    fn time(&self) -> Time {
        let (Self::Change(Change { time, .. })
        | Self::Contact { time, .. }
        | Self::Dropped { time, .. }
        | Self::ClockSetBack(time)) = self;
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

    /// The memory that only the queue holds. An object's new state is in the index, until the next change replaces it.
    fn bytes(&self) -> usize {
        match self {
            Self::Change(Change {
                what:
                    ChangeDetail::Object {
                        before: Some(before),
                        after,
                    },
                ..
            }) => {
                let after = after.as_ref().map(|after| &*after.object);
                CHANGE_BYTES + replaced_text_bytes(&before.object, after)
            }
            _ => CHANGE_BYTES,
        }
    }
}

/// A point in the stream of messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueOffset {
    /// How many messages came before this point.
    messages: u64,
    /// No message after this point is dated earlier, unless the clock is set back.
    pub time: Time,
}

impl QueueOffset {
    /// A point at this time that is beyond no message.
    pub fn dated_back(self) -> Self {
        Self {
            messages: 0,
            ..self
        }
    }
}

pub struct ChangeQueue {
    /// Each with its size.
    messages: VecDeque<(QueueMessage, usize)>,
    bytes: usize,
    taken: u64,
    /// The capacity for an empty fleet, in bytes. Each object adds room for one change.
    base_capacity: usize,
    objects: usize,
    spokes: HashMap<SpokeName, QueuedSpoke>,
    /// No later message is dated before this, so that the order of arrival is the order of time.
    latest: Time,
    /// The last reading of the clocks. No message is dated after it.
    now: Moment,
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
    pub fn new(base_capacity: usize, now: Moment) -> Self {
        Self {
            messages: VecDeque::new(),
            bytes: 0,
            taken: 0,
            base_capacity,
            objects: 0,
            spokes: HashMap::new(),
            latest: now.time,
            now,
            is_paused: false,
        }
    }

    pub fn len(&self) -> usize {
        self.messages.len()
    }

    pub fn is_half_full(&self) -> bool {
        self.bytes >= self.capacity() / 2
    }

    fn capacity(&self) -> usize {
        self.base_capacity + self.objects * CHANGE_BYTES
    }

    /// Makes room for the changes of a spoke with this many objects.
    pub fn size_for(&mut self, spoke: &SpokeName, objects: usize) {
        let counted = &mut self.spokes.entry(spoke.clone()).or_default().objects;
        self.objects = self.objects - std::mem::replace(counted, objects) + objects;
    }

    /// Gives the queue the time. A step of the clock costs each spoke a gap.
    pub fn tick(&mut self, now: Moment) {
        let expected = self.now.time + now.since(self.now);
        self.now = now;
        if now.time.since(expected) > CLOCK_STEP {
            let why = "the clock was set forward, so this time was not observed";
            self.start_again(expected, why);
        } else if expected.since(now.time) > CLOCK_STEP {
            self.rewind();
        }
    }

    fn rewind(&mut self) {
        self.latest = self.now.time;
        self.append(QueueMessage::ClockSetBack(self.latest));
        let why = "the clock was set back, so the events that it had dated later are dated here";
        self.start_again(self.latest, why);
    }

    pub fn push(&mut self, change: Change) {
        // The view that follows a first list stands for all of its objects.
        if change.origin == Origin::FirstList {
            return;
        }
        let change = self.dated(change);
        let spoke = change.spoke.clone();
        let time = change.time;
        match &change.what {
            ChangeDetail::Contact { view, .. } => self.size_for(&spoke, object_count(view)),
            ChangeDetail::Released => {
                self.objects -= self
                    .spokes
                    .remove(&spoke)
                    .map_or(0, |released| released.objects);
                return self.append(QueueMessage::Change(change));
            }
            _ => {}
        }
        let is_full = self.is_paused || self.bytes >= self.capacity();
        let state = self.spokes.entry(spoke.clone()).or_default();
        let message = match change.what {
            // The next contact proves the same and more.
            ChangeDetail::Contact { .. } if is_full => return,
            ChangeDetail::Contact { at, .. } if state.synced => {
                QueueMessage::Contact { spoke, time, at }
            }
            _ if is_full && state.dropping => return,
            _ if is_full => {
                state.synced = false;
                let why = if self.is_paused {
                    "history could not be saved for longer than --database-buffer lasts, and changes were dropped"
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
                QueueMessage::Change(change)
            }
        };
        state.dropping = is_full;
        self.append(message);
    }

    /// A spoke may have read the clock before another's change, or before the clock was set back.
    fn dated(&mut self, mut change: Change) -> Change {
        self.latest = self.latest.max(change.time.min(self.now.time));
        change.time = self.latest;
        change.last_contact = change.last_contact.map(|contact| contact.min(self.latest));
        if let ChangeDetail::Contact { at, .. } = &mut change.what {
            *at = self.latest.min(*at);
        }
        change
    }

    fn append(&mut self, message: QueueMessage) {
        let bytes = message.bytes();
        self.bytes += bytes;
        self.messages.push_back((message, bytes));
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    /// Drops changes until [`Self::resume`].
    pub fn pause(&mut self) {
        self.is_paused = true;
    }

    /// Gives the gaps of the pause their end.
    pub fn resume(&mut self) {
        if std::mem::take(&mut self.is_paused) {
            for (message, _) in &mut self.messages {
                if let QueueMessage::Dropped { to, .. } = message {
                    to.get_or_insert(self.now.time);
                }
            }
        }
    }

    /// What was written from `since` on is lost.
    pub fn lose(&mut self, since: Time) {
        self.resume();
        let why = "what was written in this time has been lost, as after a restore";
        self.start_again(since, why);
    }

    /// Each spoke gets a gap from `since` until now, and its next contact brings its whole view.
    fn start_again(&mut self, since: Time, why: &'static str) {
        let time = self.end().time;
        let mut gaps = Vec::new();
        for (spoke, state) in &mut self.spokes {
            // One that is not synced has not been listed yet, or has a gap that goes on.
            if std::mem::take(&mut state.synced) || state.dropping {
                gaps.push(QueueMessage::Dropped {
                    spoke: spoke.clone(),
                    time,
                    from: Some(since),
                    to: Some(time),
                    why,
                });
            }
        }
        for gap in gaps {
            self.append(gap);
        }
    }

    /// Call this before a first list that could not be compared with the last known objects.
    pub fn start_unrestored(&mut self, spoke: &SpokeName, listed: Time) {
        self.latest = self.latest.max(listed.min(self.now.time));
        self.append(QueueMessage::Dropped {
            spoke: spoke.clone(),
            time: self.latest,
            from: None,
            to: Some(self.latest),
            why: "the shard took the spoke on while its history was unavailable, so changes in this time made no events",
        });
    }

    /// The point after everything that has been pushed.
    pub fn end(&mut self) -> QueueOffset {
        self.latest = self.latest.max(self.now.time);
        QueueOffset {
            messages: self.taken + self.len() as u64,
            time: self.latest,
        }
    }

    /// The oldest messages, until they cost `budget`, and the point after them.
    pub fn take(&mut self, mut budget: usize) -> (Vec<QueueMessage>, QueueOffset) {
        let mut batch = Vec::new();
        while let Some((message, bytes)) = self.messages.pop_front_if(|_| budget > 0) {
            budget = budget.saturating_sub(message.cost());
            self.bytes -= bytes;
            batch.push(message);
        }
        self.taken += batch.len() as u64;
        if let Some((next, _)) = self.messages.front() {
            return (
                batch,
                QueueOffset {
                    messages: self.taken,
                    time: next.time(),
                },
            );
        }
        // Give back the memory of a burst.
        self.messages = VecDeque::new();
        (batch, self.end())
    }
}

fn object_count(view: &View) -> usize {
    Kind::ALL
        .into_iter()
        .map(|kind| view.entries[kind].len())
        .sum()
}

/// The text that `before` has and `after` does not share.
fn replaced_text_bytes(before: &Object, after: Option<&Object>) -> usize {
    let labels = if after.is_some_and(|after| after.labels == before.labels) {
        0
    } else {
        before
            .labels
            .iter()
            .map(|(key, value)| key.len() + value.len())
            .sum()
    };
    let Some(after) = after else {
        return labels + before.conditions.bytes();
    };
    let replaced = before
        .conditions
        .beside(&after.conditions)
        .filter(|(old, new)| {
            new.is_none_or(|new| {
                (new.status, new.reason, new.message) != (old.status, old.reason, old.message)
            })
        });
    let conditions = replaced
        .map(|(old, _)| old.type_.len() + old.status.len() + old.reason.len() + old.message.len());
    labels + conditions.sum::<usize>()
}

#[cfg(test)]
mod tests;
