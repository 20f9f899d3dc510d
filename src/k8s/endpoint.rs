//! An API server and its user, as a kubeconfig gives them.

use std::path::{Path, PathBuf};

use kube::config::{AuthInfo, Cluster};

use crate::model::Failure;

/// An API server and how to sign in to it, as a kubeconfig gives them. Files that it names are not read yet.
#[derive(Clone, Default)]
pub struct Endpoint {
    pub cluster: Cluster,
    pub user: AuthInfo,
    /// The kubeconfig that defines the user, if that is a local file.
    pub user_file: Option<PathBuf>,
    /// What works here, and should be corrected all the same.
    pub warnings: Vec<String>,
}

impl Endpoint {
    /// The cluster that this pod runs in, if it runs in one.
    pub fn in_cluster() -> Option<Self> {
        const MOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
        let host = std::env::var("KUBERNETES_SERVICE_HOST")
            .ok()
            .filter(|host| !host.is_empty())?;
        let port = std::env::var("KUBERNETES_SERVICE_PORT").unwrap_or_else(|_| "443".into());
        let host = if host.contains(':') {
            format!("[{host}]")
        } else {
            host
        };
        let mut endpoint = Self::default();
        endpoint.cluster.server = Some(format!("https://{host}:{port}"));
        endpoint.cluster.certificate_authority = Some(format!("{MOUNT}/ca.crt"));
        endpoint.user.token_file = Some(format!("{MOUNT}/token"));
        Some(endpoint)
    }

    /// Finds the mistakes that show without reading a file or running a plugin.
    pub fn validate(&self) -> Result<(), Failure> {
        super::config::server(self)?;
        super::config::impersonation(&self.user)?;
        if self.files().next().is_none() {
            super::credentials::inline(self)?;
        }
        Ok(())
    }

    /// A `server` with no scheme is plain HTTP, as it is to kubectl, unless something else calls for TLS.
    pub fn is_plain_http(&self) -> bool {
        let Cluster {
            server,
            certificate_authority,
            certificate_authority_data,
            ..
        } = &self.cluster;
        match server
            .as_deref()
            .and_then(|server| server.trim().split_once("://"))
        {
            Some((scheme, _)) => scheme.eq_ignore_ascii_case("http"),
            None => {
                let has_ca =
                    certificate_authority.is_some() || certificate_authority_data.is_some();
                !(has_ca
                    || self.cluster.insecure_skip_tls_verify == Some(true)
                    || self.has_credential())
            }
        }
    }

    pub fn has_credential(&self) -> bool {
        let AuthInfo {
            token_file,
            username,
            client_certificate,
            client_certificate_data,
            ..
        } = &self.user;
        [
            token_file,
            username,
            client_certificate,
            client_certificate_data,
        ]
        .into_iter()
        .any(Option::is_some)
            || self.user.token.is_some()
            || self.user.exec.is_some()
            || self.user.auth_provider.is_some()
    }

    /// Whether the two differ at most in their user.
    pub fn has_same_cluster(&self, other: &Self) -> bool {
        serde_json::to_value(&self.cluster).ok() == serde_json::to_value(&other.cluster).ok()
    }

    /// The local files that it names.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let Self { cluster, user, .. } = self;
        let fields = [
            &cluster.certificate_authority,
            &user.client_certificate,
            &user.client_key,
            &user.token_file,
        ];
        fields
            .into_iter()
            .flatten()
            .filter(|path| !path.is_empty())
            .map(Path::new)
    }
}

impl PartialEq for Endpoint {
    fn eq(&self, other: &Self) -> bool {
        // kube's types have no equality of their own.
        let value =
            |endpoint: &Self| serde_json::to_value((&endpoint.cluster, &endpoint.user)).ok();
        value(self) == value(other) && self.warnings == other.warnings
    }
}

impl std::fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Endpoint").finish_non_exhaustive()
    }
}
