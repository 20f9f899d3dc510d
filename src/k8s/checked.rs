//! The service under kube's client. Every response of an API server passes through it.
//!
//! kube alone reads a body of any size, quotes an error that is no `Status`, and drops `Retry-After`.

use std::{
    task::{Context, Poll},
    time::{Duration, Instant},
};

use futures::future::BoxFuture;
use http::{Request, Response, Uri, header};
use http_body_util::{BodyExt, Limited};
use kube::{client::Body, core::Status};
use tokio::time::timeout;
use tower::{BoxError, Service, util::BoxService};

use super::config::{Config, ResponseBody};
use crate::{clock, limits};

/// How long the body of an error may take. After that, the status code has to do.
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(3);

/// Marks a request whose response is read in chunks, by a reader that has limits of its own.
#[derive(Clone, Copy)]
pub struct Streamed;

/// A response that kube's client is not shown.
#[derive(Debug, thiserror::Error)]
pub enum BadResponse {
    #[error("the answer is compressed, and not with gzip")]
    UnknownEncoding,
    #[error("HTTP {}", .0.code)]
    Refused(Refusal),
}

/// An HTTP status that is not a success, or an `ERROR` event of a watch.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub body: ErrorBody,
    /// The `Retry-After` header.
    pub retry_after: Option<Duration>,
}

#[derive(Debug)]
pub enum ErrorBody {
    Status(Box<Status>),
    Empty,
    /// What a Go server that wants TLS answers to plain HTTP.
    WantsTls,
    /// It may hold anything, so it is never quoted.
    Other,
}

impl ErrorBody {
    fn parse(body: &[u8]) -> Self {
        match serde_json::from_slice(body) {
            Ok(status) => Self::Status(status),
            Err(_) if body.is_empty() => Self::Empty,
            Err(_) if body.starts_with(b"Client sent an HTTP request") => Self::WantsTls,
            Err(_) => Self::Other,
        }
    }
}

/// Passes on only successful responses, with a limit on their size. Any other becomes a [`BadResponse`].
pub struct Checked {
    inner: BoxService<Request<Body>, Response<ResponseBody>, BoxError>,
    server: Uri,
}

impl Checked {
    pub fn new(config: &Config) -> Self {
        Self {
            inner: config.service(),
            server: config.url().clone(),
        }
    }
}

impl Service<Request<Body>> for Checked {
    type Response = Response<Limited<ResponseBody>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), BoxError>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let limit = match request.extensions().get() {
            Some(Streamed) => usize::MAX,
            None => limits::OBJECT_BYTES,
        };
        let server = self.server.clone();
        let asked = Instant::now();
        let response = self.inner.call(request);
        Box::pin(async move {
            let response = response.await?;
            clock::observe_response(&server, response.headers(), asked);
            // The header is removed from a response that has been unpacked.
            let encoding = response.headers().get(header::CONTENT_ENCODING);
            if encoding.is_some_and(|encoding| encoding != "identity") {
                return Err(BadResponse::UnknownEncoding.into());
            }
            if !response.status().is_success() {
                return Err(BadResponse::Refused(refusal(response).await).into());
            }
            Ok(response.map(|body| Limited::new(body, limit)))
        })
    }
}

async fn refusal(response: Response<ResponseBody>) -> Refusal {
    let (head, body) = response.into_parts();
    let body = Limited::new(body, limits::MIB).boxed_unsync().collect();
    let body = match timeout(ERROR_BODY_TIMEOUT, body).await {
        Ok(Ok(body)) => ErrorBody::parse(&body.to_bytes()),
        Ok(Err(_)) | Err(_) => ErrorBody::Empty,
    };
    let retry_after = head.headers.get(header::RETRY_AFTER);
    let seconds = retry_after.and_then(|value| value.to_str().ok()?.parse().ok());
    Refusal {
        code: head.status.as_u16(),
        body,
        retry_after: seconds.map(Duration::from_secs),
    }
}
