//! What shards ask each other about availability, and how their ledgers are united.
//!
//! These types are on the wire under `/peer/v1/`: add fields with defaults, and never change one.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::interval::{Interval, united};
use crate::{
    model::{SpokeName, Text},
    peer::request::{PeerRequest, Position},
};

/// Asks for the ledgers of the first `limit` matching clusters after a position.
#[derive(Clone, Serialize, Deserialize)]
pub struct AvailabilityQuery {
    pub window: Interval,
    pub spoke: Option<SpokeName>,
    pub namespace: Option<Text>,
    pub name: Option<Text>,
    pub after: Option<Position>,
    pub limit: usize,
}

impl PeerRequest for AvailabilityQuery {
    const NAME: &str = "uptime";
    type Answer = Vec<AvailabilitySlice>;
}

/// What one store has. A stretch counts only where its spoke was in sight.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct AvailabilitySlice {
    #[serde(rename = "sights")]
    pub observed: BTreeMap<SpokeName, Vec<Interval>>,
    pub clusters: Vec<(Position, ClusterIntervals)>,
    pub more: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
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

impl AvailabilityQuery {
    /// The merged page, and where the next begins.
    pub fn page(&self, ledgers: Vec<AvailabilitySlice>) -> (Vec<Availability>, Option<Position>) {
        let cut_short = ledgers.iter().filter(|ledger| ledger.more);
        let horizon = cut_short.filter_map(|ledger| Some(ledger.clusters.last()?.0.clone())).min();
        let mut clusters = BTreeMap::<Position, ClusterIntervals>::new();
        for AvailabilitySlice { observed: sights, clusters: theirs, .. } in ledgers {
            for (at, ClusterIntervals { id, up, down }) in theirs {
                let sights = sights.get(&at.0).map_or(&[][..], Vec::as_slice);
                let all = clusters.entry(at).or_default();
                all.id = all.id.present().unwrap_or(id);
                all.up.extend(up.into_iter().flat_map(|span| span.among(sights)));
                all.down.extend(down.into_iter().flat_map(|span| span.among(sights)));
            }
        }
        clusters.retain(|at, _| horizon.as_ref().is_none_or(|horizon| at <= horizon));
        let last = clusters.keys().nth(self.limit.saturating_sub(1)).filter(|_| clusters.len() > self.limit);
        let next = last.cloned().or(horizon);
        (clusters.into_iter().take(self.limit).map(|(at, seen)| self.total(at, seen)).collect(), next)
    }

    /// Where copies disagree, the cluster was unavailable.
    fn total(&self, (spoke, key): Position, ClusterIntervals { id, up, down }: ClusterIntervals) -> Availability {
        let observed = united([up, down.clone()].concat());
        let unavailable = united(down);
        let available = observed - unavailable;
        let seconds = |span: Duration| span.as_millis() as f64 / 1000.0;
        Availability {
            spoke,
            namespace: key.namespace,
            name: key.name,
            id: id.present(),
            available_seconds: seconds(available),
            unavailable_seconds: seconds(unavailable),
            unobserved_seconds: seconds(self.window.length().saturating_sub(observed)),
            ratio: (!observed.is_zero()).then(|| available.div_duration_f64(observed)),
        }
    }
}
