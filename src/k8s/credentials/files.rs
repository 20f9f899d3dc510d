//! Reads the files that an endpoint names into the endpoint itself.

use std::{fmt::Display, fs::File};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::{Stream, StreamExt, stream};
use secrecy::ExposeSecret;

use super::oidc::Oidc;
use crate::{
    input::{self, InputError},
    k8s::Endpoint,
    limits,
    model::Failure,
    reload,
};

/// The endpoint with its files read in: once now, and again whenever a file changes.
pub fn follow(mut endpoint: Endpoint) -> impl Stream<Item = Result<Endpoint, Failure>> {
    if endpoint.files().next().is_none() {
        return stream::iter([inline(&endpoint)]).left_stream();
    }
    // Less often than other files, since every spoke may have some.
    let changes = reload::changes(3 * reload::POLL_INTERVAL, None, move || {
        let inlined = inline(&endpoint)?;
        // `token` stands in for an unreadable `tokenFile` only until that file has given a token of its own.
        let from_file = inlined.user.token.as_ref().map(ExposeSecret::expose_secret);
        endpoint
            .user
            .token
            .take_if(|given| Some(given.expose_secret().trim()) != from_file);
        Ok(inlined)
    });
    changes.right_stream()
}

pub fn inline(endpoint: &Endpoint) -> Result<Endpoint, Failure> {
    let mut inlined = endpoint.clone();
    let Endpoint { cluster, user, .. } = &mut inlined;
    cluster.certificate_authority_data = pem(
        "certificate-authority",
        cluster.certificate_authority_data.as_deref(),
        cluster.certificate_authority.take(),
    )?;
    user.client_certificate_data = pem(
        "client-certificate",
        user.client_certificate_data.as_deref(),
        user.client_certificate.take(),
    )?;
    let key = user.client_key_data.take();
    let key_file = user.client_key.take();
    // Go ignores a key that has no certificate.
    if user.client_certificate_data.is_some() {
        let key = pem(
            "client-key",
            key.as_ref().map(ExposeSecret::expose_secret),
            key_file,
        )?;
        let key = key.ok_or_else(|| {
            Failure::config("the user has a client certificate but no key; give both")
        })?;
        user.client_key_data = Some(key.into());
    }
    let given = user
        .token
        .take()
        .map(|token| token.expose_secret().to_owned())
        .filter(|token| !token.is_empty());
    let is_refreshed = Oidc::new(endpoint).is_some();
    let token = match (
        user.token_file.take().filter(|path| !path.is_empty()),
        &user.auth_provider,
    ) {
        (Some(path), _) => Some(token_file(&path).or_else(|failure| given.ok_or(failure))?),
        (None, Some(provider)) if given.is_none() && !is_refreshed => Some(
            provider
                .config
                .get("id-token")
                .cloned()
                .ok_or_else(|| unusable_provider(&provider.name))?,
        ),
        (None, _) => given,
    };
    user.token = token.map(|token| token.trim().into());
    Ok(inlined)
}

fn token_file(path: &str) -> Result<String, Failure> {
    let token = read("tokenFile", path, |bytes| {
        input::text(bytes).map(String::from)
    })?;
    if token.trim().is_empty() {
        Err(Failure::config(format!("tokenFile {path} is empty")))
    } else {
        Ok(token)
    }
}

fn unusable_provider(name: &str) -> Failure {
    Failure::config(match name {
        "oidc" => "auth-provider has no id-token, and none can be got for it; log in again",
        "gcp" => {
            "auth-provider gcp is not supported, as in kubectl; use exec with gke-gcloud-auth-plugin"
        }
        "azure" => "auth-provider azure is not supported, as in kubectl; use exec with kubelogin",
        _ => {
            "auth-provider is not supported unless it is oidc; use an exec plugin, a token or a client certificate"
        }
    })
}

fn read(
    field: &str,
    path: &str,
    decode: fn(&[u8]) -> Result<String, InputError>,
) -> Result<String, Failure> {
    let failure = |why: &dyn Display| Failure::config(format!("cannot read {field} {path}: {why}"));
    // Opening a pipe would wait for ever.
    if std::fs::metadata(path).is_ok_and(|file| !file.is_file()) {
        return Err(failure(&"it is not a regular file"));
    }
    let bytes = File::open(path)
        .map_err(Into::into)
        .and_then(|file| input::bytes(file, limits::CONFIG_BYTES));
    bytes
        .and_then(|bytes| decode(&bytes))
        .map_err(|error| failure(&error))
}

/// PEM from a `-data` field or else from a file, in base64. The text around its blocks may be in any encoding.
fn pem(field: &str, data: Option<&str>, path: Option<String>) -> Result<Option<String>, Failure> {
    let text = match (
        data.filter(|data| !data.is_empty()),
        path.filter(|path| !path.is_empty()),
    ) {
        (Some(data), _) => {
            let bytes = STANDARD
                .decode(data.split_whitespace().collect::<String>())
                .ok();
            input::lossy_text(
                &bytes
                    .ok_or_else(|| Failure::config(format!("{field}-data is not PEM in base64")))?,
            )
        }
        (None, Some(path)) => read(field, &path, |bytes| Ok(input::lossy_text(bytes)))?,
        (None, None) => return Ok(None),
    };
    if !(text.contains("-----BEGIN") && text.contains("-----END")) {
        return Err(Failure::config(format!("{field} holds no whole PEM block")));
    }
    Ok(Some(STANDARD.encode(text)))
}
