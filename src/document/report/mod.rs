//! Reports: availability, outages and operations.

mod availability;
mod operations;
mod outages;

use std::{collections::BTreeMap, time::Duration};

pub use availability::{AvailabilityDoc, AvailabilityTotalsDoc};
pub use operations::{OperationDoc, OperationItem, OperationSummaryDoc};
pub use outages::{OutageDoc, OutageItem, OutageSummaryDoc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Coverage;
use crate::{
    model::{AttributeKey, Time},
    report::{Group, Topic},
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

/// The fields of an item beside its keys, in the order of their columns in CSV.
pub fn fields(topic: Topic, is_grouped: bool) -> Vec<&'static str> {
    let name = ["spoke", "namespace", "name", "id"];
    match (topic, is_grouped) {
        (Topic::Availability, false) => [&name[..], availability::FIELDS].concat(),
        (Topic::Availability, true) => [&["clusters"][..], availability::FIELDS].concat(),
        (Topic::Outages, false) => [&name[..], outages::FIELDS].concat(),
        (Topic::Outages, true) => outages::SUMMARY_FIELDS.into(),
        (Topic::Operations, false) => [&name[..], operations::FIELDS].concat(),
        (Topic::Operations, true) => operations::SUMMARY_FIELDS.into(),
    }
}

fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

/// `None` without keys.
fn key(by: &[AttributeKey], group: &Group) -> Option<BTreeMap<String, String>> {
    (!group.is_empty()).then(|| {
        by.iter()
            .map(ToString::to_string)
            .zip(group.iter().cloned())
            .collect()
    })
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
