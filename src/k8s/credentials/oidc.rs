//! The `oidc` auth-provider: an ID token that is renewed with a refresh token.

use std::{
    collections::HashMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use http::{Request, StatusCode, Uri, header, request::Builder};
use http_body_util::{BodyExt, Limited};
use kube::config::AuthProviderConfig;
use regex::{Captures, Regex};
use serde_json::Value;
use tokio::{sync::Mutex, time::timeout};

use super::{IssuedCredential, files, token_expiry};
use crate::{
    clock::now,
    k8s::{Endpoint, config::Config, diagnose::causes, transport::Transport},
    limits,
    model::{Failure, Stage},
};

const TIMEOUT: Duration = Duration::from_secs(10);
/// A token with less than this left is refreshed.
const MIN_LIFETIME: Duration = Duration::from_secs(30);

/// A refresh token may work only once, so all contexts that have the same one share what it gave.
static SESSIONS: LazyLock<parking_lot::Mutex<HashMap<SessionKey, Arc<Mutex<Session>>>>> =
    LazyLock::new(Default::default);

/// The issuer, and a refresh token as a kubeconfig has it.
type SessionKey = (String, String);

struct Session {
    id_token: Option<String>,
    refresh_token: String,
    /// Why a new refresh token is only in memory.
    unsaved: Option<String>,
}

#[derive(Clone)]
pub struct Oidc {
    issuer: String,
    client_id: String,
    refresh_token: String,
    /// All of the provider's `config`.
    settings: HashMap<String, String>,
}

impl Oidc {
    /// `None` unless it has all that a refresh needs.
    pub fn new(provider: &AuthProviderConfig) -> Option<Self> {
        let setting = |key| provider.config.get(key).cloned().filter(|_| provider.name == "oidc");
        Some(Self {
            issuer: setting("idp-issuer-url")?,
            client_id: setting("client-id")?,
            refresh_token: setting("refresh-token")?,
            settings: provider.config.clone(),
        })
    }

    /// `kubeconfig` is the file that defines the user. Without one, no local file is read or written.
    pub async fn id_token(self, kubeconfig: Option<PathBuf>) -> Result<IssuedCredential, Failure> {
        // A task of its own, because a refresh that is dropped halfway would lose the new refresh token.
        let outcome = tokio::spawn(async move { self.current(kubeconfig.as_deref()).await }).await;
        outcome.map_err(anyhow::Error::from).flatten().map_err(|error| {
            Failure::new(Stage::Auth, format!("cannot refresh the id-token of auth-provider: {error:#}"))
        })
    }

    async fn current(&self, kubeconfig: Option<&Path>) -> Result<IssuedCredential> {
        let key = |refresh_token: &str| (self.issuer.clone(), refresh_token.to_owned());
        let (id_token, refresh_token) = (self.settings.get("id-token").cloned(), self.refresh_token.clone());
        let new_session = Arc::new(Mutex::new(Session { id_token, refresh_token, unsaved: None }));
        let shared = SESSIONS.lock().entry(key(&self.refresh_token)).or_insert(new_session).clone();
        let mut session = shared.lock().await;
        let expiry = |session: &Session| token_expiry(session.id_token.as_ref()?, false);
        let lasts =
            |session: &Session, time| session.id_token.is_some() && expiry(session).is_none_or(|at| at > now() + time);

        if !lasts(&session, MIN_LIFETIME) {
            match self.refresh(&session.refresh_token, kubeconfig.is_some()).await {
                Ok((id_token, rotated)) => {
                    session.id_token = Some(id_token);
                    if let Some(next) = rotated.filter(|next| *next != session.refresh_token) {
                        let previous = std::mem::replace(&mut session.refresh_token, next.clone());
                        let mut sessions = SESSIONS.lock();
                        // The file will be read again, with the new token.
                        sessions
                            .retain(|(_, token), other| *token == self.refresh_token || !Arc::ptr_eq(other, &shared));
                        sessions.insert(key(&next), shared.clone());
                        drop(sessions);
                        let saved =
                            kubeconfig.context("it is not a file").and_then(|file| save(file, &previous, &next));
                        session.unsaved = saved.err().map(|error| format!("{error:#}"));
                    }
                }
                Err(_) if lasts(&session, Duration::ZERO) => {}
                Err(error) => return Err(error),
            }
        }
        let warning = session.unsaved.as_ref().map(|why| {
            format!(
                "the new refresh-token cannot be saved in the kubeconfig ({why}), so a restart may need a new login"
            )
        });
        Ok(IssuedCredential { token: session.id_token.clone(), expiry: expiry(&session), identity: None, warning })
    }

    /// A new ID token, and perhaps a new refresh token. No error quotes the issuer, beyond OAuth's error code.
    async fn refresh(&self, refresh_token: &str, may_read_files: bool) -> Result<(String, Option<String>)> {
        let mut issuer = Endpoint::default();
        issuer.cluster.certificate_authority_data = self.settings.get("idp-certificate-authority-data").cloned();
        issuer.cluster.certificate_authority =
            self.settings.get("idp-certificate-authority").cloned().filter(|_| may_read_files);
        let issuer =
            files::inline(&issuer).map_err(|failure| anyhow!("idp-certificate-authority: {}", failure.message))?;

        let discovery = format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'));
        let (status, metadata) = send(&issuer, &discovery, Request::get("/"), String::new()).await?;
        let token_url = (metadata["token_endpoint"].as_str())
            .with_context(|| format!("the issuer names no token_endpoint (HTTP {status}); check idp-issuer-url"))?;

        let secret = self.settings.get("client-secret").map_or("", String::as_str);
        let grant = [("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
        let post = || Request::post("/").header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        // OAuth lets an issuer want the client's name in a header or in the form, and nothing says which.
        let [id, password] =
            [&self.client_id, secret].map(|it| String::from_iter(form_urlencoded::byte_serialize(it.as_bytes())));
        let in_header =
            post().header(header::AUTHORIZATION, format!("Basic {}", STANDARD.encode(format!("{id}:{password}"))));
        let (mut status, mut answer) = send(&issuer, token_url, in_header, serde_urlencoded::to_string(grant)?).await?;
        if !status.is_success() {
            let client = [("client_id", self.client_id.as_str()), ("client_secret", secret)];
            let form = Vec::from_iter(grant.into_iter().chain(client).filter(|(_, value)| !value.is_empty()));
            (status, answer) = send(&issuer, token_url, post(), serde_urlencoded::to_string(form)?).await?;
        }
        let code = answer["error"]
            .as_str()
            .filter(|code| code.len() < 32 && code.bytes().all(|it| it.is_ascii_lowercase() || it == b'_'));
        ensure!(
            status.is_success(),
            "the issuer answers {} (HTTP {status}); log in again",
            code.unwrap_or("with an error")
        );
        let text = |key: &str| answer[key].as_str().filter(|text| !text.is_empty()).map(String::from);
        Ok((
            text("id_token").context("the issuer gives no id_token; log in with the scope openid")?,
            text("refresh_token"),
        ))
    }
}

/// The status, and the JSON or else null.
async fn send(issuer: &Endpoint, url: &str, request: Builder, body: String) -> Result<(StatusCode, Value)> {
    let url: Uri = url.parse().ok().context("the issuer's address is not a URL")?;
    let (scheme, authority) = url.scheme().zip(url.authority()).context("the issuer's address is not a whole URL")?;
    let mut origin = issuer.clone();
    origin.cluster.server = Some(format!("{scheme}://{authority}"));
    let config = Config::new(&origin).map_err(|failure| anyhow!(failure.message))?;
    let request = config.request(request.uri(url.path_and_query().map_or("/", |it| it.as_str())), Bytes::from(body))?;
    let exchange = timeout(TIMEOUT, async {
        let (head, body) = Transport::new(&config).send(request).await?.into_parts();
        let body = Limited::new(body, limits::PLUGIN_BYTES).boxed_unsync().collect().await?.to_bytes();
        Ok::<_, tower::BoxError>((head.status, serde_json::from_slice(&body).unwrap_or_default()))
    });
    exchange.await.map_err(Into::into).flatten().map_err(|error| {
        anyhow!(
            "cannot reach {}: {}",
            config.address(),
            causes(&*error).last().map(ToString::to_string).unwrap_or_default()
        )
    })
}

/// Writes the new refresh token over the old, as kubectl does, or the old one would lock kubectl out too.
fn save(kubeconfig: &Path, old: &str, new: &str) -> Result<()> {
    let text =
        with_refresh_token(&fs::read_to_string(kubeconfig)?, old, new).context("it no longer has the old one")?;
    // In place, so that links, the owner and the mode stay. It is cut last, so that a full disk does not empty it.
    let mut file = fs::OpenOptions::new().write(true).open(kubeconfig)?;
    file.write_all(text.as_bytes())?;
    Ok(file.set_len(text.len() as u64)?)
}

/// Changes nothing else in the YAML or JSON.
fn with_refresh_token(text: &str, old: &str, new: &str) -> Option<String> {
    let field =
        Regex::new(&format!(r#"(refresh-token["']?\s*:\s*)["']?{}["']?([\s,}}]|$)"#, regex::escape(old))).ok()?;
    let quoted = |found: &Captures| format!("{}{}{}", &found[1], Value::from(new), &found[2]);
    field.is_match(text).then(|| field.replace_all(text, quoted).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_refresh_token_is_replaced() {
        for (before, after) in [
            (
                "# a.b\nrefresh-token: a.b # mine\r\nid-token: a.b\n",
                "# a.b\nrefresh-token: \"$1\" # mine\r\nid-token: a.b\n",
            ),
            ("{refresh-token: 'a.b'}", "{refresh-token: \"$1\"}"),
            (r#"{"refresh-token":"a.b","x":1}"#, r#"{"refresh-token":"$1","x":1}"#),
        ] {
            assert_eq!(with_refresh_token(before, "a.b", "$1").as_deref(), Some(after));
        }
        assert_eq!(with_refresh_token("refresh-token: a.bc\nrefresh-token: axb", "a.b", "new"), None);
    }
}
