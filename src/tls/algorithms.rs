//! The signatures that are verified: ring's, and those that Go verifies and ring does not.

use std::sync::LazyLock;

use p521::ecdsa::signature::hazmat::PrehashVerifier;
use rsa::pkcs1::DecodeRsaPublicKey;
use rustls::{
    SignatureScheme,
    crypto::WebPkiSupportedAlgorithms,
    pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id::*},
};
use sha2::{Digest, Sha256, Sha384, Sha512};

use super::provider;

static RING: LazyLock<WebPkiSupportedAlgorithms> =
    LazyLock::new(|| provider().signature_verification_algorithms);

pub static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
    let extra = EXTRA
        .iter()
        .map(|extra| extra as &dyn SignatureVerificationAlgorithm);
    let all: Vec<_> = extra.chain(RING.all.iter().copied()).collect();
    let ring_schemes = RING
        .mapping
        .iter()
        .map(|(scheme, algorithms)| (*scheme, identifiers(algorithms[0])));
    let schemes = ring_schemes.chain([(
        SignatureScheme::ECDSA_NISTP521_SHA512,
        (ECDSA_P521, ECDSA_SHA512),
    )]);
    let mapping = schemes.map(|(scheme, (key, signature))| {
        // TLS 1.3 uses only the first. In TLS 1.2 a scheme does not fix the curve.
        let mut algorithms: Vec<_> = all
            .iter()
            .copied()
            .filter(|algorithm| algorithm.signature_alg_id() == signature)
            .collect();
        algorithms.sort_by_key(|algorithm| algorithm.public_key_alg_id() != key);
        (scheme, &*algorithms.leak())
    });
    WebPkiSupportedAlgorithms {
        mapping: mapping.collect::<Vec<_>>().leak(),
        all: all.leak(),
    }
});

fn identifiers(
    algorithm: &dyn SignatureVerificationAlgorithm,
) -> (AlgorithmIdentifier, AlgorithmIdentifier) {
    (algorithm.public_key_alg_id(), algorithm.signature_alg_id())
}

/// The kinds of key and of signature, and how to verify it.
#[derive(Debug)]
struct Algorithm(AlgorithmIdentifier, AlgorithmIdentifier, Verify);

type Verify = fn(key: &[u8], message: &[u8], signature: &[u8]) -> Option<()>;

macro_rules! ecdsa {
    ($curve:ident, $digest:ty) => {
        |key, message, signature| {
            let key = $curve::ecdsa::VerifyingKey::from_sec1_bytes(key).ok()?;
            key.verify_prehash(
                &<$digest>::digest(message),
                &$curve::ecdsa::Signature::from_der(signature).ok()?,
            )
            .ok()
        }
    };
}

/// Like Go, it takes keys from 1024 bits. ring begins at 2048.
macro_rules! rsa {
    ($verify:ident, $digest:ty) => {
        |key, message, signature| {
            let key = rsa::PublicKey::from_pkcs1_der(key).ok()?;
            key.$verify::<$digest>(message, signature).ok()
        }
    };
}

static EXTRA: [Algorithm; 10] = [
    Algorithm(ECDSA_P521, ECDSA_SHA512, ecdsa!(p521, Sha512)),
    Algorithm(ECDSA_P521, ECDSA_SHA384, ecdsa!(p521, Sha384)),
    Algorithm(ECDSA_P521, ECDSA_SHA256, ecdsa!(p521, Sha256)),
    Algorithm(ECDSA_P384, ECDSA_SHA512, ecdsa!(p384, Sha512)),
    Algorithm(ECDSA_P256, ECDSA_SHA512, ecdsa!(p256, Sha512)),
    Algorithm(
        RSA_ENCRYPTION,
        RSA_PKCS1_SHA256,
        rsa!(pkcs1v15_verify, Sha256),
    ),
    Algorithm(
        RSA_ENCRYPTION,
        RSA_PKCS1_SHA384,
        rsa!(pkcs1v15_verify, Sha384),
    ),
    Algorithm(
        RSA_ENCRYPTION,
        RSA_PKCS1_SHA512,
        rsa!(pkcs1v15_verify, Sha512),
    ),
    Algorithm(RSA_ENCRYPTION, RSA_PSS_SHA256, rsa!(pss_verify, Sha256)),
    Algorithm(RSA_ENCRYPTION, RSA_PSS_SHA384, rsa!(pss_verify, Sha384)),
];

impl SignatureVerificationAlgorithm for Algorithm {
    /// ring is faster, so it goes first where it has the algorithm for other sizes of key.
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let ring = RING
            .all
            .iter()
            .find(|&&ring| identifiers(ring) == identifiers(self));
        let by_ring = ring.and_then(|ring| ring.verify_signature(key, message, signature).ok());
        by_ring
            .or_else(|| self.2(key, message, signature))
            .ok_or(InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.0
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1
    }
}
