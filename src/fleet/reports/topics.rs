//! How each topic turns timelines into rows. Totals and groups are summed as the timelines go by.

use std::collections::BTreeMap;

use super::{
    gaps::{Gaps, LowCoverage},
    order::RowKey,
    plan::Plan,
};
use crate::{
    document::{
        report::{
            AvailabilityDoc, AvailabilityTotalsDoc, OperationDoc, OperationItem,
            OperationSummaryDoc, OutageDoc, OutageItem, OutageSummaryDoc,
        },
        table::Row,
    },
    model::{InternedString, Operation},
    report::{
        Group, ObjectName, Piece, Topic,
        availability::{AvailabilityReport, AvailabilityRow},
        operations::{OperationRecord, OperationSums, operations},
        outages::{Outage, OutageSums, outages},
    },
};

/// Rows must be added in the order of their [`RowKey`]s, but for `start`.
pub trait Accumulator: Send + 'static {
    const TOPIC: Topic;
    /// About how much a row points to.
    const ROW_HEAP_BYTES: usize;
    /// What is held of an item. It is several times smaller.
    type Row: Send + Sync + 'static;
    type Item: Row + Send + 'static;
    type Totals: Clone + Send + Sync + 'static;

    /// The field that `top` goes by.
    fn worst(is_grouped: bool) -> &'static str;

    fn new(plan: &Plan) -> Self;

    /// Takes one object's timeline.
    fn add(&mut self, plan: &Plan, name: &ObjectName, pieces: &[Piece], rows: &mut Vec<Self::Row>);

    /// How many rows [`Self::finish`] will add.
    fn groups(&self) -> usize;

    /// The memory that it holds beside its groups.
    fn other_bytes(&self) -> usize {
        0
    }

    fn finish(self, plan: &Plan, rows: &mut Vec<Self::Row>) -> Outcome<Self::Totals>;

    fn item(plan: &Plan, row: &Self::Row) -> Self::Item;

    fn key(row: &Self::Row) -> RowKey;
}

pub struct Outcome<Totals> {
    pub totals: Totals,
    /// Whether any object matched the filter.
    pub has_objects: bool,
    pub warning: Option<String>,
}

pub struct Availability {
    report: AvailabilityReport,
    low_coverage: LowCoverage,
}

pub enum AvailabilityEntry {
    /// With its id.
    Cluster(ObjectName, InternedString, Box<AvailabilityRow>),
    Group(Group, Box<AvailabilityRow>),
}

impl Accumulator for Availability {
    const TOPIC: Topic = Topic::Availability;
    const ROW_HEAP_BYTES: usize = size_of::<AvailabilityRow>() + 16;
    type Row = AvailabilityEntry;
    type Item = AvailabilityDoc;
    type Totals = AvailabilityTotalsDoc;

    fn worst(_: bool) -> &'static str {
        "ratioWithoutSilenced"
    }

    fn new(plan: &Plan) -> Self {
        let report = match plan.stop_after {
            Some(_) => AvailabilityReport::default(),
            None => AvailabilityReport::with_periods(plan.range),
        };
        Self {
            report,
            low_coverage: LowCoverage::default(),
        }
    }

    fn add(&mut self, plan: &Plan, name: &ObjectName, pieces: &[Piece], rows: &mut Vec<Self::Row>) {
        self.report.add(name, pieces);
        for (name, id, sums) in self.report.clusters.drain(..) {
            let row = AvailabilityEntry::Cluster(name, id, sums.into());
            // A plain list warns only of its own page.
            if plan.stop_after.is_none_or(|limit| rows.len() < limit) {
                self.low_coverage.add(&Self::item(plan, &row));
            }
            rows.push(row);
        }
    }

    fn groups(&self) -> usize {
        self.report.groups.len()
    }

    fn finish(mut self, plan: &Plan, rows: &mut Vec<Self::Row>) -> Outcome<Self::Totals> {
        let totals = AvailabilityTotalsDoc::new(&self.report, plan.range, plan.objective);
        for (group, sums) in self.report.groups {
            let row = AvailabilityEntry::Group(group, sums);
            self.low_coverage.add(&Self::item(plan, &row));
            rows.push(row);
        }
        Outcome {
            totals,
            has_objects: !rows.is_empty(),
            warning: self.low_coverage.warning(),
        }
    }

    fn item(plan: &Plan, row: &Self::Row) -> AvailabilityDoc {
        let document = |sums| AvailabilityDoc::new(sums, plan.range, plan.objective);
        match row {
            AvailabilityEntry::Cluster(name, id, sums) => document(sums).of_cluster(name, id),
            AvailabilityEntry::Group(group, sums) => document(sums).of_group(&plan.by, group),
        }
    }

    fn key(row: &Self::Row) -> RowKey {
        match row {
            AvailabilityEntry::Cluster(name, ..) => RowKey {
                name: Some(name.clone()),
                ..RowKey::default()
            },
            AvailabilityEntry::Group(group, _) => RowKey {
                group: group.clone(),
                ..RowKey::default()
            },
        }
    }
}

#[derive(Default)]
pub struct Outages {
    groups: BTreeMap<Group, Box<OutageSums>>,
    totals: OutageSums,
    gaps: Gaps,
}

pub enum OutageEntry {
    One(Outage),
    Group(Group, Box<OutageSums>),
}

impl Accumulator for Outages {
    const TOPIC: Topic = Topic::Outages;
    const ROW_HEAP_BYTES: usize = 32;
    type Row = OutageEntry;
    type Item = OutageItem;
    type Totals = OutageSummaryDoc;

    fn worst(_: bool) -> &'static str {
        "seconds"
    }

    fn new(_: &Plan) -> Self {
        Self::default()
    }

    fn add(&mut self, plan: &Plan, name: &ObjectName, pieces: &[Piece], rows: &mut Vec<Self::Row>) {
        self.gaps.add(pieces);
        let whole = outages(name, pieces, false);
        self.totals.add_cluster(&whole);
        if plan.by.is_empty() {
            rows.extend(whole.into_iter().map(OutageEntry::One));
            return;
        }
        // An outage that passes from one group to another counts in each, and once in the totals.
        let mut split = outages(name, pieces, true);
        split.sort_by(|a, b| a.group.cmp(&b.group));
        for of_group in split.chunk_by(|a, b| a.group == b.group) {
            let group = of_group[0].group.clone();
            self.groups.entry(group).or_default().add_cluster(of_group);
        }
    }

    fn groups(&self) -> usize {
        self.groups.len()
    }

    fn finish(self, _: &Plan, rows: &mut Vec<Self::Row>) -> Outcome<Self::Totals> {
        let groups = self.groups.into_iter();
        rows.extend(groups.map(|(group, sums)| OutageEntry::Group(group, sums)));
        Outcome {
            totals: OutageSummaryDoc::new(&self.totals, &[], &[]),
            has_objects: self.gaps.has_objects(),
            warning: self.gaps.warning(Self::TOPIC),
        }
    }

    fn item(plan: &Plan, row: &Self::Row) -> OutageItem {
        match row {
            OutageEntry::One(outage) => OutageItem::One(OutageDoc::new(
                outage,
                plan.is_current.then_some(plan.range.1),
            )),
            OutageEntry::Group(group, sums) => {
                OutageItem::Group(OutageSummaryDoc::new(sums, &plan.by, group))
            }
        }
    }

    fn key(row: &Self::Row) -> RowKey {
        match row {
            OutageEntry::One(outage) => RowKey {
                start: Some(outage.interval.0),
                name: Some(outage.name.clone()),
                ..RowKey::default()
            },
            OutageEntry::Group(group, _) => RowKey {
                group: group.clone(),
                ..RowKey::default()
            },
        }
    }
}

#[derive(Default)]
pub struct Operations {
    groups: BTreeMap<(Group, Operation), Box<OperationSums>>,
    totals: BTreeMap<Operation, OperationSums>,
    count: usize,
    gaps: Gaps,
}

pub enum OperationEntry {
    One(OperationRecord),
    Group(Group, Operation, Box<OperationSums>),
}

impl Accumulator for Operations {
    const TOPIC: Topic = Topic::Operations;
    const ROW_HEAP_BYTES: usize = 16;
    type Row = OperationEntry;
    type Item = OperationItem;
    type Totals = Vec<OperationSummaryDoc>;

    fn worst(is_grouped: bool) -> &'static str {
        if is_grouped { "successRate" } else { "seconds" }
    }

    fn new(_: &Plan) -> Self {
        Self::default()
    }

    fn add(&mut self, plan: &Plan, name: &ObjectName, pieces: &[Piece], rows: &mut Vec<Self::Row>) {
        self.gaps.add(pieces);
        for record in operations(name, pieces, &plan.stuck_after) {
            self.count += 1;
            self.totals
                .entry(record.operation)
                .or_default()
                .add(&record);
            if plan.by.is_empty() {
                rows.push(OperationEntry::One(record));
            } else {
                let key = (record.group.clone().unwrap_or_default(), record.operation);
                self.groups.entry(key).or_default().add(&record);
            }
        }
    }

    fn groups(&self) -> usize {
        self.groups.len()
    }

    /// Percentiles take every duration, for the totals and again for its group.
    fn other_bytes(&self) -> usize {
        self.count * 2 * size_of::<std::time::Duration>()
    }

    fn finish(self, _: &Plan, rows: &mut Vec<Self::Row>) -> Outcome<Self::Totals> {
        for ((group, operation), mut sums) in self.groups {
            sums.sort();
            rows.push(OperationEntry::Group(group, operation, sums));
        }
        let totals = self.totals.into_iter().map(|(operation, mut sums)| {
            sums.sort();
            OperationSummaryDoc::new(operation, &sums, &[], &[])
        });
        Outcome {
            totals: totals.collect(),
            has_objects: self.gaps.has_objects(),
            warning: self.gaps.warning(Self::TOPIC),
        }
    }

    fn item(plan: &Plan, row: &Self::Row) -> OperationItem {
        match row {
            OperationEntry::One(record) => OperationItem::One(OperationDoc::new(record, plan.kind)),
            OperationEntry::Group(group, operation, sums) => {
                OperationItem::Group(OperationSummaryDoc::new(*operation, sums, &plan.by, group))
            }
        }
    }

    fn key(row: &Self::Row) -> RowKey {
        match row {
            OperationEntry::One(record) => RowKey {
                start: Some(record.start),
                name: Some(record.name.clone()),
                is_unfinished: record.end.is_none(),
                end: record.end,
                operation: Some(record.operation),
                ..RowKey::default()
            },
            OperationEntry::Group(group, operation, _) => RowKey {
                group: group.clone(),
                operation: Some(*operation),
                ..RowKey::default()
            },
        }
    }
}
