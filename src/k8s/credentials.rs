//! Turns an [`Endpoint`] into a kube `Config` that names no file and no plugin.
//!
//! kube reads certificates once and runs plugins with no deadline, so both are done here.

use std::{fmt::Display, path::Path, sync::Arc, time::Duration};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use secrecy::ExposeSecret;
use serde_json::Value;

use super::{Endpoint, config, plugin};
use crate::{
    clock::now,
    input, limits,
    model::{Failure, Time},
};

const FILE_POLL: Duration = Duration::from_secs(3);
const PLUGIN_RETRY: Duration = Duration::from_secs(7);

pub struct Credentials {
    pub config: kube::Config,
    /// When a credential that nothing renews runs out.
    pub expiry: Option<Time>,
    pub certificate_expiry: Option<Time>,
    /// When a plugin's credential should be fetched again.
    renew_at: Option<Time>,
    endpoint: Arc<Endpoint>,
    /// The endpoint with its files read in, to tell when one has changed.
    inlined: Endpoint,
}

impl Credentials {
    pub async fn load(endpoint: Arc<Endpoint>) -> Result<Self, Failure> {
        let inlined = inline_files(&endpoint).await?;
        let Endpoint { cluster, mut user } = inlined.clone();
        let mut renew_at = None;
        let plugin = user.exec.take().filter(|_| user.token.is_none());
        if let Some(exec) = &plugin {
            let issued = plugin::run(exec, &cluster).await?;
            // Renewed with a fifth of its life left, and never in a hot loop.
            renew_at =
                issued.expiration_timestamp.map(|end| now() + (end.since(now()) * 4 / 5).max(Duration::from_secs(5)));
            user.token = issued.token.map(|token| token.trim().into());
            if let Some((certificate, key)) = issued.client_certificate_data.zip(issued.client_key_data) {
                user.client_certificate_data = Some(STANDARD.encode(certificate));
                user.client_key_data = Some(STANDARD.encode(key).into());
            }
        }
        let token = user.token.as_ref().map(|token| token.expose_secret());
        if token
            .is_some_and(|token| token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' '))
        {
            return Err(Failure::config(
                "the token is empty, or holds a line break or other stray character; put it on one line",
            ));
        }
        let certificate_expiry = user.client_certificate_data.as_deref().and_then(certificate_expiry);
        let token_expiry = token.and_then(|token| token_expiry(token, endpoint.user.token_file.is_some()));
        let expiry = certificate_expiry.into_iter().chain(token_expiry).min().filter(|_| plugin.is_none());
        Ok(Self { config: config::build(cluster, user)?, expiry, certificate_expiry, renew_at, endpoint, inlined })
    }

    pub fn came_from_plugin(&self) -> bool {
        self.endpoint.user.exec.is_some()
    }

    pub fn are_for(&self, endpoint: &Arc<Endpoint>) -> bool {
        Arc::ptr_eq(endpoint, &self.endpoint)
    }

    /// Whether these still are what `endpoint` gives.
    pub async fn are_current(&self, endpoint: &Arc<Endpoint>) -> bool {
        self.are_for(endpoint) && self.renew_at.is_none_or(|at| now() < at) && !self.files_have_changed().await
    }

    /// A file that is unreadable for a moment, as while it is replaced, is no reason to drop working credentials.
    async fn files_have_changed(&self) -> bool {
        let is_other = |inlined: Endpoint| inlined != self.inlined && !self.is_fallback(&inlined);
        inline_files(&self.endpoint).await.is_ok_and(is_other)
    }

    /// Whether `inlined` has the `token` that stands in for an unreadable `tokenFile`.
    fn is_fallback(&self, inlined: &Endpoint) -> bool {
        let token = |endpoint: &Endpoint| endpoint.user.token.as_ref().map(|token| token.expose_secret().to_owned());
        token(inlined) == token(&self.endpoint) && token(inlined) != token(&self.inlined)
    }

    /// Ends when a rotated file or a plugin gives others. Until then these stay in use, for as long as they work.
    pub async fn successors(&self) -> Self {
        if self.renew_at.is_none() && self.endpoint.files().next().is_none() {
            return std::future::pending().await;
        }
        let user = |credentials: &Self| serde_json::to_value(&credentials.config.auth_info).ok();
        let mut renew_at = self.renew_at;
        loop {
            tokio::time::sleep(FILE_POLL).await;
            if renew_at.is_none_or(|at| now() < at) && !self.files_have_changed().await {
                continue;
            }
            match Box::pin(Self::load(self.endpoint.clone())).await {
                Ok(next) if next.inlined != self.inlined || user(&next) != user(self) => return next,
                Ok(same) => renew_at = same.renew_at,
                Err(_) => renew_at = renew_at.map(|_| now() + PLUGIN_RETRY),
            }
        }
    }
}

async fn inline_files(endpoint: &Arc<Endpoint>) -> Result<Endpoint, Failure> {
    if endpoint.files().next().is_none() {
        return inline(endpoint);
    }
    let endpoint = endpoint.clone();
    let reading = tokio::task::spawn_blocking(move || inline(&endpoint));
    reading.await.map_err(|_| Failure::config("the credential files could not be read"))?
}

pub(super) fn inline(endpoint: &Endpoint) -> Result<Endpoint, Failure> {
    let Endpoint { mut cluster, mut user } = endpoint.clone();
    cluster.certificate_authority_data = pem(
        "certificate-authority",
        cluster.certificate_authority_data.as_deref(),
        cluster.certificate_authority.take(),
    )?;
    user.client_certificate_data =
        pem("client-certificate", user.client_certificate_data.as_deref(), user.client_certificate.take())?;
    let key = user.client_key_data.as_ref().map(|key| key.expose_secret());
    user.client_key_data = pem("client-key", key, user.client_key.take())?.map(Into::into);
    if user.client_certificate_data.is_some() != user.client_key_data.is_some() {
        return Err(Failure::config("the user has only one of a client certificate and its key; give both"));
    }
    let given = user.token.take().map(|token| token.expose_secret().to_owned()).filter(|token| !token.is_empty());
    let token = match (user.token_file.take().filter(|path| !path.is_empty()), user.auth_provider.take()) {
        (Some(path), _) => Some(read("tokenFile", &path).or_else(|failure| given.ok_or(failure))?),
        (None, Some(provider)) if given.is_none() => {
            Some(provider.config.get("id-token").cloned().ok_or_else(|| {
                Failure::config("auth-provider is not supported; use an exec plugin, a token or a client certificate")
            })?)
        }
        (None, _) => given,
    };
    user.token = token.map(|token| token.trim().into());
    Ok(Endpoint { cluster, user })
}

fn read(field: &str, path: &str) -> Result<String, Failure> {
    let failure = |why: &dyn Display| Failure::config(format!("cannot read {field} {path}: {why}"));
    // Opening a pipe would wait for ever.
    if std::fs::metadata(path).is_ok_and(|file| !file.is_file()) {
        return Err(failure(&"it is not a regular file"));
    }
    input::read(Path::new(path), limits::CONFIG_BYTES).map_err(|error| failure(&error))
}

/// PEM from a `-data` field or else from a file, in base64 as kube wants it.
fn pem(field: &str, data: Option<&str>, path: Option<String>) -> Result<Option<String>, Failure> {
    let text = match (data.filter(|data| !data.is_empty()), path.filter(|path| !path.is_empty())) {
        (Some(data), _) => {
            let bytes = STANDARD.decode(data.split_whitespace().collect::<String>()).ok();
            let text = bytes.and_then(|bytes| input::text(&bytes).ok());
            text.ok_or_else(|| Failure::config(format!("{field}-data is not PEM in base64")))?
        }
        (None, Some(path)) => read(field, &path)?,
        (None, None) => return Ok(None),
    };
    if !(text.contains("-----BEGIN") && text.contains("-----END")) {
        return Err(Failure::config(format!("{field} holds no whole PEM block")));
    }
    Ok(Some(STANDARD.encode(text)))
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
