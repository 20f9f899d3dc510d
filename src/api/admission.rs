//! Bounds the memory of requests in flight. It refuses a request that is too long, or one too many.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use axum::{
    body::Body,
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Problem;
use crate::limits;

/// One permit for each request that a group of routes may have in flight.
pub fn permits() -> Arc<Semaphore> {
    Arc::new(Semaphore::new(limits::REQUESTS))
}

pub async fn admit(
    State(permits): State<Arc<Semaphore>>,
    mut request: Request,
    next: Next,
) -> Response {
    let limit = limits::URI_BYTES;
    if request
        .uri()
        .path_and_query()
        .is_some_and(|uri| uri.as_str().len() > limit)
    {
        let detail = format!("the path and query are longer than the limit of {limit} bytes");
        return Problem::new(StatusCode::URI_TOO_LONG, detail).into_response();
    }
    let Ok(permit) = permits.clone().try_acquire_owned() else {
        let detail = format!(
            "the limit of {} requests at once is reached; try again shortly",
            limits::REQUESTS
        );
        return (
            [(header::RETRY_AFTER, "1")],
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail),
        )
            .into_response();
    };
    if limits::REQUESTS - permits.available_permits() > limits::COMPRESSED_REQUESTS {
        request.headers_mut().remove(header::ACCEPT_ENCODING);
    }
    next.run(request).await.map(|body| {
        Body::new(WithPermit {
            inner: body,
            permit: Arc::new(permit),
        })
    })
}

/// A body, or one of its frames, that keeps its request in flight.
///
/// hyper drops a body as soon as it has queued the last frame, however large that is. It drops a frame only once that
/// is written to the socket, so each frame shares the permit.
struct WithPermit<T> {
    inner: T,
    permit: Arc<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for WithPermit<Bytes> {
    fn as_ref(&self) -> &[u8] {
        &self.inner
    }
}

impl hyper::body::Body for WithPermit<Body> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.inner).poll_frame(cx).map_ok(|frame| {
            frame.map_data(|data| {
                Bytes::from_owner(WithPermit {
                    inner: data,
                    permit: self.permit.clone(),
                })
            })
        })
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
