//! Verifies a server's certificate. webpki decides, except where it is stricter than Go.

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

use super::{algorithms::ALGORITHMS, chain, parse};
use crate::{auth::tls::provider, model::Failure};

#[derive(Debug)]
pub enum Verifier {
    /// `insecure-skip-tls-verify`.
    Insecure,
    System(rustls_platform_verifier::Verifier),
    /// `certificate-authority`, and those of its certificates that may sign others.
    Bundle {
        certificates: Vec<CertificateDer<'static>>,
        roots: RootCertStore,
    },
}

impl Verifier {
    pub fn system() -> Result<Self, Failure> {
        let provider = CryptoProvider { signature_verification_algorithms: *ALGORITHMS, ..(*provider()).clone() };
        rustls_platform_verifier::Verifier::new(provider.into()).map(Self::System).map_err(|error| {
            Failure::config(format!(
                "the cluster has no certificate-authority, and the system's cannot be used: {error}"
            ))
        })
    }

    pub fn bundle(certificates: Vec<CertificateDer<'static>>) -> Self {
        // webpki lets any trusted certificate sign others, and so would let a trusted server speak for every server.
        let authorities = certificates.iter().filter(|der| parse(der).is_some_and(|it| chain::is_authority(&it)));
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.cloned());
        Self::Bundle { certificates, roots }
    }
}

/// Whether webpki refused a certificate because it has `CA:TRUE`.
pub fn is_a_cas_own(error: &CertificateError) -> bool {
    matches!(error, CertificateError::Other(other) if other.to_string().contains("CaUsedAsEndEntity"))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (certificates, roots) = match self {
            Self::Insecure => return Ok(ServerCertVerified::assertion()),
            Self::System(system) => return system.verify_server_cert(server, intermediates, name, ocsp, now),
            Self::Bundle { certificates, roots } => (certificates, roots),
        };
        let parsed = ParsedCertificate::try_from(server)?;
        match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, ALGORITHMS.all) {
            Ok(()) => {}
            Err(_) if chain::is_trusted(server, intermediates, certificates, now) => {}
            Err(Error::InvalidCertificate(error)) if is_a_cas_own(&error) => {
                return Err(CertificateError::UnknownIssuer.into());
            }
            Err(error) => return Err(error),
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self {
            // Any key would do, so its signature proves nothing.
            Self::Insecure => Ok(HandshakeSignatureValid::assertion()),
            _ => crypto::verify_tls12_signature(message, server, signed, &ALGORITHMS),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self {
            Self::Insecure => Ok(HandshakeSignatureValid::assertion()),
            _ => crypto::verify_tls13_signature(message, server, signed, &ALGORITHMS),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        ALGORITHMS.supported_schemes()
    }
}
