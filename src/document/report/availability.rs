use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{key, seconds};
use crate::{
    document::{
        GroupKey,
        table::{Cell, Row},
    },
    model::{AttributeKey, InternedString, Interval, Owner, SpokeName, Time},
    report::{
        ObjectName,
        availability::{AvailabilityReport, AvailabilityRow, TimeSums},
    },
};

pub(super) const FIELDS: &[&str] = &[
    "ratio",
    "ratioWithoutSilenced",
    "coverage",
    "availableSeconds",
    "unavailableSeconds",
    "unobservedSeconds",
    "absentSeconds",
    "provisioningOrDeletingSeconds",
    "silencedSeconds",
    "operatorSeconds",
    "cloudSeconds",
    "userSeconds",
    "unattributedSeconds",
    "budgetSeconds",
    "budgetLeftSeconds",
    "budgetLeft",
];

/// One cluster, or with `by` a group of them. Its available, unavailable and unobserved seconds add up to the range,
/// once for each cluster.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Availability)]
pub struct AvailabilityDoc {
    /// This and the next three are absent with `by`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub spoke: Option<SpokeName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub namespace: Option<InternedString>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub name: Option<InternedString>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<InternedString>)]
    pub id: Option<Option<InternedString>>,
    /// With `by`: the values that the clusters had at the time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub key: Option<GroupKey>,
    pub clusters: u32,
    pub available_seconds: f64,
    pub unavailable_seconds: f64,
    /// No shard watched it, or it did not exist, or was provisioning, deleting or unknown.
    pub unobserved_seconds: f64,
    /// The part of `unobservedSeconds` in which it did not exist, or did not match the filters or the key.
    pub absent_seconds: f64,
    /// The part in which it was seen to be provisioning or deleting.
    pub provisioning_or_deleting_seconds: f64,
    /// A part of `unavailableSeconds`. This and the next three are null if all the downtime is from a state directory of format 1.
    pub silenced_seconds: Option<f64>,
    /// This and the next three are the rest of `unavailableSeconds`, by the owner of the cause at each moment.
    pub operator_seconds: Option<f64>,
    pub cloud_seconds: Option<f64>,
    pub user_seconds: Option<f64>,
    pub unattributed_seconds: f64,
    /// The available share of the observed time; null if there was none.
    pub ratio: Option<f64>,
    /// The same, with the silenced downtime left out of the observed time. The objective is about this.
    pub ratio_without_silenced: Option<f64>,
    /// The observed share of the time for which it existed.
    pub coverage: Option<f64>,
    /// The downtime that the objective allows in that observed time.
    pub budget_seconds: f64,
    /// Negative once the objective is missed.
    pub budget_left_seconds: f64,
    /// The same, as a share of the budget.
    pub budget_left: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = AvailabilityTotals)]
pub struct AvailabilityTotalsDoc {
    #[serde(flatten)]
    pub all: AvailabilityDoc,
    /// As a ratio.
    pub objective: f64,
    /// The range in minutes, hours, days (UTC) or weeks.
    pub periods: Vec<PeriodDoc>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = AvailabilityPeriod)]
pub struct PeriodDoc {
    pub since: Time,
    pub until: Time,
    #[serde(flatten)]
    pub all: AvailabilityDoc,
}

impl AvailabilityDoc {
    pub fn new(
        &AvailabilityRow { clusters, sums }: &AvailabilityRow,
        range: Interval,
        objective: f64,
    ) -> Self {
        let TimeSums {
            present,
            available,
            unavailable,
            silenced,
            by_owner,
            unattributed,
            unrecorded,
            ..
        } = sums;
        let share = |part: Duration, whole: Duration| {
            (!whole.is_zero()).then(|| part.div_duration_f64(whole))
        };
        let all = range.length() * clusters;
        let observed = sums.observed();
        let counted = sums.observed() - silenced;
        let if_recorded =
            |time| (unavailable.is_zero() || unrecorded < unavailable).then(|| seconds(time));
        let budget = (counted.as_millis() as f64 * (1.0 - objective)).round() / 1000.0;
        let budget_left = ((budget - seconds(unavailable - silenced)) * 1000.0).round() / 1000.0;
        Self {
            spoke: None,
            namespace: None,
            name: None,
            id: None,
            key: None,
            clusters,
            available_seconds: seconds(available),
            unavailable_seconds: seconds(unavailable),
            unobserved_seconds: seconds(all.saturating_sub(observed)),
            absent_seconds: seconds(all.saturating_sub(present)),
            provisioning_or_deleting_seconds: seconds(sums.provisioning_or_deleting),
            silenced_seconds: if_recorded(silenced),
            operator_seconds: if_recorded(by_owner[Owner::Operator as usize]),
            cloud_seconds: if_recorded(by_owner[Owner::Cloud as usize]),
            user_seconds: if_recorded(by_owner[Owner::User as usize]),
            unattributed_seconds: seconds(unattributed),
            ratio: share(available, observed),
            ratio_without_silenced: share(available, counted),
            coverage: share(observed, present),
            budget_seconds: budget,
            budget_left_seconds: budget_left,
            budget_left: (budget > 0.0).then(|| (budget_left / budget * 1e6).round() / 1e6),
        }
    }

    pub fn of_cluster(self, (spoke, key): &ObjectName, id: &InternedString) -> Self {
        Self {
            spoke: Some(spoke.clone()),
            namespace: Some(key.namespace.clone()),
            name: Some(key.name.clone()),
            id: Some(id.present()),
            ..self
        }
    }

    pub fn of_group(self, by: &[AttributeKey], group: &[InternedString]) -> Self {
        Self {
            key: key(by, group),
            ..self
        }
    }

    /// The clusters by name, or the groups by their values.
    #[cfg(test)]
    pub fn rows(
        report: &AvailabilityReport,
        by: &[AttributeKey],
        range: Interval,
        objective: f64,
    ) -> Vec<Self> {
        let clusters = report
            .clusters
            .iter()
            .map(|(name, id, row)| Self::new(row, range, objective).of_cluster(name, id));
        let groups = report
            .groups
            .iter()
            .map(|(group, row)| Self::new(row, range, objective).of_group(by, group));
        clusters.chain(groups).collect()
    }
}

impl AvailabilityTotalsDoc {
    pub fn new(report: &AvailabilityReport, range: Interval, objective: f64) -> Self {
        let period = |&(period, sums): &(Interval, TimeSums)| PeriodDoc {
            since: period.0,
            until: period.1,
            all: AvailabilityDoc::new(
                &AvailabilityRow {
                    sums,
                    ..report.totals
                },
                period,
                objective,
            ),
        };
        let all = AvailabilityDoc::new(&report.totals, range, objective);
        Self {
            all,
            objective,
            periods: report.periods.iter().map(period).collect(),
        }
    }
}

impl Row for AvailabilityDoc {
    fn cell(&self, column: &str) -> Cell<'_> {
        // `spoke` and `namespace` can be keys too.
        if let Some(value) = self.key.as_ref().and_then(|key| key.get(column)) {
            return value.into();
        }
        match column {
            "spoke" => self.spoke.as_deref().into(),
            "namespace" => self.namespace.as_ref().into(),
            "name" => self.name.as_ref().into(),
            "id" => self.id.as_ref().and_then(Option::as_ref).into(),
            "clusters" => (self.clusters as usize).into(),
            "ratio" => self.ratio.into(),
            "ratioWithoutSilenced" => self.ratio_without_silenced.into(),
            "coverage" => self.coverage.into(),
            "availableSeconds" => self.available_seconds.into(),
            "unavailableSeconds" => self.unavailable_seconds.into(),
            "unobservedSeconds" => self.unobserved_seconds.into(),
            "absentSeconds" => self.absent_seconds.into(),
            "provisioningOrDeletingSeconds" => self.provisioning_or_deleting_seconds.into(),
            "silencedSeconds" => self.silenced_seconds.into(),
            "operatorSeconds" => self.operator_seconds.into(),
            "cloudSeconds" => self.cloud_seconds.into(),
            "userSeconds" => self.user_seconds.into(),
            "unattributedSeconds" => self.unattributed_seconds.into(),
            "budgetSeconds" => self.budget_seconds.into(),
            "budgetLeftSeconds" => self.budget_left_seconds.into(),
            "budgetLeft" => self.budget_left.into(),
            _ => Cell::Null,
        }
    }
}
