//! Lists, and how complete a response is.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    model::{SpokeName, list_at_most},
    shard::Index,
};

/// One page of a list.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass this back for the next page; null on the last.
    #[serde(rename = "continue")]
    pub next: Option<String>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

/// A document that comes in pages, which a client can join.
pub trait Paged {
    /// Takes the token of the next page.
    fn take_next(&mut self) -> Option<String>;

    /// Adds the next page. The whole is complete only if each page was.
    fn append(&mut self, page: Self);
}

impl<T> Paged for Page<T> {
    fn take_next(&mut self) -> Option<String> {
        self.next.take()
    }

    fn append(&mut self, page: Self) {
        self.items.extend(page.items);
        self.next = page.next;
        self.coverage.merge(page.coverage);
    }
}

/// How a warning about a shard's history begins. The command line and the web page look for it.
const MISSING_HISTORY: &str = "history may be missing: ";

/// What a response may be missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    /// True only if every spoke in the query's scope is live on a shard that answered. A read of the history must
    /// also lack no silent or departed shard's part of it.
    pub complete: bool,
    pub missing_shards: Vec<Index>,
    /// Spokes in scope that are lost, still connecting, or held by no shard that answered.
    pub unknown_spokes: Vec<SpokeName>,
    /// Shards that disagree or misbehave, sources that have not answered, and other reasons to be careful with the response.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Coverage {
    pub fn complete() -> Self {
        Self {
            complete: true,
            missing_shards: Vec::new(),
            unknown_spokes: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// What a partial answer lacks, in words.
    pub fn missing_data(&self) -> Option<String> {
        (!self.complete).then(|| match self.unknown_spokes.as_slice() {
            [] if self.missing_history().next().is_some() => {
                "a shard's history may be missing".into()
            }
            [] => "spokes may be missing".into(),
            [spoke] => format!("no current data for spoke {spoke}"),
            spokes => format!("no current data for spokes {}", list_at_most(spokes, 10)),
        })
    }

    pub fn add_missing_history(&mut self, reason: &str) {
        self.complete = false;
        self.warnings.push(format!("{MISSING_HISTORY}{reason}"));
    }

    /// The warnings that [`Self::add_missing_history`] added.
    fn missing_history(&self) -> impl Iterator<Item = &String> {
        self.warnings
            .iter()
            .filter(|warning| warning.starts_with(MISSING_HISTORY))
    }

    pub fn silent_shards(&self) -> Option<String> {
        let shards = &self.missing_shards;
        (!shards.is_empty()).then(|| format!("no answer from shard {}", list_at_most(shards, 10)))
    }

    /// Adds all that `other` lacks, for a response that is made of several reads.
    pub fn merge(&mut self, other: Self) {
        self.complete &= other.complete;
        merge_sorted(&mut self.missing_shards, other.missing_shards);
        merge_sorted(&mut self.unknown_spokes, other.unknown_spokes);
        for warning in other.warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }
}

fn merge_sorted<T: Ord>(set: &mut Vec<T>, other: Vec<T>) {
    set.extend(other);
    set.sort();
    set.dedup();
}
