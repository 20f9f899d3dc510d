//! Reports: availability, outages and operations.

mod availability;
mod operations;
mod outages;

use std::time::Duration;

pub use availability::{AvailabilityDoc, AvailabilityTotalsDoc};
pub use operations::{OperationDoc, OperationItem, OperationSummaryDoc};
pub use outages::{OutageDoc, OutageItem, OutageSummaryDoc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Coverage, GroupKey};
use crate::{
    model::{AttributeKey, InternedString, Owner, Time},
    report::Topic,
};

/// One page of a report.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Report<T, Totals> {
    pub items: Vec<T>,
    /// Pass this back for the next page; null on the last.
    #[serde(rename = "continue")]
    pub next: Option<String>,
    /// The range, which ends no later than now.
    pub since: Time,
    pub until: Time,
    /// Of all that matches, whatever `top` and `limit` leave out.
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    pub totals: Option<Totals>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

/// The columns of a report as a table: the keys of `by`, and then an item's fields.
pub fn columns(topic: Topic, mut keys: Vec<String>) -> Vec<String> {
    let name = ["spoke", "namespace", "name", "id"];
    let fields = match (topic, !keys.is_empty()) {
        (Topic::Availability, false) => [&name[..], availability::FIELDS].concat(),
        (Topic::Availability, true) => [&["clusters"][..], availability::FIELDS].concat(),
        (Topic::Outages, false) => [&name[..], outages::FIELDS].concat(),
        (Topic::Outages, true) => outages::SUMMARY_FIELDS.into(),
        (Topic::Operations, false) => [&name[..], operations::FIELDS].concat(),
        (Topic::Operations, true) => operations::SUMMARY_FIELDS.into(),
    };
    keys.extend(fields.into_iter().map(String::from));
    keys
}

fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

/// `None` without keys.
fn key(by: &[AttributeKey], group: &[InternedString]) -> Option<GroupKey> {
    (!by.is_empty()).then(|| GroupKey::new(by, group.iter().cloned()))
}

/// A cause as one cell.
fn cause_in_words(
    type_reason_and_code: [Option<&InternedString>; 3],
    owner: Option<Owner>,
) -> String {
    let words = type_reason_and_code
        .into_iter()
        .flatten()
        .map(InternedString::as_str);
    let words: Vec<_> = words.chain(owner.map(|owner| owner.as_str())).collect();
    if words.is_empty() {
        "not recorded".into()
    } else {
        words.join(" ")
    }
}

impl<T, U> super::Paged for Report<T, U> {
    fn take_next(&mut self) -> Option<String> {
        self.next.take()
    }

    fn append(&mut self, page: Self) {
        self.items.extend(page.items);
        self.next = page.next;
        self.coverage.merge(page.coverage);
    }
}
