//! Follows the event stream, and resumes it after a broken connection.

use std::{convert::Infallible, mem, num::NonZeroUsize, time::Duration};

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;
use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};

use super::{
    output,
    query::Query,
    remote::{Remote, is_permanent},
};
use crate::{limits, model::TimeBound};

/// The server sends a comment every 5 s.
const READ_TIMEOUT: Duration = Duration::from_secs(20);
const RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(limits::OBJECT_BYTES).unwrap();

/// Passes each event to `handle`, until `handle` fails or the server refuses the request.
pub async fn follow(
    remote: &Remote,
    filters: &Query,
    since: TimeBound,
    mut handle: impl FnMut(Value) -> Result<()>,
) -> Result<Infallible> {
    let mut decoder = SseDecoder::with_limit(MAX_EVENT_BYTES);
    let mut is_broken = false;
    loop {
        let last_id = decoder.last_event_id().cloned();
        let query = filters
            .clone()
            .with_optional("since", last_id.is_none().then_some(since));
        let reason = match remote.stream(&query, last_id.as_deref()).await {
            Ok(response) => {
                if mem::take(&mut is_broken) {
                    output::note("following again");
                }
                let start = response
                    .headers()
                    .get("last-event-id")
                    .and_then(|id| id.to_str().ok());
                decoder.reconnect_with_id(last_id.or(start.map(Into::into)));
                read(response, &mut decoder, &mut handle).await?
            }
            Err(error) if is_permanent(&error) => return Err(error),
            Err(error) => error,
        };
        if !mem::replace(&mut is_broken, true) {
            output::warning(&format!("lost the stream: {reason:#}; trying again"));
        }
        tokio::time::sleep(RETRY_DELAY).await;
    }
}

/// Reads one connection to its end, and returns why it ended. An `Err` must not be retried.
async fn read(
    mut body: impl Body<Data = Bytes> + Unpin,
    decoder: &mut SseDecoder,
    handle: &mut impl FnMut(Value) -> Result<()>,
) -> Result<anyhow::Error> {
    loop {
        let mut chunk = match tokio::time::timeout(READ_TIMEOUT, body.frame()).await {
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(None) => return Ok(anyhow!("the server closed it")),
            Ok(Some(Err(_))) => return Ok(anyhow!("the connection broke")),
            Err(_) => {
                return Ok(anyhow!(
                    "the server sent nothing for {}",
                    output::age(READ_TIMEOUT)
                ));
            }
        };
        while let Some(event) = decoder.next(&mut chunk) {
            if let SseEvent::Message(message) = event.context("an event is too long")?
                && !message.data.is_empty()
            {
                handle(
                    serde_json::from_str(&message.data)
                        .context("the stream is not from fleetwatch")?,
                )?;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The events in a connection with this body, and the id to resume after.
    async fn read_body(body: String) -> Result<(Vec<Value>, Option<String>)> {
        let mut decoder = SseDecoder::with_limit(MAX_EVENT_BYTES);
        let mut events = Vec::new();
        let mut collect = |event| {
            events.push(event);
            Ok(())
        };
        read(body, &mut decoder, &mut collect).await?;
        Ok((events, decoder.last_event_id().map(ToString::to_string)))
    }

    #[tokio::test]
    async fn an_id_without_data_moves_the_position_and_a_cut_event_does_not() {
        let body =
            ": hello\nid: 1:a\ndata: \"é\"\n\nid:2\r\ndata:{}\r\n\r\nid: 3\n\nid: 4\ndata: {}\n";
        assert_eq!(
            read_body(body.into()).await.unwrap(),
            (vec![json!("é"), json!({})], Some("3".into()))
        );
    }

    #[tokio::test]
    async fn an_endless_event_is_refused() {
        let error = read_body(format!("data: {}", "x".repeat(limits::OBJECT_BYTES + 1)))
            .await
            .unwrap_err();
        assert_eq!(error.to_string(), "an event is too long");
    }
}
