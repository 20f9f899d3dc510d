//! The names of the objects that match, for a reader that holds the objects already.

use serde::{Deserialize, Serialize};

use super::{
    FanOut, ListRequest, LocalShard, ReadError,
    merge::{SortedRun, merge},
    objects::{ObjectSelector, Position},
    pager::ListChunk,
    request::ShardRequest,
};
use crate::{document::NameDoc, history::query::Order, index::Snapshot, limits};

#[derive(Clone)]
pub struct NameList(pub ObjectSelector);

/// Asks for the positions of the first `limit` matching objects after a position.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListNames {
    selector: ObjectSelector,
    after: Option<Position>,
    limit: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct NameSlice {
    items: Vec<Position>,
    more: bool,
}

impl ShardRequest for ListNames {
    const ROUTE: &str = "names";
    type Body = NameSlice;

    async fn execute(&self, _: &LocalShard, snapshot: &Snapshot) -> Result<NameSlice, ReadError> {
        let ObjectSelector { kind, filter } = &self.selector;
        let mut found = filter
            .select_all(snapshot, *kind, self.after.as_ref())
            .map(|(context, entry)| (context.spoke.name.clone(), entry.object.key.clone()));
        let limit = self.limit.clamp(1, limits::PEER_ITEMS);
        Ok(NameSlice {
            items: found.by_ref().take(limit).collect(),
            more: found.next().is_some(),
        })
    }
}

impl ListRequest for NameList {
    type Key = Position;
    type Item = NameDoc;

    async fn fetch(
        self,
        fan_out: &mut FanOut,
        after: Option<Position>,
        limit: usize,
    ) -> Result<ListChunk<Position, NameDoc>, ReadError> {
        let request = ListNames {
            selector: self.0,
            after,
            limit,
        };
        let ObjectSelector { kind, filter } = &request.selector;
        let mut response = fan_out.send(&request).await?;
        let mut coverage = response.coverage_of(filter, &fan_out.topology());
        let runs = response.responses.iter_mut().map(|response| {
            let shard = response.status.index;
            let NameSlice { items, more } = std::mem::take(&mut response.body);
            let items = items.into_iter().map(|name| (name, shard)).collect();
            SortedRun { items, more }
        });
        let merged = merge(runs, Order::Oldest, request.after.as_ref());
        let merged = merged.filter_map(|(spoke, key), shard| {
            response.is_preferred(shard, spoke).then(|| NameDoc {
                spoke: spoke.clone(),
                namespace: key.namespace.clone(),
                name: key.name.clone(),
            })
        });
        if request.after.is_none() {
            let is_empty = merged.items.is_empty() && merged.watermark.is_none();
            let misspellings = fan_out.misspellings(&[*kind], filter, is_empty).await?;
            coverage.warnings.extend(misspellings);
        }
        Ok(ListChunk { merged, coverage })
    }
}
