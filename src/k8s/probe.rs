//! The staged probe: the cheapest requests that show whether a list and a watch would work.
//!
//! Loading the credentials is the stage `config`. One list of one item then passes `reach`, `tls`, `auth`, `kinds`
//! and half of `access`; a watch that stays open for `dwell` passes the rest, and `watch`.

use std::time::Duration;

use tokio::time::timeout;

use super::{
    Collection,
    client::{Client, Stop},
};
use crate::model::{Failure, Stage};

pub async fn probe(
    client: &Client,
    collections: &[Collection],
    tries: u32,
    dwell: Duration,
    deadline: Duration,
) -> Result<(), Failure> {
    for _ in 0..tries {
        match stages(client, collections, dwell, deadline).await {
            Ok(()) => return Ok(()),
            Err(Stop::Failed(failure)) => return Err(failure),
            Err(Stop::Expired) => {}
        }
    }
    Err(always_expired())
}

pub(super) fn always_expired() -> Failure {
    Failure::new(Stage::Watch, "every version expires before it can be used (HTTP 410); check the API server's health")
}

async fn stages(client: &Client, collections: &[Collection], dwell: Duration, deadline: Duration) -> Result<(), Stop> {
    let mut versions = Vec::new();
    for collection in collections {
        versions.push(client.version(collection, deadline).await?);
    }
    let watches = collections.iter().zip(&versions).map(async |(collection, version)| {
        let mut watch = client.watch(collection, version, dwell.as_secs().max(1), deadline).await?;
        let to_its_end = async {
            let mut delivered = false;
            while watch.next().await?.is_some() {
                delivered = true;
            }
            Ok(delivered)
        };
        match timeout(dwell, to_its_end).await {
            Ok(Ok(false)) if !watch.ran_its_course() => Err(watch.ended_at_once().into()),
            Ok(Err(stop)) => Err(stop),
            _ => Ok(()),
        }
    });
    // In order, so that one fault always gets the same message.
    futures::future::join_all(watches).await.into_iter().collect()
}
