//! Go's rules for a chain of certificates.
//!
//! Unlike webpki, Go takes a server's certificate that is itself trusted, that has `CA:TRUE`, or that is for any purpose.
//! Constraints on names are left to webpki.

use rustls::pki_types::{CertificateDer, UnixTime};
use x509_parser::{certificate::X509Certificate, extensions::ParsedExtension, x509::X509Version};

use super::{algorithms::ALGORITHMS, pem::parse};

/// Bounds the work that a server can cause.
const MAX_INTERMEDIATES: usize = 8;

/// Whether webpki has found that the chain keeps to its name constraints. If not, a CA that has any signs nothing here.
#[derive(Clone, Copy, PartialEq)]
pub enum NameConstraints {
    Checked,
    Unchecked,
}

/// Whether the server's certificate is one of the `trusted`, or leads to one. Its names are not looked at.
pub fn is_trusted(
    server: &CertificateDer,
    intermediates: &[CertificateDer],
    trusted: &[CertificateDer],
    now: UnixTime,
    constraints: NameConstraints,
) -> bool {
    let Some(leaf) = parse(server).filter(|leaf| is_usable(leaf, now)) else {
        return false;
    };
    if trusted.contains(server) {
        return true;
    }
    let is_unconstrained = |ca: &X509Certificate| {
        constraints == NameConstraints::Checked || ca.name_constraints() == Ok(None)
    };
    let usable = |der| parse(der).filter(|ca| is_usable(ca, now) && is_unconstrained(ca));
    let roots: Vec<_> = trusted.iter().filter_map(usable).collect();
    // Only a root may be of version 1, which cannot say that it is a CA's.
    let sent = intermediates
        .iter()
        .take(MAX_INTERMEDIATES)
        .filter_map(usable);
    let mut unused: Vec<_> = sent.filter(|certificate| certificate.is_ca()).collect();
    let mut reached = vec![leaf];
    let mut depth = 0;
    while !reached.is_empty() {
        let is_next = |issuer: &X509Certificate| {
            reached
                .iter()
                .any(|certificate| issued(issuer, certificate, depth))
        };
        if roots.iter().any(is_next) {
            return true;
        }
        (reached, unused) = unused.into_iter().partition(is_next);
        depth += 1;
    }
    false
}

/// Whether it may sign other certificates.
pub fn is_authority(certificate: &X509Certificate) -> bool {
    let may_sign = certificate
        .key_usage()
        .is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()));
    may_sign && (certificate.is_ca() || certificate.version() == X509Version::V1)
}

/// Whether it is valid now, allows serving, and has no extension that would have to be enforced.
fn is_usable(certificate: &X509Certificate, now: UnixTime) -> bool {
    use ParsedExtension::*;
    let validity = certificate.validity();
    let is_current = (validity.not_before.timestamp()..=validity.not_after.timestamp())
        .contains(&now.as_secs().cast_signed());
    let is_allowed =
        certificate
            .extensions()
            .iter()
            .all(|extension| match extension.parsed_extension() {
                ExtendedKeyUsage(usage) => usage.any || usage.server_auth,
                BasicConstraints(_)
                | KeyUsage(_)
                | SubjectAlternativeName(_)
                | ParsedExtension::NameConstraints(_) => true,
                // Policies matter only where one is required.
                CertificatePolicies(_) | PolicyMappings(_) | InhibitAnyPolicy(_) => true,
                PolicyConstraints(constraints) => constraints.require_explicit_policy.is_none(),
                ParseError { .. } => false,
                _ => !extension.critical,
            });
    is_current && is_allowed && certificate.extensions_map().is_ok()
}

/// `depth` is the number of intermediates between `issuer` and the server's certificate.
fn issued(issuer: &X509Certificate, certificate: &X509Certificate, depth: u32) -> bool {
    let longest_path = issuer
        .basic_constraints()
        .ok()
        .flatten()
        .and_then(|constraints| constraints.value.path_len_constraint);
    let key = &issuer.public_key().subject_public_key.data;
    let message = certificate.tbs_certificate.as_ref();
    let signature = &certificate.signature_value.data;
    issuer.subject().as_raw() == certificate.issuer().as_raw()
        && is_authority(issuer)
        && longest_path.is_none_or(|longest| depth <= longest)
        && ALGORITHMS
            .all
            .iter()
            .any(|algorithm| algorithm.verify_signature(key, message, signature).is_ok())
}
