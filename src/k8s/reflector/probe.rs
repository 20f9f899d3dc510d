//! The cheapest requests that show whether a list and a watch would work.
//!
//! Loading the credentials is the stage `config`. A list of one item then passes `reach`, `tls`, `auth`, `kinds` and
//! half of `access`. A watch that stays open for the probe time passes the rest, and `watch`.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::timeout;
use tracing::{info, instrument};

use super::{Interruption, Requester};
use crate::k8s::{Client, Collection, list::SLOW_RESPONSE, watch::WatchRequest};

const QUICK_PROBE_TIME: Duration = Duration::from_millis(100);
const LONGER_BY: Duration = Duration::from_secs(3);

/// How the events of a watch arrive.
#[derive(PartialEq)]
enum Delivery {
    Streamed,
    /// A proxy holds the response until the watch has ended.
    Buffered,
}

/// Failures are taken in the collections' order, so that one fault always gets the same message.
#[instrument(name = "probe", skip_all)]
pub async fn run(requester: &Requester, is_flapping: bool) -> Result<(), Interruption> {
    let Requester {
        collections,
        timing,
        ..
    } = requester;
    let client = &requester.new_client();
    let was_buffered = requester.set_buffered(false);
    let versions = join_all(
        collections
            .iter()
            .map(|collection| requester.resource_version(client, collection)),
    )
    .await;
    let resource_versions: Vec<_> = versions.into_iter().collect::<Result<_, _>>()?;

    let list_latency = requester.latency();
    let probe_time = if timing.thorough || is_flapping {
        timing.stable_after()
    } else if list_latency >= SLOW_RESPONSE {
        // On a slow server each request costs seconds, and the real watch will show the same.
        return Ok(());
    } else {
        QUICK_PROBE_TIME
    };
    let probe = WatchProbe {
        requester,
        client,
        probe_time,
        list_latency,
    };
    let watches = collections
        .iter()
        .zip(&resource_versions)
        .map(|(collection, version)| probe.run(collection, version));
    let deliveries: Vec<_> = join_all(watches)
        .await
        .into_iter()
        .collect::<Result<_, _>>()?;
    let is_buffered = deliveries.contains(&Delivery::Buffered);
    if is_buffered && !was_buffered {
        info!(
            delay = ?timing.stable_after(),
            "a proxy holds each watch until it ends, so changes arrive late; turn its buffering off"
        );
    }
    requester.set_buffered(is_buffered);
    Ok(())
}

struct WatchProbe<'a> {
    requester: &'a Requester,
    client: &'a Client,
    probe_time: Duration,
    list_latency: Duration,
}

impl WatchProbe<'_> {
    async fn run(
        &self,
        collection: &Collection,
        resource_version: &str,
    ) -> Result<Delivery, Interruption> {
        let open = |length| {
            self.requester
                .watch(self.client, collection, resource_version, length)
        };
        let length = Duration::from_secs(self.probe_time.as_secs().max(1));
        let mut watch = open(length).await?;
        let Ok(delivered) = timeout(self.probe_time, read_to_end(&mut watch)).await else {
            return Ok(Delivery::Streamed);
        };
        let delivered = delivered?;
        if watch.ended_on_time() {
            return Ok(Delivery::Streamed);
        }
        // A watch that waits in a queue and is then cut off looks the same once. But only behind a buffer does it take
        // longer than a list, and a longer watch longer still.
        let filled =
            |watch: &WatchRequest, length: Duration| watch.latency() >= length.mul_f32(0.9);
        if filled(&watch, length) && watch.latency() >= self.list_latency + length / 2 {
            let longer = open(length + LONGER_BY).await?;
            if filled(&longer, length + LONGER_BY)
                && longer.latency() >= watch.latency() + LONGER_BY / 3
            {
                return Ok(Delivery::Buffered);
            }
        }
        if delivered {
            Ok(Delivery::Streamed)
        } else {
            Err(Interruption::EndedEarly(watch.ended_early()))
        }
    }
}

/// Says whether there was an event.
async fn read_to_end(watch: &mut WatchRequest) -> Result<bool, Interruption> {
    let mut delivered = false;
    while let Some(line) = watch.next_line().await? {
        watch.parse(&line)?;
        delivered = true;
    }
    Ok(delivered)
}
