//! The request for when a shard and its peers ran, and its response.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::BodyV1;
use crate::{
    history::Lifetimes,
    model::{Interval, Time},
    peer::history_coverage::GetLifetimes,
    shard::Index,
};

#[derive(Serialize, Deserialize)]
pub struct GetLifetimesV1 {}

impl From<GetLifetimes> for GetLifetimesV1 {
    fn from(_: GetLifetimes) -> Self {
        Self {}
    }
}

impl From<GetLifetimesV1> for GetLifetimes {
    fn from(_: GetLifetimesV1) -> Self {
        Self
    }
}

#[derive(Serialize, Deserialize)]
pub struct LifetimesV1 {
    began: Option<Time>,
    peers: BTreeMap<Index, (Time, Time)>,
}

impl From<Lifetimes> for LifetimesV1 {
    fn from(Lifetimes { began, peers }: Lifetimes) -> Self {
        Self {
            began,
            peers: peers
                .into_iter()
                .map(|(peer, Interval(first, last))| (peer, (first, last)))
                .collect(),
        }
    }
}

impl From<LifetimesV1> for Lifetimes {
    fn from(LifetimesV1 { began, peers }: LifetimesV1) -> Self {
        Self {
            began,
            peers: peers
                .into_iter()
                .map(|(peer, (first, last))| (peer, Interval(first, last)))
                .collect(),
        }
    }
}

impl BodyV1 for LifetimesV1 {}
