//! Single requests to an API server, with credentials that stay current.

use std::{sync::Arc, time::Duration};

use http::{Request, header, request::Builder};
use serde_json::Value;
use tokio::sync::{Mutex, watch::Receiver};

use super::{
    Collection, Endpoint,
    client::{Client, Stop},
    credentials::Credentials,
};
use crate::{
    access::Access,
    limits::MIB,
    model::{Failure, Stage},
};

const DEADLINE: Duration = Duration::from_secs(10);

pub struct Session {
    endpoints: Receiver<Arc<Endpoint>>,
    connected: Mutex<Option<(Credentials, Client)>>,
}

impl Session {
    pub fn new(endpoints: Receiver<Arc<Endpoint>>) -> Self {
        Self { endpoints, connected: Mutex::default() }
    }

    /// Only for reviews, which are questions: the server stores nothing.
    pub async fn create(&self, kind: &'static Access, object: &Value) -> Result<Value, Failure> {
        let request =
            Request::post(Collection::new(kind, None).path(&[])).header(header::CONTENT_TYPE, "application/json");
        self.exchange(request, object.to_string().into(), &format!("create {kind}")).await
    }

    /// `doing` reads like "get the Secret".
    pub async fn get(&self, path: &str, doing: &str) -> Result<Value, Failure> {
        self.exchange(Request::get(path), Vec::new(), doing).await
    }

    async fn exchange(&self, request: Builder, body: Vec<u8>, doing: &str) -> Result<Value, Failure> {
        let foreign = || Failure::new(Stage::Reach, format!("cannot {doing}: the answer is not an API server's"));
        let client = self.client().await?;
        match client.send(request, body.into(), doing, DEADLINE).await {
            Ok(body) => {
                serde_json::from_slice(&client.read(body, 4 * MIB, doing, DEADLINE).await?).map_err(|_| foreign())
            }
            Err(Stop::Expired) => Err(foreign()),
            Err(Stop::Failed(failure)) => {
                // A plugin may have a better credential next time.
                self.connected.lock().await.take_if(|_| failure.stage == Stage::Auth);
                Err(failure)
            }
        }
    }

    async fn client(&self) -> Result<Client, Failure> {
        let endpoint = self.endpoints.borrow().clone();
        let mut connected = self.connected.lock().await;
        if let Some((credentials, client)) = &*connected
            && credentials.are_current(&endpoint).await
        {
            return Ok(client.clone());
        }
        let credentials = Credentials::load(endpoint).await?;
        let client = Client::new(&credentials)?;
        *connected = Some((credentials, client.clone()));
        Ok(client)
    }
}
