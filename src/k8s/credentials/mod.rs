//! Turns an [`Endpoint`] into a [`Config`] that names no file and no plugin, and keeps it current.
//!
//! kube reads certificate files only once, and runs a plugin with no deadline and quotes its output. So both are done here.

mod files;
mod oidc;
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
pub use plugin::PluginSemaphore;
use secrecy::ExposeSecret;
use serde_json::Value;
pub use source::CredentialSource;
use tokio::sync::Notify;

use super::{Endpoint, config::Config};
use crate::{
    clock::now,
    model::{Failure, Time},
};

/// What a plugin or an identity provider gave.
struct IssuedCredential {
    token: Option<String>,
    /// A client certificate and its key, as PEM.
    identity: Option<(String, String)>,
    expiry: Option<Time>,
    warning: Option<String>,
}

/// A server's address and one set of credentials for it.
pub struct Credentials {
    pub(super) config: Config,
    /// When a credential that nothing renews runs out.
    pub expiry: Option<Time>,
    /// How long an issued credential lasts.
    lifetime: Option<Duration>,
    warnings: Vec<String>,
    accepted: AtomicBool,
    rejected: Notify,
    renewal_failure: ArcSwapOption<Failure>,
}

impl Credentials {
    /// `inlined` names no file. `from_token_file` says whether its token was read from one.
    fn new(
        mut inlined: Endpoint,
        from_token_file: bool,
        issued: Option<IssuedCredential>,
    ) -> Result<Self, Failure> {
        let Endpoint { user, warnings, .. } = &mut inlined;
        let is_renewed = issued.is_some();
        let lifetime = issued
            .as_ref()
            .and_then(|issued| Some(issued.expiry?.since(now())));
        if let Some(issued) = issued {
            user.token = issued.token.map(|token| token.trim().into());
            if let Some((certificate, key)) = issued.identity {
                user.client_certificate_data = Some(STANDARD.encode(certificate));
                user.client_key_data = Some(STANDARD.encode(key).into());
            }
            warnings.extend(issued.warning);
        }
        let token = user.token.as_ref().map(|token| token.expose_secret());
        let fits_a_header = |token: &str| {
            !token.is_empty() && token.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        };
        if !token.is_none_or(fits_a_header) {
            return Err(Failure::config(
                "the token is empty, or holds a line break or other stray character; put it on one line",
            ));
        }
        let token_expiry = token.and_then(|token| token_expiry(token, from_token_file));
        let config = Config::new(&inlined)?;
        let tls = config.connector.tls();
        Ok(Self {
            expiry: tls
                .client_certificate_expiry
                .into_iter()
                .chain(token_expiry)
                .min()
                .filter(|_| !is_renewed),
            config,
            lifetime,
            warnings: inlined.warnings,
            accepted: AtomicBool::new(false),
            rejected: Notify::new(),
            renewal_failure: ArcSwapOption::empty(),
        })
    }

    /// Whether both lead to the same cluster, so that a resourceVersion from one means the same to the other.
    ///
    /// While a CA is rotated its bundle holds the old and the new. With no CA in common, the cluster may be a new one.
    pub(super) fn is_same_cluster(&self, other: &Self) -> bool {
        let ours = &self.config.connector;
        let theirs = &other.config.connector;
        let our_cas = &ours.tls().ca_certificates;
        let their_cas = &theirs.tls().ca_certificates;
        self.config.url() == other.config.url()
            && ours.proxy().map(|proxy| &proxy.url) == theirs.proxy().map(|proxy| &proxy.url)
            && ours.tls().server_name == theirs.tls().server_name
            && (our_cas == their_cas || our_cas.iter().any(|ca| their_cas.contains(ca)))
    }

    /// What works here, and should be corrected all the same.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings
            .iter()
            .map(String::as_str)
            .chain(self.config.connector.warnings())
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

/// A JWT's expiry, unless it is a pod's projected token, which the kubelet renews.
fn token_expiry(token: &str, from_file: bool) -> Option<Time> {
    let claims: Value =
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    let renewed = from_file && claims.pointer("/kubernetes.io/pod").is_some();
    let seconds = claims.get("exp")?.as_f64().filter(|_| !renewed)?;
    Some(Time::from_millis((seconds * 1000.0) as u64))
}
