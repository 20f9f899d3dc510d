//! Settings that kubectl refuses or reads differently, and that work here all the same.

use kube::config::{AuthInfo, Cluster, ExecConfig};
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::k8s::{Endpoint, config, proxy};

const EXEC_V1: &str = "client.authentication.k8s.io/v1";
const EXEC_V1BETA1: &str = "client.authentication.k8s.io/v1beta1";

pub fn of_document(document: &Value, index: usize) -> impl Iterator<Item = String> {
    let is_other = |key: &str, usual| {
        document[key]
            .as_str()
            .is_some_and(|given| !given.is_empty() && given != usual)
    };
    those_that_hold([
        (
            index > 0,
            "kubectl reads only a file's first YAML document; merge them, or save each to its own file",
        ),
        (
            is_other("kind", "Config") || is_other("apiVersion", "v1"),
            "kubectl refuses a kubeconfig unless its kind is Config and its apiVersion is v1; correct them",
        ),
    ])
}

pub fn of_endpoint(endpoint: &Endpoint) -> Vec<String> {
    let Endpoint { cluster, user, .. } = endpoint;
    let mut warnings: Vec<_> = of_server(endpoint)
        .chain(of_cluster(cluster))
        .chain(of_user(user))
        .collect();
    warnings.extend(user.exec.iter().flat_map(of_plugin));
    let key = user
        .client_key_data
        .as_ref()
        .map(ExposeSecret::expose_secret);
    for (field, path, data) in [
        (
            "certificate-authority",
            &cluster.certificate_authority,
            cluster.certificate_authority_data.as_deref(),
        ),
        (
            "client-certificate",
            &user.client_certificate,
            user.client_certificate_data.as_deref(),
        ),
        ("client-key", &user.client_key, key),
    ] {
        if path.is_some() && data.is_some() {
            warnings.push(format!(
                "kubectl refuses {field} beside {field}-data; the file is ignored, so remove it"
            ));
        }
        if data.is_some_and(|data| data.contains([' ', '\t'])) {
            warnings.push(format!(
                "kubectl refuses spaces in {field}-data; put it on one line"
            ));
        }
    }
    warnings
}

fn of_server(endpoint: &Endpoint) -> impl Iterator<Item = String> {
    let has_scheme = endpoint
        .cluster
        .server
        .as_ref()
        .is_none_or(|server| server.contains("://"));
    let is_remote = config::server(endpoint).is_ok_and(|url| !proxy::is_loopback(&url));
    those_that_hold([
        (
            !has_scheme && !endpoint.is_plain_http(),
            "`server` has no scheme, so kubectl would use http; https is used, so begin it with https://",
        ),
        (
            endpoint.is_plain_http() && endpoint.has_credential() && is_remote,
            "the credential is sent over plain HTTP, where kubectl sends none; use https, or remove the credential",
        ),
    ])
}

fn of_cluster(cluster: &Cluster) -> impl Iterator<Item = String> {
    let has_ca =
        cluster.certificate_authority.is_some() || cluster.certificate_authority_data.is_some();
    let is_usual = |url: &String| {
        ["http://", "https://", "socks5://"]
            .iter()
            .any(|scheme| url.to_lowercase().starts_with(scheme))
    };
    those_that_hold([
        (
            has_ca && cluster.insecure_skip_tls_verify == Some(true),
            "kubectl refuses a certificate authority beside insecure-skip-tls-verify; the server is not verified, so remove one",
        ),
        (
            !cluster.proxy_url.as_ref().is_none_or(is_usual),
            "kubectl refuses a proxy-url unless it begins with http://, https:// or socks5://; correct it",
        ),
    ])
}

fn of_user(user: &AuthInfo) -> impl Iterator<Item = String> {
    let has_token = user.token.is_some() || user.token_file.is_some();
    let provider = user.auth_provider.as_ref();
    let is_whole_oidc = provider.is_none_or(|provider| {
        provider.name == "oidc"
            && ["idp-issuer-url", "client-id"]
                .iter()
                .all(|key| provider.config.contains_key(*key))
    });
    those_that_hold([
        (
            has_token && (user.username.is_some() || user.password.is_some()),
            "kubectl refuses a token beside a username or password; remove one",
        ),
        (
            user.token
                .as_ref()
                .is_some_and(|token| token.expose_secret().contains('\n')),
            "kubectl refuses a token with a line break; remove the line break",
        ),
        (
            provider.is_some() && user.exec.is_some(),
            "kubectl refuses auth-provider beside exec; remove one",
        ),
        (
            !is_whole_oidc,
            "kubectl refuses an auth-provider unless it is oidc, with idp-issuer-url and client-id; use exec",
        ),
    ])
}

fn of_plugin(exec: &ExecConfig) -> impl Iterator<Item = String> {
    let api_version = exec.api_version.as_deref();
    those_that_hold([
        (
            !matches!(api_version, Some(EXEC_V1 | EXEC_V1BETA1)),
            "kubectl refuses exec unless its apiVersion is client.authentication.k8s.io/v1 or v1beta1; correct it",
        ),
        (
            api_version == Some(EXEC_V1) && exec.interactive_mode.is_none(),
            "kubectl refuses exec of apiVersion v1 without an interactiveMode; add `interactiveMode: Never`",
        ),
        (
            exec.env
                .iter()
                .flatten()
                .any(|variable| variable.get("name").is_none_or(String::is_empty)),
            "kubectl refuses a variable of exec that has no name; remove it",
        ),
    ])
}

fn those_that_hold<const N: usize>(
    rules: [(bool, &'static str); N],
) -> impl Iterator<Item = String> {
    rules
        .into_iter()
        .filter(|&(holds, _)| holds)
        .map(|(_, warning)| warning.into())
}
