//! Turns the stored rows of intervals into one slice for each writer.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use foldhash::HashMap;
use serde::de::DeserializeOwned;

use super::rows::IntervalRow;
use crate::{
    index::recorded::{RecordedSlice, RecordedSpoke, StateInterval},
    model::{Attribute, Attributes, InternedString, Interval, SpokeName, Time},
    report::ObjectName,
};

/// A slice ends early once it has this many intervals.
pub const SLICE_INTERVALS: usize = 100_000;

/// What one writer has of one spoke.
#[derive(Default)]
pub struct SpokeRows {
    /// Those that overlap the range, and the last one that begins by its start.
    pub observed: Vec<Interval>,
    /// As JSON, from the last one that begins by the start of the range.
    pub attributes: Vec<(Time, String)>,
    /// The end of its last observed interval, in the range or not.
    pub last_observed: Option<Time>,
}

/// One writer's intervals of one object that overlap the range.
pub struct ObjectRows {
    pub name: ObjectName,
    pub writer: i64,
    pub intervals: Vec<IntervalRow>,
}

/// The rows of one read.
pub struct IntervalRows {
    /// The query's range, less what has been pruned.
    pub range: Interval,
    pub with_attributes: bool,
    /// Where the history of intervals begins.
    pub begins: Option<Time>,
    /// The last object that was looked at, if more follow.
    pub watermark: Option<ObjectName>,
    /// By spoke, and then by writer.
    pub spokes: BTreeMap<SpokeName, BTreeMap<i64, SpokeRows>>,
    /// Ordered by name.
    pub objects: Vec<ObjectRows>,
    pub documents: HashMap<i64, String>,
    /// The spokes that other shards are watching.
    pub watched: BTreeSet<SpokeName>,
}

impl IntervalRows {
    pub fn empty(range: Interval, with_attributes: bool) -> Self {
        Self {
            range,
            with_attributes,
            begins: None,
            watermark: None,
            spokes: BTreeMap::new(),
            objects: Vec::new(),
            documents: HashMap::default(),
            watched: BTreeSet::new(),
        }
    }

    /// The documents that the objects refer to, each once.
    pub fn document_ids(&self) -> Vec<i64> {
        let intervals = self.objects.iter().flat_map(|object| &object.intervals);
        let ids = intervals.flat_map(|row| {
            let [status, attributes, identity] = row.state.documents;
            [
                status,
                if self.with_attributes {
                    attributes
                } else {
                    status
                },
                identity,
            ]
        });
        ids.collect::<foldhash::HashSet<_>>().into_iter().collect()
    }

    /// `fleet` has every spoke of the fleet, if they are known. The objects of any other spoke end where it was last
    /// observed, since the shard that held it may have gone without saying so.
    pub fn into_slices(
        mut self,
        fleet: Option<BTreeSet<SpokeName>>,
    ) -> Result<BTreeMap<i64, RecordedSlice>> {
        let range = self.range;
        let empty = || RecordedSlice {
            begins: self.begins,
            watermark: self.watermark.clone(),
            ..RecordedSlice::default()
        };
        for writers in self.spokes.values_mut() {
            drop_outdated(writers, range);
        }
        let mut statuses = Documents::new(&self.documents, Arc::new);
        let mut attributes = Documents::new(
            &self.documents,
            |values: BTreeMap<Attribute, InternedString>| values.into_iter().collect(),
        );
        let mut identities = Documents::new(&self.documents, Arc::new);
        let no_attributes = Attributes::default();
        let mut slices = BTreeMap::new();
        for ObjectRows {
            name,
            writer,
            intervals,
        } in self.objects
        {
            let spoke = &name.0;
            let Some(rows) = self
                .spokes
                .get(spoke)
                .and_then(|writers| writers.get(&writer))
            else {
                continue;
            };
            let is_retired = fleet
                .as_ref()
                .is_some_and(|fleet| !fleet.contains(spoke) && !self.watched.contains(spoke));
            // Just after, because an interval that ends while it is observed is a deletion.
            let retired = rows
                .last_observed
                .filter(|_| is_retired)
                .map(|last| last + Duration::from_millis(1));
            let mut states = Vec::with_capacity(intervals.len());
            for row in intervals {
                let [status, attributes_id, identity] = row.state.documents;
                let finish = row.finish.or(retired).unwrap_or(range.1);
                if finish > range.0 {
                    states.push(StateInterval {
                        interval: Interval(row.start, finish),
                        created: row.created,
                        health_since: row.state.health_since,
                        operation_since: row.state.operation_since,
                        status: statuses.get(status)?,
                        attributes: if self.with_attributes {
                            attributes.get(attributes_id)?
                        } else {
                            no_attributes.clone()
                        },
                        identity: identities.get(identity)?,
                    });
                }
            }
            states.sort_by_key(|state| state.interval.0);
            if !states.is_empty() {
                slices
                    .entry(writer)
                    .or_insert_with(empty)
                    .objects
                    .push((name, states));
            }
        }
        for (spoke, writers) in self.spokes {
            for (writer, rows) in writers {
                slices
                    .entry(writer)
                    .or_insert_with(empty)
                    .spokes
                    .insert(spoke.clone(), rows.recorded(range)?);
            }
        }
        // A walk needs the watermark even where no writer has anything.
        if slices.is_empty() {
            slices.insert(0, empty());
        }
        Ok(slices)
    }
}

impl SpokeRows {
    fn recorded(mut self, range: Interval) -> Result<RecordedSpoke> {
        let observed = self.observed.into_iter().filter_map(|interval| {
            if interval.1 <= range.0 {
                Some(interval)
            } else {
                Some(interval.within(range)).filter(|part| !part.is_empty())
            }
        });
        self.attributes
            .dedup_by(|(_, later), (_, earlier)| later == earlier);
        let attributes = self
            .attributes
            .iter()
            .map(|(start, json)| Ok((*start, parse(json)?)));
        Ok(RecordedSpoke {
            observed: observed.collect(),
            attributes: attributes.collect::<Result<_>>()?,
        })
    }
}

/// Keeps the writers that observed a spoke within the range, and the one that observed it last before. What the others
/// believe of that time is outdated.
fn drop_outdated(writers: &mut BTreeMap<i64, SpokeRows>, range: Interval) {
    let reach = |rows: &SpokeRows| {
        rows.observed
            .first()
            .filter(|first| first.0 <= range.0)
            .map(|first| first.1)
    };
    let latest = writers.values().filter_map(reach).max();
    writers.retain(|_, rows| {
        reach(rows) == latest || rows.observed.last().is_some_and(|last| last.1 > range.0)
    });
}

/// Parses each document once.
struct Documents<'a, Stored, Parsed> {
    json: &'a HashMap<i64, String>,
    parsed: HashMap<i64, Parsed>,
    convert: fn(Stored) -> Parsed,
}

impl<'a, Stored: DeserializeOwned + Default, Parsed: Clone> Documents<'a, Stored, Parsed> {
    fn new(json: &'a HashMap<i64, String>, convert: fn(Stored) -> Parsed) -> Self {
        Self {
            json,
            parsed: HashMap::default(),
            convert,
        }
    }

    fn get(&mut self, id: i64) -> Result<Parsed> {
        if let Some(known) = self.parsed.get(&id) {
            return Ok(known.clone());
        }
        let stored = self.json.get(&id).map(|json| parse(json)).transpose()?;
        let parsed = (self.convert)(stored.unwrap_or_default());
        self.parsed.insert(id, parsed.clone());
        Ok(parsed)
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).context("a stored state is corrupt")
}
