//! A paged list.

use std::{pin::pin, sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, timeout},
};

use super::{Client, Collection, RequestError, Timing, client::over_limit};
use crate::{
    clock,
    limits::{self, MIB},
    model::{Failure, Moment, Stage},
};

/// Small, since nothing is known yet of the objects' size.
const FIRST_PAGE_ITEMS: usize = 50;
const MAX_PAGE_ITEMS: usize = 500;
/// How long a page's body may take.
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// A server that takes this long to answer is slow.
pub(super) const SLOW_RESPONSE: Duration = Duration::from_secs(1);
/// A page is held whole while it is read and decoded, so this bounds the memory that lists take.
const PAGES_AT_ONCE: usize = 4;
const SLOW_BODY: Duration = Duration::from_millis(100);

/// Bounds how many lists run at once, and how many of their pages are in memory.
///
/// A list mostly waits for the network, so many can run. A slow server's list gives up its permits and carries on
/// without them, so that it keeps no other spoke waiting.
#[derive(Clone)]
pub struct ListSemaphore {
    lists: Arc<Semaphore>,
    pages: Arc<Semaphore>,
}

impl ListSemaphore {
    pub fn new(lists: usize) -> Self {
        Self { lists: Arc::new(Semaphore::new(lists)), pages: Arc::new(Semaphore::new(PAGES_AT_ONCE)) }
    }
}

/// Runs `work` to its end, and gives up the permit if that takes longer than `limit`.
async fn release_if_slow<T>(
    permit: &mut Option<SemaphorePermit<'_>>,
    limit: Duration,
    work: impl Future<Output = T>,
) -> T {
    let mut work = pin!(work);
    if let Ok(done) = timeout(limit, &mut work).await {
        return done;
    }
    *permit = None;
    work.await
}

/// The `limit` for the next page: about 1 MiB, or 8 MiB from a slow server, where each request costs seconds.
fn next_page_items(items: usize, bytes: usize, latency: Duration) -> usize {
    let target = if latency < SLOW_RESPONSE { MIB } else { 8 * MIB };
    (target * items / bytes.max(1)).clamp(FIRST_PAGE_ITEMS, MAX_PAGE_ITEMS)
}

#[derive(Deserialize)]
struct ListPage<'a> {
    metadata: ListMeta,
    /// May be null, but an answer without it is no list, and must not pass for an empty one.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListMeta {
    resource_version: String,
    #[serde(rename = "continue")]
    next: Option<String>,
}

fn parse<'a>(bytes: &'a [u8], doing: &str) -> Result<ListPage<'a>, Failure> {
    serde_json::from_slice(bytes).map_err(|error| {
        let what = if error.is_eof() { "was cut short" } else { "is not a Kubernetes list" };
        Failure::new(Stage::Watch, format!("cannot {doing}: the answer {what}; check `server` and any proxy"))
    })
}

/// A finished list.
pub struct ListOutcome {
    pub resource_version: String,
    /// When its first page was asked for. The objects are at least this recent.
    pub started: Moment,
}

impl Client {
    /// Hands each object's JSON to `each`.
    pub async fn list(
        &self,
        collection: &Collection,
        semaphore: &ListSemaphore,
        timing: Timing,
        mut each: impl FnMut(&str) -> Result<(), Failure>,
    ) -> Result<ListOutcome, RequestError> {
        let mut list_permit = semaphore.lists.acquire().await.ok();
        let (doing, started) = (format!("list {collection}"), clock::moment());
        let (mut limit, mut next, mut seen) = (FIRST_PAGE_ITEMS, None::<String>, 0);
        loop {
            let limit_text = limit.to_string();
            let mut parameters = vec![("limit", limit_text.as_str())];
            parameters.extend(next.as_deref().map(|token| ("continue", token)));
            let (path, sent) = (collection.path(&parameters), Instant::now());
            let response = self.get(&path, &doing, timing.response_timeout());
            let body = release_if_slow(&mut list_permit, SLOW_RESPONSE, response).await?;
            let latency = sent.elapsed();

            let mut page_permit = semaphore.pages.acquire().await.ok();
            let reading = timeout(PAGE_TIMEOUT, self.read(body, limits::PAGE_BYTES, &doing, timing.response_timeout()));
            let reading = release_if_slow(&mut page_permit, SLOW_BODY, reading);
            let bytes = release_if_slow(&mut list_permit, SLOW_RESPONSE, reading).await;
            let bytes = bytes.map_err(|_| self.timed_out(PAGE_TIMEOUT))??;

            let ListPage { metadata, items } = parse(&bytes, &doing)?;
            let items = items.unwrap_or_default();
            // An empty page counts too, or a server could page for ever.
            seen += if items.is_empty() { FIRST_PAGE_ITEMS } else { items.len() };
            limits::check_spoke(seen, 0)?;
            limit = next_page_items(items.len(), bytes.len(), latency);
            for item in items {
                if item.get().len() > limits::OBJECT_BYTES {
                    return Err(over_limit(&doing, "an object", limits::OBJECT_BYTES).into());
                }
                each(item.get())?;
            }
            next = metadata.next.filter(|token| !token.is_empty());
            if next.is_none() {
                return Ok(ListOutcome { resource_version: metadata.resource_version, started });
            }
        }
    }

    /// The collection's present resourceVersion, from the smallest list that is a consistent read.
    pub async fn resource_version(&self, collection: &Collection, timing: Timing) -> Result<String, RequestError> {
        let (doing, deadline) = (format!("list {collection}"), timing.response_timeout());
        let body = self.get(&collection.path(&[("limit", "1")]), &doing, deadline).await?;
        let reading = timeout(deadline, self.read(body, limits::PAGE_BYTES, &doing, deadline));
        let bytes = reading.await.map_err(|_| self.timed_out(deadline))??;
        Ok(parse(&bytes, &doing)?.metadata.resource_version)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PAGE: &str = r#"{"items":[{"a":"zürich"},{}],"metadata":{"resourceVersion":"7"}}"#;

    #[test]
    fn only_a_list_is_a_page() {
        let items = |json: &str| parse(json.as_bytes(), "list").map(|page| page.items.unwrap_or_default().len()).ok();
        assert_eq!(items(PAGE), Some(2));
        assert_eq!(items(r#"{"items":null,"metadata":{"resourceVersion":"7"}}"#), Some(0));
        assert_eq!(items(r#"{"rows":[],"metadata":{"resourceVersion":"7"}}"#), None);
    }

    #[test]
    fn pages_are_sized_by_their_bytes_and_grow_for_a_slow_server() {
        let (fast, slow) = (Duration::from_millis(300), Duration::from_secs(7));
        let after_fifty = |object_bytes: usize, latency| next_page_items(50, 50 * object_bytes, latency);
        assert_eq!([17_000, 5_600, 200, MIB].map(|bytes| after_fifty(bytes, fast)), [61, 187, 500, 50]);
        assert_eq!([17_000, 5_600, MIB].map(|bytes| after_fifty(bytes, slow)), [493, 500, 50]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn a_page_that_is_cut_is_refused_whatever_follows(cut in 0..PAGE.len() - 2, noise in any::<Vec<u8>>()) {
            let bytes = [&PAGE.as_bytes()[..cut], &noise].concat();
            prop_assert!(parse(&bytes, "list").is_err());
        }
    }
}
