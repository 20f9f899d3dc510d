//! Lists of HostedClusters and NodePools, and single objects.

use serde::{Deserialize, Serialize};

use super::{
    Error, FanOut, ListRequest, LocalShard, MergedResponse, ReadError,
    merge::{Merged, SortedRun, merge},
    pager::ListChunk,
    request::ShardRequest,
};
use crate::{
    document::{DetailDoc, ObjectDoc},
    history::query::Order,
    index::{ObjectFilter, Snapshot, ViewContext},
    limits,
    model::{Key, Kind, SpokeName},
};

/// A place in the order of all objects of one kind.
pub type Position = (SpokeName, Key);

/// Which objects a list holds.
#[derive(Clone, Serialize, Deserialize)]
pub struct ObjectSelector {
    pub kind: Kind,
    pub filter: ObjectFilter,
}

/// Asks for the first `limit` matching objects after a position.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListObjects {
    pub selector: ObjectSelector,
    pub after: Option<Position>,
    pub limit: usize,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ObjectSlice {
    pub items: Vec<ObjectDoc>,
    pub more: bool,
}

impl ShardRequest for ListObjects {
    const ROUTE: &str = "list";
    type Body = ObjectSlice;

    async fn execute(&self, _: &LocalShard, snapshot: &Snapshot) -> Result<ObjectSlice, ReadError> {
        let ObjectSelector { kind, filter } = &self.selector;
        let mut found = filter
            .select_all(snapshot, *kind, self.after.as_ref())
            .map(|(context, entry)| context.object(entry));
        Ok(ObjectSlice {
            items: found
                .by_ref()
                .take(self.limit.clamp(1, limits::PEER_ITEMS))
                .collect(),
            more: found.next().is_some(),
        })
    }
}

impl ListRequest for ObjectSelector {
    type Key = Position;
    type Item = ObjectDoc;

    async fn fetch(
        self,
        fan_out: &mut FanOut,
        after: Option<Position>,
        limit: usize,
    ) -> Result<ListChunk<Position, ObjectDoc>, ReadError> {
        let request = ListObjects {
            selector: self,
            after,
            limit,
        };
        let response = fan_out.send(&request).await?;
        let ListObjects {
            selector: ObjectSelector { kind, filter },
            after,
            ..
        } = request;
        let mut coverage = response.coverage_of(&filter, &fan_out.topology());
        let merged = response.merge(after.as_ref());
        if after.is_none() {
            let is_empty = merged.items.is_empty() && merged.watermark.is_none();
            coverage
                .warnings
                .extend(fan_out.misspellings(&[kind], &filter, is_empty).await?);
        }
        Ok(ListChunk { merged, coverage })
    }
}

impl MergedResponse<ObjectSlice> {
    /// The objects of each spoke's preferred holder.
    pub(super) fn merge(mut self, after: Option<&Position>) -> Merged<Position, ObjectDoc> {
        let runs = self.responses.iter_mut().map(|response| {
            let shard = response.status.index;
            let ObjectSlice { items, more } = std::mem::take(&mut response.body);
            SortedRun {
                items: items
                    .into_iter()
                    .map(|doc| (position(&doc), (shard, doc)))
                    .collect(),
                more,
            }
        });
        merge(runs, Order::Oldest, after)
            .filter_map(|(spoke, _), (shard, doc)| self.is_preferred(shard, spoke).then_some(doc))
    }
}

pub(super) fn position(doc: &ObjectDoc) -> Position {
    (
        doc.spoke.clone().unwrap_or_default(),
        Key {
            namespace: doc.namespace.clone(),
            name: doc.name.clone(),
        },
    )
}

/// Asks for one object in full.
#[derive(Clone, Serialize, Deserialize)]
pub struct GetObject {
    pub kind: Kind,
    pub spoke: SpokeName,
    pub key: Key,
}

impl ShardRequest for GetObject {
    const ROUTE: &str = "get";
    type Body = Option<DetailDoc>;

    async fn execute(&self, _: &LocalShard, snapshot: &Snapshot) -> Result<Self::Body, ReadError> {
        Ok(snapshot.spoke(&self.spoke).and_then(|spoke| {
            let entry = spoke.view.as_ref()?.entries[self.kind].get(&self.key)?;
            Some(ViewContext::new(snapshot, spoke).detail(entry))
        }))
    }
}

impl MergedResponse<Option<DetailDoc>> {
    /// The object as the spoke's preferred holder has it.
    pub fn detail(mut self, request: &GetObject) -> Result<DetailDoc, Error> {
        let GetObject { kind, spoke, key } = request;
        let Key { namespace, name } = key;
        let mut shards = self.responses.iter().map(|response| response.status.index);
        let preferred = shards.position(|shard| self.is_preferred(shard, spoke));
        if let Some(detail) = preferred.and_then(|index| self.responses[index].body.take()) {
            Ok(detail)
        } else if self.coverage(Some(spoke)).complete {
            let no_object = format!("there is no {kind} {namespace}/{name} on spoke {spoke:?}");
            Err(Error::NotFound(self.absence_of(spoke).unwrap_or(no_object)))
        } else {
            Err(Error::Unavailable(format!(
                "no shard has a current and complete view of spoke {spoke:?}, so {kind} {namespace}/{name} may exist"
            )))
        }
    }
}
