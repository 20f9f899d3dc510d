//! One key's values for all objects of a spoke, side by side.
//!
//! Reading a value from its entry costs several cache misses, which is too slow for 100,000 objects. So the first
//! reader that needs a key builds its column, and later readers share it until an object changes.

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Entry, View, ViewContext};
use crate::model::{Attribute, AttributeKey, InternedString, Kind};

/// The columns that one cache keeps. The oldest makes room for a new one.
const KEPT_COLUMNS: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum ColumnKey {
    Attribute(AttributeKey),
    /// The status of the condition of this type.
    Condition(InternedString),
}

#[derive(Debug, Default)]
pub(super) struct Column {
    /// Each value once.
    pub values: Vec<Option<Box<str>>>,
    /// For each object in order, an index into `values`. Empty if there is only one value.
    indexes: Box<[u32]>,
}

impl Column {
    fn new<'a>(rows: impl Iterator<Item = Option<&'a str>>) -> Self {
        let mut values = Vec::new();
        let mut known = HashMap::default();
        let index_of = |value: Option<&'a str>| {
            *known.entry(value).or_insert_with(|| {
                values.push(value.map(Box::from));
                values.len() as u32 - 1
            })
        };
        let indexes = rows.map(index_of).collect();
        Self {
            indexes: if values.len() > 1 {
                indexes
            } else {
                Box::default()
            },
            values,
        }
    }

    pub fn index(&self, row: usize) -> usize {
        self.indexes.get(row).map_or(0, |&index| index as usize)
    }

    pub fn value(&self, row: usize) -> &str {
        self.values[self.index(row)].as_deref().unwrap_or_default()
    }

    /// Keeps the rows whose value passes a test, which is run once for each value.
    pub fn retain(&self, rows: &mut Vec<usize>, test: impl Fn(Option<&str>) -> bool) {
        let passes: Vec<_> = self
            .values
            .iter()
            .map(|value| test(value.as_deref()))
            .collect();
        rows.retain(|&row| passes[self.index(row)]);
    }
}

/// Only readers lock it. The spoke's task replaces it with an empty one.
#[derive(Debug, Default)]
pub(super) struct ColumnCache(Mutex<VecDeque<(ColumnKey, Arc<Column>)>>);

impl ColumnCache {
    fn get_or_build(
        &self,
        key: ColumnKey,
        build: impl FnOnce(&ColumnKey) -> Column,
    ) -> Arc<Column> {
        if let Some((_, column)) = self.0.lock().iter().find(|(known, _)| *known == key) {
            return column.clone();
        }
        let column = Arc::new(build(&key));
        let mut kept = self.0.lock();
        kept.truncate(KEPT_COLUMNS - 1);
        kept.push_front((key, column.clone()));
        column
    }
}

impl<'a> ViewContext<'a> {
    /// `view` is this spoke's.
    pub(super) fn column(self, view: &'a View, kind: Kind, key: ColumnKey) -> Arc<Column> {
        let value = |key: &ColumnKey, entry: &'a Entry| match key {
            ColumnKey::Attribute(key) => self.lookup(entry, key),
            ColumnKey::Condition(type_) => self.condition_status(entry, type_),
        };
        let build = |key: &ColumnKey, rows| {
            Column::new(
                view.entries[kind]
                    .values()
                    .take(rows)
                    .map(|entry| value(key, entry)),
            )
        };
        let cache = match &key {
            // Control planes are read apart from the objects, so no change of an object marks these as old.
            ColumnKey::Attribute(of_pods) if of_pods.is_from_pods() => {
                return Arc::new(build(&key, usize::MAX));
            }
            ColumnKey::Attribute(
                AttributeKey::SpokeLabel(_)
                | AttributeKey::Fixed(Attribute::Spoke | Attribute::OperatorVersion),
            ) => None,
            ColumnKey::Attribute(AttributeKey::Label(_)) => Some(&view.profile_columns[kind]),
            ColumnKey::Attribute(AttributeKey::Fixed(attribute)) if !attribute.is_from_status() => {
                Some(&view.profile_columns[kind])
            }
            _ => self.spoke.is_live().then_some(&view.status_columns[kind]),
        };
        // Without a cache the value is the spoke's, so the first object has it as all the others do.
        match cache {
            Some(cache) => cache.get_or_build(key, |key| build(key, usize::MAX)),
            None => Arc::new(build(&key, 1)),
        }
    }
}
