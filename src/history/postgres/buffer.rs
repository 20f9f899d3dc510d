//! The writes that wait for the database, in batches of one transaction each. No I/O and no clock.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use anyhow::Result;

use super::intervals::{IntervalChange, NewState};
use crate::{
    history::{
        EventRecord,
        journal::Write,
        object,
        rows::{Document, ObjectRow, ObservedRow, Rows, StateRow, object_id},
    },
    index::{Entry, View},
    model::{Kind, SpokeName, Time},
};

/// About how many rows go into one transaction.
const BATCH_ROWS: usize = 4096;
/// What a row takes in memory, beside its text.
const ROW_BYTES: usize = size_of::<EventRecord>();

type ObjectId = (SpokeName, i64);

pub struct Batch {
    pub number: i64,
    /// No later batch has anything from before this time.
    pub through: Time,
    pub interval_changes: Vec<IntervalChange>,
    /// The spokes that were listed, each with all its objects, and those that were released.
    pub spokes: BTreeMap<SpokeName, Option<Vec<i64>>>,
    events: Vec<(EventRecord, bool)>,
    observed: BTreeMap<(SpokeName, Time), ObservedRow>,
    spoke_attributes: Vec<(SpokeName, Time, String)>,
    documents: BTreeMap<i64, String>,
    text_bytes: usize,
    /// It has been sent, and may have been committed, so nothing can be added.
    is_sealed: bool,
}

impl Batch {
    fn new(number: i64, through: Time) -> Self {
        let (interval_changes, spokes, events, observed, spoke_attributes, documents) =
            Default::default();
        Self {
            number,
            through,
            interval_changes,
            spokes,
            events,
            observed,
            spoke_attributes,
            documents,
            text_bytes: 0,
            is_sealed: false,
        }
    }

    fn rows(&self) -> usize {
        self.events.len()
            + self.interval_changes.len()
            + self.observed.len()
            + self.spoke_attributes.len()
    }

    fn add_state(&mut self, spoke: &SpokeName, time: Time, entry: &Entry) -> Result<()> {
        let (state, documents) = StateRow::of(entry)?;
        for Document(id, json) in documents {
            self.documents.entry(id).or_insert_with(|| {
                self.text_bytes += json.len();
                json
            });
        }
        let kind = entry.object.kind();
        let key = entry.object.key.clone();
        let created = entry.object.created;
        self.interval_changes.push(IntervalChange::Begin(
            spoke.clone(),
            time,
            NewState {
                kind,
                key,
                created,
                state,
            },
        ));
        Ok(())
    }
}

#[derive(Default)]
pub struct Buffer {
    batches: VecDeque<Batch>,
    /// The number of the last batch that was committed.
    pub committed: i64,
    /// Only the latest state of each object waits, with the batch that it belongs to. The index holds that state anyway.
    objects: BTreeMap<ObjectId, (i64, Option<Arc<Entry>>)>,
    /// The spokes that have been listed since this shard took them on.
    listed: BTreeSet<SpokeName>,
}

impl Buffer {
    pub fn bytes(&self) -> usize {
        self.batches
            .iter()
            .map(|batch| batch.rows() * ROW_BYTES + batch.text_bytes)
            .sum()
    }

    pub fn batch_count(&self) -> usize {
        self.batches.len()
    }

    /// All of `writes` go into one batch.
    pub fn add(&mut self, writes: Vec<Write>, through: Time) -> Result<()> {
        let number = self
            .batches
            .back()
            .map_or(self.committed, |last| last.number)
            + 1;
        let open = self
            .batches
            .pop_back_if(|last| !last.is_sealed && last.rows() < BATCH_ROWS);
        let mut batch = Batch {
            through,
            ..open.unwrap_or_else(|| Batch::new(number, through))
        };
        let outcome = writes
            .into_iter()
            .try_for_each(|write| self.apply(write, &mut batch));
        self.batches.push_back(batch);
        outcome
    }

    fn apply(&mut self, write: Write, batch: &mut Batch) -> Result<()> {
        match write {
            Write::Event(record) => {
                batch.text_bytes += record
                    .event
                    .message
                    .as_ref()
                    .map_or(0, |message| message.len());
                let is_first_list = record
                    .event
                    .spoke
                    .as_ref()
                    .is_some_and(|spoke| !self.listed.contains(spoke));
                batch.events.push((*record, is_first_list));
            }
            Write::Observing(spoke, proven) => {
                batch.observed.insert(
                    (spoke.clone(), proven.0),
                    ObservedRow {
                        spoke,
                        proven,
                        finish: None,
                    },
                );
            }
            Write::Observed(spoke, proven) => {
                batch.observed.insert(
                    (spoke.clone(), proven.0),
                    ObservedRow {
                        spoke,
                        proven,
                        finish: Some(proven.1),
                    },
                );
            }
            Write::State(spoke, time, _, Some(entry)) => batch.add_state(&spoke, time, &entry)?,
            Write::State(spoke, time, object, None) => {
                let object = object_id(object.kind(), &spoke, &object.key);
                batch
                    .interval_changes
                    .push(IntervalChange::End(spoke, time, object));
            }
            Write::SpokeAttributes(spoke, time, attributes) => {
                batch
                    .spoke_attributes
                    .push((spoke, time, serde_json::to_string(&attributes)?));
            }
            Write::Object(spoke, object, entry) => {
                let object = object_id(object.kind(), &spoke, &object.key);
                self.objects.insert((spoke, object), (batch.number, entry));
            }
            Write::View(spoke, time, view) => {
                self.replace_objects(spoke, time, Some(&view), batch)?
            }
            Write::Release(spoke, time) => self.replace_objects(spoke, time, None, batch)?,
            // The batch's own time says the first, and only the latest incident store is written.
            Write::Alive(_) | Write::Incidents(_) => {}
        }
        Ok(())
    }

    /// With no view, the spoke is released.
    fn replace_objects(
        &mut self,
        spoke: SpokeName,
        time: Time,
        view: Option<&View>,
        batch: &mut Batch,
    ) -> Result<()> {
        self.objects
            .extract_if((spoke.clone(), 0)..=(spoke.clone(), i64::MAX), |_, _| true)
            .for_each(drop);
        let mut present = Vec::new();
        for entry in view
            .iter()
            .flat_map(|view| Kind::ALL.map(|kind| view.entries[kind].values()))
            .flatten()
        {
            let object = object_id(entry.object.kind(), &spoke, &entry.object.key);
            batch.add_state(&spoke, time, entry)?;
            self.objects
                .insert((spoke.clone(), object), (batch.number, Some(entry.clone())));
            present.push(object);
        }
        batch.interval_changes.push(IntervalChange::EndOthers(
            spoke.clone(),
            time,
            present.iter().copied().collect(),
        ));
        batch.spokes.insert(spoke.clone(), view.map(|_| present));
        match view {
            Some(_) => self.listed.insert(spoke),
            None => self.listed.remove(&spoke),
        };
        Ok(())
    }

    /// The oldest batch, its rows apart from the intervals, and the last known objects that it deletes.
    pub fn next_batch(&mut self) -> Result<Option<(&Batch, Rows, Vec<ObjectId>)>> {
        let Some(batch) = self.batches.front_mut() else {
            return Ok(None);
        };
        batch.is_sealed = true;
        let mut rows = Rows {
            events: batch.events.clone(),
            spokes: batch
                .spokes
                .iter()
                .map(|(spoke, objects)| (spoke.clone(), objects.is_some()))
                .collect(),
            observed: batch.observed.values().cloned().collect(),
            spoke_attributes: batch.spoke_attributes.clone(),
            documents: batch.documents.clone(),
            ..Rows::default()
        };
        let mut deleted = Vec::new();
        for ((spoke, object), (_, entry)) in self
            .objects
            .iter()
            .filter(|(_, (number, _))| *number == batch.number)
        {
            let spoke = spoke.clone();
            let object = *object;
            match entry {
                Some(entry) => {
                    rows.objects.push(ObjectRow {
                        spoke,
                        object,
                        key: entry.object.key.clone(),
                        state: object::encode(entry)?,
                    });
                }
                None => deleted.push((spoke, object)),
            }
        }
        Ok(Some((batch, rows, deleted)))
    }

    /// The oldest batch has been committed. Returns how far it reaches.
    pub fn acknowledge(&mut self) -> Option<Time> {
        let batch = self.batches.pop_front()?;
        self.objects.retain(|_, (number, _)| *number > batch.number);
        self.committed = batch.number;
        Some(batch.through)
    }

    /// Everything else builds on earlier batches, and is wrong without them.
    pub fn keep_only_events(&mut self) {
        self.objects.clear();
        for batch in &mut self.batches {
            *batch = Batch {
                events: std::mem::take(&mut batch.events),
                ..Batch::new(batch.number, batch.through)
            };
        }
    }
}
