//! Queries for the availability of clusters, and the arithmetic on their results.

use std::{collections::BTreeMap, time::Duration};

use serde::Serialize;
use utoipa::ToSchema;

use super::interval::{Interval, united};
use crate::model::{Key, SpokeName, Text};

/// Asks for the intervals of the first `limit` matching clusters after a position.
#[derive(Clone)]
pub struct AvailabilityQuery {
    pub window: Interval,
    pub spoke: Option<SpokeName>,
    pub namespace: Option<Text>,
    pub name: Option<Text>,
    pub after: Option<(SpokeName, Key)>,
    pub limit: usize,
}

/// What one store has. A cluster's intervals count only where its spoke was observed.
#[derive(Debug, Default)]
pub struct AvailabilitySlice {
    pub observed: BTreeMap<SpokeName, Vec<Interval>>,
    pub clusters: Vec<((SpokeName, Key), ClusterIntervals)>,
    pub more: bool,
}

#[derive(Debug, Default)]
pub struct ClusterIntervals {
    pub id: Text,
    pub up: Vec<Interval>,
    pub down: Vec<Interval>,
}

/// One cluster over a window. The three times add up to it.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Availability {
    spoke: SpokeName,
    namespace: Text,
    name: Text,
    id: Option<Text>,
    available_seconds: f64,
    unavailable_seconds: f64,
    /// No shard watched it, or it did not exist, or was provisioning, deleting or unknown.
    unobserved_seconds: f64,
    /// The available share of the observed time; null if there was none.
    ratio: Option<f64>,
}

impl AvailabilitySlice {
    /// Each cluster with only the parts of its intervals in which its spoke was observed.
    pub fn into_observed(mut self) -> Vec<((SpokeName, Key), ClusterIntervals)> {
        for ((spoke, _), ClusterIntervals { up, down, .. }) in &mut self.clusters {
            let observed = self.observed.get(spoke).map_or(&[][..], Vec::as_slice);
            for intervals in [up, down] {
                *intervals = intervals.iter().flat_map(|interval| interval.among(observed)).collect();
            }
        }
        self.clusters
    }
}

impl ClusterIntervals {
    /// Adds what another store has of the same cluster.
    pub fn unite(&mut self, other: Self) {
        self.id = self.id.present().unwrap_or(other.id);
        self.up.extend(other.up);
        self.down.extend(other.down);
    }
}

impl Availability {
    /// Where copies disagree, the cluster was unavailable.
    pub fn new(
        (spoke, key): (SpokeName, Key),
        ClusterIntervals { id, up, down }: ClusterIntervals,
        window: Interval,
    ) -> Self {
        let observed = united([up, down.clone()].concat());
        let unavailable = united(down);
        let available = observed - unavailable;
        let seconds = |span: Duration| span.as_millis() as f64 / 1000.0;
        Self {
            spoke,
            namespace: key.namespace,
            name: key.name,
            id: id.present(),
            available_seconds: seconds(available),
            unavailable_seconds: seconds(unavailable),
            unobserved_seconds: seconds(window.length().saturating_sub(observed)),
            ratio: (!observed.is_zero()).then(|| available.div_duration_f64(observed)),
        }
    }
}
