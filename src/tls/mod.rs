//! TLS for servers and clients: certificates, keys, and the verifier of API servers.

mod algorithms;
mod chain;
mod identity;
mod pem;
#[cfg(test)]
mod tests;
mod verifier;

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result};
use rustls::{
    ClientConfig, ConfigBuilder, RootCertStore, ServerConfig, WantsVerifier,
    crypto::{CryptoProvider, ring},
};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_rustls::TlsAcceptor;

pub use self::{
    identity::client_identity,
    pem::{certificates, expiry, private_key, readable_certificates},
    verifier::Verifier,
};
use crate::reload::Reloaded;

pub type ServerIdentity = Reloaded<TlsAcceptor>;

pub fn server_identity(certificate: &Path, key: &Path) -> Result<ServerIdentity> {
    Reloaded::open([certificate, key], |[chain, key]| {
        let chain = certificates(chain)?;
        let key = private_key(key)?;
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .context("the key does not match the certificate")?;
        Ok(Arc::new(config).into())
    })
}

/// Trusts the CA certificates in this PEM bundle, and no others.
pub fn trusting(bundle: &str) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(bundle)? {
        roots.add(certificate)?;
    }
    Ok(client()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

pub fn trusting_the_system() -> Result<ClientConfig> {
    Ok(client()?
        .with_platform_verifier()
        .context("cannot load the system's CA certificates")?
        .with_no_client_auth())
}

/// For plain HTTP, which must work on a system that has no CA certificates.
pub fn trusting_nobody() -> Result<ClientConfig> {
    Ok(client()?
        .with_root_certificates(RootCertStore::empty())
        .with_no_client_auth())
}

#[allow(
    deprecated,
    reason = "the verifier is built on ring, and one provider is enough"
)]
pub fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

pub fn client() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    Ok(
        ClientConfig::builder_with_details(provider(), Arc::new(crate::clock::CertificateTime))
            .with_safe_default_protocol_versions()?,
    )
}
