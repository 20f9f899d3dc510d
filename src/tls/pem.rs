//! Reads certificates and keys from PEM. No error quotes the text, which may hold a key.

use anyhow::{Result, anyhow, ensure};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use x509_parser::{certificate::X509Certificate, parse_x509_certificate};

use crate::model::Time;

pub fn private_key(pem: &str) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(pem.as_bytes()).map_err(|_| anyhow!("found no PEM private key"))
}

/// Fails unless there is a certificate, and every one can be read.
pub fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|_| anyhow!("a certificate is not valid PEM"))?;
    ensure!(!found.is_empty(), "found no PEM certificate");
    Ok(found)
}

/// Like Go, it skips other text, and blocks that it cannot read.
pub fn readable_certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    memchr::memmem::find_iter(pem, "-----BEGIN CERTIFICATE-----")
        .filter(|&start| matches!(pem[..start].last(), None | Some(b'\n' | b'\r')))
        .filter_map(|start| CertificateDer::from_pem_slice(&pem[start..]).ok())
        .filter(|der| parse(der).is_some())
        .collect()
}

pub fn expiry(certificate: &CertificateDer) -> Option<Time> {
    let seconds = u64::try_from(parse(certificate)?.validity().not_after.timestamp()).ok()?;
    Some(Time::from_millis(seconds.saturating_mul(1000)))
}

pub(super) fn parse<'a>(der: &'a CertificateDer) -> Option<X509Certificate<'a>> {
    Some(parse_x509_certificate(der).ok()?.1)
}
