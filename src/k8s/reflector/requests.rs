//! Sends a reflector's small requests, with the latest credentials, and again if no response comes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    k8s::{
        Client, Collection, CredentialSource, RequestError, Timing, credentials::Credentials,
        watch::WatchRequest,
    },
    model::{Failure, Stage},
};

#[derive(Clone)]
pub struct Requester {
    pub collections: Arc<[Collection]>,
    pub timing: Timing,
    credentials: CredentialSource,
    /// The credentials that the reflector started with, which stand in while there are no others.
    first_credentials: Arc<Credentials>,
    /// How long the last response took, in milliseconds.
    latency: Arc<AtomicU64>,
    /// Whether the last probe found a proxy that holds each response until it is whole.
    is_buffered: Arc<AtomicBool>,
}

impl Requester {
    pub fn new(
        collections: Arc<[Collection]>,
        credentials: CredentialSource,
        first_credentials: Arc<Credentials>,
        timing: Timing,
    ) -> Self {
        Self {
            collections,
            timing,
            credentials,
            first_credentials,
            latency: Arc::default(),
            is_buffered: Arc::default(),
        }
    }

    pub fn latency(&self) -> Duration {
        Duration::from_millis(self.latency.load(Relaxed))
    }

    /// Returns what it was before.
    pub fn set_buffered(&self, is_buffered: bool) -> bool {
        self.is_buffered.swap(is_buffered, Relaxed)
    }

    fn latest_credentials(&self) -> Arc<Credentials> {
        self.credentials
            .latest()
            .unwrap_or_else(|| self.first_credentials.clone())
    }

    /// A client with no connection yet, so that none of its connections can be dead.
    pub fn new_client(&self) -> Client {
        Client::new(self.latest_credentials())
    }

    /// Replaces `client` if the credentials have been renewed. Its open watches go on to their end.
    pub fn swap_credentials(&self, client: &mut Client) {
        if !client.has_credentials(&self.latest_credentials()) {
            *client = self.new_client();
        }
    }

    /// New credentials may be what was missing, so they end a backoff.
    pub async fn sleep_or_new_credentials(&mut self, delay: Duration) {
        self.credentials.mark_seen();
        tokio::select! {
            () = sleep(delay) => {}
            () = self.credentials.changed() => {}
        }
    }

    pub async fn resource_version(
        &self,
        client: &Client,
        collection: &Collection,
    ) -> Result<String, RequestError> {
        self.hedged(|| client.resource_version(collection, self.timing))
            .await
    }

    pub async fn watch(
        &self,
        client: &Client,
        collection: &Collection,
        resource_version: &str,
        length: Duration,
    ) -> Result<WatchRequest, RequestError> {
        let is_buffered = self.is_buffered.load(Relaxed);
        // A buffered watch delivers nothing until it ends, so it has to be short.
        let length = if is_buffered {
            self.timing.stable_after()
        } else {
            length
        };
        let watch = self
            .hedged(|| client.watch(collection, resource_version, length, self.timing))
            .await?;
        Ok(if is_buffered { watch.buffered() } else { watch })
    }

    /// Sends the request again at each retry interval, and takes the first outcome.
    ///
    /// A request that waits in the server's queue looks the same as one on a dead connection. Waiting suits the first
    /// and trying again the second, so this does both. A server that is known to be slow gets no second request.
    async fn hedged<T, F>(&self, request: impl Fn() -> F) -> Result<T, RequestError>
    where
        F: Future<Output = Result<T, RequestError>>,
    {
        let interval = self.timing.retry_interval().max(2 * self.latency());
        let timed = |request: F| async move {
            let sent = Instant::now();
            (request.await, sent.elapsed())
        };
        let mut in_flight = FuturesUnordered::new();
        loop {
            in_flight.push(timed(request()));
            if let Ok(Some((outcome, latency))) = timeout(interval, in_flight.next()).await {
                // An HTTP error shows the server's latency as well as a success does. No response shows nothing.
                let responded = !matches!(
                    outcome,
                    Err(RequestError::Failed(Failure {
                        stage: Stage::Reach,
                        ..
                    }))
                );
                self.latency.store(
                    if responded {
                        latency.as_millis() as u64
                    } else {
                        0
                    },
                    Relaxed,
                );
                return outcome;
            }
        }
    }
}
