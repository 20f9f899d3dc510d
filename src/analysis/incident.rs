//! An incident. It is stored and sent to peers as this JSON, so a new field needs a default.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::{Deserialize, Serialize};

use crate::model::{Counts, FactorTerm, Health, InternedString, Membership, SpokeName, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Incident {
    pub id: InternedString,
    /// The ids that it had while its factor was still becoming clear.
    pub former_ids: Vec<InternedString>,
    pub membership: Membership,
    /// When its first fault began, by the object's own timestamp.
    pub since: Time,
    /// When it was found.
    pub opened: Time,
    /// When it was resolved.
    pub until: Option<Time>,
    pub updated: Time,
    /// As it is, or as it last was.
    pub current: Impact,
    /// As it was when it had the most members.
    pub peak: Impact,
    /// It has made a cluster unavailable. This never turns false, so that a repair makes no new alert.
    pub is_critical: bool,
    /// It is resolved, but one or two of its members still fail, so it can reopen.
    pub is_lingering: bool,
    /// See [`OpenIncident::suspects`](crate::model::OpenIncident::suspects).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suspects: Vec<FactorTerm>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Impact {
    /// The members on each spoke. A spoke that is lost keeps those that it last had.
    pub spokes: BTreeMap<SpokeName, Counts>,
    pub evidence: Evidence,
}

/// How many objects fail by an incident's cause, among those that have its factor and among the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evidence {
    pub affected: u64,
    pub total: u64,
    pub others_affected: u64,
    pub others_total: u64,
}

impl Impact {
    pub fn health(&self) -> Counts {
        let mut sum = Counts::default();
        for &counts in self.spokes.values() {
            sum += counts;
        }
        sum
    }

    pub fn count(&self) -> u64 {
        self.health().total()
    }
}

impl Incident {
    pub fn is_open(&self) -> bool {
        self.until.is_none()
    }

    pub fn severity(&self) -> &'static str {
        if self.is_critical {
            "critical"
        } else {
            "warning"
        }
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.id == id || self.former_ids.iter().any(|former| *former == id)
    }

    /// The impact to show: the current one, or the peak of a resolved incident.
    pub fn impact(&self) -> &Impact {
        if self.is_open() {
            &self.current
        } else {
            &self.peak
        }
    }

    /// Sorts the open incidents worst first, and then the resolved ones latest first.
    pub fn rank(&self) -> impl Ord + use<> {
        let health = self.impact().health();
        let worst = Health::WORST_FIRST
            .iter()
            .position(|&each| health[each] > 0);
        let kind = self.membership.cause.kind;
        (
            self.until.map(Reverse),
            !self.is_critical,
            worst,
            kind,
            Reverse(health.total()),
            self.id.clone(),
        )
    }
}
