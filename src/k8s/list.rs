//! A paged list.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::{
    Collection,
    client::{Client, Stop, over_limit},
};
use crate::{
    index::SpokeIndex,
    limits,
    model::{Failure, Stage},
};

/// Small, as a page is held whole while it is decoded.
const PAGE_ITEMS: &str = "50";
/// How long a page may send nothing, and how long it may take in all.
const PATIENCE: Duration = Duration::from_secs(10);
const PAGE_DEADLINE: Duration = Duration::from_secs(60);

/// Bounds how many lists run at once.
#[derive(Clone)]
pub struct ListSemaphore(Arc<Semaphore>);

/// A place among the [`ListSemaphore`]. A slow server loses it and carries on without, so that it keeps nobody waiting.
#[derive(Default)]
pub struct ListPermit(Option<OwnedSemaphorePermit>);

impl ListSemaphore {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Semaphore::new(count)))
    }

    pub async fn turn(&self) -> ListPermit {
        ListPermit(self.0.clone().acquire_owned().await.ok())
    }
}

impl ListPermit {
    pub async fn wait_for<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        if let Ok(done) = timeout(Duration::from_secs(1), &mut work).await {
            return done;
        }
        self.0.take();
        work.await
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMeta,
    /// May be null, but an answer without it is no list, and must not pass for an empty one.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMeta {
    resource_version: String,
    #[serde(rename = "continue")]
    next: Option<String>,
}

fn parse<'a>(bytes: &'a [u8], doing: &str) -> Result<Page<'a>, Failure> {
    serde_json::from_slice(bytes).map_err(|error| {
        let what = if error.is_eof() { "was cut short" } else { "is not a Kubernetes list" };
        Failure::new(Stage::Watch, format!("cannot {doing}: the answer {what}; check `server` and any proxy"))
    })
}

impl Client {
    /// Hands each object's JSON to `each`, and returns the version of the list.
    pub async fn list(
        &self,
        collection: &Collection,
        turn: &mut ListPermit,
        mut each: impl FnMut(&str) -> Result<(), Failure>,
    ) -> Result<String, Stop> {
        let doing = format!("list {collection}");
        let mut next = None::<String>;
        let mut seen = 0;
        loop {
            let mut parameters = vec![("limit", PAGE_ITEMS)];
            parameters.extend(next.as_deref().map(|token| ("continue", token)));
            let body = turn.wait_for(self.get(&collection.path(&parameters), &doing, PATIENCE)).await?;
            let reading = timeout(PAGE_DEADLINE, self.read(body, limits::PAGE_BYTES, &doing, PATIENCE));
            let bytes = turn.wait_for(reading).await.map_err(|_| self.silent(PAGE_DEADLINE))??;
            let Page { metadata, items } = parse(&bytes, &doing)?;
            let items = items.unwrap_or_default();
            // An empty page counts too, or a server could page for ever.
            seen += if items.is_empty() { 50 } else { items.len() };
            if seen > limits::SPOKE_OBJECTS {
                return Err(too_many().into());
            }
            for item in items {
                if item.get().len() > limits::OBJECT_BYTES {
                    return Err(over_limit(&doing, "an object", limits::OBJECT_BYTES).into());
                }
                each(item.get())?;
            }
            next = metadata.next.filter(|token| !token.is_empty());
            if next.is_none() {
                return Ok(metadata.resource_version);
            }
        }
    }

    /// The collection's present version, from the smallest list that has to go to storage for it.
    pub async fn version(&self, collection: &Collection, deadline: Duration) -> Result<String, Stop> {
        let doing = format!("list {collection}");
        let body = self.get(&collection.path(&[("limit", "1")]), &doing, deadline).await?;
        let reading = timeout(deadline, self.read(body, limits::PAGE_BYTES, &doing, deadline));
        let bytes = reading.await.map_err(|_| self.silent(deadline))??;
        Ok(parse(&bytes, &doing)?.metadata.resource_version)
    }
}

/// Fails if a spoke has grown past a limit.
pub fn within_limits(spoke: &SpokeIndex) -> Result<(), Failure> {
    if spoke.object_count() > limits::SPOKE_OBJECTS {
        return Err(too_many());
    }
    if spoke.condition_bytes() > limits::SPOKE_TEXT_BYTES { Err(too_heavy()) } else { Ok(()) }
}

pub fn too_heavy() -> Failure {
    let limit = limits::SPOKE_TEXT_BYTES / limits::MIB;
    Failure::new(Stage::Watch, format!("its conditions hold more text than the limit of {limit} MiB")).fatal()
}

pub fn too_many() -> Failure {
    let message =
        format!("there are more objects than the limit of {}; narrow them with --namespace", limits::SPOKE_OBJECTS);
    Failure::new(Stage::Watch, message).fatal()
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

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn a_page_that_is_cut_is_refused_whatever_follows(cut in 0..PAGE.len() - 2, noise in any::<Vec<u8>>()) {
            let bytes = [&PAGE.as_bytes()[..cut], &noise].concat();
            prop_assert!(parse(&bytes, "list").is_err());
        }
    }
}
