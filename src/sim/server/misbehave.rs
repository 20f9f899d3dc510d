//! What each fault looks like on the wire.

use std::{
    convert::Infallible,
    io::{self, Write},
    iter,
    time::Duration,
};

use axum::{body::Body, response::Response};
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use futures::{StreamExt, TryStreamExt, stream};
use http::{
    HeaderValue,
    header::{CONTENT_ENCODING, RETRY_AFTER},
};

use super::reply::{self, CHUNK};
use crate::sim::{Fault, Target};

/// The reply to a request for `resource`: the `proper` one, unless there is a fault.
pub async fn apply(
    fault: Option<Fault>,
    request: Target,
    resource: &str,
    proper: impl FnOnce() -> Response,
) -> Response {
    let Some(fault) = fault else {
        return proper();
    };
    let (verb, open, close) = match request {
        Target::Watch => ("watch", r#"{"type":"ADDED","object":"#, "}\n"),
        _ => (
            "list",
            r#"{"items":["#,
            r#"],"metadata":{"resourceVersion":"0"}}"#,
        ),
    };
    let message = format!("simulated fault: cannot {verb} resource {resource:?}");
    let object = format!(r#"{open}{{"metadata":{{"name":"odd","namespace":"odd"}},"status":"#);
    match fault {
        Fault::Hang => std::future::pending().await,
        Fault::Status(code) => reply::failure(code, &message),
        Fault::RetryAfter(code, seconds) => {
            let mut response = reply::failure(code, &message);
            response.headers_mut().insert(RETRY_AFTER, seconds.into());
            response
        }
        Fault::ErrorEvent(code) => reply::json(reply::error_event(code, &message)),
        Fault::LateError(code) => reply::json(Body::from_stream(stream::once(async move {
            tokio::time::sleep(Duration::from_millis(500)).await;
            Ok::<_, Infallible>(reply::error_event(code, &message))
        }))),
        Fault::Empty => reply::json(Body::empty()),
        Fault::Truncated => proper().map(|body| {
            let first = body.into_data_stream().take(1);
            Body::from_stream(first.map_ok(|chunk| chunk.slice(..chunk.len() * 2 / 3)))
        }),
        Fault::Endless => repeating(object + "\"", vec![b'x'; CHUNK], usize::MAX),
        Fault::DeepNesting => {
            let down = "[".repeat(100_000);
            let up = "]".repeat(100_000);
            reply::json(format!("{object}{down}{up}}}{close}"))
        }
        Fault::GzipBomb => {
            gzip_bomb(&object).unwrap_or_else(|error| reply::failure(500, &error.to_string()))
        }
    }
}

fn repeating(head: impl Into<Bytes>, piece: impl Into<Bytes>, times: usize) -> Response {
    let pieces = iter::once(head.into()).chain(iter::repeat_n(piece.into(), times));
    reply::json(Body::from_stream(stream::iter(
        pieces.map(Ok::<_, Infallible>),
    )))
}

/// A flushed deflate block that refers only to the spaces before it can be sent again and again.
fn gzip_bomb(start: &str) -> io::Result<Response> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(start.as_bytes())?;
    let mut megabyte = || {
        encoder.write_all(&vec![b' '; 1 << 20])?;
        encoder.flush()?;
        io::Result::Ok(std::mem::take(encoder.get_mut()))
    };
    let mut response = repeating(megabyte()?, megabyte()?, 4096);
    (response.headers_mut()).insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    Ok(response)
}
