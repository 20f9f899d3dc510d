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
use http::{Request, StatusCode, Uri, header, request::Builder};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use regex::{Captures, Regex};
use serde_json::Value;
use tokio::{sync::Mutex, time::timeout};
use tower::ServiceExt;
use tracing::Instrument;

use super::{IssuedCredential, files, token_expiry};
use crate::{
    clock::now,
    input,
    k8s::{Endpoint, config::Config, diagnose::causes},
    limits,
    model::{Failure, Stage, Time},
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
    /// The ID token that the kubeconfig had when it was last read or written.
    stored_id_token: Option<String>,
    /// Why a new refresh token is only in memory.
    unsaved: Option<String>,
}

impl Session {
    fn expiry(&self) -> Option<Time> {
        token_expiry(self.id_token.as_ref()?, false)
    }

    fn lasts(&self, time: Duration) -> bool {
        self.id_token.is_some() && self.expiry().is_none_or(|expiry| expiry > now() + time)
    }
}

pub struct Oidc {
    issuer: String,
    client_id: String,
    refresh_token: String,
    /// All of the provider's `config`.
    settings: HashMap<String, String>,
    kubeconfig: PathBuf,
}

impl Oidc {
    /// `None` unless the user has all that a refresh needs. One from a hub's object is never refreshed: the new refresh
    /// token could not be saved, and the object's other readers would be locked out.
    pub fn new(endpoint: &Endpoint) -> Option<Self> {
        let provider = endpoint
            .user
            .auth_provider
            .as_ref()
            .filter(|provider| provider.name == "oidc")?;
        let setting = |key| provider.config.get(key).cloned();
        Some(Self {
            issuer: setting("idp-issuer-url")?,
            client_id: setting("client-id")?,
            refresh_token: setting("refresh-token")?,
            settings: provider.config.clone(),
            kubeconfig: endpoint.user_file.clone()?,
        })
    }

    pub async fn id_token(self) -> Result<IssuedCredential, Failure> {
        // A task of its own, because a refresh that is dropped halfway would lose the new refresh token.
        let outcome = tokio::spawn(async move { self.current().await }.in_current_span()).await;
        outcome
            .map_err(anyhow::Error::from)
            .flatten()
            .map_err(|error| {
                Failure::new(
                    Stage::Auth,
                    format!("cannot refresh the id-token of auth-provider: {error:#}"),
                )
            })
    }

    async fn current(&self) -> Result<IssuedCredential> {
        let new_session = Session {
            id_token: None,
            refresh_token: self.refresh_token.clone(),
            stored_id_token: None,
            unsaved: None,
        };
        let key = (self.issuer.clone(), self.refresh_token.clone());
        let shared = SESSIONS
            .lock()
            .entry(key)
            .or_insert(Arc::new(Mutex::new(new_session)))
            .clone();
        let mut session = shared.lock().await;
        // Someone has put another ID token in the file. With an older refresh token, it was read before our own write.
        let stored = self.settings.get("id-token").cloned();
        if stored != session.stored_id_token && self.refresh_token == session.refresh_token {
            session.id_token = stored.clone();
            session.stored_id_token = stored;
        }
        if !session.lasts(MIN_LIFETIME) {
            match self.refresh(&session.refresh_token).await {
                Ok((id_token, next)) => {
                    session.id_token = Some(id_token);
                    if let Some(next) = next.filter(|next| *next != session.refresh_token) {
                        self.register(&shared, &next);
                        session.unsaved = save(&self.kubeconfig, &mut session, &next)
                            .err()
                            .map(|error| format!("{error:#}"));
                        session.refresh_token = next;
                    }
                }
                Err(_) if session.lasts(Duration::ZERO) => {}
                Err(error) => return Err(error),
            }
        }
        let warning = session.unsaved.as_ref().map(|why| {
            format!(
                "the new refresh-token cannot be saved in the kubeconfig ({why}), so a restart may need a new login"
            )
        });
        Ok(IssuedCredential {
            token: session.id_token.clone(),
            expiry: session.expiry(),
            identity: None,
            warning,
        })
    }

    /// The file will be read again with the new refresh token, which must lead to the same session.
    fn register(&self, session: &Arc<Mutex<Session>>, refresh_token: &str) {
        let mut sessions = SESSIONS.lock();
        sessions.retain(|(_, token), other| {
            *token == self.refresh_token || !Arc::ptr_eq(other, session)
        });
        sessions.insert((self.issuer.clone(), refresh_token.into()), session.clone());
    }

    /// A new ID token, and perhaps a new refresh token. No error quotes the issuer, beyond OAuth's error code.
    async fn refresh(&self, refresh_token: &str) -> Result<(String, Option<String>)> {
        let mut issuer = Endpoint::default();
        issuer.cluster.certificate_authority_data =
            self.settings.get("idp-certificate-authority-data").cloned();
        issuer.cluster.certificate_authority =
            self.settings.get("idp-certificate-authority").cloned();
        let issuer = files::inline(&issuer)
            .map_err(|failure| anyhow!("idp-certificate-authority: {}", failure.message))?;

        let discovery = format!(
            "{}/.well-known/openid-configuration",
            self.issuer.trim_end_matches('/')
        );
        let (status, metadata) =
            send(&issuer, &discovery, Request::get("/"), String::new()).await?;
        let token_url = (metadata["token_endpoint"].as_str()).with_context(|| {
            format!("the issuer names no token_endpoint (HTTP {status}); check idp-issuer-url")
        })?;

        let secret = self
            .settings
            .get("client-secret")
            .map_or("", String::as_str);
        let grant = [
            ("grant_type", "refresh_token"),
            ("refresh_token", refresh_token),
        ];
        let post =
            || Request::post("/").header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        // OAuth lets an issuer want the client's name in a header or in the form, and nothing says which.
        let encode =
            |part: &str| -> String { form_urlencoded::byte_serialize(part.as_bytes()).collect() };
        let login = format!("{}:{}", encode(&self.client_id), encode(secret));
        let in_header = post().header(
            header::AUTHORIZATION,
            format!("Basic {}", STANDARD.encode(login)),
        );
        let (mut status, mut answer) = send(
            &issuer,
            token_url,
            in_header,
            serde_urlencoded::to_string(grant)?,
        )
        .await?;
        if !status.is_success() {
            let client = [
                ("client_id", self.client_id.as_str()),
                ("client_secret", secret),
            ];
            let form: Vec<_> = grant
                .into_iter()
                .chain(client)
                .filter(|(_, value)| !value.is_empty())
                .collect();
            (status, answer) = send(
                &issuer,
                token_url,
                post(),
                serde_urlencoded::to_string(form)?,
            )
            .await?;
        }
        let code = answer["error"].as_str().filter(|code| {
            code.len() < 32
                && code
                    .bytes()
                    .all(|byte| byte.is_ascii_lowercase() || byte == b'_')
        });
        ensure!(
            status.is_success(),
            "the issuer answers {} (HTTP {status}); log in again",
            code.unwrap_or("with an error")
        );
        let text = |key: &str| {
            answer[key]
                .as_str()
                .filter(|text| !text.is_empty())
                .map(String::from)
        };
        Ok((
            text("id_token")
                .context("the issuer gives no id_token; log in with the scope openid")?,
            text("refresh_token"),
        ))
    }
}

/// The status, and the JSON or else null.
async fn send(
    issuer: &Endpoint,
    url: &str,
    request: Builder,
    body: String,
) -> Result<(StatusCode, Value)> {
    let url: Uri = url
        .parse()
        .ok()
        .context("the issuer's address is not a URL")?;
    let (scheme, authority) = url
        .scheme()
        .zip(url.authority())
        .context("the issuer's address is not a whole URL")?;
    let mut origin = issuer.clone();
    origin.cluster.server = Some(format!("{scheme}://{authority}"));
    let config = Config::new(&origin).map_err(|failure| anyhow!(failure.message))?;
    let path = url.path_and_query().map_or("/", |path| path.as_str());
    let request = request.uri(path).body(Body::from(body.into_bytes()))?;
    let exchange = timeout(TIMEOUT, async {
        let (head, body) = config.service().oneshot(request).await?.into_parts();
        let body = Limited::new(body, limits::PLUGIN_BYTES)
            .boxed_unsync()
            .collect()
            .await?
            .to_bytes();
        Ok::<_, tower::BoxError>((
            head.status,
            serde_json::from_slice(&body).unwrap_or_default(),
        ))
    });
    exchange
        .await
        .map_err(Into::into)
        .flatten()
        .map_err(|error| {
            anyhow!(
                "cannot reach {}: {}",
                config.address(),
                causes(&*error)
                    .last()
                    .map(ToString::to_string)
                    .unwrap_or_default()
            )
        })
}

/// Writes the new tokens over the old, as kubectl does, or the old refresh token would lock kubectl out too.
fn save(kubeconfig: &Path, session: &mut Session, refresh_token: &str) -> Result<()> {
    let text = input::read(kubeconfig, limits::CONFIG_BYTES)?;
    let text = with_value(
        &text,
        "refresh-token",
        &session.refresh_token,
        refresh_token,
    )
    .context("the old one is not found there")?;
    let id_tokens = session
        .stored_id_token
        .as_ref()
        .zip(session.id_token.as_ref());
    let with_both = id_tokens.and_then(|(old, new)| with_value(&text, "id-token", old, new));
    let written = with_both.as_ref().unwrap_or(&text);
    // In place, so that links, the owner and the mode stay. It is cut last, so that a full disk does not empty it.
    let mut file = fs::OpenOptions::new().write(true).open(kubeconfig)?;
    file.write_all(written.as_bytes())?;
    file.set_len(written.len() as u64)?;
    if with_both.is_some() {
        session.stored_id_token = session.id_token.clone();
    }
    Ok(())
}

/// Changes nothing else in the YAML or JSON.
fn with_value(text: &str, key: &str, old: &str, new: &str) -> Option<String> {
    let old = regex::escape(old.trim());
    let field = Regex::new(&format!(
        r#"({key}["']?\s*:\s*)(?:[>|]-?\s+)?["']?{old}["']?([\s,}}]|$)"#
    ))
    .ok()?;
    let quoted = |found: &Captures| format!("{}{}{}", &found[1], Value::from(new), &found[2]);
    field
        .is_match(text)
        .then(|| field.replace_all(text, quoted).into_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_one_value_is_replaced() {
        let replaced = |text| with_value(text, "refresh-token", "a.b", "$1");
        for (before, after) in [
            (
                "# a.b\nrefresh-token: a.b # mine\r\nid-token: a.b\n",
                "# a.b\nrefresh-token: \"$1\" # mine\r\nid-token: a.b\n",
            ),
            (
                "refresh-token: >-\n  a.b\nx: 1",
                "refresh-token: \"$1\"\nx: 1",
            ),
            ("{refresh-token: 'a.b'}", "{refresh-token: \"$1\"}"),
            (
                r#"{"refresh-token":"a.b","x":1}"#,
                r#"{"refresh-token":"$1","x":1}"#,
            ),
        ] {
            assert_eq!(replaced(before).as_deref(), Some(after));
        }
        assert_eq!(replaced("refresh-token: a.bc\nrefresh-token: axb"), None);
    }

    #[tokio::test]
    async fn a_new_id_token_in_the_file_is_used_and_only_a_file_is_refreshed() {
        for id_token in ["first", "second"] {
            let config = json!({"idp-issuer-url": "-", "client-id": "c", "refresh-token": "r", "id-token": id_token});
            let user = serde_json::from_value(
                json!({"auth-provider": {"name": "oidc", "config": config}}),
            )
            .unwrap();
            let mut endpoint = Endpoint {
                user,
                ..Endpoint::default()
            };
            assert!(Oidc::new(&endpoint).is_none());
            endpoint.user_file = Some("config".into());
            assert_eq!(
                Oidc::new(&endpoint)
                    .unwrap()
                    .id_token()
                    .await
                    .unwrap()
                    .token
                    .as_deref(),
                Some(id_token)
            );
        }
    }
}
