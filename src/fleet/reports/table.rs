//! A report's rows while they are collected, and once they are sorted. No I/O.

use std::sync::Arc;

use super::{
    order::{RowKey, SortKey},
    plan::{Plan, Position, Window},
    topics::Accumulator,
};
use crate::{
    document::{Coverage, report::Report},
    fleet::{Held, query::token},
    limits,
    model::{Interval, Time},
    report::{ObjectName, Piece},
};

/// With `top`, how many more rows than that are collected before the surplus is dropped.
const SURPLUS_ROWS: usize = 4096;
/// About how much a group's sums take, with its entry in a map.
const GROUP_BYTES: usize = 200;
/// About how much a table takes beside its rows: its plan, its coverage, and its totals for each period.
const TABLE_BYTES: usize = 64 * 1024;

pub struct TableBuilder<A: Accumulator> {
    plan: Arc<Plan>,
    accumulator: A,
    rows: Vec<A::Row>,
}

impl<A: Accumulator> TableBuilder<A> {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self {
            accumulator: A::new(&plan),
            plan,
            rows: Vec::new(),
        }
    }

    pub fn add(&mut self, name: &ObjectName, pieces: &[Piece]) {
        if self.is_full() {
            return;
        }
        self.accumulator
            .add(&self.plan, name, pieces, &mut self.rows);
        // A greater `top` would take too long to sort again and again.
        let top = self.plan.top.filter(|&top| top <= limits::PAGE_ITEMS);
        if top.is_some_and(|top| self.rows.len() > 2 * top + SURPLUS_ROWS) {
            sort::<A>(&self.plan, &mut self.rows);
        }
    }

    /// A plain list has its page, and one more row to show that it goes on.
    pub fn is_full(&self) -> bool {
        self.plan
            .stop_after
            .is_some_and(|limit| self.rows.len() > limit)
    }

    pub fn rows(&self) -> usize {
        self.rows.len() + self.accumulator.groups()
    }

    /// The most memory that it takes, which is while it is sorted.
    pub fn peak_bytes(&self) -> usize {
        let sort_key = size_of::<(Option<SortKey>, Option<Time>, u32)>();
        self.rows() * (row_bytes::<A>(&self.plan) + sort_key) + self.accumulator.other_bytes()
    }

    /// `coverage` is told whether any object matched.
    pub fn finish(mut self, coverage: impl FnOnce(bool) -> Coverage) -> Table<A> {
        let outcome = self.accumulator.finish(&self.plan, &mut self.rows);
        sort::<A>(&self.plan, &mut self.rows);
        self.rows.shrink_to_fit();
        let mut coverage = coverage(outcome.has_objects);
        coverage.warnings.extend(outcome.warning);
        Table {
            totals: self.plan.stop_after.is_none().then_some(outcome.totals),
            plan: self.plan,
            rows: self.rows,
            coverage,
        }
    }
}

fn row_bytes<A: Accumulator>(plan: &Plan) -> usize {
    let pointed_to = match plan.by.len() {
        0 => A::ROW_HEAP_BYTES,
        keys => GROUP_BYTES + 8 * keys,
    };
    size_of::<A::Row>() + pointed_to
}

/// Sorts the rows, and keeps the top ones. They arrive in the order of the rest of their keys, and the sort is stable.
fn sort<A: Accumulator>(plan: &Plan, rows: &mut Vec<A::Row>) {
    rows.sort_by_cached_key(|row| {
        let (sort_key, row_key) = place::<A>(plan, row);
        (sort_key, row_key.start)
    });
    rows.truncate(plan.top.unwrap_or(usize::MAX));
}

fn place<A: Accumulator>(plan: &Plan, row: &A::Row) -> (Option<SortKey>, RowKey) {
    let order = plan.order.as_ref();
    (
        order.map(|order| order.key(&A::item(plan, row))),
        A::key(row),
    )
}

/// A computed report.
pub struct Table<A: Accumulator> {
    plan: Arc<Plan>,
    rows: Vec<A::Row>,
    totals: Option<A::Totals>,
    coverage: Coverage,
}

/// One page of a report. Its items are made as they are read, so a slow reader holds no copy of them.
pub struct ReportPage<T, Totals> {
    pub items: Box<dyn Iterator<Item = T> + Send>,
    /// The page, less its items.
    pub frame: Report<T, Totals>,
    /// The names of an item's cells in a table.
    pub columns: Vec<String>,
}

impl<A: Accumulator> Table<A> {
    pub fn bytes(&self) -> usize {
        TABLE_BYTES + self.rows.len() * row_bytes::<A>(&self.plan)
    }

    pub fn page(table: Arc<Held<Self>>, window: &Window) -> ReportPage<A::Item, A::Totals> {
        let Self {
            plan,
            rows,
            totals,
            coverage,
        } = &**table;
        let start = window.after.as_ref().map_or(0, |after| {
            rows.partition_point(|row| place::<A>(plan, row) <= *after)
        });
        let end = rows.len().min(start.saturating_add(window.limit));
        let next = (end < rows.len()).then(|| Position {
            list: plan.list.clone(),
            range: plan.range,
            is_current: plan.is_current,
            after: place::<A>(plan, &rows[end - 1]),
        });
        let Interval(since, until) = plan.range;
        ReportPage {
            frame: Report {
                items: Vec::new(),
                next: next.as_ref().map(token),
                since,
                until,
                totals: totals.clone(),
                coverage: coverage.clone(),
            },
            columns: plan.columns.clone(),
            items: Box::new(
                (start..end).map(move |index| A::item(&table.plan, &table.rows[index])),
            ),
        }
    }
}
