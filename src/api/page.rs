//! Sends a [`Page`](crate::document::Page) as its items are fetched, so that a slow reader holds one chunk of it.

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures::Stream;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::IntoParams;

use super::{
    App, Problem,
    params::{self, ScopeParam},
};
use crate::{
    document::Coverage,
    fleet::{ChunkSource, FanOut, FleetList, ListRequest, Pager},
};

/// How much JSON is handed to the connection at a time, give or take one item.
const FRAME_BYTES: usize = 8 * 1024;

/// The parameters that every list has.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PageRequest {
    /// `shard` answers from this shard alone.
    pub scope: Option<ScopeParam>,
    /// 500 by default.
    pub limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    pub token: Option<String>,
}

/// The fields of a page that follow `items`.
#[derive(Serialize)]
struct PageEnd {
    #[serde(rename = "continue")]
    next: Option<String>,
    #[serde(flatten)]
    coverage: Coverage,
}

pub async fn respond<L>(app: &App, request: L, page: PageRequest) -> Result<Response, Problem>
where
    L: ListRequest<Key: Serialize + DeserializeOwned, Item: Serialize>,
{
    respond_from(app.fan_out(page.scope), request, page).await
}

pub async fn respond_from<L>(
    fan_out: FanOut,
    request: L,
    page: PageRequest,
) -> Result<Response, Problem>
where
    L: ListRequest<Key: Serialize + DeserializeOwned, Item: Serialize>,
{
    let limit = params::page_size(page.limit)?;
    let after = params::position(page.token.as_deref())?;
    let mut pager = Pager::new(FleetList { request, fan_out }, after, limit);
    // The first items come before the status line, so that a read that fails has an error status.
    let first = pager.next_items().await?;
    Ok((
        [(header::CONTENT_TYPE, "application/json")],
        Body::from_stream(json(pager, first)),
    )
        .into_response())
}

fn json<S>(
    mut pager: Pager<S>,
    mut items: Vec<S::Item>,
) -> impl Stream<Item = serde_json::Result<Bytes>>
where
    S: ChunkSource<Key: Serialize, Item: Serialize>,
{
    async_stream::try_stream! {
        let (mut frame, mut separator, mut failure) = (br#"{"items":["#.to_vec(), "", None);
        while !items.is_empty() {
            for item in items {
                frame.extend(std::mem::replace(&mut separator, ",").as_bytes());
                serde_json::to_writer(&mut frame, &item)?;
                if frame.len() >= FRAME_BYTES {
                    yield Bytes::copy_from_slice(&frame);
                    frame.clear();
                }
            }
            items = pager.next_items().await.unwrap_or_else(|error| {
                failure = Some(format!("this page ends early, so continue from it: {error}"));
                Vec::new()
            });
        }
        let (next, mut coverage) = pager.finish();
        coverage.warnings.extend(failure);
        let end = serde_json::to_string(&PageEnd { next: next.as_ref().map(params::token), coverage })?;
        frame.extend(end.replacen('{', "],", 1).as_bytes());
        yield frame.into();
    }
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        document::Page,
        fleet::{ListChunk, Merged, ReadError},
        history,
    };

    /// Gives one number for each chunk, and misses the shard of that number. The third chunk fails.
    struct FailingSource;

    impl ChunkSource for FailingSource {
        type Key = u32;
        type Item = u32;

        async fn fetch(
            &mut self,
            after: Option<u32>,
            _: usize,
        ) -> Result<ListChunk<u32, u32>, ReadError> {
            let number = after.unwrap_or(0) + 1;
            if number == 3 {
                return Err(history::Error::Stopped.into());
            }
            let coverage = Coverage {
                complete: number != 1,
                missing_shards: vec![number],
                ..Coverage::complete()
            };
            Ok(ListChunk {
                merged: Merged {
                    items: vec![(number, number)],
                    watermark: Some(number),
                },
                coverage,
            })
        }
    }

    #[tokio::test]
    async fn a_page_whose_later_chunk_fails_ends_with_a_continue_and_the_coverage_of_all_chunks() {
        let mut pager = Pager::new(FailingSource, None, 10);
        let first = pager.next_items().await.unwrap();
        let body = json(pager, first)
            .try_collect::<Vec<_>>()
            .await
            .unwrap()
            .concat();
        let warning = format!(
            "this page ends early, so continue from it: {}",
            ReadError::from(history::Error::Stopped)
        );
        let expected = Page {
            items: vec![1, 2],
            next: Some(params::token(&2)),
            coverage: Coverage {
                complete: false,
                missing_shards: vec![1, 2],
                unknown_spokes: vec![],
                warnings: vec![warning],
            },
        };
        assert_eq!(
            serde_json::from_slice::<Value>(&body).unwrap(),
            json!(expected)
        );
    }
}
