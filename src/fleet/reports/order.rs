//! The order of a report's rows.

use std::cmp::{Ordering, Reverse};

use serde::{Deserialize, Serialize};

use crate::{
    document::table::{Cell, Row},
    model::{InternedString, Operation, Time},
    report::{Group, ObjectName},
};

/// For these a low number is the bad one.
const LOWER_IS_WORSE: [&str; 6] = [
    "ratio",
    "ratioWithoutSilenced",
    "coverage",
    "budgetLeft",
    "budgetLeftSeconds",
    "successRate",
];

/// A row's place among the rows that `sortBy` does not tell apart. It has the parts that its topic has.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RowKey {
    pub start: Option<Time>,
    pub name: Option<ObjectName>,
    pub group: Group,
    pub is_unfinished: bool,
    pub end: Option<Time>,
    pub operation: Option<Operation>,
}

/// `sortBy`.
#[derive(Clone, Debug, Serialize)]
pub struct RowOrder {
    column: String,
    /// `None` is the worst first: by the field's meaning for a number, and in rising order for anything else.
    is_descending: Option<bool>,
}

/// A row's place in a [`RowOrder`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SortKey {
    Ascending(SortValue),
    Descending(Reverse<SortValue>),
    /// It comes last in either direction.
    Null,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SortValue {
    /// An integer, because a float may not come back from a token as it went in.
    Number(i64),
    Text(Alphanumeric),
}

/// Text in which 4.19.9 comes before 4.19.10.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alphanumeric(InternedString);

impl Ord for Alphanumeric {
    fn cmp(&self, other: &Self) -> Ordering {
        alphanumeric_sort::compare_str(self.0.as_str(), other.0.as_str())
    }
}

impl PartialOrd for Alphanumeric {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl RowOrder {
    pub fn parse(text: &str, columns: &[String]) -> Result<Self, String> {
        let (column, is_descending) = if let Some(column) = text.strip_suffix(":asc") {
            (column, Some(false))
        } else if let Some(column) = text.strip_suffix(":desc").or(text.strip_prefix('-')) {
            (column, Some(true))
        } else {
            (text, None)
        };
        // As `get` takes it.
        let column = column.trim_start_matches('.');
        let column = column.strip_prefix("key.").unwrap_or(column).to_owned();
        if !columns.contains(&column) {
            return Err(format!(
                "these items have no {column:?}; use one of {}",
                columns.join(", ")
            ));
        }
        Ok(Self {
            column,
            is_descending,
        })
    }

    pub fn key(&self, row: &impl Row) -> SortKey {
        let cell = row.cell(&self.column);
        let is_higher_worse = matches!(cell, Cell::Count(_) | Cell::Number(_))
            && !LOWER_IS_WORSE.contains(&self.column.as_str());
        let value = match cell {
            Cell::Null => return SortKey::Null,
            Cell::Bool(flag) => SortValue::Number(flag.into()),
            Cell::Count(count) => SortValue::Number(count.cast_signed()),
            Cell::Number(number) => SortValue::Number(ordered_bits(number)),
            Cell::Time(time) => SortValue::Number(time.millis().cast_signed()),
            Cell::Text(text) => SortValue::Text(Alphanumeric(text.as_ref().into())),
        };
        if self.is_descending.unwrap_or(is_higher_worse) {
            SortKey::Descending(Reverse(value))
        } else {
            SortKey::Ascending(value)
        }
    }
}

/// An integer that sorts as `f64::total_cmp` does.
fn ordered_bits(number: f64) -> i64 {
    let bits = number.to_bits().cast_signed();
    if bits < 0 { bits ^ i64::MAX } else { bits }
}
