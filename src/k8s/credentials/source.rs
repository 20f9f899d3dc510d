//! A task that keeps one endpoint's credentials current: it follows their files, and runs their plugin.

use std::{
    convert::Infallible,
    future::pending,
    panic::AssertUnwindSafe,
    pin::pin,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::OptionFuture};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};
use tracing::{Instrument, debug, error_span, info, warn};

use super::{
    Credentials, PluginSemaphore, files,
    oidc::Oidc,
    renewal::{PluginBackoff, renew_after},
};
use crate::{
    k8s::{Client, Endpoint, RequestError},
    model::{Failure, Stage},
};

const RESTART_DELAY: Duration = Duration::from_secs(30);
const CERTIFICATE_CHECK_TIMEOUT: Duration = Duration::from_secs(5);

/// The credentials in use, or why there are none.
pub type Loaded = Result<Arc<Credentials>, Failure>;

/// The latest credentials of an endpoint. The task behind it ends when the last clone is dropped.
#[derive(Clone)]
pub struct CredentialSource {
    loaded: watch::Receiver<Option<Loaded>>,
}

impl CredentialSource {
    /// What it logs belongs to the current span.
    pub fn follow(endpoints: watch::Receiver<Arc<Endpoint>>, plugins: PluginSemaphore) -> Self {
        let (sender, loaded) = watch::channel(None);
        let loader = CredentialLoader { plugins, sender };
        tokio::spawn(loader.run(endpoints).in_current_span());
        Self { loaded }
    }

    /// The hub's plugin waits for no spoke's.
    pub fn for_hub(endpoints: watch::Receiver<Arc<Endpoint>>) -> Self {
        error_span!("credentials", api_server = "hub")
            .in_scope(|| Self::follow(endpoints, PluginSemaphore::new(1)))
    }

    /// Waits for the first attempt to load them.
    pub async fn current(&mut self) -> Loaded {
        loop {
            if let Some(loaded) = self.loaded.borrow_and_update().clone() {
                return loaded;
            }
            self.changed().await;
        }
    }

    /// The credentials in use, if there are any yet.
    pub fn latest(&self) -> Option<Arc<Credentials>> {
        self.loaded.borrow().as_ref()?.as_ref().ok().cloned()
    }

    /// Makes [`Self::changed`] wait for a change after this call.
    pub fn mark_seen(&mut self) {
        self.loaded.mark_unchanged();
    }

    /// Ends when [`Self::current`] would give something new.
    pub async fn changed(&mut self) {
        if self.loaded.changed().await.is_err() {
            // Only at shutdown.
            pending::<()>().await;
        }
    }

    pub fn is_same_source(&self, other: &Self) -> bool {
        self.loaded.same_channel(&other.loaded)
    }
}

impl std::fmt::Debug for CredentialSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CredentialSource").finish_non_exhaustive()
    }
}

struct CredentialLoader {
    plugins: PluginSemaphore,
    sender: watch::Sender<Option<Loaded>>,
}

impl CredentialLoader {
    async fn run(self, mut endpoints: watch::Receiver<Arc<Endpoint>>) {
        let mut previous: Option<Arc<Endpoint>> = None;
        loop {
            let endpoint = endpoints.borrow_and_update().clone();
            // Credentials for another cluster must not stand in for the new ones.
            let same_cluster = previous
                .replace(endpoint.clone())
                .is_some_and(|previous| previous.has_same_cluster(&endpoint));
            let loaded = self.sender.borrow().clone();
            let in_use = loaded.and_then(Result::ok).filter(|_| same_cluster);
            tokio::select! {
                () = Box::pin(self.follow_until_panic(&endpoint, in_use)) => {}
                Ok(()) = endpoints.changed() => {}
                () = self.sender.closed() => return,
            }
        }
    }

    async fn follow_until_panic(&self, endpoint: &Endpoint, in_use: Option<Arc<Credentials>>) {
        let Err(_) = AssertUnwindSafe(self.follow(endpoint, in_use))
            .catch_unwind()
            .await;
        self.report(
            None,
            Failure::config("loading the credentials panicked; please report this"),
        );
        sleep(RESTART_DELAY).await;
    }

    async fn follow(
        &self,
        endpoint: &Endpoint,
        mut in_use: Option<Arc<Credentials>>,
    ) -> Infallible {
        let mut files = pin!(files::follow(endpoint.clone()).fuse());
        let mut inlined = None;
        let mut backoff = PluginBackoff::default();
        let mut plugin_due = None;
        loop {
            let rerun = plugin_due.map(|due| wait_for_rerun(due, in_use.as_deref(), &mut backoff));
            tokio::select! {
                Some(read) = files.next() => match read {
                    Ok(next) => inlined = Some(next),
                    Err(failure) => {
                        self.report(in_use.as_deref(), failure);
                        continue;
                    }
                },
                Some(()) = OptionFuture::from(rerun) => {}
                else => pending().await,
            }
            let Some(inlined) = &inlined else { continue };
            let loaded = Box::pin(self.load(
                inlined,
                endpoint.user.token_file.is_some(),
                backoff.is_failing(),
            ))
            .await;
            let now = Instant::now();
            let user = &inlined.user;
            let is_renewable =
                user.token.is_none() && (user.exec.is_some() || user.auth_provider.is_some());
            plugin_due = is_renewable.then(|| {
                if loaded.is_ok() {
                    Rerun::Renew(now)
                } else {
                    Rerun::Retry(now + backoff.fail())
                }
            });
            match loaded {
                Ok(next) => in_use = Some(self.publish(in_use.as_deref(), next)),
                Err(failure) => self.report(in_use.as_deref(), failure),
            }
        }
    }

    /// As in client-go, a plugin runs only if the user has no other credential.
    async fn load(
        &self,
        inlined: &Endpoint,
        from_token_file: bool,
        is_retry: bool,
    ) -> Result<Credentials, Failure> {
        let Endpoint { cluster, user, .. } = inlined;
        let with = |issued| Credentials::new(inlined.clone(), from_token_file, issued);
        if user.token.is_some() || (user.username.is_some() && user.password.is_some()) {
            return with(None);
        }
        if let Some(oidc) = Oidc::new(inlined) {
            return with(Some(oidc.id_token().await?));
        }
        let Some(exec) = &user.exec else {
            return with(None);
        };
        let has_certificate = user.client_certificate_data.is_some();
        if has_certificate && !is_rejected(with(None)?).await {
            return with(None);
        }
        let mut credentials = with(Some(self.plugins.run(exec, cluster, is_retry).await?))?;
        credentials.warnings.extend(has_certificate.then(|| {
            "the client certificate alone is rejected, and kubectl runs no plugin beside one; remove it".into()
        }));
        Ok(credentials)
    }

    fn publish(&self, in_use: Option<&Credentials>, next: Credentials) -> Arc<Credentials> {
        for warning in next
            .warnings
            .iter()
            .filter(|&warning| in_use.is_none_or(|in_use| !in_use.warnings.contains(warning)))
        {
            warn!("{warning}");
        }
        match in_use.and_then(Credentials::renewal_failure) {
            Some(_) => info!("renewed the credentials after a failure"),
            None => debug!("loaded credentials"),
        }
        let next = Arc::new(next);
        self.sender.send_replace(Some(Ok(next.clone())));
        next
    }

    /// Credentials in use stay in use, since they may well still work. Without any, the failure is the result.
    fn report(&self, in_use: Option<&Credentials>, failure: Failure) {
        let Some(in_use) = in_use else {
            self.sender.send_replace(Some(Err(failure)));
            return;
        };
        if in_use.renewal_failure().as_ref() != Some(&failure) {
            warn!(
                error = failure.message,
                "cannot renew the credentials; keeping the previous ones"
            );
            in_use.renewal_failure.store(Some(Arc::new(failure)));
        }
    }
}

async fn is_rejected(credentials: Credentials) -> bool {
    let get_api = |kube: kube::Client| async move { kube.list_core_api_versions().await };
    let outcome = Client::new(Arc::new(credentials))
        .call("get /api", CERTIFICATE_CHECK_TIMEOUT, get_api)
        .await;
    matches!(
        outcome,
        Err(RequestError::Failed(Failure {
            stage: Stage::Auth | Stage::Tls,
            ..
        }))
    )
}

/// When the plugin runs next.
#[derive(Clone, Copy)]
enum Rerun {
    /// It gave a credential at this time, and runs again when that is about to expire or is rejected.
    Renew(Instant),
    /// It failed, and runs again at this time.
    Retry(Instant),
}

async fn wait_for_rerun(rerun: Rerun, in_use: Option<&Credentials>, backoff: &mut PluginBackoff) {
    let (issued_at, credentials) = match (rerun, in_use) {
        (Rerun::Renew(issued_at), Some(credentials)) => (issued_at, credentials),
        (Rerun::Renew(at) | Rerun::Retry(at), _) => return sleep_until(at).await,
    };
    let expiring = credentials
        .lifetime
        .and_then(|lifetime| issued_at.checked_add(renew_after(lifetime)));
    let was_rejected = tokio::select! {
        Some(()) = OptionFuture::from(expiring.map(sleep_until)) => false,
        () = credentials.rejected.notified() => true,
    };
    if credentials.accepted.load(Ordering::Relaxed) {
        backoff.reset();
    }
    if was_rejected {
        sleep_until(issued_at + backoff.fail()).await;
    }
}
