//! The list-and-watch loop.
//!
//! It is not kube's `watcher`, which hides the bookmarks and reconnects that prove a quiet spoke alive, and never
//! lists again when a watch is refused with a 410.

mod backoff;
mod machine;
mod probe;
mod requests;
mod watches;

use std::sync::Arc;

use futures::{Stream, StreamExt};
use machine::StateMachine;
use requests::Requester;

use super::{
    Collection, CredentialSource, ListSemaphore, RequestError, Timing, WatchAction,
    credentials::Credentials,
};
use crate::model::{Failure, Moment};

/// Turns the JSON of a collection's objects into items.
pub trait Decode: Send + Sync + 'static {
    type Item: Send;

    /// Reads one object and its resourceVersion. Fails only if the object cannot even be named.
    fn decode(&self, collection: &Collection, json: &str) -> Result<(Self::Item, String), Failure>;

    /// The bytes of text that an item keeps, where a server can make that large.
    fn text_bytes(_: &Self::Item) -> usize {
        0
    }
}

#[derive(Debug)]
pub enum ReflectorEvent<T> {
    /// Everything in every collection, as of `contact` or later. The watches are already open.
    Listed { items: Vec<T>, contact: Moment },
    /// One watch event. No change up to `contact` was missed.
    Changed {
        action: WatchAction,
        item: T,
        resource_version: String,
        contact: Moment,
    },
    /// No change up to this moment was missed.
    Contact(Moment),
    /// An attempt failed, and will be made again.
    Failed(Failure),
}

/// Follows some collections of one API server.
pub struct Reflector<D> {
    pub decoder: D,
    pub collections: Vec<Collection>,
    pub credentials: CredentialSource,
    pub timing: Timing,
    pub lists: ListSemaphore,
}

/// Why the reflector has to start again.
#[derive(Debug)]
enum Interruption {
    /// The server has compacted our resourceVersion away, or was restored to before it.
    Expired,
    /// The server, or a proxy, closed a watch cleanly before its time.
    EndedEarly(Failure),
    Failed(Failure),
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<RequestError> for Interruption {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Expired => Self::Expired,
            RequestError::Failed(failure) => Self::Failed(failure),
        }
    }
}

impl<D: Decode> Reflector<D> {
    /// The events of all its collections, without end. The first after any gap in them is a `Listed`.
    pub fn run(self) -> impl Stream<Item = ReflectorEvent<D::Item>> + Send {
        let Self {
            decoder,
            collections,
            mut credentials,
            timing,
            lists,
        } = self;
        let decoder = Arc::new(decoder);
        let collections = Arc::<[_]>::from(collections);
        async_stream::stream! {
            // Each round of this loop follows one cluster. A kubeconfig can be edited to name another.
            loop {
                let cluster = match credentials.current().await {
                    Ok(cluster) => cluster,
                    Err(failure) => {
                        yield ReflectorEvent::Failed(failure.fatal());
                        credentials.changed().await;
                        continue;
                    }
                };
                let requester = Requester::new(collections.clone(), credentials.clone(), cluster.clone(), timing);
                let machine = StateMachine::new(decoder.clone(), requester, lists.clone());
                for await event in machine.events().take_until(wait_for_other_cluster(credentials.clone(), cluster)) {
                    yield event;
                }
            }
        }
    }
}

async fn wait_for_other_cluster(mut credentials: CredentialSource, cluster: Arc<Credentials>) {
    let mut last = cluster;
    while let Some(next) = credentials
        .current()
        .await
        .ok()
        .filter(|next| next.is_same_cluster(&last))
    {
        last = next;
        credentials.changed().await;
    }
}
