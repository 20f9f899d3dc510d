//! kube's client for one API server, with deadlines, size limits, and failures that name their stage.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::Request;
use http_body_util::BodyExt;
use kube::client::Body;
use tokio::time::timeout;

use super::{
    checked::{Checked, Streamed},
    credentials::Credentials,
    diagnose,
    list::PageSize,
};
use crate::model::{Failure, Stage};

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

/// What kube's request builders return.
pub(super) type BuiltRequest = Result<Request<Vec<u8>>, kube::core::request::Error>;

/// A pool of connections to one API server, closed when the last clone is dropped.
#[derive(Clone)]
pub struct Client {
    kube: kube::Client,
    pub(super) credentials: Arc<Credentials>,
    pub(super) page_size: PageSize,
}

impl Client {
    pub fn new(credentials: Arc<Credentials>) -> Self {
        let service = Checked::new(&credentials.config);
        Self {
            kube: kube::Client::new(service, "default"),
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

    /// Makes one request with kube's client, and diagnoses its failure. `doing` reads like "list nodepools".
    pub(super) async fn call<T, F>(
        &self,
        doing: &str,
        deadline: Duration,
        request: impl FnOnce(kube::Client) -> F,
    ) -> Result<T, RequestError>
    where
        F: Future<Output = kube::Result<T>>,
    {
        let outcome = timeout(deadline, request(self.kube.clone()))
            .await
            .map_err(|_| self.timed_out(deadline))?
            .map_err(|error| diagnose::request(self, error, doing));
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

    /// The body of a successful response, for [`Self::chunk`]. The deadline is for the response's headers.
    pub(super) async fn stream(
        &self,
        request: BuiltRequest,
        doing: &str,
        deadline: Duration,
    ) -> Result<Body, RequestError> {
        let send = |kube: kube::Client| async move {
            let mut request = request.map_err(kube::Error::BuildRequest)?;
            request.extensions_mut().insert(Streamed);
            kube.send(request.map(Body::from)).await
        };
        Ok(self.call(doing, deadline, send).await?.into_body())
    }

    pub(super) async fn chunk(&self, body: &mut Body) -> Result<Option<Bytes>, Failure> {
        // A little gzip unpacks to much, and other spokes share this thread.
        tokio::task::consume_budget().await;
        let frame = body
            .frame()
            .await
            .transpose()
            .map_err(|error| diagnose::transport(self, &error))?;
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
        let redacted = self.credentials.config.redact(message);
        redacted.chars().take(500).collect()
    }
}
