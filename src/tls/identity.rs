//! A client certificate and its key. The certificate is the server's to judge, so it may be of any version.

use std::{fmt, sync::Arc};

use anyhow::{Context, Result, ensure};
use p521::{
    ecdsa::signature::Signer as _,
    pkcs8::{DecodePrivateKey, EncodePublicKey},
};
use rsa::pkcs1::DecodeRsaPrivateKey;
use rustls::{
    SignatureAlgorithm, SignatureScheme,
    pki_types::{CertificateDer, PrivateKeyDer, SubjectPublicKeyInfoDer, pem::PemObject},
    sign::{CertifiedKey, Signer, SigningKey},
};
use sha2::Sha256;

use super::{pem::parse, provider};

pub fn client_identity(
    chain: Vec<CertificateDer<'static>>,
    key_pem: &[u8],
) -> Result<CertifiedKey> {
    let key = signing_key(key_pem).context(
        "the client key cannot be used; give an unencrypted RSA, P-256, P-384, P-521 or Ed25519 key",
    )?;
    let certified = chain
        .first()
        .and_then(parse)
        .map(|certificate| certificate.public_key().raw.to_vec());
    ensure!(
        key.public_key().as_deref() == certified.as_deref(),
        "the client key does not belong to the client certificate; give the pair"
    );
    Ok(CertifiedKey::new(chain, key))
}

fn signing_key(pem: &[u8]) -> Option<Arc<dyn SigningKey>> {
    let labelled = PrivateKeyDer::from_pem_slice(pem).ok()?;
    // Go reads the format from the contents, whatever the label says.
    let der = labelled.secret_der();
    let by_ring = PrivateKeyDer::try_from(der.to_vec()).ok();
    let by_ring = by_ring.and_then(|key| provider().key_provider.load_private_key(key).ok());
    by_ring.or_else(|| Some(Arc::new(OtherKey::load(der)?)))
}

type Sign = dyn Fn(&[u8]) -> Option<Vec<u8>> + Send + Sync;

/// A key that ring refuses: P-521, another curve's without its public half, or RSA outside 2048 to 4096 bits.
#[derive(Clone)]
struct OtherKey {
    scheme: SignatureScheme,
    public_key: Vec<u8>,
    sign: Arc<Sign>,
}

impl OtherKey {
    fn load(der: &[u8]) -> Option<Self> {
        macro_rules! ecdsa {
            ($curve:ident, $scheme:ident) => {
                || {
                    let secret = $curve::SecretKey::from_der(der).ok()?;
                    let public_key = secret.public_key().to_public_key_der().ok()?.into_vec();
                    let key = $curve::ecdsa::SigningKey::from(secret);
                    let sign = move |message: &[u8]| {
                        let signature: $curve::ecdsa::Signature = key.try_sign(message).ok()?;
                        Some(signature.to_der().as_bytes().to_vec())
                    };
                    Some(Self {
                        scheme: SignatureScheme::$scheme,
                        public_key,
                        sign: Arc::new(sign),
                    })
                }
            };
        }
        Self::rsa(der)
            .or_else(ecdsa!(p256, ECDSA_NISTP256_SHA256))
            .or_else(ecdsa!(p384, ECDSA_NISTP384_SHA384))
            .or_else(ecdsa!(p521, ECDSA_NISTP521_SHA512))
    }

    fn rsa(der: &[u8]) -> Option<Self> {
        let key = rsa::PrivateKey::from_pkcs8_der(der)
            .ok()
            .or_else(|| rsa::PrivateKey::from_pkcs1_der(der).ok())?;
        Some(Self {
            scheme: SignatureScheme::RSA_PSS_SHA256,
            public_key: key.as_public_key().to_public_key_der().ok()?.into_vec(),
            sign: Arc::new(move |message| key.pss_sign::<Sha256>(message).ok()),
        })
    }
}

impl SigningKey for OtherKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered
            .contains(&self.scheme)
            .then(|| Box::new(self.clone()) as _)
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(self.public_key.as_slice().into())
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        if self.scheme == SignatureScheme::RSA_PSS_SHA256 {
            SignatureAlgorithm::RSA
        } else {
            SignatureAlgorithm::ECDSA
        }
    }
}

impl Signer for OtherKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        (self.sign)(message)
            .ok_or_else(|| rustls::Error::General("cannot sign with the client key".into()))
    }

    fn scheme(&self) -> SignatureScheme {
        self.scheme
    }
}

impl fmt::Debug for OtherKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OtherKey")
            .field("scheme", &self.scheme)
            .finish_non_exhaustive()
    }
}
