//! Single requests to an API server, with credentials that stay current.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
use http::{Request, header, request::Builder};
use serde_json::Value;
use tokio::sync::watch::Receiver;

use super::{
    ApiResource, Client, Collection, CredentialSource, Endpoint, PluginSemaphore, RequestError,
};
use crate::{
    limits::MIB,
    model::{Failure, Stage},
};

const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Session {
    credentials: CredentialSource,
    /// Kept between requests, so that its connections are reused.
    client: ArcSwapOption<Client>,
}

impl Session {
    pub fn new(endpoints: Receiver<Arc<Endpoint>>) -> Self {
        let credentials = CredentialSource::follow("hub", endpoints, PluginSemaphore::new(1));
        Self {
            credentials,
            client: ArcSwapOption::empty(),
        }
    }

    /// Only for reviews, such as a TokenReview: the server stores nothing.
    pub async fn create(
        &self,
        kind: &'static ApiResource,
        object: &Value,
    ) -> Result<Value, Failure> {
        let request = Request::post(Collection::new(kind, None).path(&[]))
            .header(header::CONTENT_TYPE, "application/json");
        self.exchange(
            request,
            object.to_string().into(),
            &format!("create {kind}"),
        )
        .await
    }

    /// `doing` reads like "get the Secret".
    pub async fn get(&self, path: &str, doing: &str) -> Result<Value, Failure> {
        self.exchange(Request::get(path), Vec::new(), doing).await
    }

    async fn exchange(
        &self,
        request: Builder,
        body: Vec<u8>,
        doing: &str,
    ) -> Result<Value, Failure> {
        let foreign = || {
            Failure::new(
                Stage::Reach,
                format!("cannot {doing}: the answer is not an API server's"),
            )
        };
        let client = self.client().await?;
        match client.send(request, body.into(), doing, TIMEOUT).await {
            Ok(body) => serde_json::from_slice(&client.read(body, 4 * MIB, doing, TIMEOUT).await?)
                .map_err(|_| foreign()),
            Err(RequestError::Expired) => Err(foreign()),
            Err(RequestError::Failed(failure)) => Err(failure),
        }
    }

    async fn client(&self) -> Result<Arc<Client>, Failure> {
        let credentials = self.credentials.clone().current().await?;
        if let Some(client) = self
            .client
            .load_full()
            .filter(|client| client.has_credentials(&credentials))
        {
            return Ok(client);
        }
        let client = Arc::new(Client::new(credentials));
        self.client.store(Some(client.clone()));
        Ok(client)
    }
}
