//! Turns changes of objects' states into the intervals that they end and begin. No I/O and no clock.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::BuildHasher,
};

use foldhash::quality::FixedState;
use imbl::OrdMap;

use crate::{
    history::rows::{IntervalRow, Rows, StateRow, object_id},
    model::{Interval, Key, Kind, SpokeName, Time},
};

pub struct NewState {
    pub kind: Kind,
    pub key: Key,
    pub created: Option<Time>,
    pub state: StateRow,
}

pub enum IntervalChange {
    Begin(SpokeName, Time, NewState),
    End(SpokeName, Time, i64),
    /// Ends those of all objects of the spoke but these.
    EndOthers(SpokeName, Time, BTreeSet<i64>),
}

/// The start of each object's current interval in the database, and a hash of its state. A clone costs nothing.
#[derive(Clone, Default)]
pub struct CurrentIntervals(OrdMap<(SpokeName, i64), (Time, u64)>);

/// Stored intervals that get an end, each with its object.
pub type EndedIntervals = Vec<(i64, Interval)>;

#[derive(Default)]
struct Plan {
    added: BTreeMap<(i64, Time), IntervalRow>,
    ended: EndedIntervals,
}

impl CurrentIntervals {
    pub fn insert(&mut self, spoke: SpokeName, object: i64, start: Time, state: &StateRow) {
        self.0.insert((spoke, object), (start, digest(state)));
    }

    pub fn spokes(&self) -> BTreeSet<SpokeName> {
        self.0.keys().map(|(spoke, _)| spoke.clone()).collect()
    }

    /// Adds the new intervals and names to `rows`, and takes out the documents that those do not need.
    pub fn apply(&mut self, changes: &[IntervalChange], rows: &mut Rows) -> EndedIntervals {
        let mut plan = Plan::default();
        for change in changes {
            match change {
                IntervalChange::Begin(spoke, time, new) => {
                    self.begin(spoke, *time, new, &mut plan, rows)
                }
                IntervalChange::End(spoke, time, object) => {
                    _ = self.end(spoke, *object, *time, &mut plan)
                }
                IntervalChange::EndOthers(spoke, time, present) => {
                    let current = self.0.range((spoke.clone(), 0)..=(spoke.clone(), i64::MAX));
                    for object in current
                        .map(|((_, it), _)| *it)
                        .filter(|it| !present.contains(it))
                        .collect::<Vec<_>>()
                    {
                        self.end(spoke, object, *time, &mut plan);
                    }
                }
            }
        }
        rows.intervals.extend(plan.added.into_values());
        let needed: BTreeSet<_> = rows
            .intervals
            .iter()
            .flat_map(|row| row.state.documents)
            .collect();
        rows.documents.retain(|id, _| needed.contains(id));
        plan.ended
    }

    fn begin(
        &mut self,
        spoke: &SpokeName,
        time: Time,
        new: &NewState,
        plan: &mut Plan,
        rows: &mut Rows,
    ) {
        let object = object_id(new.kind, spoke, &new.key);
        if self
            .0
            .get(&(spoke.clone(), object))
            .is_some_and(|&(_, state)| state == digest(&new.state))
        {
            return;
        }
        let (start, created) = match self.end(spoke, object, time, plan) {
            Some(finish) => (finish, None),
            None => {
                rows.names
                    .insert(object, (new.kind, spoke.clone(), new.key.clone()));
                (time, new.created)
            }
        };
        // Of two changes in one millisecond, the second replaces the first.
        let created = created.or_else(|| plan.added.get(&(object, start))?.created);
        plan.added.insert(
            (object, start),
            IntervalRow {
                object,
                start,
                finish: None,
                created,
                state: new.state,
            },
        );
        self.insert(spoke.clone(), object, start, &new.state);
    }

    /// Returns the end, which is never before the start, although an earlier process may have had another clock.
    fn end(&mut self, spoke: &SpokeName, object: i64, time: Time, plan: &mut Plan) -> Option<Time> {
        let (start, _) = self.0.remove(&(spoke.clone(), object))?;
        let finish = time.max(start);
        match plan.added.get_mut(&(object, start)) {
            Some(added) => added.finish = Some(finish),
            None => plan.ended.push((object, Interval(start, finish))),
        }
        Some(finish)
    }
}

fn digest(state: &StateRow) -> u64 {
    FixedState::default().hash_one(state)
}
