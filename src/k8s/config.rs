//! Where requests go and what they carry, for an endpoint whose files have been read in.

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use http::{HeaderName, HeaderValue, Request, Response, Uri, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    client::{Body, ConfigExt},
    config::AuthInfo,
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use tower::{BoxError, ServiceBuilder, ServiceExt, service_fn, util::BoxService};
use tower_http::{
    decompression::{DecompressionBody, DecompressionLayer},
    follow_redirect::{
        FollowRedirect,
        policy::{Limited, PolicyExt, SameOrigin},
    },
    set_header::SetRequestHeaderLayer,
};

use super::{Endpoint, connector::Connector, proxy::Proxy, tls::Tls};
use crate::{limits, model::Failure};

const USER_AGENT: &str = concat!("fleetwatch/", env!("CARGO_PKG_VERSION"));
/// As many as Go follows.
const MAX_REDIRECTS: usize = 10;

pub type ResponseBody = DecompressionBody<Incoming>;

pub struct Config {
    /// Its user has only a token or a password, so kube reads no file and runs no plugin.
    kube: kube::Config,
    pub connector: Connector,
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
        let mut kube = kube::Config::new(url);
        kube.headers = impersonation(user)?;
        kube.auth_info = credential(user)?;
        kube.disable_compression = cluster.disable_compression == Some(true);
        Ok(Self {
            kube,
            connector: Connector::new(proxy, tls),
        })
    }

    /// With any path prefix.
    pub fn url(&self) -> &Uri {
        &self.kube.cluster_url
    }

    /// A new pool of connections, behind kube's layers. It takes requests whose URI is a path, follows redirects and
    /// unpacks gzip.
    pub fn service(&self) -> BoxService<Request<Body>, Response<ResponseBody>, BoxError> {
        let pool = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .http1_max_buf_size(limits::HEADER_BYTES)
            .build(self.connector.clone());
        // kubectl follows a redirect anywhere, and takes the credential along.
        let policy = SameOrigin::new().and::<_, Full<Bytes>, BoxError>(Limited::new(MAX_REDIRECTS));
        let pool = FollowRedirect::with_policy(pool, policy);
        // A redirect needs a body that has a default, which kube's lacks.
        let send = service_fn(move |request: Request<Body>| {
            let pool = pool.clone();
            async move {
                let (head, body) = request.into_parts();
                let request = Request::from_parts(head, Full::new(body.collect_bytes().await?));
                Ok::<_, BoxError>(pool.oneshot(request).await?)
            }
        });
        let default_header = |name, value| {
            SetRequestHeaderLayer::if_not_present(name, HeaderValue::from_static(value))
        };
        let encoding = if self.kube.disable_compression {
            "identity"
        } else {
            "gzip"
        };
        let auth = self
            .kube
            .auth_layer()
            .expect("only a file or a plugin can fail");
        let headers = self
            .kube
            .extra_headers_layer()
            .expect("its user impersonates nobody");
        ServiceBuilder::new()
            .layer(self.kube.base_uri_layer())
            .option_layer(auth)
            .layer(headers)
            .layer(default_header(header::USER_AGENT, USER_AGENT))
            .layer(default_header(header::ACCEPT, "application/json"))
            .layer(default_header(header::ACCEPT_ENCODING, encoding))
            .layer(DecompressionLayer::new())
            .service(send)
            .boxed()
    }

    /// The text without our credential, for when a server echoes it.
    pub fn redact(&self, text: &str) -> String {
        let user = &self.kube.auth_info;
        let token = user.token.as_ref().map(ExposeSecret::expose_secret);
        let password = user.password.as_ref().map(ExposeSecret::expose_secret);
        let basic = (user.username.as_ref().zip(password))
            .map(|(name, password)| STANDARD.encode(format!("{name}:{password}")));
        [token, basic.as_deref(), password]
            .into_iter()
            .flatten()
            .filter(|secret| !secret.is_empty())
            .fold(text.to_owned(), |text, secret| {
                text.replace(secret, "<secret>")
            })
    }

    /// The server and any proxy, for messages.
    pub fn address(&self) -> String {
        let host = |url: &Uri| url.authority().map(ToString::to_string).unwrap_or_default();
        let proxy = self.connector.proxy().filter(|proxy| !proxy.is_fallback);
        host(self.url())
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
        format!(
            "{scheme}://{host}/{}",
            segments.collect::<Vec<_>>().join("/")
        )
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

/// The user's token or password alone. As in kubectl, a name with neither has an empty password.
fn credential(user: &AuthInfo) -> Result<AuthInfo, Failure> {
    if let Some(token) = &user.token {
        // kube would panic.
        HeaderValue::from_str(token.expose_secret()).map_err(|_| unsendable())?;
    }
    let empty_password = user.token.is_none().then(SecretString::default);
    Ok(AuthInfo {
        username: user.username.clone(),
        password: user.password.clone().or(empty_password),
        token: user.token.clone(),
        ..AuthInfo::default()
    })
}

/// kube's own headers for this refuse a name that is not ASCII, which kubectl sends.
pub fn impersonation(user: &AuthInfo) -> Result<Vec<(HeaderName, HeaderValue)>, Failure> {
    let mut headers = Vec::new();
    let mut add = |name: &str, value: &String| {
        let name = HeaderName::try_from(name).map_err(|_| unsendable())?;
        let value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| unsendable())?;
        headers.push((name, value));
        Ok::<_, Failure>(())
    };
    if let Some(name) = &user.impersonate {
        add("impersonate-user", name)?;
    }
    if let Some(uid) = &user.impersonate_uid {
        add("impersonate-uid", uid)?;
    }
    for group in user.impersonate_groups.iter().flatten() {
        add("impersonate-group", group)?;
    }
    for (key, values) in user.impersonate_user_extra.iter().flatten() {
        let key = utf8_percent_encode(key, NON_ALPHANUMERIC);
        for value in values {
            add(&format!("impersonate-extra-{key}"), value)?;
        }
    }
    if user.impersonate.is_none() && !headers.is_empty() {
        return Err(Failure::config(
            "as-groups, as-uid and as-user-extra need a user to impersonate; add `as`",
        ));
    }
    Ok(headers)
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

    #[tokio::test]
    async fn a_request_carries_the_user_and_whom_it_impersonates() {
        let (sender, mut received) = tokio::sync::mpsc::unbounded_channel();
        let record = move |head: http::request::Parts| async move { sender.send(head).unwrap() };
        let url = crate::k8s::tests::serve(axum::Router::new().fallback(record)).await;
        let user = json!({"username": "a", "as": "zoë", "as-groups": ["g", "h"], "as-user-extra": {"x.io/k": ["v"]}});
        let config = Config::new(&endpoint(&format!("{url}/k8s/"), user)).unwrap();
        let request = Request::get("/api?a=b").header("accept-encoding", "identity");
        config
            .service()
            .oneshot(request.body(Body::empty()).unwrap())
            .await
            .unwrap();

        let request = received.recv().await.unwrap();
        assert_eq!(request.uri, "/k8s/api?a=b");
        for (name, expected) in [
            ("authorization", &["Basic YTo="][..]),
            ("accept-encoding", &["identity"]),
            ("impersonate-user", &["zoë"]),
            ("impersonate-group", &["g", "h"]),
            ("impersonate-extra-x%2eio%2fk", &["v"]),
        ] {
            let values: Vec<_> = request.headers.get_all(name).iter().collect();
            assert_eq!(values, expected, "{name}");
        }
    }

    #[test]
    fn each_form_of_the_credential_is_redacted() {
        let redact = |user, text| {
            Config::new(&endpoint("http://localhost", user))
                .unwrap()
                .redact(text)
        };
        assert_eq!(
            redact(json!({"token": "t0ken"}), "bad t0ken"),
            "bad <secret>"
        );
        let basic = json!({"username": "me", "password": "pw"});
        assert_eq!(redact(basic, "me pw bWU6cHc="), "me <secret> <secret>");
    }
}
