//! Reads the Leases of a spoke's operators, and the version of HyperShift's.
//!
//! They are listed, not watched: each is renewed every 15 s, so a watch would bring thousands of events a second.

use std::time::Duration;

use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::ConfigMap};
use kube::ResourceExt;
use serde::de::DeserializeOwned;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tracing::{debug, instrument};

use crate::{
    access, clock,
    index::{LeaseReading, OperatorReading, Renewals},
    k8s::{
        ApiResource, Client, Collection, CredentialSource, ListSemaphore, RequestError, Timing,
        is_namespace,
    },
    model::{Failure, OperatorVersion, Stage, Time},
};

pub struct OperatorReader {
    pub credentials: CredentialSource,
    pub lists: ListSemaphore,
    pub timing: Timing,
    /// `--operator-stale-after`.
    pub stale_after: Duration,
}

impl OperatorReader {
    /// A reading at each quarter of `stale_after`, while `watching` is true.
    ///
    /// The last renewal is seen a quarter late at most, so a stop is noticed within a quarter more than `stale_after`.
    pub fn run(self, mut watching: watch::Receiver<bool>) -> BoxStream<'static, OperatorReading> {
        let readings = async_stream::stream! {
            let mut version = None;
            let mut kept = None;
            while watching.wait_for(|&watching| watching).await.is_ok() {
                yield Box::pin(self.read(&mut kept, &mut version)).await;
                sleep(self.stale_after / 4).await;
            }
        };
        readings.boxed()
    }

    /// `kept` is the client of the last reading, if that worked. A new connection costs both sides a TLS handshake.
    #[instrument(name = "operators", skip_all)]
    async fn read(
        &self,
        kept: &mut Option<Client>,
        version: &mut Option<OperatorVersion>,
    ) -> OperatorReading {
        let mut is_version_read = false;
        let mut hypershift = LeaseReading::Failed;
        let mut control_planes = LeaseReading::Failed;
        if let Some((client, reading)) = self.begin(kept.take()).await {
            hypershift = reading;
            control_planes = self.leases(&client, access::CONTROL_PLANE_LEASE).await;
            is_version_read = match &hypershift {
                LeaseReading::Listed { renewals, .. } => {
                    match self.version(&client, renewals, version.as_ref()).await {
                        Ok(read) => {
                            *version = read;
                            true
                        }
                        Err(error) => is_forbidden(&error),
                    }
                }
                LeaseReading::Forbidden => true,
                LeaseReading::Failed => false,
            };
            *kept = is_version_read.then_some(client);
        }
        OperatorReading {
            hypershift,
            control_planes,
            version: version.clone(),
            is_version_read,
            stale_after: self.stale_after,
        }
    }

    /// Reads HyperShift's Lease, and returns the client for the rest.
    ///
    /// A firewall may have forgotten the idle connection. That must not count as a failed reading, or every other one
    /// would fail, and no Lease would ever be seen unchanged for long enough.
    async fn begin(&self, kept: Option<Client>) -> Option<(Client, LeaseReading)> {
        let credentials = self.credentials.clone().current().await.ok()?;
        if let Some(client) = kept.filter(|client| client.has_credentials(&credentials)) {
            match timeout(
                self.timing.retry_interval(),
                self.leases(&client, access::HYPERSHIFT_LEASE),
            )
            .await
            {
                Ok(LeaseReading::Failed) | Err(_) => {}
                Ok(reading) => return Some((client, reading)),
            }
        }
        let client = Client::new(credentials);
        let reading = self.leases(&client, access::HYPERSHIFT_LEASE).await;
        Some((client, reading))
    }

    /// The Leases and the version as they are now, and what the spoke would gain with more permissions.
    pub async fn probe(self) -> (OperatorReading, Vec<String>) {
        let reading = self.read(&mut None, &mut None).await;
        let grant = "`fleetwatch bootstrap rbac` prints the role; add --operators if you give it --namespace";
        let mut gains = Vec::new();
        match &reading.hypershift {
            LeaseReading::Forbidden => gains.push(format!(
                "cannot list {}, so a stopped HyperShift operator would go unnoticed and its frozen statuses would pass for current; {grant}",
                access::LEASES
            )),
            LeaseReading::Listed { renewals, .. } if !renewals.is_empty() => {
                if let Ok(credentials) = self.credentials.clone().current().await
                    && let Err(error) = self.version(&Client::new(credentials), renewals, None).await
                    && is_forbidden(&error)
                {
                    gains.push(format!(
                        "cannot list {}, so the operator's version is not shown; {grant}",
                        access::CONFIG_MAPS
                    ));
                }
            }
            LeaseReading::Listed { .. } | LeaseReading::Failed => {}
        }
        if gains.is_empty() && matches!(reading.control_planes, LeaseReading::Forbidden) {
            gains.push(format!(
                "cannot list {}, so a stopped control-plane operator would go unnoticed; {grant}",
                access::LEASES
            ));
        }
        (reading, gains)
    }

    async fn leases(&self, client: &Client, name: &str) -> LeaseReading {
        let sent = clock::moment().instant;
        match self
            .list::<Lease>(client, &access::LEASES, None, name)
            .await
        {
            Ok(leases) => {
                let renewals = leases.into_iter().filter_map(renewal).collect();
                LeaseReading::Listed {
                    renewals,
                    sent,
                    received: clock::moment().instant,
                }
            }
            Err(error) if is_forbidden(&error) => LeaseReading::Forbidden,
            Err(error) => {
                debug!(?error, "cannot read the Lease {name}");
                LeaseReading::Failed
            }
        }
    }

    /// From the ConfigMap beside the Lease that was renewed last.
    async fn version(
        &self,
        client: &Client,
        renewals: &Renewals,
        known: Option<&OperatorVersion>,
    ) -> Result<Option<OperatorVersion>, RequestError> {
        let newest = renewals
            .iter()
            .max_by_key(|&(_, renewed)| renewed)
            .map(|(namespace, _)| namespace);
        let Some(namespace) = newest.filter(|namespace| is_namespace(namespace)).cloned() else {
            return Ok(None);
        };
        let maps: Vec<ConfigMap> = self
            .list(
                client,
                &access::CONFIG_MAPS,
                Some(namespace),
                access::VERSION_CONFIG_MAP,
            )
            .await?;
        Ok(maps.iter().find_map(|map| operator_version(map, known)))
    }

    /// RBAC's `resourceNames` allows a list only with this field selector.
    async fn list<T: DeserializeOwned>(
        &self,
        client: &Client,
        resource: &'static ApiResource,
        namespace: Option<String>,
        name: &str,
    ) -> Result<Vec<T>, RequestError> {
        let collection = Collection {
            fields: Some(format!("metadata.name={name}")),
            ..Collection::new(resource, namespace)
        };
        let mut items = Vec::new();
        let keep = |json: &str| {
            items.extend(serde_json::from_str(json).ok());
            Ok(())
        };
        client
            .list(&collection, &self.lists, self.timing, keep)
            .await?;
        Ok(items)
    }
}

/// A Lease's namespace, and when it was last renewed.
fn renewal(lease: Lease) -> Option<(String, Time)> {
    let renewed = lease.spec?.renew_time?.0;
    Some((lease.metadata.namespace?, renewed.into()))
}

/// Without `managedFields`, a version dates from its first reading.
fn operator_version(map: &ConfigMap, known: Option<&OperatorVersion>) -> Option<OperatorVersion> {
    let version = map.data.as_ref()?.get("server-version")?.as_str();
    if !(1..=128).contains(&version.len()) || version == "<unknown>" {
        return None;
    }
    let first_read = known
        .filter(|known| known.version == version)
        .map(|known| known.since);
    Some(OperatorVersion {
        since: version_written(map)
            .or(first_read)
            .unwrap_or_else(clock::now),
        version: version.into(),
    })
}

/// A new operator writes its version as it starts, and the ConfigMap holds nothing that changes at other times.
fn version_written(map: &ConfigMap) -> Option<Time> {
    let written = map.managed_fields().iter().filter_map(|entry| {
        entry
            .fields_v1
            .as_ref()?
            .0
            .pointer("/f:data/f:server-version")?;
        Some(entry.time.as_ref()?.0.into())
    });
    written.max()
}

fn is_forbidden(error: &RequestError) -> bool {
    matches!(
        error,
        RequestError::Failed(Failure {
            stage: Stage::Access | Stage::Kinds,
            ..
        })
    )
}
