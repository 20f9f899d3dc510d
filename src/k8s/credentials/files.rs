//! Reads the files that an endpoint names into the endpoint itself.

use std::{fmt::Display, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::{Stream, StreamExt, stream};
use secrecy::ExposeSecret;

use crate::{input, k8s::Endpoint, limits, model::Failure, reload};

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
        endpoint.user.token.take_if(|given| Some(given.expose_secret().trim()) != from_file);
        Ok(inlined)
    });
    changes.right_stream()
}

pub fn inline(endpoint: &Endpoint) -> Result<Endpoint, Failure> {
    let Endpoint { mut cluster, mut user } = endpoint.clone();
    cluster.certificate_authority_data = pem(
        "certificate-authority",
        cluster.certificate_authority_data.as_deref(),
        cluster.certificate_authority.take(),
    )?;
    user.client_certificate_data =
        pem("client-certificate", user.client_certificate_data.as_deref(), user.client_certificate.take())?;
    let key = user.client_key_data.as_ref().map(|key| key.expose_secret());
    user.client_key_data = pem("client-key", key, user.client_key.take())?.map(Into::into);
    if user.client_certificate_data.is_some() != user.client_key_data.is_some() {
        return Err(Failure::config("the user has only one of a client certificate and its key; give both"));
    }
    let given = user.token.take().map(|token| token.expose_secret().to_owned()).filter(|token| !token.is_empty());
    let token = match (user.token_file.take().filter(|path| !path.is_empty()), user.auth_provider.take()) {
        (Some(path), _) => Some(read("tokenFile", &path).or_else(|failure| given.ok_or(failure))?),
        (None, Some(provider)) if given.is_none() => {
            Some(provider.config.get("id-token").cloned().ok_or_else(|| {
                Failure::config("auth-provider is not supported; use an exec plugin, a token or a client certificate")
            })?)
        }
        (None, _) => given,
    };
    user.token = token.map(|token| token.trim().into());
    Ok(Endpoint { cluster, user })
}

fn read(field: &str, path: &str) -> Result<String, Failure> {
    let failure = |why: &dyn Display| Failure::config(format!("cannot read {field} {path}: {why}"));
    // Opening a pipe would wait for ever.
    if std::fs::metadata(path).is_ok_and(|file| !file.is_file()) {
        return Err(failure(&"it is not a regular file"));
    }
    input::read(Path::new(path), limits::CONFIG_BYTES).map_err(|error| failure(&error))
}

/// PEM from a `-data` field or else from a file, in base64 as kube wants it.
fn pem(field: &str, data: Option<&str>, path: Option<String>) -> Result<Option<String>, Failure> {
    let text = match (data.filter(|data| !data.is_empty()), path.filter(|path| !path.is_empty())) {
        (Some(data), _) => {
            let bytes = STANDARD.decode(data.split_whitespace().collect::<String>()).ok();
            let text = bytes.and_then(|bytes| input::text(&bytes).ok().map(String::from));
            text.ok_or_else(|| Failure::config(format!("{field}-data is not PEM in base64")))?
        }
        (None, Some(path)) => read(field, &path)?,
        (None, None) => return Ok(None),
    };
    if !(text.contains("-----BEGIN") && text.contains("-----END")) {
        return Err(Failure::config(format!("{field} holds no whole PEM block")));
    }
    Ok(Some(STANDARD.encode(text)))
}
