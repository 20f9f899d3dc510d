//! Verifies a server's certificate. It is taken if webpki or Go would take it, and warned of if Go would not.

use std::sync::{Arc, LazyLock, OnceLock};

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto,
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use tracing::warn;

use super::{
    algorithms::ALGORITHMS,
    chain::{self, NameConstraints},
    pem::parse,
};

const FLAWED_CA: &str = "kubectl refuses the server, because a CA above it has expired, is not marked as a CA, \
    or may not sign its certificate; issue that CA again";

/// Read once, as in Go.
static SYSTEM: LazyLock<Arc<Bundle>> =
    LazyLock::new(|| Bundle::new(rustls_native_certs::load_native_certs().certs));

#[derive(Debug)]
pub enum Verifier {
    /// `insecure-skip-tls-verify`.
    Insecure,
    Trusting {
        bundle: Arc<Bundle>,
        /// Whether Go would refuse the first chain that webpki took.
        is_flawed: OnceLock<bool>,
    },
}

#[derive(Debug)]
pub struct Bundle {
    certificates: Vec<CertificateDer<'static>>,
    /// Those that may sign others.
    roots: RootCertStore,
}

impl Bundle {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Arc<Self> {
        // webpki lets any trusted certificate sign others, and so would let a trusted server speak for every server.
        let is_a_servers = |der: &CertificateDer| {
            parse(der).is_none_or(|certificate| {
                !chain::is_authority(&certificate)
                    && certificate.subject_alternative_name() != Ok(None)
            })
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            certificates
                .iter()
                .filter(|der| !is_a_servers(der))
                .cloned(),
        );
        Arc::new(Self {
            certificates,
            roots,
        })
    }
}

impl Verifier {
    /// `None` if the system has no CA certificates.
    pub fn system() -> Option<Self> {
        (!SYSTEM.certificates.is_empty()).then(|| Self::Trusting {
            bundle: SYSTEM.clone(),
            is_flawed: OnceLock::new(),
        })
    }

    pub fn bundle(certificates: Vec<CertificateDer<'static>>) -> Self {
        Self::Trusting {
            bundle: Bundle::new(certificates),
            is_flawed: OnceLock::new(),
        }
    }

    /// What the handshakes so far have shown.
    pub fn warning(&self) -> Option<&'static str> {
        matches!(self, Self::Trusting { is_flawed, .. } if is_flawed.get() == Some(&true))
            .then_some(FLAWED_CA)
    }
}

/// Whether webpki refused a certificate because it has `CA:TRUE`.
fn is_a_cas_own(error: &CertificateError) -> bool {
    matches!(error, CertificateError::Other(other) if other.to_string().contains("CaUsedAsEndEntity"))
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
        let Self::Trusting { bundle, is_flawed } = self else {
            return Ok(ServerCertVerified::assertion());
        };
        let go_takes_it = |constraints| {
            chain::is_trusted(
                server,
                intermediates,
                &bundle.certificates,
                now,
                constraints,
            )
        };
        let parsed = ParsedCertificate::try_from(server)?;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &bundle.roots,
            intermediates,
            now,
            ALGORITHMS.all,
        ) {
            Ok(()) => {
                if is_flawed.get().is_none()
                    && *is_flawed.get_or_init(|| !go_takes_it(NameConstraints::Checked))
                {
                    warn!(server = %name.to_str(), "{FLAWED_CA}");
                }
            }
            Err(_) if go_takes_it(NameConstraints::Unchecked) => {}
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
