//! Incidents.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    analysis::{Evidence, Incident},
    model::{Counts, IncidentCause, InternedString, Kind, Owner, SpokeName, Time},
};

/// Three or more objects that fail by one cause, concentrated beyond chance in a factor or in time.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Incident)]
pub struct IncidentDoc {
    pub id: InternedString,
    /// `open` or `resolved`.
    pub state: String,
    /// `critical` once it has made a cluster unavailable, else `warning`.
    pub severity: String,
    /// When its first fault began, by the object's own timestamp.
    pub since: Time,
    pub until: Option<Time>,
    pub kind: Kind,
    /// Its members. The numbers of a resolved incident are from when it had the most.
    pub count: u64,
    /// The same by health. Those on a lost spoke count as they last were.
    pub health: Counts,
    pub spokes: Vec<SpokeName>,
    pub cause: IncidentCauseDoc,
    /// The factor, as keys that `where` takes. Empty if the members share only the time, or nothing.
    pub shared: BTreeMap<String, String>,
    pub evidence: EvidenceDoc,
    pub summary: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = IncidentCause)]
pub struct IncidentCauseDoc {
    #[serde(rename = "type")]
    pub type_: InternedString,
    pub reason: InternedString,
    pub code: Option<InternedString>,
    pub owner: Option<Owner>,
}

/// How many objects fail by the cause, among those that have the factor and among the others.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Evidence)]
pub struct EvidenceDoc {
    pub affected: u64,
    pub total: u64,
    pub others_affected: u64,
    pub others_total: u64,
}

impl From<IncidentCause> for IncidentCauseDoc {
    fn from(
        IncidentCause {
            type_,
            reason,
            code,
            owner,
            ..
        }: IncidentCause,
    ) -> Self {
        Self {
            type_,
            reason,
            code,
            owner,
        }
    }
}

impl From<&Incident> for IncidentDoc {
    fn from(incident: &Incident) -> Self {
        let impact = incident.impact();
        let Evidence {
            affected,
            total,
            others_affected,
            others_total,
        } = impact.evidence;
        Self {
            id: incident.id.clone(),
            state: if incident.is_open() {
                "open"
            } else {
                "resolved"
            }
            .into(),
            severity: incident.severity().into(),
            since: incident.since,
            until: incident.until,
            kind: incident.membership.cause.kind,
            count: impact.count(),
            health: impact.health(),
            spokes: impact.spokes.keys().cloned().collect(),
            cause: incident.membership.cause.clone().into(),
            shared: incident.membership.factor.to_map(),
            evidence: EvidenceDoc {
                affected,
                total,
                others_affected,
                others_total,
            },
            summary: incident.summary(),
        }
    }
}

impl IncidentDoc {
    /// The open ones worst first, and then the resolved ones latest first.
    pub fn ranked<'a>(incidents: impl Iterator<Item = &'a Incident>) -> Vec<Self> {
        let mut incidents: Vec<_> = incidents.collect();
        incidents.sort_by_cached_key(|incident| incident.rank());
        incidents.into_iter().map(Self::from).collect()
    }
}
