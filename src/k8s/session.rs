//! Single requests to an API server, with credentials that stay current.

use std::{fmt::Debug, sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
use kube::{Api, Resource, api::PostParams, core::NamespaceResourceScope};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::watch::Receiver;

use super::{Client, CredentialSource, Endpoint, RequestError, diagnose};
use crate::model::Failure;

const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Session {
    credentials: CredentialSource,
    /// Kept between requests, so that its connections are reused.
    client: ArcSwapOption<Client>,
}

impl Session {
    pub fn new(endpoints: Receiver<Arc<Endpoint>>) -> Self {
        let credentials = CredentialSource::for_hub(endpoints);
        Self {
            credentials,
            client: ArcSwapOption::empty(),
        }
    }

    /// Only for reviews, such as a TokenReview: the server stores nothing.
    pub async fn create<K>(&self, review: &K) -> Result<K, Failure>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned,
    {
        let doing = format!("create {}.{}", K::plural(&()), K::group(&()));
        let create = |kube| async { Api::all(kube).create(&PostParams::default(), review).await };
        self.call(&doing, create).await
    }

    pub async fn get<K>(&self, namespace: &str, name: &str) -> Result<K, Failure>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
            + Clone
            + Debug
            + DeserializeOwned,
    {
        let doing = format!("get the {} {namespace}/{name}", K::kind(&()));
        let get = |kube| async { Api::namespaced(kube, namespace).get(name).await };
        self.call(&doing, get).await
    }

    async fn call<T, F>(
        &self,
        doing: &str,
        request: impl FnOnce(kube::Client) -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = kube::Result<T>>,
    {
        let outcome = self.client().await?.call(doing, TIMEOUT, request).await;
        outcome.map_err(|error| match error {
            RequestError::Expired => diagnose::not_an_api_server(doing),
            RequestError::Failed(failure) => failure,
        })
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
