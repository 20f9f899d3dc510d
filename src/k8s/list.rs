//! A paged list.
//!
//! It is not kube's `Api::list`, which holds each page whole, and fails the page for one object that does not parse.

use std::{pin::pin, sync::Arc, time::Duration};

use http::{HeaderValue, Request, header};
use kube::{client::Body, core::request};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};
use tracing::{debug, instrument};

use super::{
    Client, Collection, RequestError, Timing, client::BuiltRequest, diagnose::over_limit,
    page::PageReader,
};
use crate::{
    clock, limits,
    model::{Failure, Moment, Stage},
};

/// What a page counts as at least, or a server could page for ever.
const EMPTY_PAGE_ITEMS: usize = 50;
/// The `Accept` header for a list whose items do not matter. A table's row is a tenth of a cluster.
const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json";
/// How long a page's body may take.
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// A server that takes this long to answer is slow.
pub(super) const SLOW_RESPONSE: Duration = Duration::from_secs(1);
/// A page that is being read fills a few buffers, so this bounds the memory that lists take.
const PAGES_AT_ONCE: usize = 4;
/// A page keeps its permit for this long, and for as long again with each [`FAST_BODY_BYTES`] that arrive.
const SLOW_BODY: Duration = Duration::from_millis(100);
const FAST_BODY_BYTES: usize = 5 * limits::MIB;

/// How many objects a page is to have.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PageSize {
    /// As in client-go. The API server compresses only an answer above 128 KiB, so small pages cost more bytes.
    #[default]
    Large = 500,
    /// For a link on which a large page may not arrive in time.
    Small = 50,
}

impl PageSize {
    /// For the list after one that took this long, whether or not it worked.
    pub fn after(last_list: Duration) -> Self {
        if last_list > PAGE_TIMEOUT / 2 {
            Self::Small
        } else {
            Self::Large
        }
    }
}

/// Bounds how many lists run at once, and how many of their pages are being read.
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
        Self {
            lists: Arc::new(Semaphore::new(lists)),
            pages: Arc::new(Semaphore::new(PAGES_AT_ONCE)),
        }
    }
}

/// Runs `work` to its end, and gives up the permit if that takes longer than `limit`.
async fn release_if_slow<T>(
    permit: &mut Option<SemaphorePermit<'_>>,
    limit: Duration,
    work: impl Future<Output = T>,
) -> T {
    let mut work = pin!(work);
    if permit.is_some()
        && let Ok(done) = timeout(limit, &mut work).await
    {
        return done;
    }
    *permit = None;
    work.await
}

/// For how much longer a page keeps its permit, with so many bytes read in this time.
fn permit_left(bytes: usize, elapsed: Duration) -> Duration {
    SLOW_BODY
        .mul_f64(1.0 + bytes as f64 / FAST_BODY_BYTES as f64)
        .saturating_sub(elapsed)
}

fn too_slow(doing: &str) -> Failure {
    let advice =
        "the link or the server is slow; allow gzip if a proxy or disable-compression prevents it";
    Failure::new(
        Stage::Reach,
        format!("cannot {doing}: a page did not arrive within {PAGE_TIMEOUT:.0?}; {advice}"),
    )
}

/// A finished list.
pub struct ListOutcome {
    pub resource_version: String,
    /// When its first page was asked for. The objects are at least this recent.
    pub started: Moment,
}

impl Client {
    /// Hands each object's JSON to `each`.
    #[instrument(skip_all, fields(%collection))]
    pub async fn list(
        &self,
        collection: &Collection,
        semaphore: &ListSemaphore,
        timing: Timing,
        mut each: impl FnMut(&str) -> Result<(), Failure>,
    ) -> Result<ListOutcome, RequestError> {
        let mut list_permit = semaphore.lists.acquire().await.ok();
        let doing = format!("list {collection}");
        let started = clock::moment();
        let mut next = None;
        let mut seen = 0;
        loop {
            let request = collection.list(self.page_size as u32, next);
            let response = self.stream(request, &doing, timing.response_timeout());
            let body = release_if_slow(&mut list_permit, SLOW_RESPONSE, response).await?;

            let page_permit = semaphore.pages.acquire().await.ok();
            let seen_before = seen;
            let mut count = |json: &str| {
                seen += 1;
                limits::check_spoke(seen, 0).and_then(|()| each(json))
            };
            let reading = timeout(
                PAGE_TIMEOUT,
                self.read_page(body, page_permit, &doing, timing, &mut count),
            );
            let page = release_if_slow(&mut list_permit, SLOW_RESPONSE, reading).await;
            let metadata = page.map_err(|_| too_slow(&doing))??.finish(&mut count)?;
            debug!(objects = seen - seen_before, "read a page");
            if seen == seen_before {
                seen += EMPTY_PAGE_ITEMS;
                limits::check_spoke(seen, 0)?;
            }
            next = metadata.next.filter(|token| !token.is_empty());
            if next.is_none() {
                return Ok(ListOutcome {
                    resource_version: metadata.resource_version,
                    started,
                });
            }
        }
    }

    /// Hands the page's items to `each` as they arrive. The last ones stay in the reader.
    async fn read_page<'a>(
        &self,
        mut body: Body,
        mut permit: Option<SemaphorePermit<'_>>,
        doing: &'a str,
        timing: Timing,
        each: &mut impl FnMut(&str) -> Result<(), Failure>,
    ) -> Result<PageReader<'a>, Failure> {
        let mut page = PageReader::new(doing);
        let mut bytes = 0;
        let began = clock::moment();
        let max_pause = timing.response_timeout();
        loop {
            let patience = permit_left(bytes, clock::moment().since(began));
            permit.take_if(|_| patience.is_zero());
            let chunk = release_if_slow(
                &mut permit,
                patience,
                timeout(max_pause, self.chunk(&mut body)),
            )
            .await;
            let Some(chunk) = chunk.map_err(|_| self.timed_out(max_pause))?? else {
                return Ok(page);
            };
            bytes += chunk.len();
            if bytes > limits::PAGE_BYTES {
                return Err(over_limit(doing, "a page", limits::PAGE_BYTES));
            }
            page.push(&chunk, each)?;
        }
    }

    /// The collection's present resourceVersion, from the smallest list that is a consistent read.
    pub async fn resource_version(
        &self,
        collection: &Collection,
        timing: Timing,
    ) -> Result<String, RequestError> {
        let doing = format!("list {collection}");
        let deadline = timing.response_timeout();
        let request = collection.list(1, None).and_then(as_table);
        let body = self.stream(request, &doing, deadline).await?;
        let page = timeout(
            deadline,
            self.read_page(body, None, &doing, timing, &mut |_| Ok(())),
        )
        .await;
        Ok(page
            .map_err(|_| self.timed_out(deadline))??
            .into_metadata()?
            .resource_version)
    }
}

/// Asks for rows without their objects, for which kube has no parameter.
fn as_table(mut list: Request<Vec<u8>>) -> BuiltRequest {
    let uri = format!("{}&includeObject=None", list.uri()).parse::<http::Uri>();
    *list.uri_mut() = uri.map_err(|error| request::Error::BuildRequest(error.into()))?;
    list.headers_mut()
        .insert(header::ACCEPT, HeaderValue::from_static(TABLE));
    Ok(list)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_that_trickles_in_soon_gives_up_its_permit_and_a_fast_one_keeps_it() {
        let keeps = |bytes_a_second: usize, millis| {
            !permit_left(
                bytes_a_second * millis / 1000,
                Duration::from_millis(millis as u64),
            )
            .is_zero()
        };
        assert_eq!(
            [
                keeps(100_000, 50),
                keeps(100_000, 110),
                keeps(100_000_000, 900)
            ],
            [true, false, true]
        );
    }

    #[test]
    fn pages_are_small_after_a_list_that_timed_out_or_nearly_did() {
        let sizes = [
            Duration::from_secs(2),
            Duration::from_secs(45),
            PAGE_TIMEOUT,
        ]
        .map(PageSize::after);
        assert_eq!(sizes, [PageSize::Large, PageSize::Small, PageSize::Small]);
    }
}
