//! kube's `Config` for an endpoint whose files have been read in.
//!
//! It is put together here because kube's own way fails on a `NO_PROXY` entry that kubectl would pass over.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::config::{AuthInfo, Cluster};

use crate::{auth::tls, model::Failure};

/// For TCP and TLS together. client-go gives a TLS handshake as long. Priority and Fairness queues only after it.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub fn build(cluster: Cluster, user: AuthInfo) -> Result<kube::Config, Failure> {
    let url = server(&cluster)?;
    let proxy = cluster.proxy_url.filter(|proxy| !proxy.is_empty()).or_else(|| proxy_from_environment(&url));
    let proxy = proxy.map(|proxy| with_scheme(&proxy, "http").parse()).transpose();
    let mut config = kube::Config::new(url);
    config.proxy_url = proxy.map_err(|_| Failure::config("proxy-url or HTTPS_PROXY is not a URL"))?;
    config.root_cert = cluster.certificate_authority_data.as_deref().map(ca_certificates).transpose()?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    let is_https = |url: &Uri| url.scheme_str() == Some("https");
    let verifies = is_https(&config.cluster_url) && !config.accept_invalid_certs;
    if !verifies && !config.proxy_url.as_ref().is_some_and(is_https) {
        // Or kube reads the system's CA certificates for each client, and keeps them.
        config.root_cert.get_or_insert_default();
    }
    config.tls_server_name = cluster.tls_server_name.filter(|name| !name.is_empty());
    config.auth_info = user;
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    Ok(config)
}

/// Without any password in it, which is never sent but would be logged with the connection.
pub fn server(cluster: &Cluster) -> Result<Uri, Failure> {
    let given = cluster.server.as_deref().map(str::trim).filter(|server| !server.is_empty());
    let text = with_scheme(given.ok_or_else(|| Failure::config("the cluster has no `server`"))?, "https");
    let bare = |url: Uri| {
        let host = url.authority()?.as_str().rsplit('@').next()?;
        format!("{}://{host}{}", url.scheme()?, url.path()).parse().ok()
    };
    text.parse().ok().and_then(bare).ok_or_else(|| Failure::config("the cluster's `server` is not a URL"))
}

fn with_scheme(url: &str, usual: &str) -> String {
    if url.contains("://") { url.to_owned() } else { format!("{usual}://{url}") }
}

fn ca_certificates(data: &str) -> Result<Vec<Vec<u8>>, Failure> {
    let pem = STANDARD.decode(data).unwrap_or_default();
    let found = tls::certificates(&String::from_utf8_lossy(&pem))
        .map_err(|_| Failure::config("the certificate authority is not valid PEM"))?;
    Ok(found.iter().map(|certificate| certificate.to_vec()).collect())
}

fn proxy_from_environment(url: &Uri) -> Option<String> {
    let variable = |name: &str| {
        [name, &name.to_lowercase()].into_iter().find_map(|name| std::env::var(name).ok().filter(|set| !set.is_empty()))
    };
    let is_proxied = url.scheme_str() == Some("https") && !is_exempt(url, &variable("NO_PROXY").unwrap_or_default());
    variable("HTTPS_PROXY").filter(|_| is_proxied)
}

/// hyper's matcher knows domains and networks. Go also takes a port, and a star.
fn is_exempt(url: &Uri, no_proxy: &str) -> bool {
    let port = format!(":{}", url.port_u16().unwrap_or(443));
    no_proxy.split(',').map(str::trim).filter(|entry| !entry.is_empty()).any(|entry| {
        let host = entry.strip_suffix(&port).unwrap_or(entry).trim_start_matches('*').trim_matches(['[', ']']);
        entry == "*" || Matcher::builder().https("http://proxy").no(host).build().intercept(url).is_none()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_what_go_takes_and_passes_over_the_rest() {
        let exempts = |url: &str, list| is_exempt(&url.parse().unwrap(), list);
        for list in ["*", "example.com", ".example.com", "*.example.com", "<local>, api.example.com:6443,"] {
            assert!(exempts("https://api.example.com:6443", list), "{list}");
        }
        for list in ["", ",", "ample.com", "api.example.com:443", "10.0.0.0/33"] {
            assert!(!exempts("https://api.example.com:6443", list), "{list}");
        }
        assert!(exempts("https://10.1.2.3", "10.0.0.0/8") && exempts("https://[fd00::1]:6443", "[fd00::1]:6443"));
    }

    #[test]
    fn a_server_keeps_its_path_and_loses_its_password() {
        let cluster = Cluster { server: Some("user:s3cret@api.example.com:6443/prefix".into()), ..Cluster::default() };
        assert_eq!(server(&cluster).unwrap(), "https://api.example.com:6443/prefix");
    }
}
