//! Where requests go and what they carry, for an endpoint whose files have been read in.

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri, header, request::Builder};
use kube::config::AuthInfo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};

use super::{Endpoint, connector::Connector, proxy::Proxy, tls::Tls};
use crate::model::Failure;

pub struct Config {
    /// With any path prefix.
    pub url: Uri,
    pub connector: Connector,
    headers: HeaderMap,
    /// What a message must never show.
    pub secrets: Vec<SecretString>,
}

impl Config {
    pub fn new(inlined: &Endpoint) -> Result<Self, Failure> {
        let Endpoint { cluster, user, .. } = inlined;
        let url = server(inlined)?;
        let proxy = Proxy::for_server(&url, cluster.proxy_url.as_deref(), |name| {
            std::env::var(name).ok()
        })?;
        let uses_tls = !inlined.is_plain_http() || proxy.as_ref().is_some_and(Proxy::uses_tls);
        let tls = if uses_tls {
            Tls::new(cluster, user)?
        } else {
            Tls::unused()?
        };

        let mut headers = impersonation(user)?;
        let encoding = if cluster.disable_compression == Some(true) {
            "identity"
        } else {
            "gzip"
        };
        headers.extend([
            (header::ACCEPT, HeaderValue::from_static("application/json")),
            (header::ACCEPT_ENCODING, HeaderValue::from_static(encoding)),
            (
                header::USER_AGENT,
                HeaderValue::from_static(concat!("fleetwatch/", env!("CARGO_PKG_VERSION"))),
            ),
        ]);
        let mut secrets: Vec<_> = user.password.clone().into_iter().collect();
        if let Some((scheme, credential)) = authorization(user) {
            let mut value = header_value(&format!("{scheme} {credential}"))?;
            value.set_sensitive(true);
            headers.insert(header::AUTHORIZATION, value);
            secrets.insert(0, credential.into());
        }
        secrets.retain(|secret| !secret.expose_secret().is_empty());
        Ok(Self {
            url,
            connector: Connector::new(proxy, tls),
            headers,
            secrets,
        })
    }

    /// Completes a request whose URI is a path. Its own headers win.
    pub fn request(&self, request: Builder, body: Bytes) -> Result<Request<Bytes>, http::Error> {
        let (mut head, body) = request.body(body)?.into_parts();
        head.uri = format!("{}{}", self.url.to_string().trim_end_matches('/'), head.uri).parse()?;
        let own = std::mem::replace(&mut head.headers, self.headers.clone());
        head.headers.extend(own);
        Ok(Request::from_parts(head, body))
    }

    /// The server and any proxy, for messages.
    pub fn address(&self) -> String {
        let host = |url: &Uri| url.authority().map(ToString::to_string).unwrap_or_default();
        let proxy = self.connector.proxy().filter(|proxy| !proxy.is_fallback);
        host(&self.url)
            + &proxy
                .map(|proxy| format!(" through the proxy {}", host(&proxy.url)))
                .unwrap_or_default()
    }
}

/// Without any password in it, which is never sent but would be logged with the connection.
pub fn server(endpoint: &Endpoint) -> Result<Uri, Failure> {
    let given = endpoint
        .cluster
        .server
        .as_deref()
        .map(str::trim)
        .filter(|server| !server.is_empty());
    let given = given.ok_or_else(|| Failure::config("the cluster has no `server`"))?;
    let scheme = if endpoint.is_plain_http() {
        "http"
    } else {
        "https"
    };
    let (given_scheme, rest) = given.split_once("://").unwrap_or((scheme, given));
    let bare = |url: Uri| {
        let host = url.authority()?.as_str().rsplit('@').next()?;
        // A password with a slash in it looks like a port.
        let port = host.strip_prefix(url.host()?)?.trim_start_matches(':');
        (port.is_empty() || url.port().is_some()).then_some(())?;
        let segments = url.path().split('/').filter(|segment| !segment.is_empty());
        format!("{scheme}://{host}/{}", Vec::from_iter(segments).join("/"))
            .parse()
            .ok()
    };
    let url = format!("{scheme}://{rest}").parse().ok().and_then(bare);
    url.filter(|_| given_scheme.eq_ignore_ascii_case(scheme))
        .ok_or_else(|| {
            Failure::config(
                "the cluster's `server` is not a URL that begins with https:// or http://",
            )
        })
}

/// The scheme and the credential of the `Authorization` header.
fn authorization(user: &AuthInfo) -> Option<(&'static str, String)> {
    let [token, password] =
        [&user.token, &user.password].map(|secret| Some(secret.as_ref()?.expose_secret()));
    match &user.username {
        Some(name) if password.is_some() || token.is_none() => Some((
            "Basic",
            STANDARD.encode(format!("{name}:{}", password.unwrap_or_default())),
        )),
        _ => Some(("Bearer", token?.into())),
    }
}

pub fn impersonation(user: &AuthInfo) -> Result<HeaderMap, Failure> {
    let mut pairs: Vec<_> = user
        .impersonate_uid
        .iter()
        .map(|uid| ("impersonate-uid".to_owned(), uid))
        .collect();
    pairs.extend(
        user.impersonate_groups
            .iter()
            .flatten()
            .map(|group| ("impersonate-group".into(), group)),
    );
    for (key, values) in user.impersonate_user_extra.iter().flatten() {
        let name = format!(
            "impersonate-extra-{}",
            utf8_percent_encode(key, NON_ALPHANUMERIC)
        );
        pairs.extend(values.iter().map(|value| (name.clone(), value)));
    }
    match &user.impersonate {
        Some(name) => pairs.push(("impersonate-user".into(), name)),
        None if pairs.is_empty() => {}
        None => {
            return Err(Failure::config(
                "as-groups, as-uid and as-user-extra need a user to impersonate; add `as`",
            ));
        }
    }
    let header = |(name, value): (String, &String)| {
        Ok((
            HeaderName::try_from(name).map_err(|_| unsendable())?,
            header_value(value)?,
        ))
    };
    pairs.into_iter().map(header).collect()
}

fn header_value(text: &str) -> Result<HeaderValue, Failure> {
    HeaderValue::from_bytes(text.as_bytes()).map_err(|_| unsendable())
}

fn unsendable() -> Failure {
    Failure::config(
        "the user's credentials cannot be sent in a header; check them for stray characters",
    )
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn endpoint(server: &str, user: Value) -> Endpoint {
        let mut endpoint = Endpoint {
            user: serde_json::from_value(user).unwrap(),
            ..Endpoint::default()
        };
        endpoint.cluster.server = Some(server.into());
        endpoint
    }

    #[test]
    fn a_server_keeps_its_path_and_loses_its_password() {
        for (given, user, expected) in [
            (
                "user:s3cret@api.example.com:6443/prefix",
                json!({"token": "t"}),
                "https://api.example.com:6443/prefix",
            ),
            (
                "HTTPS://api.example.com//k8s//x/?a=b",
                json!({}),
                "https://api.example.com/k8s/x",
            ),
            ("localhost:8001", json!({}), "http://localhost:8001/"),
            (
                "https://[fd00::1]:6443",
                json!({}),
                "https://[fd00::1]:6443/",
            ),
        ] {
            assert_eq!(
                server(&endpoint(given, user)).unwrap().to_string(),
                expected
            );
        }
        for bad in [
            "tcp://api.example.com",
            "https://user:s3cret/1@api.example.com",
            "https://user:s3cret#1@api",
        ] {
            assert!(server(&endpoint(bad, json!({}))).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_request_carries_the_user_and_whom_it_impersonates() {
        let user = json!({"username": "a", "as": "zoë", "as-groups": ["g", "h"], "as-user-extra": {"x.io/k": ["v"]}});
        let config = Config::new(&endpoint("http://localhost:1/k8s/", user)).unwrap();
        let request = config.request(
            Request::get("/api?a=b").header("accept-encoding", "identity"),
            Bytes::new(),
        );
        let request = request.unwrap();
        assert_eq!(request.uri(), "http://localhost:1/k8s/api?a=b");
        for (name, expected) in [
            ("authorization", &["Basic YTo="][..]),
            ("accept-encoding", &["identity"]),
            ("impersonate-user", &["zoë"]),
            ("impersonate-group", &["g", "h"]),
            ("impersonate-extra-x%2eio%2fk", &["v"]),
        ] {
            assert_eq!(
                Vec::from_iter(request.headers().get_all(name)),
                expected,
                "{name}"
            );
        }
    }
}
