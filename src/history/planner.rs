//! Turns changes of objects' states into the intervals that they end and begin.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::BuildHasher,
};

use foldhash::{HashMap, quality::FixedState};

use super::rows::{IntervalRow, ObjectRef, Rewind, StateRow};
use crate::model::{Interval, SpokeName, Time};

pub enum IntervalChange {
    /// From this time on, the object has this state.
    Begin {
        object: ObjectRef,
        time: Time,
        created: Option<Time>,
        state: StateRow,
    },
    End(ObjectRef, Time),
    /// Ends those of all objects of the spoke but these.
    EndOthers(SpokeName, Time, BTreeSet<i64>),
}

/// The rows that some changes amount to.
#[derive(Default)]
pub struct Plan {
    /// By object and start.
    pub added: BTreeMap<(i64, Time), IntervalRow>,
    /// Stored intervals that get an end, each with its object.
    pub ended: Vec<(i64, Interval)>,
    /// The objects that had no current interval.
    pub names: BTreeSet<ObjectRef>,
}

/// Knows each object's current interval, as it is once every plan so far is stored.
#[derive(Default)]
pub struct Planner {
    current: HashMap<SpokeName, HashMap<i64, Current>>,
}

#[derive(Clone, Copy)]
struct Current {
    start: Time,
    /// A hash of the state.
    state: u64,
}

impl Planner {
    /// Notes an interval that the store has as current.
    pub fn insert(&mut self, spoke: SpokeName, object: i64, start: Time, state: &StateRow) {
        let state = digest(state);
        self.current
            .entry(spoke)
            .or_default()
            .insert(object, Current { start, state });
    }

    pub fn plan(&mut self, rewind: Option<Rewind>, changes: &[IntervalChange]) -> Plan {
        if let Some(Rewind(time)) = rewind {
            for objects in self.current.values_mut() {
                objects.retain(|_, current| current.start <= time);
            }
        }
        let mut plan = Plan::default();
        for change in changes {
            match change {
                &IntervalChange::Begin {
                    ref object,
                    time,
                    created,
                    state,
                } => {
                    self.begin(object, time, created, state, &mut plan);
                }
                IntervalChange::End(object, time) => {
                    let objects = self.current.get_mut(&object.spoke);
                    if let Some((id, current)) =
                        objects.and_then(|objects| objects.remove_entry(&object.id()))
                    {
                        plan.end(id, current, *time);
                    }
                }
                IntervalChange::EndOthers(spoke, time, present) => {
                    let mut objects = self.current.remove(spoke).unwrap_or_default();
                    for (id, current) in objects.extract_if(|id, _| !present.contains(id)) {
                        plan.end(id, current, *time);
                    }
                    if !objects.is_empty() {
                        self.current.insert(spoke.clone(), objects);
                    }
                }
            }
        }
        plan
    }

    fn begin(
        &mut self,
        name: &ObjectRef,
        time: Time,
        created: Option<Time>,
        state: StateRow,
        plan: &mut Plan,
    ) {
        let object = name.id();
        let objects = self.current.get(&name.spoke);
        let (start, created) = match objects.and_then(|objects| objects.get(&object)) {
            Some(current) if current.state == digest(&state) => return,
            Some(&current) => (plan.end(object, current, time), None),
            None => {
                plan.names.insert(name.clone());
                (time, created)
            }
        };
        // Of two changes in one millisecond, the second replaces the first.
        let created = created.or_else(|| plan.added.get(&(object, start))?.created);
        let row = IntervalRow {
            object,
            start,
            finish: None,
            created,
            state,
        };
        plan.added.insert((object, start), row);
        self.insert(name.spoke.clone(), object, start, &state);
    }
}

impl Plan {
    /// Returns the end. It is never before the start, although an earlier process may have had another clock.
    fn end(&mut self, object: i64, current: Current, time: Time) -> Time {
        let finish = time.max(current.start);
        match self.added.get_mut(&(object, current.start)) {
            Some(added) => added.finish = Some(finish),
            None => self.ended.push((object, Interval(current.start, finish))),
        }
        finish
    }
}

fn digest(state: &StateRow) -> u64 {
    FixedState::default().hash_one(state)
}
