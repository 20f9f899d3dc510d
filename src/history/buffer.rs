//! The writes that wait for the store, in batches of one commit each.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use super::{
    EventRecord,
    journal::Write,
    object,
    planner::{IntervalChange, Plan, Planner},
    queue::QueueOffset,
    rows::{Commit, Document, ObjectRef, ObservedRow, Rewind, Rows, StateRow},
};
use crate::{
    index::{Entry, View},
    limits::MIB,
    model::{Kind, SpokeName, Time},
};

/// A batch of this size takes no more writes. It is a few thousand rows.
const BATCH_BYTES: usize = MIB;
/// What a row takes in memory, beside its text.
const ROW_BYTES: usize = size_of::<EventRecord>();
/// An event that waited this long may be behind the streams, which wait a little longer for a silent writer.
const LATE_AFTER: Duration = Duration::from_secs(4);

struct Batch {
    number: i64,
    /// The point in the queue up to which it reaches.
    end: QueueOffset,
    rewind: Option<Rewind>,
    interval_changes: Vec<IntervalChange>,
    /// The spokes that were listed, each with all its objects, and those that were released.
    spokes: BTreeMap<SpokeName, Option<BTreeSet<i64>>>,
    /// The objects that changed. [`Buffer::objects`] has their states.
    objects: BTreeSet<ObjectRef>,
    events: Vec<EventRecord>,
    observed: BTreeMap<(SpokeName, Time), ObservedRow>,
    spoke_attributes: Vec<(SpokeName, Time, String)>,
    documents: BTreeMap<i64, String>,
    text_bytes: usize,
    /// Once it has one it may have been committed, so nothing can be added.
    plan: Option<Plan>,
}

impl Batch {
    fn new(number: i64, end: QueueOffset) -> Self {
        Self {
            number,
            end,
            rewind: None,
            interval_changes: Vec::new(),
            spokes: BTreeMap::new(),
            objects: BTreeSet::new(),
            events: Vec::new(),
            observed: BTreeMap::new(),
            spoke_attributes: Vec::new(),
            documents: BTreeMap::new(),
            text_bytes: 0,
            plan: None,
        }
    }

    fn bytes(&self) -> usize {
        let rows = self.events.len()
            + self.interval_changes.len()
            + self.observed.len()
            + self.spoke_attributes.len();
        rows * ROW_BYTES + self.text_bytes
    }

    fn add_state(
        &mut self,
        spoke: &SpokeName,
        time: Time,
        entry: &Entry,
    ) -> serde_json::Result<()> {
        let (state, documents) = StateRow::of(entry)?;
        for Document(id, json) in documents {
            self.documents.entry(id).or_insert_with(|| {
                self.text_bytes += json.len();
                json
            });
        }
        self.interval_changes.push(IntervalChange::Begin {
            object: ObjectRef::new(spoke, &entry.object),
            time,
            created: entry.object.created,
            state,
        });
        Ok(())
    }

    fn add_observed(&mut self, row: ObservedRow) {
        self.observed.insert((row.spoke.clone(), row.proven.0), row);
    }
}

pub struct Buffer {
    batches: VecDeque<Batch>,
    /// The number of the last batch that was committed.
    committed: i64,
    planner: Planner,
    /// Only the latest state of each object waits, with its batch's number. The index holds that state anyway.
    objects: BTreeMap<ObjectRef, (i64, Option<Arc<Entry>>)>,
    keeps_objects: bool,
}

impl Buffer {
    /// Last known objects are written only with `keeps_objects`.
    pub fn new(keeps_objects: bool) -> Self {
        Self {
            batches: VecDeque::new(),
            committed: 0,
            planner: Planner::default(),
            objects: BTreeMap::new(),
            keeps_objects,
        }
    }

    pub fn bytes(&self) -> usize {
        self.batches.iter().map(Batch::bytes).sum()
    }

    pub fn batch_count(&self) -> usize {
        self.batches.len()
    }

    pub fn committed(&self) -> i64 {
        self.committed
    }

    /// `writes` are what the queue held up to `end`. They go into one batch, unless the clock was set back among them.
    pub fn add(&mut self, writes: Vec<Write>, end: QueueOffset) -> serde_json::Result<()> {
        let start = self
            .batches
            .back()
            .map_or(end.dated_back(), |last| last.end);
        let open = self
            .batches
            .pop_back_if(|last| last.plan.is_none() && last.bytes() < BATCH_BYTES);
        let mut batch = open.unwrap_or_else(|| Batch::new(self.next_number(), start));
        let outcome = writes
            .into_iter()
            .try_for_each(|write| self.apply(write, &mut batch));
        self.batches.push_back(Batch { end, ..batch });
        outcome
    }

    fn next_number(&self) -> i64 {
        self.batches
            .back()
            .map_or(self.committed, |last| last.number)
            + 1
    }

    fn apply(&mut self, write: Write, batch: &mut Batch) -> serde_json::Result<()> {
        match write {
            Write::Event(record) => {
                batch.text_bytes += record.event.text_bytes();
                batch.events.push(*record);
            }
            Write::Observing(spoke, proven) => batch.add_observed(ObservedRow {
                spoke,
                proven,
                finish: None,
            }),
            Write::Observed(spoke, proven) => batch.add_observed(ObservedRow {
                spoke,
                proven,
                finish: Some(proven.1),
            }),
            Write::State(spoke, time, _, Some(entry)) => batch.add_state(&spoke, time, &entry)?,
            Write::State(spoke, time, object, None) => {
                let object = ObjectRef::new(&spoke, &object);
                batch
                    .interval_changes
                    .push(IntervalChange::End(object, time));
            }
            Write::SpokeAttributes(spoke, time, attributes) => {
                batch
                    .spoke_attributes
                    .push((spoke, time, serde_json::to_string(&attributes)?));
            }
            Write::Object(spoke, object, entry) => {
                self.put_object(ObjectRef::new(&spoke, &object), entry, batch);
            }
            Write::View(spoke, time, view) => {
                self.replace_objects(spoke, time, Some(&view), batch)?;
            }
            Write::Release(spoke, time) => self.replace_objects(spoke, time, None, batch)?,
            // A commit rewinds before it adds anything, so what came earlier needs a commit of its own.
            Write::Rewind(rewind) => {
                let next = Batch {
                    rewind: Some(rewind),
                    ..Batch::new(batch.number + 1, batch.end)
                };
                self.batches.push_back(std::mem::replace(batch, next));
            }
        }
        Ok(())
    }

    fn put_object(&mut self, object: ObjectRef, entry: Option<Arc<Entry>>, batch: &mut Batch) {
        if !self.keeps_objects {
            return;
        }
        if let Some((number, _)) = self.objects.insert(object.clone(), (batch.number, entry))
            && let Some(earlier) = self
                .batches
                .iter_mut()
                .rfind(|earlier| earlier.number == number)
        {
            earlier.objects.remove(&object);
        }
        batch.objects.insert(object);
    }

    /// With no view, the spoke is released.
    fn replace_objects(
        &mut self,
        spoke: SpokeName,
        time: Time,
        view: Option<&View>,
        batch: &mut Batch,
    ) -> serde_json::Result<()> {
        let first = ObjectRef {
            spoke: spoke.clone(),
            kind: Kind::ALL[0],
            key: Default::default(),
        };
        let waiting = self.objects.range(first..).map(|(object, _)| object);
        let waiting: Vec<_> = waiting
            .take_while(|object| object.spoke == spoke)
            .cloned()
            .collect();
        for object in waiting {
            self.objects.remove(&object);
        }
        let mut present = BTreeSet::new();
        for entry in view
            .iter()
            .flat_map(|view| Kind::ALL.map(|kind| view.entries[kind].values()))
            .flatten()
        {
            let object = ObjectRef::new(&spoke, &entry.object);
            batch.add_state(&spoke, time, entry)?;
            present.insert(object.id());
            self.put_object(object, Some(entry.clone()), batch);
        }
        batch.interval_changes.push(IntervalChange::EndOthers(
            spoke.clone(),
            time,
            present.clone(),
        ));
        batch.spokes.insert(spoke, view.map(|_| present));
        Ok(())
    }

    /// The oldest batch, as it is to be committed at `now`. It stays here until it is acknowledged.
    pub fn next_commit(&mut self, now: Time) -> serde_json::Result<Option<Commit>> {
        let Some(batch) = self.batches.front_mut() else {
            return Ok(None);
        };
        let plan = batch
            .plan
            .get_or_insert_with(|| self.planner.plan(batch.rewind, &batch.interval_changes));
        let needed: BTreeSet<_> = plan
            .added
            .values()
            .flat_map(|row| row.state.documents)
            .collect();
        let documents = batch.documents.iter().filter(|(id, _)| needed.contains(id));
        let events = batch.events.iter().map(|record| EventRecord {
            late: now.since(record.event.time) > LATE_AFTER,
            ..record.clone()
        });
        let mut rows = Rows {
            events: events.collect(),
            spokes: batch
                .spokes
                .iter()
                .map(|(spoke, objects)| (spoke.clone(), objects.is_some()))
                .collect(),
            observed: batch.observed.values().cloned().collect(),
            spoke_attributes: batch.spoke_attributes.clone(),
            names: plan.names.clone(),
            intervals: plan.added.values().copied().collect(),
            documents: documents.map(|(&id, json)| (id, json.clone())).collect(),
            ..Rows::default()
        };
        let mut deleted_objects = Vec::new();
        for object in &batch.objects {
            match self
                .objects
                .get(object)
                .filter(|(number, _)| *number == batch.number)
            {
                Some((_, Some(entry))) => {
                    rows.objects.push((object.clone(), object::encode(entry)?));
                }
                Some((_, None)) => deleted_objects.push(object.clone()),
                None => {}
            }
        }
        let kept_objects = batch
            .spokes
            .iter()
            .map(|(spoke, objects)| (spoke.clone(), objects.clone().unwrap_or_default()));
        Ok(Some(Commit {
            number: batch.number,
            through: batch.end.time,
            rewind: batch.rewind,
            ended: plan.ended.clone(),
            kept_objects: kept_objects.collect(),
            deleted_objects,
            deleted_incidents: Vec::new(),
            rows,
            partial_spokes: Vec::new(),
            peers: BTreeMap::new(),
        }))
    }

    /// The oldest batch has been committed. Returns how far it reaches.
    pub fn acknowledge(&mut self) -> Option<QueueOffset> {
        let batch = self.batches.pop_front()?;
        for object in &batch.objects {
            if self
                .objects
                .get(object)
                .is_some_and(|(number, _)| *number == batch.number)
            {
                self.objects.remove(object);
            }
        }
        self.committed = batch.number;
        Some(batch.end)
    }

    /// Plans what waits against the intervals that the store really has.
    pub fn start_from(&mut self, planner: Planner) {
        self.planner = planner;
        for batch in &mut self.batches {
            batch.plan = None;
        }
    }

    /// The store has rows that are dated after `time`, which is no later than anything that waits here.
    pub fn rewind_first(&mut self, time: Time) {
        if let Some(first) = self.batches.front_mut() {
            first.rewind = Some(Rewind(
                first.rewind.map_or(time, |rewind| rewind.0.min(time)),
            ));
        }
    }

    /// Keeps what is stored up to `time` from the steps of the clock that were made without knowing of it.
    pub fn spare_until(&mut self, time: Time) {
        for rewind in self
            .batches
            .iter_mut()
            .filter_map(|batch| batch.rewind.as_mut())
        {
            rewind.0 = rewind.0.max(time);
        }
    }

    /// Everything else builds on earlier batches, and is wrong without them.
    pub fn keep_only_events(&mut self) {
        self.objects.clear();
        for batch in &mut self.batches {
            *batch = Batch {
                rewind: batch.rewind,
                text_bytes: batch
                    .events
                    .iter()
                    .map(|record| record.event.text_bytes())
                    .sum(),
                events: std::mem::take(&mut batch.events),
                ..Batch::new(batch.number, batch.end)
            };
        }
    }
}
