//! The TLS settings that a kubeconfig gives for an API server.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use hyper_rustls::{
    DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, ResolveServerName,
};
use kube::config::{AuthInfo, Cluster};
use rustls::{
    ClientConfig,
    client::Resumption,
    pki_types::{CertificateDer, ServerName},
    sign::SingleCertAndKey,
};
use secrecy::ExposeSecret;

use crate::{
    model::{Failure, Time},
    tls::{self, Verifier},
};

const NO_CA: &str =
    "the cluster has no certificate-authority, and the system has no CA certificates";

pub struct Tls {
    config: Arc<ClientConfig>,
    verifier: Arc<Verifier>,
    pub server_name: Option<ServerName<'static>>,
    /// Empty if the system's are trusted.
    pub ca_certificates: Vec<CertificateDer<'static>>,
    pub client_certificate_expiry: Option<Time>,
}

impl Tls {
    /// Their certificates and key are inline.
    pub fn new(cluster: &Cluster, user: &AuthInfo) -> Result<Self, Failure> {
        let read = |field, data: &Option<String>| {
            data.as_deref()
                .map(|data| certificates(field, data))
                .transpose()
        };
        let ca_certificates =
            read("certificate authority", &cluster.certificate_authority_data)?.unwrap_or_default();
        let verifier = Arc::new(match cluster.insecure_skip_tls_verify {
            Some(true) => Verifier::Insecure,
            _ if ca_certificates.is_empty() => {
                Verifier::system().ok_or_else(|| Failure::config(NO_CA))?
            }
            _ => Verifier::bundle(ca_certificates.clone()),
        });
        let builder = tls::client()
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(verifier.clone());
        let chain = read("client certificate", &user.client_certificate_data)?;
        let client_certificate_expiry = chain.iter().flatten().next().and_then(tls::expiry);
        let mut config = match chain.zip(user.client_key_data.as_ref()) {
            Some((chain, key)) => {
                let identity = tls::client_identity(
                    chain,
                    &STANDARD.decode(key.expose_secret()).unwrap_or_default(),
                )
                .map_err(unusable)?;
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None => builder.with_no_client_auth(),
        };
        // A resumed session shows no certificate, so one that has expired since would go unnoticed.
        config.resumption = Resumption::disabled();
        let server_name = cluster
            .tls_server_name
            .clone()
            .filter(|name| !name.is_empty())
            .map(ServerName::try_from);
        let server_name = (server_name.transpose()).map_err(|_| {
            Failure::config(
                "tls-server-name is not a host name or an IP address; leave out any port",
            )
        })?;
        Ok(Self {
            config: config.into(),
            verifier,
            server_name,
            ca_certificates,
            client_certificate_expiry,
        })
    }

    /// For plain HTTP. It trusts nobody.
    pub fn unused() -> Result<Self, Failure> {
        let verifier = Arc::new(Verifier::bundle(Vec::new()));
        let mut config = tls::trusting_nobody().map_err(unusable)?;
        // Its cache would take memory for each spoke.
        config.resumption = Resumption::disabled();
        Ok(Self {
            config: config.into(),
            verifier,
            server_name: None,
            ca_certificates: Vec::new(),
            client_certificate_expiry: None,
        })
    }

    /// Adds TLS to what `connector` opens for an `https` URL.
    pub fn over<C>(&self, connector: C) -> HttpsConnector<C> {
        let resolver: Arc<dyn ResolveServerName + Send + Sync> = match self.server_name.clone() {
            Some(name) => Arc::new(FixedServerNameResolver::new(name)),
            None => Arc::new(DefaultServerNameResolver::default()),
        };
        HttpsConnector::new(connector, self.config.clone(), false, resolver)
    }

    pub fn warning(&self) -> Option<&'static str> {
        self.verifier.warning()
    }
}

fn unusable(error: anyhow::Error) -> Failure {
    Failure::config(format!("{error:#}"))
}

/// The certificates of a `-data` field.
fn certificates(field: &str, data: &str) -> Result<Vec<CertificateDer<'static>>, Failure> {
    let found = tls::readable_certificates(&STANDARD.decode(data).unwrap_or_default());
    if found.is_empty() {
        return Err(Failure::config(format!("the {field} is not valid PEM")));
    }
    Ok(found)
}
