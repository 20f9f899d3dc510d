//! One open watch for each collection. A watch that ends on time is followed by the next.

use std::{pin::pin, time::Duration};

use bytes::Bytes;
use futures::{
    FutureExt, StreamExt,
    future::{BoxFuture, try_join, try_join_all},
    stream::FuturesUnordered,
};
use tokio::time::{Instant, timeout};
use tracing::{debug, info, instrument};

use super::{Decode, Interruption, ReflectorEvent, Requester};
use crate::{
    clock,
    k8s::{
        Client, Collection,
        list::SLOW_RESPONSE,
        watch::{WatchEvent, WatchRequest},
    },
    model::Moment,
};

/// The shortest watch. It is for when contact must be proven soon.
const SHORT_WATCH: Duration = Duration::from_secs(1);

/// Where watches start from.
pub struct ResumePoint {
    /// One for each collection.
    pub resource_versions: Vec<String>,
    /// No change up to this moment is later than those resourceVersions.
    pub contact: Moment,
}

/// How far one collection has been followed.
struct WatchProgress {
    resource_version: String,
    contact: Moment,
    restore_check_at: Instant,
}

/// A collection's index and its watch, with the next line or else the watch's end.
type WatchRead = Result<(usize, Box<WatchRequest>, Option<Bytes>), Interruption>;

pub struct Watches {
    requester: Requester,
    client: Client,
    progress: Vec<WatchProgress>,
    reads: FuturesUnordered<BoxFuture<'static, WatchRead>>,
    opened: Moment,
}

impl Watches {
    /// Opens the watches that follow a list.
    pub async fn after_list(
        requester: &Requester,
        from: &ResumePoint,
    ) -> Result<Self, Interruption> {
        let timing = requester.timing;
        let is_getting_old = clock::moment().since(from.contact) > timing.stale_after / 3;
        let length = if is_getting_old {
            SHORT_WATCH
        } else {
            timing.watch_timeout()
        };
        Self::open_all(requester, from, length, false).await
    }

    /// Opens the watches again after an interruption.
    ///
    /// An interruption may be an API server restarting for an etcd restore, so the resourceVersions are checked.
    pub async fn resume(requester: &Requester, from: &ResumePoint) -> Result<Self, Interruption> {
        debug!(resource_versions = ?from.resource_versions, "resuming the watches");
        Self::open_all(requester, from, SHORT_WATCH, true).await
    }

    async fn open_all(
        requester: &Requester,
        &ResumePoint {
            ref resource_versions,
            contact,
        }: &ResumePoint,
        length: Duration,
        check_restore: bool,
    ) -> Result<Self, Interruption> {
        let client = requester.new_client();
        let opening = requester.collections.iter().zip(resource_versions).map(
            |(collection, resource_version)| {
                open(
                    requester,
                    &client,
                    collection,
                    resource_version,
                    length,
                    check_restore,
                )
            },
        );
        let reads = try_join_all(opening)
            .await?
            .into_iter()
            .enumerate()
            .map(|(index, watch)| read(index, watch).boxed());
        let restore_check_at = Instant::now() + requester.timing.restore_check_interval();
        let progress = |resource_version: &String| WatchProgress {
            resource_version: resource_version.clone(),
            contact,
            restore_check_at,
        };
        Ok(Self {
            requester: requester.clone(),
            progress: resource_versions.iter().map(progress).collect(),
            reads: reads.collect(),
            client,
            opened: clock::moment(),
        })
    }

    /// The next change, or the next proof of contact.
    pub async fn next<D: Decode>(
        &mut self,
        decoder: &D,
    ) -> Result<ReflectorEvent<D::Item>, Interruption> {
        let Some(outcome) = self.reads.next().await else {
            return std::future::pending().await;
        };
        let (index, watch, line) = outcome?;
        let contact = watch.contact();
        let change = match line {
            Some(line) => {
                let (change, resource_version) = match watch.parse(&line)? {
                    WatchEvent::Bookmark(resource_version) => (None, resource_version),
                    WatchEvent::Object(action, json) => {
                        let collection = &self.requester.collections[index];
                        let (item, resource_version) = decoder.decode(collection, json)?;
                        (Some((action, item)), resource_version)
                    }
                };
                self.progress[index].resource_version = resource_version;
                self.reads.push(read(index, watch).boxed());
                change
            }
            None if watch.ended_on_time() => {
                self.renew(index);
                None
            }
            None => return Err(Interruption::EndedEarly(watch.ended_early())),
        };
        self.progress[index].contact = contact;
        Ok(match change {
            Some((action, item)) => ReflectorEvent::Changed {
                action,
                item,
                resource_version: self.progress[index].resource_version.clone(),
                contact: self.contact(),
            },
            None => ReflectorEvent::Contact(self.contact()),
        })
    }

    /// A spoke is only as current as the most silent of its watches.
    fn contact(&self) -> Moment {
        self.progress
            .iter()
            .map(|progress| progress.contact)
            .reduce(Moment::min)
            .unwrap_or(self.opened)
    }

    /// Whether the watches have worked: each has proven contact, or they have stayed open for a while.
    pub fn were_stable(&self) -> bool {
        self.contact().instant > self.opened.instant
            || clock::moment().since(self.opened) >= self.requester.timing.stable_after()
    }

    pub fn into_resume_point(self) -> ResumePoint {
        let contact = self.contact();
        ResumePoint {
            resource_versions: self
                .progress
                .into_iter()
                .map(|progress| progress.resource_version)
                .collect(),
            contact,
        }
    }

    /// Starts the next watch of a collection.
    fn renew(&mut self, index: usize) {
        self.requester.swap_credentials(&mut self.client);
        let requester = self.requester.clone();
        let client = self.client.clone();
        let progress = &mut self.progress[index];
        let check_restore = Instant::now() >= progress.restore_check_at;
        if check_restore {
            progress.restore_check_at = Instant::now() + requester.timing.restore_check_interval();
        }
        let resource_version = progress.resource_version.clone();
        self.reads.push(Box::pin(async move {
            let collection = &requester.collections[index];
            let length = requester.timing.watch_timeout();
            let opening = Box::pin(open(
                &requester,
                &client,
                collection,
                &resource_version,
                length,
                check_restore,
            ));
            read(index, opening.await?).await
        }));
    }
}

async fn read(index: usize, mut watch: Box<WatchRequest>) -> WatchRead {
    let line = watch.next_line().await?;
    Ok((index, watch, line))
}

#[instrument(name = "watch", skip_all, fields(%collection))]
async fn open(
    requester: &Requester,
    client: &Client,
    collection: &Collection,
    resource_version: &str,
    length: Duration,
    check_restore: bool,
) -> Result<Box<WatchRequest>, Interruption> {
    let watch = async {
        Ok(Box::new(
            requester
                .watch(client, collection, resource_version, length)
                .await?,
        ))
    };
    if !check_restore {
        return watch.await;
    }
    let mut check = pin!(fail_if_restored(
        requester,
        client,
        collection,
        resource_version
    ));
    match timeout(SLOW_RESPONSE, &mut check).await {
        // The watch reuses the check's connection.
        Ok(checked) => {
            checked?;
            watch.await
        }
        // On a slow server, one request after the other could outlast --stale-after.
        Err(_) => Ok(try_join(check, watch).await?.1),
    }
}

/// A server accepts a watch from a resourceVersion in its future and stays silent, so only a list can show a restore.
async fn fail_if_restored(
    requester: &Requester,
    client: &Client,
    collection: &Collection,
    ours: &str,
) -> Result<(), Interruption> {
    let servers = requester.resource_version(client, collection).await?;
    if let Ok(ours) = ours.parse::<u128>()
        && let Ok(servers) = servers.parse::<u128>()
        && servers < ours
    {
        info!(
            %ours,
            %servers,
            "the resourceVersion went backwards, as after an etcd restore; listing again"
        );
        return Err(Interruption::Expired);
    }
    Ok(())
}
