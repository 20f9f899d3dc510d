//! Finds an object's installs, upgrades and deletions, and how each ended.

use std::time::Duration;

use super::{Group, ObjectName, Piece, SpanState};
use crate::{
    index::{StuckAfter, recorded::RecordedCause},
    model::{Health, InternedString, Operation, Time, percentile, string_enum, version},
};

string_enum! {
    /// How an operation ended. One that is under way and in time has none.
    Outcome {
        Succeeded = "succeeded",
        /// It was deleted or given another version while it had a fault or was stuck, or it was rolled back.
        Failed = "failed",
        /// It was still under way at the end of the range, beyond `--stuck-after`.
        Stuck = "stuck",
        /// It was deleted or given another version while all was well.
        Cancelled = "cancelled",
    }
}

#[derive(Clone, Debug)]
pub struct OperationRecord {
    pub name: ObjectName,
    pub id: InternedString,
    /// The first that it matched the filter in.
    pub group: Option<Group>,
    pub operation: Operation,
    pub from: Option<InternedString>,
    pub to: Option<InternedString>,
    pub start: Time,
    pub end: Option<Time>,
    /// `None` unless it was seen under way, and seen to end.
    pub duration: Option<Duration>,
    pub outcome: Option<Outcome>,
    /// The fault that it last had, unless it succeeded.
    pub cause: Option<Box<RecordedCause>>,
}

/// The sums of some operations of one sort.
#[derive(Default)]
pub struct OperationSums {
    pub total: usize,
    by_outcome: [usize; Outcome::ALL.len()],
    /// Of those that succeeded.
    durations: Vec<Duration>,
}

impl OperationSums {
    pub fn add(&mut self, record: &OperationRecord) {
        self.total += 1;
        if let Some(outcome) = record.outcome {
            self.by_outcome[outcome as usize] += 1;
        }
        if record.outcome == Some(Outcome::Succeeded) {
            self.durations.extend(record.duration);
        }
    }

    /// Call it after the last [`Self::add`].
    pub fn sort(&mut self) {
        self.durations.sort_unstable();
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.by_outcome[outcome as usize]
    }

    pub fn in_progress(&self) -> usize {
        self.total - self.by_outcome.iter().sum::<usize>()
    }

    pub fn percentile(&self, percent: usize) -> Option<Duration> {
        percentile(&self.durations, percent)
    }
}

/// An operation that has not ended yet.
struct Running {
    record: OperationRecord,
    /// Whether `start` is the object's own timestamp.
    is_dated: bool,
    is_overdue: bool,
    /// The object's version, as it was last seen.
    version: Option<InternedString>,
}

/// The operations that matched the filter, in order.
pub fn operations(
    name: &ObjectName,
    pieces: &[Piece],
    stuck_after: &StuckAfter,
) -> Vec<OperationRecord> {
    // Nothing is known of an object whose health is unknown, and format 1 recorded no operations.
    let is_known = |state: &SpanState| {
        state
            .status
            .health
            .is_some_and(|health| health != Health::Unknown)
    };
    let mut all = Vec::new();
    let mut running = None::<Running>;
    let mut previous = None::<&Piece>;
    // If the range begins in a gap, what was last known says which operation was under way.
    let seen = pieces
        .iter()
        .enumerate()
        .filter(|&(at, piece)| piece.is_observed || at == 0)
        .map(|(_, piece)| piece);
    let seen_until = |piece: &Piece| {
        if piece.is_observed {
            piece.interval.1
        } else {
            piece.interval.0
        }
    };
    for piece in seen.filter(|piece| piece.state.is_none_or(is_known)) {
        let (last_seen, before) = previous
            .replace(piece)
            .map_or((piece.interval.0, None), |last| {
                (seen_until(last), last.state)
            });
        // An object that was made again under its name is another one.
        let after = piece
            .state
            .filter(|after| before.is_none_or(|before| is_same_object(before, after)));
        let unseen = |operation, state| OperationRecord {
            end: Some(piece.interval.0),
            outcome: Some(Outcome::Succeeded),
            ..OperationRecord::new(name, operation, state, last_seen)
        };
        let was = running.as_ref().map(|running| running.record.operation);
        if let Some(ended) =
            running.take_if(|running| after.is_none_or(|after| !running.goes_on_in(after)))
        {
            all.push(ended.end(after, piece.interval.0, last_seen == piece.interval.0));
        }
        match (before, after) {
            (Some(before), None) if was != Some(Operation::Delete) => {
                all.push(unseen(Operation::Delete, before));
            }
            (Some(before), Some(after))
                if was.or(after.status.operation).is_none() && has_new_version(before, after) =>
            {
                all.push(OperationRecord {
                    from: before.version(),
                    ..unseen(Operation::Upgrade, after)
                });
            }
            _ => {}
        }
        if let Some((state, operation)) = piece
            .state
            .and_then(|state| Some((state, state.status.operation?)))
        {
            let record = || OperationRecord::new(name, operation, state, piece.interval.0);
            let running = running.get_or_insert_with(|| Running {
                record: record(),
                is_dated: false,
                is_overdue: false,
                version: None,
            });
            running.update(state, seen_until(piece), stuck_after);
        }
    }
    all.extend(running.map(|running| OperationRecord {
        outcome: running.is_overdue.then_some(Outcome::Stuck),
        ..running.record
    }));
    all.retain(|record| record.group.is_some());
    all
}

fn is_same_object(before: &SpanState, after: &SpanState) -> bool {
    let is_deleting = |state: &SpanState| state.status.operation == Some(Operation::Delete);
    (before.id.is_empty() || after.id.is_empty() || before.id == after.id)
        && (!is_deleting(before) || is_deleting(after))
}

fn has_new_version(before: &SpanState, after: &SpanState) -> bool {
    before
        .version()
        .zip(after.version())
        .is_some_and(|(before, after)| before != after)
}

impl SpanState {
    fn version(&self) -> Option<InternedString> {
        self.versions.as_ref()?.0.present()
    }

    fn target(&self) -> Option<InternedString> {
        self.versions.as_ref()?.1.present()
    }
}

impl OperationRecord {
    fn new(name: &ObjectName, operation: Operation, state: &SpanState, start: Time) -> Self {
        let (from, to) = match operation {
            Operation::Provision => (None, state.target()),
            Operation::Upgrade => (state.status.upgrade_from.clone(), state.target()),
            Operation::Delete => (state.version(), None),
        };
        let name = name.clone();
        let id = state.id.clone();
        let group = state.group.clone();
        Self {
            name,
            id,
            group,
            operation,
            from,
            to,
            start,
            end: None,
            duration: None,
            outcome: None,
            cause: None,
        }
    }
}

impl Running {
    /// A digest may turn out to be any version.
    fn has_target_of(&self, state: &SpanState) -> bool {
        let targets = [self.record.to.clone(), state.target()];
        targets[0] == targets[1]
            || targets
                .iter()
                .flatten()
                .any(|target| version::is_digest(target))
    }

    fn goes_on_in(&self, state: &SpanState) -> bool {
        let operation = self.record.operation;
        state.status.operation == Some(operation)
            && (operation != Operation::Upgrade || self.has_target_of(state))
    }

    fn update(&mut self, state: &SpanState, until: Time, stuck_after: &StuckAfter) {
        let record = &mut self.record;
        if let Some(since) = state
            .since
            .filter(|&since| !self.is_dated || since < record.start)
        {
            record.start = since;
            self.is_dated = true;
        }
        if record.operation != Operation::Delete {
            record.to = state
                .target()
                .filter(|target| !version::is_digest(target))
                .or(record.to.take());
        }
        record.id = state.id.clone();
        self.version = state.version();
        record.group = record.group.take().or_else(|| state.group.clone());
        record.cause = state.status.cause.clone().map(Box::new);
        let is_held = state.status.paused && record.operation != Operation::Delete;
        self.is_overdue = !is_held && until.since(record.start) >= stuck_after.of(record.operation);
    }

    /// `next` is the same object, as it was next seen at `time`.
    fn end(self, next: Option<&SpanState>, time: Time, is_seen: bool) -> OperationRecord {
        let next = next.filter(|next| next.status.operation != Some(Operation::Delete));
        let OperationRecord {
            operation,
            start,
            from,
            to,
            cause,
            ..
        } = &self.record;
        let has_succeeded = match operation {
            Operation::Delete => true,
            Operation::Provision => next.is_some(),
            // The next upgrade may have begun before this one was seen to end.
            Operation::Upgrade => next.is_some_and(|next| match next.status.operation {
                None => {
                    self.has_target_of(next) && (next.version() != *from || next.target() == *to)
                }
                // A rollback has its target as its version all along, which shows nothing.
                Some(_) => !is_seen && next.version() == *to && self.version != *to,
            }),
        };
        let next_target = next.and_then(SpanState::target);
        let is_rolled_back = to
            .as_ref()
            .zip(next_target.as_ref())
            .is_some_and(|(to, next)| version::is_downgrade(to, next));
        let outcome = if has_succeeded {
            Outcome::Succeeded
        } else if cause.is_some() || self.is_overdue || is_rolled_back {
            Outcome::Failed
        } else {
            Outcome::Cancelled
        };
        let cause = cause.clone().filter(|_| outcome == Outcome::Failed);
        // A digest's version shows once the upgrade has succeeded.
        let resolved =
            next_target.filter(|_| has_succeeded && to.as_deref().is_some_and(version::is_digest));
        let to = resolved.or_else(|| to.clone());
        let duration = is_seen.then(|| time.since(*start));
        OperationRecord {
            to,
            end: Some(time),
            duration,
            outcome: Some(outcome),
            cause,
            ..self.record
        }
    }
}
