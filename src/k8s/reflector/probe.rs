//! The cheapest requests that show whether a list and a watch would work.
//!
//! Loading the credentials is the stage `config`. A list of one item then passes `reach`, `tls`, `auth`, `kinds` and
//! half of `access`. A watch that stays open for the probe time passes the rest, and `watch`.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::timeout;

use super::{Interruption, Requester};
use crate::k8s::{list::SLOW_RESPONSE, watch::WatchRequest};

const QUICK_PROBE_TIME: Duration = Duration::from_millis(100);

/// Failures are taken in the collections' order, so that one fault always gets the same message.
pub async fn run(requester: &Requester, is_flapping: bool) -> Result<(), Interruption> {
    let Requester { collections, timing, .. } = requester;
    let client = &requester.new_client()?;
    let versions = join_all(collections.iter().map(|collection| requester.resource_version(client, collection))).await;
    let resource_versions: Vec<_> = versions.into_iter().collect::<Result<_, _>>()?;

    let probe_time = match timing.thorough || is_flapping {
        true => timing.stable_after(),
        // On a slow server each request costs seconds, and the real watch will show the same.
        false if requester.latency() >= SLOW_RESPONSE => return Ok(()),
        false => QUICK_PROBE_TIME,
    };
    let length = Duration::from_secs(probe_time.as_secs().max(1));
    let watches = collections.iter().zip(&resource_versions).map(|(collection, resource_version)| async move {
        let watch = requester.watch(client, collection, resource_version, length).await?;
        timeout(probe_time, read_to_end(watch)).await.unwrap_or(Ok(()))
    });
    join_all(watches).await.into_iter().collect()
}

async fn read_to_end(mut watch: WatchRequest) -> Result<(), Interruption> {
    let mut delivered = false;
    while let Some(line) = watch.next_line().await? {
        watch.parse(&line)?;
        delivered = true;
    }
    if delivered || watch.ended_on_time() { Ok(()) } else { Err(Interruption::EndedEarly(watch.ended_early())) }
}
