//! Requests to an API server, with deadlines, size limits and failures that name their stage.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, header, request::Builder};
use http_body_util::BodyExt;
use secrecy::ExposeSecret;
use tokio::time::timeout;

use super::{
    credentials::Credentials,
    diagnose,
    list::PageSize,
    transport::{Body, Transport},
};
use crate::{
    limits::MIB,
    model::{Failure, Stage},
};

#[derive(Debug)]
pub enum RequestError {
    /// The server does not have the resourceVersion that was asked for. Only a new list helps.
    Expired,
    Failed(Failure),
}

impl From<Failure> for RequestError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// A pool of connections to one API server, closed when the last clone is dropped.
#[derive(Clone)]
pub struct Client {
    transport: Transport,
    pub(super) credentials: Arc<Credentials>,
    pub(super) page_size: PageSize,
}

impl Client {
    pub fn new(credentials: Arc<Credentials>) -> Self {
        Self {
            transport: Transport::new(&credentials.config),
            credentials,
            page_size: PageSize::default(),
        }
    }

    pub(super) fn with_page_size(self, page_size: PageSize) -> Self {
        Self { page_size, ..self }
    }

    pub fn has_credentials(&self, credentials: &Arc<Credentials>) -> bool {
        Arc::ptr_eq(&self.credentials, credentials)
    }

    /// Sends a GET, and returns the body of a successful response. `doing` reads like "list nodepools".
    pub async fn get(
        &self,
        path: &str,
        doing: &str,
        deadline: Duration,
    ) -> Result<Body, RequestError> {
        self.send(Request::get(path), Bytes::new(), doing, deadline)
            .await
    }

    pub(super) async fn send(
        &self,
        request: Builder,
        body: Bytes,
        doing: &str,
        deadline: Duration,
    ) -> Result<Body, RequestError> {
        let outcome = self.exchange(request, body, doing, deadline).await;
        match &outcome {
            Ok(_) => self.credentials.note_accepted(),
            Err(RequestError::Failed(Failure {
                stage: Stage::Auth | Stage::Tls,
                ..
            })) => self.credentials.note_rejected(),
            Err(_) => {}
        }
        outcome
    }

    async fn exchange(
        &self,
        request: Builder,
        body: Bytes,
        doing: &str,
        deadline: Duration,
    ) -> Result<Body, RequestError> {
        let request = (self.credentials.config.request(request, body))
            .map_err(|_| Failure::config(format!("cannot {doing}: that makes no valid URL")))?;
        let asked = std::time::Instant::now();
        let response = timeout(deadline, self.transport.send(request)).await;
        let response = response
            .map_err(|_| self.timed_out(deadline))?
            .map_err(|error| diagnose::transport(self, &*error))?;
        let (head, body) = response.into_parts();
        crate::clock::observe_response(&self.credentials.config.url, &head.headers, asked);
        if head
            .headers
            .get(header::CONTENT_ENCODING)
            .is_some_and(|encoding| encoding != "identity")
        {
            let message = format!(
                "cannot {doing}: the answer is compressed, and not with gzip; check the proxy in between"
            );
            return Err(Failure::new(Stage::Watch, message).fatal().into());
        }
        if head.status.is_success() {
            return Ok(body);
        }
        let body = timeout(deadline, self.read(body, MIB, doing, deadline))
            .await
            .ok()
            .and_then(Result::ok);
        let mut stop =
            diagnose::refusal(self, head.status.as_u16(), &body.unwrap_or_default(), doing);
        if let RequestError::Failed(failure) = &mut stop {
            let seconds = head
                .headers
                .get(header::RETRY_AFTER)
                .and_then(|value| value.to_str().ok()?.parse().ok());
            failure.retry_after = seconds.map(Duration::from_secs).or(failure.retry_after);
        }
        Err(stop)
    }

    /// Reads a whole body of at most `limit` bytes when unpacked, which may pause for `max_pause` at most.
    pub async fn read(
        &self,
        mut body: Body,
        limit: usize,
        doing: &str,
        max_pause: Duration,
    ) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        while let Some(chunk) = timeout(max_pause, self.chunk(&mut body))
            .await
            .map_err(|_| self.timed_out(max_pause))??
        {
            if bytes.len() + chunk.len() > limit {
                return Err(over_limit(doing, "the answer", limit));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    pub(super) async fn chunk(&self, body: &mut Body) -> Result<Option<Bytes>, Failure> {
        // A little gzip unpacks to much, and other spokes share this thread.
        tokio::task::consume_budget().await;
        let frame = body
            .frame()
            .await
            .transpose()
            .map_err(|error| diagnose::transport(self, &*error))?;
        if frame.is_none() {
            // Another task puts the connection back in the pool. A request that came before it would open a new one.
            tokio::task::yield_now().await;
        }
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    pub(super) fn timed_out(&self, waited: Duration) -> Failure {
        let address = self.credentials.config.address();
        Failure::new(
            Stage::Reach,
            format!(
                "no answer from {address} within {waited:.0?}; it is overloaded or unreachable"
            ),
        )
    }

    /// A server's message, fit to be shown: short, and without our credential if the server echoes it.
    pub fn quote(&self, message: &str) -> String {
        let secrets = self
            .credentials
            .config
            .secrets
            .iter()
            .map(ExposeSecret::expose_secret);
        let redacted = secrets.fold(message.to_owned(), |message, secret| {
            message.replace(secret, "<secret>")
        });
        redacted.chars().take(500).collect()
    }
}

pub(super) fn over_limit(doing: &str, what: &str, limit: usize) -> Failure {
    Failure::new(
        Stage::Watch,
        format!(
            "cannot {doing}: {what} is larger than the limit of {} MiB",
            limit / MIB
        ),
    )
    .fatal()
}
