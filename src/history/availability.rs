//! What shards ask each other about availability, and how their ledgers are united.
//!
//! These types are on the wire under `/peer/v1/`: add fields with defaults, and never change one.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::interval::{Span, united};
use crate::{
    model::{SpokeName, Text},
    peer::request::{Position, Question},
};

/// Asks for the ledgers of the first `limit` matching clusters after a position.
#[derive(Clone, Serialize, Deserialize)]
pub struct Uptime {
    pub window: Span,
    pub spoke: Option<SpokeName>,
    pub namespace: Option<Text>,
    pub name: Option<Text>,
    pub after: Option<Position>,
    pub limit: usize,
}

impl Question for Uptime {
    const NAME: &str = "uptime";
    type Answer = Vec<Ledger>;
}

/// What one store has. A stretch counts only where its spoke was in sight.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    pub sights: BTreeMap<SpokeName, Vec<Span>>,
    pub clusters: Vec<(Position, Stretches)>,
    pub more: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Stretches {
    pub id: Text,
    pub up: Vec<Span>,
    pub down: Vec<Span>,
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

impl Uptime {
    /// The merged page, and where the next begins.
    pub fn page(&self, ledgers: Vec<Ledger>) -> (Vec<Availability>, Option<Position>) {
        let cut_short = ledgers.iter().filter(|ledger| ledger.more);
        let horizon = cut_short.filter_map(|ledger| Some(ledger.clusters.last()?.0.clone())).min();
        let mut clusters = BTreeMap::<Position, Stretches>::new();
        for Ledger { sights, clusters: theirs, .. } in ledgers {
            for (at, Stretches { id, up, down }) in theirs {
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
    fn total(&self, (spoke, key): Position, Stretches { id, up, down }: Stretches) -> Availability {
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
