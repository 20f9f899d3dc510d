//! Argo CD: a Secret for each cluster, with credentials in a format of its own.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, anyhow, ensure};
use kube::config::{AuthInfo, Cluster, ExecConfig, ExecInteractiveMode, NamedExtension};
use serde::Deserialize;
use serde_json::Value;

use super::{Hub, HubSource, own_name, profile::environment, secret_text};
use crate::{
    access,
    discovery::Route,
    k8s::{Collection, Endpoint, is_namespace},
    model::Source,
};

/// With this server and no credential, Argo CD uses its own pod's token.
const IN_CLUSTER: &str = "https://kubernetes.default.svc";
const OWN_CLUSTER: &str = "it stands for Argo CD's own cluster, and this pod's token is never lent; to watch it, give it a bearerToken";
/// The extension of a kubeconfig's cluster that a plugin receives as `spec.cluster.config`.
const EXEC_EXTENSION: &str = "client.authentication.k8s.io/exec";

pub(super) const SOURCE: HubSource = HubSource {
    source: Source::Argocd,
    kind: "Secret",
    collection: |namespace| Collection {
        labels: Some("argocd.argoproj.io/secret-type=cluster".into()),
        ..Collection::new(&access::SECRETS, namespace)
    },
    name: |secret| {
        non_empty(secret_text(secret, "name").ok())
            .filter(|name| is_printable(name))
            .or_else(|| own_name(secret))
    },
    skip_reason: |secret| {
        endpoint(secret)
            .is_ok_and(|endpoint| needs_the_pods_token(&endpoint))
            .then_some(OWN_CLUSTER)
    },
    location: |_| None,
    route,
    stale_reason: |_| None,
};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    bearer_token: Option<String>,
    username: Option<String>,
    password: Option<String>,
    proxy_url: Option<String>,
    disable_compression: Option<bool>,
    tls_client_config: Option<Tls>,
    exec_provider_config: Option<Exec>,
    aws_auth_config: Option<Aws>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tls {
    insecure: Option<bool>,
    server_name: Option<String>,
    ca_data: Option<String>,
    cert_data: Option<String>,
    key_data: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Exec {
    command: Option<String>,
    args: Option<Vec<String>>,
    env: Option<BTreeMap<String, String>>,
    api_version: Option<String>,
    provide_cluster_info: Option<bool>,
    config: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Aws {
    cluster_name: Option<String>,
    #[serde(rename = "roleARN", alias = "roleArn")]
    role_arn: Option<String>,
    profile: Option<String>,
}

/// Go writes an unset string as an empty one, and `echo | base64` leaves a newline.
fn non_empty(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned())
        .filter(|text| !text.is_empty())
}

/// Whether a name can be shown on a line and put in a URL.
fn is_printable(name: &str) -> bool {
    name.len() <= 253 && !name.contains(char::is_control) && !matches!(name, "." | "..")
}

fn route(hub: &Hub, secret: &Value) -> Result<Route> {
    let endpoint = endpoint(secret)?;
    ensure!(!needs_the_pods_token(&endpoint), OWN_CLUSTER);
    let mut route = hub.untrusted(endpoint, namespaces(&secret_text(secret, "namespaces")?)?)?;
    if let Route::Direct { endpoint, .. } = &mut route
        && needs_the_pods_ca(&endpoint.cluster)
    {
        // Argo CD's own cluster is the one that holds its Secrets. The hub's address and CA are lent, never its user.
        let cluster = &mut Arc::make_mut(endpoint).cluster;
        *cluster = Cluster {
            extensions: cluster.extensions.take(),
            ..hub.endpoint.borrow().cluster.clone()
        };
    }
    Ok(route)
}

fn endpoint(secret: &Value) -> Result<Endpoint> {
    let server = secret_text(secret, "server")?
        .trim()
        .trim_end_matches('/')
        .to_owned();
    Ok(config(&secret_text(secret, "config")?)?.endpoint(server))
}

fn needs_the_pods_token(Endpoint { cluster, user, .. }: &Endpoint) -> bool {
    let signs_in = user.token.is_some()
        || user.username.is_some()
        || user.client_key_data.is_some()
        || user.exec.is_some();
    cluster.server.as_deref() == Some(IN_CLUSTER) && !signs_in
}

fn needs_the_pods_ca(cluster: &Cluster) -> bool {
    let says_how_to_connect = cluster.certificate_authority_data.is_some()
        || cluster.insecure_skip_tls_verify.is_some()
        || cluster.proxy_url.is_some()
        || cluster.tls_server_name.is_some();
    cluster.server.as_deref() == Some(IN_CLUSTER) && !says_how_to_connect
}

fn config(json: &str) -> Result<Config> {
    if json.trim().is_empty() {
        return Ok(Config::default());
    }
    serde_json::from_str(json).map_err(|error| {
        let what = if error.is_data() {
            "has a value of the wrong type"
        } else {
            "is not valid JSON"
        };
        anyhow!(
            "its `config` {what} at line {}, column {}",
            error.line(),
            error.column()
        )
    })
}

fn namespaces(list: &str) -> Result<Vec<String>> {
    let mut names: Vec<_> = list
        .split(',')
        .filter_map(|name| non_empty(Some(name.into())))
        .collect();
    ensure!(
        names.iter().all(|name| is_namespace(name)),
        "its `namespaces` is not names with commas between them"
    );
    names.sort();
    names.dedup();
    Ok(names)
}

impl Config {
    fn endpoint(self, server: String) -> Endpoint {
        let tls = self.tls_client_config.unwrap_or_default();
        let mut exec = self
            .aws_auth_config
            .map(Exec::from)
            .or(self.exec_provider_config);
        let plugin_config = exec.as_mut().and_then(|exec| exec.config.take());
        let cluster = Cluster {
            server: Some(server),
            insecure_skip_tls_verify: tls.insecure.filter(|&is_on| is_on),
            certificate_authority_data: non_empty(tls.ca_data),
            tls_server_name: non_empty(tls.server_name),
            proxy_url: non_empty(self.proxy_url),
            disable_compression: self.disable_compression.filter(|&is_on| is_on),
            extensions: plugin_config.map(|extension| {
                vec![NamedExtension {
                    name: EXEC_EXTENSION.into(),
                    extension,
                }]
            }),
            ..Cluster::default()
        };
        let mut user = AuthInfo {
            client_certificate_data: non_empty(tls.cert_data),
            client_key_data: non_empty(tls.key_data).map(Into::into),
            exec: exec.map(ExecConfig::from),
            ..AuthInfo::default()
        };
        if user.exec.is_none() {
            user.token = non_empty(self.bearer_token).map(Into::into);
            user.username = non_empty(self.username).filter(|_| user.token.is_none());
            user.password = self
                .password
                .filter(|_| user.username.is_some())
                .map(Into::into);
        }
        Endpoint {
            cluster,
            user,
            ..Endpoint::default()
        }
    }
}

impl From<Aws> for Exec {
    /// The command that Argo CD runs for it.
    fn from(aws: Aws) -> Self {
        let options = [
            ("--cluster-name", aws.cluster_name),
            ("--role-arn", aws.role_arn),
            ("--profile", aws.profile),
        ];
        let options = options
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.to_owned(), non_empty(value)?]));
        Self {
            command: Some("argocd-k8s-auth".into()),
            args: Some(
                std::iter::once("aws".into())
                    .chain(options.flatten())
                    .collect(),
            ),
            api_version: Some("client.authentication.k8s.io/v1beta1".into()),
            ..Self::default()
        }
    }
}

impl From<Exec> for ExecConfig {
    fn from(exec: Exec) -> Self {
        Self {
            command: exec.command,
            args: exec.args,
            env: exec.env.map(environment),
            api_version: exec.api_version,
            provide_cluster_info: exec.provide_cluster_info.unwrap_or(false),
            interactive_mode: Some(ExecInteractiveMode::Never),
            ..Self::default()
        }
    }
}
