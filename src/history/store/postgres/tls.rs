//! Verifies the database's certificate as far as libpq's `sslmode` asks for.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use rustls_platform_verifier::BuilderVerifierExt;
use x509_parser::prelude::X509Certificate;

use crate::{input, limits, tls};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Verification {
    #[default]
    None,
    Ca,
    /// The CA, and the host's name.
    Full,
}

#[derive(Clone, Default, PartialEq)]
pub struct TlsSettings {
    pub verification: Verification,
    /// `None` for the system's.
    pub roots: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl TlsSettings {
    /// Reads the files, so that each new connection has their latest contents.
    pub fn client_config(&self) -> Result<ClientConfig> {
        let verifier = |trusted: Vec<_>| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            let algorithms = tls::provider().signature_verification_algorithms;
            Arc::new(Verifier {
                verification: self.verification,
                trusted,
                roots,
                algorithms,
            })
        };
        let builder = match (self.verification, &self.roots) {
            (Verification::None, _) => tls::client()?
                .dangerous()
                .with_custom_certificate_verifier(verifier(Vec::new())),
            (_, Some(path)) => {
                let trusted = read("sslrootcert", path, tls::certificates)?;
                tls::client()?
                    .dangerous()
                    .with_custom_certificate_verifier(verifier(trusted))
            }
            (_, None) => tls::client()?
                .with_platform_verifier()
                .context("cannot load the system's CA certificates")?,
        };
        let mut config = match self.certificate.as_ref().zip(self.key.as_ref()) {
            Some((chain, key)) => builder
                .with_client_auth_cert(
                    read("sslcert", chain, tls::certificates)?,
                    read("sslkey", key, tls::private_key)?,
                )
                .context("sslkey does not match sslcert")?,
            None => builder.with_no_client_auth(),
        };
        // `sslnegotiation=direct` needs it.
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(config)
    }
}

fn read<T>(parameter: &str, path: &Path, parse: fn(&str) -> Result<T>) -> Result<T> {
    let parsed = input::read(path, limits::CONFIG_BYTES)
        .map_err(anyhow::Error::from)
        .and_then(|pem| parse(&pem));
    parsed.with_context(|| format!("cannot use {parameter} {}", path.display()))
}

/// Beyond rustls's own, it takes the certificates that PostgreSQL's manual shows how to make: a self-signed one as its own
/// CA, and one with the host only as its common name.
#[derive(Debug)]
struct Verifier {
    verification: Verification,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.verification == Verification::None {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(server)?;
        let fields = fields(server)?;
        if !(self.trusted.contains(server) && fields.validity().is_valid()) {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        let common_name = fields
            .subject()
            .iter_common_name()
            .next()
            .and_then(|name| name.as_str().ok());
        let has_common_name = matches!(fields.subject_alternative_name(), Ok(None))
            && common_name.is_some_and(|common| common.eq_ignore_ascii_case(&name.to_str()));
        if self.verification == Verification::Full && !has_common_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, server, signed, &self.algorithms)
    }

    /// By the bare key, so that an X.509 version 1 certificate does where nothing else is verified.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let fields = fields(server)?;
        let key = fields.public_key().raw.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn fields<'a>(certificate: &'a CertificateDer) -> Result<X509Certificate<'a>, Error> {
    Ok(x509_parser::parse_x509_certificate(certificate)
        .map_err(|_| CertificateError::BadEncoding)?
        .1)
}
