//! Turns an [`Endpoint`] into a kube `Config` that names no file and no plugin, and keeps it current.
//!
//! kube reads certificates once, and runs plugins synchronously with no deadline. So both are done here.

mod files;
mod plugin;
mod renewal;
mod source;

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use arc_swap::ArcSwapOption;
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
pub(super) use files::inline;
use plugin::PluginCredential;
pub use plugin::PluginSemaphore;
use secrecy::ExposeSecret;
use serde_json::Value;
pub use source::CredentialSource;
use tokio::sync::Notify;

use super::{Endpoint, config};
use crate::{
    clock::now,
    model::{Failure, Time},
};

/// A server's address and one set of credentials for it.
pub struct Credentials {
    pub(super) config: kube::Config,
    /// When a credential that nothing renews runs out.
    pub expiry: Option<Time>,
    pub(super) certificate_expiry: Option<Time>,
    /// How long a plugin said that its credential lasts.
    lifetime: Option<Duration>,
    accepted: AtomicBool,
    rejected: Notify,
    renewal_failure: ArcSwapOption<Failure>,
}

impl Credentials {
    /// `inlined` names no file. `from_token_file` says whether its token was read from one.
    fn new(inlined: Endpoint, from_token_file: bool, issued: Option<PluginCredential>) -> Result<Self, Failure> {
        let Endpoint { cluster, mut user } = inlined;
        let is_renewed = issued.is_some();
        let lifetime = issued.as_ref().and_then(|issued| Some(issued.expiration_timestamp?.since(now())));
        user.exec = None;
        if let Some(issued) = issued {
            user.token = issued.token.map(|token| token.trim().into());
            if let Some((certificate, key)) = issued.client_certificate_data.zip(issued.client_key_data) {
                user.client_certificate_data = Some(STANDARD.encode(certificate));
                user.client_key_data = Some(STANDARD.encode(key).into());
            }
        }
        let token = user.token.as_ref().map(|token| token.expose_secret());
        let fits_a_header = |token: &str| !token.is_empty() && token.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        if !token.is_none_or(fits_a_header) {
            return Err(Failure::config(
                "the token is empty, or holds a line break or other stray character; put it on one line",
            ));
        }
        let certificate_expiry = user.client_certificate_data.as_deref().and_then(certificate_expiry);
        let token_expiry = token.and_then(|token| token_expiry(token, from_token_file));
        Ok(Self {
            expiry: certificate_expiry.into_iter().chain(token_expiry).min().filter(|_| !is_renewed),
            config: config::build(cluster, user)?,
            certificate_expiry,
            lifetime,
            accepted: AtomicBool::new(false),
            rejected: Notify::new(),
            renewal_failure: ArcSwapOption::empty(),
        })
    }

    /// Whether both lead to the same cluster, so that a resourceVersion from one means the same to the other.
    ///
    /// While a CA is rotated its bundle holds the old and the new. With no CA in common, the cluster may be a new one.
    pub(super) fn is_same_cluster(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.config, &other.config);
        let [our_cas, their_cas] = [ours, theirs].map(|config| config.root_cert.as_deref().unwrap_or_default());
        ours.cluster_url == theirs.cluster_url
            && ours.proxy_url == theirs.proxy_url
            && ours.tls_server_name == theirs.tls_server_name
            && (our_cas == their_cas || our_cas.iter().any(|ca| their_cas.contains(ca)))
    }

    pub(super) fn note_accepted(&self) {
        self.accepted.store(true, Ordering::Relaxed);
    }

    /// A plugin is then asked for a new credential.
    pub(super) fn note_rejected(&self) {
        self.rejected.notify_one();
    }

    /// Why the last attempt to replace these credentials failed, if it did.
    pub(super) fn renewal_failure(&self) -> Option<Failure> {
        self.renewal_failure.load().as_deref().cloned()
    }
}

fn certificate_expiry(data: &str) -> Option<Time> {
    let (_, pem) = x509_parser::pem::parse_x509_pem(&STANDARD.decode(data).ok()?).ok()?;
    let seconds = u64::try_from(pem.parse_x509().ok()?.validity().not_after.timestamp()).ok()?;
    Some(Time::from_millis(seconds.saturating_mul(1000)))
}

/// A JWT's expiry, unless it is a pod's projected token, which the kubelet renews.
fn token_expiry(token: &str, from_file: bool) -> Option<Time> {
    let claims: Value = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    let renewed = from_file && claims.pointer("/kubernetes.io/pod").is_some();
    let seconds = claims.get("exp")?.as_u64().filter(|_| !renewed)?;
    Some(Time::from_millis(seconds.saturating_mul(1000)))
}
