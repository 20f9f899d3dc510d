//! Fills one page of a list, a chunk at a time.

use futures::{StreamExt, stream::BoxStream};
use serde::{Serialize, de::DeserializeOwned};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{
    Error, FanOut, Fetch, Paging, ReadError, budget::Reservation, merge::Merged, query::token_at,
};
use crate::{
    document::{Coverage, Page},
    model::Time,
};

/// The most items that are fetched from a shard at once, and that are held for a slow reader.
const CHUNK_ITEMS: usize = 128;
/// How many items beyond the page are requested, since some will turn out to be another copy's.
const SPARE_ITEMS: usize = 32;

/// One page of a list. It is fetched only as fast as it is read, so a slow reader holds one chunk of it.
pub type Listing<T> = BoxStream<'static, ListPart<T, Page<T>>>;

pub enum ListPart<T, End> {
    Items(Vec<T>),
    /// The last part: the page, less its items.
    End(End),
}

pub async fn list<L>(
    mut fan_out: FanOut,
    request: L,
    paging: &Paging,
) -> Result<Listing<L::Item>, Error>
where
    L: ListRequest<Key: Serialize + DeserializeOwned>,
{
    let after = paging.position_at(&mut fan_out.at)?;
    let at = fan_out.at;
    let pager = Pager::new(FleetList { request, fan_out }, after, paging.limit()?);
    Ok(pager.start(at).await?)
}

/// The merged result of one round of requests. It can be empty although the list continues.
pub struct ListChunk<K, T> {
    pub merged: Merged<K, T>,
    pub coverage: Coverage,
}

/// A list that all shards contribute to.
pub trait ListRequest: Clone + Send + Sync + 'static {
    type Key: Ord + Clone + Send + Sync + 'static;
    type Item: Send + 'static;
    const FETCH: Fetch = Fetch::Snapshots;
    /// Merged items beyond this are dropped, and fetched again for the next chunk.
    const MAX_CHUNK_ITEMS: usize = CHUNK_ITEMS;

    /// Asks each shard for up to `limit` items after a key.
    fn fetch(
        self,
        fan_out: &mut FanOut,
        after: Option<Self::Key>,
        limit: usize,
    ) -> impl Future<Output = Result<ListChunk<Self::Key, Self::Item>, ReadError>> + Send;
}

/// Where a [`Pager`] gets its chunks.
pub trait ChunkSource {
    type Key: Ord + Clone;
    type Item;
    const MAX_CHUNK_ITEMS: usize = CHUNK_ITEMS;

    fn fetch(
        &mut self,
        after: Option<Self::Key>,
        limit: usize,
    ) -> impl Future<Output = Result<ListChunk<Self::Key, Self::Item>, ReadError>> + Send;
}

/// A list as the shards in scope have it.
struct FleetList<L> {
    request: L,
    fan_out: FanOut,
}

impl<L: ListRequest> ChunkSource for FleetList<L> {
    type Key = L::Key;
    type Item = L::Item;
    const MAX_CHUNK_ITEMS: usize = L::MAX_CHUNK_ITEMS;

    /// The fetch is its own task: a response body is not polled while its reader stalls, and must not hold a permit.
    async fn fetch(
        &mut self,
        after: Option<L::Key>,
        limit: usize,
    ) -> Result<ListChunk<L::Key, L::Item>, ReadError> {
        let request = self.request.clone();
        let mut fan_out = self.fan_out.clone();
        let fetching = async move {
            let _permit = fan_out.acquire(L::FETCH).await?;
            let chunk = Box::pin(request.fetch(&mut fan_out, after, limit)).await?;
            Ok::<_, ReadError>((fan_out, chunk))
        };
        let task = AbortOnDropHandle::new(tokio::spawn(fetching.in_current_span()));
        let (fan_out, chunk) = task.await??;
        self.fan_out = fan_out;
        Ok(chunk)
    }
}

pub struct Pager<S: ChunkSource> {
    source: S,
    /// The key of the last item that was dealt with.
    position: Option<S::Key>,
    /// How many more items the page takes. Zero at the end of the list too.
    remaining: usize,
    /// How many items to ask each shard for next.
    shard_limit: usize,
    coverage: Coverage,
}

impl<S: ChunkSource> Pager<S> {
    pub fn new(source: S, after: Option<S::Key>, limit: usize) -> Self {
        let shard_limit = CHUNK_ITEMS.min(limit.saturating_add(SPARE_ITEMS));
        Self {
            source,
            position: after,
            remaining: limit,
            shard_limit,
            coverage: Coverage::complete(),
        }
    }

    /// The page's next items. There are none only once the page is full or the list has ended.
    pub async fn next_items(&mut self) -> Result<Vec<S::Item>, ReadError> {
        while self.remaining > 0 {
            let ListChunk {
                mut merged,
                coverage,
            } = self
                .source
                .fetch(self.position.clone(), self.shard_limit)
                .await?;
            self.coverage.merge(coverage);
            let fetched = merged.items.len();
            merged.truncate(self.remaining.min(S::MAX_CHUNK_ITEMS));
            self.remaining = if merged.watermark.is_some() {
                self.remaining - merged.items.len()
            } else {
                0
            };
            self.position = merged.watermark;
            // Many shards give more than one chunk between them, and copies give less. Aim at one chunk.
            let wanted = CHUNK_ITEMS.min(self.remaining.saturating_add(SPARE_ITEMS));
            self.shard_limit =
                (self.shard_limit * wanted / fetched.max(1)).clamp(SPARE_ITEMS, CHUNK_ITEMS);
            if !merged.items.is_empty() {
                let mut items: Vec<_> = merged.items.into_iter().map(|(_, item)| item).collect();
                items.shrink_to_fit();
                return Ok(items);
            }
        }
        Ok(Vec::new())
    }

    /// Fetches the first items, so that a read that fails outright is an error. A later failure only ends the page early.
    pub async fn start(mut self, at: Option<Time>) -> Result<Listing<S::Item>, ReadError>
    where
        S: ChunkSource<Key: Serialize + Send, Item: Send> + Send + 'static,
    {
        let mut items = self.next_items().await?;
        let span = tracing::Span::current();
        let parts = async_stream::stream! {
            let mut failure = None;
            while !items.is_empty() {
                yield ListPart::Items(items);
                items = self.next_items().instrument(span.clone()).await.unwrap_or_else(|error| {
                    failure = Some(format!("this page ends early, so continue from it: {error}"));
                    Vec::new()
                });
            }
            let (position, mut coverage) = self.finish();
            coverage.warnings.extend(failure);
            yield ListPart::End(Page { items, next: position.map(|position| token_at(at, &position)), coverage });
        };
        Ok(parts.boxed())
    }

    /// Where the next page begins, and the coverage of all chunks together.
    pub fn finish(self) -> (Option<S::Key>, Coverage) {
        (self.position, self.coverage)
    }
}

/// About how much an item of a list takes, as a document or as JSON.
pub const ITEM_BYTES: usize = 2048;

/// A page that is held whole.
pub struct Collected<K, T> {
    pub items: Vec<T>,
    /// Where the next page begins, if there is one.
    pub next: Option<K>,
    pub coverage: Coverage,
}

impl FanOut {
    /// One page of a list, for an answer that is made from it.
    pub(super) async fn collect<L: ListRequest>(
        &mut self,
        request: L,
        after: Option<L::Key>,
        limit: usize,
        reservation: &mut Reservation,
    ) -> Result<Collected<L::Key, L::Item>, ReadError> {
        let fan_out = self.clone();
        let mut pager = Pager::new(FleetList { request, fan_out }, after, limit);
        let mut items = Vec::new();
        while let chunk = pager.next_items().await?
            && !chunk.is_empty()
        {
            items.extend(chunk);
            reservation.grow_to(items.len() * ITEM_BYTES).await?;
        }
        // A peer that has failed is not asked again.
        self.clone_from(&pager.source.fan_out);
        let (next, coverage) = pager.finish();
        Ok(Collected {
            items,
            next,
            coverage,
        })
    }
}
