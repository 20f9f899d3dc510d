//! What every request between shards has in common.

use serde::{Serialize, de::DeserializeOwned};

use super::{LocalShard, ReadError, wire::BodyV1};
use crate::index::Snapshot;

/// A read of one shard's own state.
pub trait PeerRequest: Clone + Send + Sync + 'static {
    /// The last segment of its route.
    const ROUTE: &str;
    /// Set this if the first release ignores the filters of this request that it does not know.
    const BASELINE_FILTERS: Option<BaselineFilters> = None;
    /// Set this if it can be too long for a URL. It is then the body of a POST, and still only reads.
    const IS_LONG: bool = false;

    type Body: Send + 'static;
    type RequestV1: From<Self> + Into<Self> + Serialize + DeserializeOwned + Send + Sync + 'static;
    type BodyV1: From<Self::Body> + Into<Self::Body> + BodyV1;

    /// `snapshot` is the one from which the response's shard status is made, so the two agree.
    fn execute(
        &self,
        shard: &LocalShard,
        snapshot: &Snapshot,
    ) -> impl Future<Output = Result<Self::Body, ReadError>> + Send;
}

/// The filters of a request that every release applies. Never add to such a list.
///
/// A shard that sends a status version refuses a filter that it does not know. One that sends none is of the first
/// release, and silently ignores such a filter. So its response counts only if the request had no other filter.
pub struct BaselineFilters {
    /// The JSON pointer to the object in the request that holds the filters.
    pub pointer: &'static str,
    pub fields: &'static [&'static str],
}

impl BaselineFilters {
    /// The first filter of `request` that the first release would ignore.
    pub fn first_unsupported(&self, request: &impl Serialize) -> Option<String> {
        let request = serde_json::to_value(request).ok()?;
        let mut fields = request.pointer(self.pointer)?.as_object()?.keys();
        fields
            .find(|field| !self.fields.contains(&field.as_str()))
            .cloned()
    }
}
