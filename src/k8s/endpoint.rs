//! An API server and its user, as a kubeconfig gives them.

use std::path::Path;

use kube::config::{AuthInfo, Cluster};

use crate::model::Failure;

/// An API server and how to sign in to it, as a kubeconfig gives them. Files that it names are not read yet.
#[derive(Clone, Default)]
pub struct Endpoint {
    pub cluster: Cluster,
    pub user: AuthInfo,
}

impl Endpoint {
    /// The cluster that this pod runs in, if it runs in one.
    pub fn in_cluster() -> Option<Self> {
        const MOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
        let host = std::env::var("KUBERNETES_SERVICE_HOST").ok().filter(|host| !host.is_empty())?;
        let port = std::env::var("KUBERNETES_SERVICE_PORT").unwrap_or_else(|_| "443".into());
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let mut endpoint = Self::default();
        endpoint.cluster.server = Some(format!("https://{host}:{port}"));
        endpoint.cluster.certificate_authority = Some(format!("{MOUNT}/ca.crt"));
        endpoint.user.token_file = Some(format!("{MOUNT}/token"));
        Some(endpoint)
    }

    /// Finds the mistakes that show without reading a file or running a plugin.
    pub fn validate(&self) -> Result<(), Failure> {
        super::config::server(&self.cluster)?;
        if self.files().next().is_none() {
            super::credentials::inline(self)?;
        }
        Ok(())
    }

    /// Whether the two differ at most in their user.
    pub fn has_same_cluster(&self, other: &Self) -> bool {
        serde_json::to_value(&self.cluster).ok() == serde_json::to_value(&other.cluster).ok()
    }

    /// The local files that it names.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let Self { cluster, user } = self;
        let fields = [&cluster.certificate_authority, &user.client_certificate, &user.client_key, &user.token_file];
        fields.into_iter().flatten().filter(|path| !path.is_empty()).map(Path::new)
    }
}

impl PartialEq for Endpoint {
    fn eq(&self, other: &Self) -> bool {
        // kube's types have no equality of their own.
        let value = |endpoint: &Self| serde_json::to_value((&endpoint.cluster, &endpoint.user)).ok();
        value(self) == value(other)
    }
}

impl std::fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Endpoint").finish_non_exhaustive()
    }
}
