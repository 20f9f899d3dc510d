//! The one rule for which copy's record of an event is shown. docs/history.md gives it in words.
//!
//! The other copy's record may be on another page, or not match the filter. So [`EvidenceQuery`] names the rows that
//! could matter, the stores fetch them as [`Evidence`], and that decides. In doubt, a record is shown.

use std::{collections::BTreeMap, time::Duration};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{ChangeKind, Cursor, EventRecord, Serial, rows::ObservedRow};
use crate::{
    model::{Interval, SpokeName, Time},
    shard::Index,
};

/// How many of the latest matching records one [`Lookup`] finds.
pub const LOOKUP_RECORDS: u32 = 4;
/// How much later than a record that was written late another copy's record can be, and still take its place.
const LATE_MARGIN: Duration = Duration::from_mins(1);
/// A watch that had a contact this recently and is still open is taken to be working.
const RECENT_CONTACT: Duration = Duration::from_secs(2);

type Record = (Cursor, EventRecord);

/// Asks for the latest records on a subject, between two serials.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lookup {
    pub subject: i64,
    pub after: Serial,
    /// This one is included.
    pub until: Serial,
    pub identity: Option<i64>,
    pub outcome: Option<i64>,
    /// A writer whose records are left out.
    pub except: Option<Index>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EvidenceQuery {
    pub lookups: Vec<Lookup>,
    /// Asks for the observed intervals of each spoke that overlap or touch a time.
    pub observed: BTreeMap<SpokeName, Interval>,
}

impl EvidenceQuery {
    /// What is needed beside `page` to decide on its records.
    pub fn new(page: &[Record]) -> Self {
        let known = Evidence::default();
        let known = Rule::new(page, &known);
        let mut query = Self::default();
        // Copies mostly record a watch event at nearly the same time, so a page has both.
        for record in page
            .iter()
            .filter(|record| !known.has_preferred_twin(record))
        {
            query.add(record);
        }
        query
    }

    fn add(&mut self, (cursor, record): &Record) {
        let fingerprint = record.fingerprint;
        let earlier = Lookup {
            subject: fingerprint.subject,
            after: record.duplicates_after(),
            until: cursor.serial,
            identity: None,
            outcome: None,
            except: None,
        };
        if fingerprint.watched {
            self.lookups.push(Lookup {
                until: twin_deadline(record),
                identity: Some(fingerprint.identity),
                ..earlier
            });
        }
        match Comparison::of(record) {
            Comparison::None => {}
            Comparison::Since(_) | Comparison::Any => self.lookups.push(Lookup {
                outcome: Some(fingerprint.outcome),
                ..earlier
            }),
            Comparison::Latest => {
                let since = record
                    .unwatched_since()
                    .into_iter()
                    .chain(fingerprint.earliest)
                    .fold(earlier.after.time(), Time::min);
                if let Some(spoke) = &record.event.spoke {
                    let needed = Interval(since, record.event.time);
                    let range = self.observed.entry(spoke.clone()).or_insert(needed);
                    *range = Interval(range.0.min(needed.0), range.1.max(needed.1));
                }
                if record.event.relisted == Some(true) {
                    self.lookups.push(Lookup {
                        except: Some(cursor.shard),
                        ..earlier
                    });
                }
                self.lookups.push(earlier);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lookups.is_empty()
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    /// Without their messages.
    pub records: Vec<Record>,
    pub observed: Vec<Observation>,
}

/// An observed interval of one writer.
#[derive(Debug, Serialize, Deserialize)]
pub struct Observation {
    pub writer: Index,
    pub row: ObservedRow,
    pub written_through: Time,
}

impl Evidence {
    pub fn merge(&mut self, mut other: Self) {
        self.records.append(&mut other.records);
        self.observed.append(&mut other.observed);
    }

    /// Leaves in `page` only the records that are shown.
    pub fn remove_duplicates(&self, page: &mut Vec<Record>) {
        let rule = Rule::new(page, self);
        let verdicts: Vec<_> = page
            .iter()
            .map(|record| rule.is_duplicate(record))
            .collect();
        let mut verdicts = verdicts.into_iter();
        page.retain(|_| verdicts.next() == Some(false));
    }
}

/// Which earlier records on its subject can make a record a duplicate, although their resourceVersion differs.
enum Comparison {
    None,
    /// A change of a cluster's health: one since this version, which is that of the change before.
    Since(i64),
    /// A timer's change, which a copy that was paused makes late: any.
    Any,
    /// A state that was found and not seen to begin: the latest.
    Latest,
}

impl Comparison {
    fn of(record: &EventRecord) -> Self {
        let fingerprint = record.fingerprint;
        match fingerprint.health_versions.map(|versions| versions.follows) {
            Some(Some(follows)) => Self::Since(follows),
            None if fingerprint.watched => Self::None,
            None if record.event.relisted == Some(false) => Self::Any,
            _ => Self::Latest,
        }
    }
}

struct Rule<'a> {
    by_subject: HashMap<i64, Vec<&'a Record>>,
    by_spoke: HashMap<&'a SpokeName, Vec<&'a Observation>>,
}

impl<'a> Rule<'a> {
    fn new(page: &'a [Record], evidence: &'a Evidence) -> Self {
        let mut rule = Self {
            by_subject: HashMap::default(),
            by_spoke: HashMap::default(),
        };
        for record in page.iter().chain(&evidence.records) {
            rule.by_subject
                .entry(record.1.fingerprint.subject)
                .or_default()
                .push(record);
        }
        for observation in &evidence.observed {
            rule.by_spoke
                .entry(&observation.row.spoke)
                .or_default()
                .push(observation);
        }
        rule
    }

    fn is_duplicate(&self, this: &Record) -> bool {
        if self.was_watched_by_another(this) || self.has_preferred_twin(this) {
            return true;
        }
        let (cursor, record) = this;
        let mut earlier = self
            .on_subject(record)
            .filter(|(other, _)| (other.serial, other.shard) < (cursor.serial, cursor.shard));
        // A twin that is not preferred gives way to this record, so it must not hide it.
        let says_the_same = |(other_cursor, other): &Record| {
            other_cursor.shard != cursor.shard
                && other.fingerprint.outcome == record.fingerprint.outcome
                && !(record.fingerprint.watched
                    && other.fingerprint.identity == record.fingerprint.identity)
        };
        match Comparison::of(record) {
            Comparison::None => false,
            Comparison::Since(follows) => earlier.any(|other| {
                says_the_same(other)
                    && other
                        .1
                        .fingerprint
                        .health_versions
                        .is_some_and(|versions| versions.version > follows)
            }),
            Comparison::Any => earlier.any(says_the_same),
            Comparison::Latest => {
                let earlier = earlier.filter(|other| !self.was_watched_by_another(other));
                // A copy that fell behind records old changes late, so one that was watching knows better. Otherwise
                // any copy counts, so that the last record of a shard that has gone hides nothing.
                earlier
                    .max_by_key(|other| {
                        (self.is_current(other, this), other.1.serial, other.0.shard)
                    })
                    .is_some_and(|other| {
                        says_the_same(other) && !self.is_wider_gap(record, &other.1)
                    })
            }
        }
    }

    fn on_subject(&self, record: &EventRecord) -> impl Iterator<Item = &'a Record> {
        let after = record.duplicates_after();
        let records = self
            .by_subject
            .get(&record.fingerprint.subject)
            .into_iter()
            .flatten();
        records
            .copied()
            .filter(move |(other, _)| other.serial > after)
    }

    /// A twin is another copy's record of the same watch event. The earlier one is shown, unless only it was written
    /// late: streams have then sent the other.
    fn has_preferred_twin(&self, (cursor, record): &Record) -> bool {
        record.fingerprint.watched
            && self.on_subject(record).any(|(other_cursor, other)| {
                let is_twin = other.fingerprint.identity == record.fingerprint.identity
                    && other_cursor.shard != cursor.shard;
                let is_preferred = match (record.late, other.late) {
                    (true, false) => other.serial <= twin_deadline(record),
                    (false, true) => record.serial > twin_deadline(other),
                    _ => other_cursor < cursor,
                };
                is_twin && is_preferred
            })
    }

    /// Whether another copy watched throughout the time that the record only tells about.
    ///
    /// Normally the other copy needs a contact after the record. For the first list after a handover, less is enough: for
    /// the gap, that it goes on writing; for a difference, a recent contact on a watch that is still open.
    fn was_watched_by_another(&self, (cursor, record): &Record) -> bool {
        let Some(since) = record.unwatched_since() else {
            return false;
        };
        self.observations(record).any(|observation| {
            let ObservedRow {
                proven: Interval(start, last_contact),
                finish,
                ..
            } = observation.row;
            let watched_until = match (record.first_list, record.event.kind, finish) {
                (false, ..) | (true, Some(_), Some(_)) => last_contact,
                (true, Some(_), None) => last_contact + RECENT_CONTACT,
                (true, None, _) => finish.unwrap_or(last_contact.max(observation.written_through)),
            };
            observation.writer != cursor.shard
                && start <= since
                && record.event.time <= watched_until
        })
    }

    /// Whether another copy made the record `other`, and went on watching until a list found `record`.
    fn is_current(&self, (other_cursor, other): &Record, (cursor, record): &Record) -> bool {
        record.event.relisted == Some(true)
            && other_cursor.shard != cursor.shard
            && self
                .observations(record)
                .any(|Observation { writer, row, .. }| {
                    *writer == other_cursor.shard
                        && row.proven.0 <= other.event.time
                        && record.event.time <= row.proven.1
                })
    }

    /// Whether `gap` is a gap that tells of unwatched time which `other` does not.
    fn is_wider_gap(&self, gap: &EventRecord, other: &EventRecord) -> bool {
        if gap.event.change != ChangeKind::Gap {
            return false;
        }
        if other.first_list && !gap.first_list {
            return true;
        }
        let Some((start, others_start)) = gap.fingerprint.earliest.zip(other.fingerprint.earliest)
        else {
            return false;
        };
        start < others_start
            && !self.observations(gap).any(|Observation { row, .. }| {
                row.proven.0 <= start && row.finish.unwrap_or(row.proven.1) >= others_start
            })
    }

    fn observations(&self, record: &EventRecord) -> impl Iterator<Item = &'a Observation> {
        let of_spoke = record
            .event
            .spoke
            .as_ref()
            .and_then(|spoke| self.by_spoke.get(spoke));
        of_spoke.into_iter().flatten().copied()
    }
}

/// The last serial that a twin can have and still be shown in place of `record`.
fn twin_deadline(record: &EventRecord) -> Serial {
    if record.late {
        Serial::at(record.event.time + LATE_MARGIN)
    } else {
        record.serial
    }
}
