//! Says at which stage a request failed, and what to do about it.

use std::{error::Error, io, time::Duration};

use rustls::{AlertDescription, CertificateError};
use serde_json::Value;

use super::client::{Client, RequestError};
use crate::{
    clock::now,
    limits,
    model::{Failure, Stage},
};

/// A request that got no HTTP answer.
pub fn transport(client: &Client, error: &(dyn Error + 'static)) -> Failure {
    let address = client.credentials.config.address();
    if let Some(tls) = causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
        return Failure::new(Stage::Tls, format!("{address}: {}", tls_advice(tls)));
    }
    if causes(error)
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|error| error.kind() == io::ErrorKind::TimedOut)
    {
        let message = format!(
            "cannot reach {address}: the connection timed out; check the address, the network path and any proxy"
        );
        return Failure::new(Stage::Reach, message);
    }
    if causes(error)
        .filter_map(|cause| cause.downcast_ref::<hyper::Error>())
        .any(hyper::Error::is_parse_too_large)
    {
        let limit = limits::HEADER_BYTES >> 10;
        let message = format!(
            "{address} sends more headers than the limit of {limit} KiB; check any proxy in between"
        );
        return Failure::new(Stage::Watch, message);
    }
    let root = causes(error)
        .last()
        .map(ToString::to_string)
        .unwrap_or_default();
    Failure::new(
        Stage::Reach,
        format!(
            "cannot reach {address}: {root}; check the address, the network path and any proxy"
        ),
    )
}

/// An error and all beneath it. `io::Error` skips the error that it wraps when asked for its source.
pub fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| {
        match error
            .downcast_ref::<io::Error>()
            .and_then(io::Error::get_ref)
        {
            Some(inner) => Some(inner as &dyn Error),
            None => error.source(),
        }
    })
}

fn tls_advice(error: &rustls::Error) -> String {
    use {CertificateError as Bad, rustls::Error as Tls};
    match error {
        Tls::InvalidCertificate(Bad::UnknownIssuer | Bad::BadSignature) => {
            "the server's certificate is signed by an unknown CA; put the right CA in certificate-authority".into()
        }
        Tls::InvalidCertificate(Bad::Expired | Bad::ExpiredContext { .. }) => {
            "the server's certificate has expired; renew it, or check this machine's clock".into()
        }
        Tls::InvalidCertificate(problem @ (Bad::NotValidForName | Bad::NotValidForNameContext { .. })) => {
            format!("{problem}; change `server` or set tls-server-name")
        }
        Tls::InvalidCertificate(Bad::Other(problem)) => {
            format!(
                "the server's certificate cannot be verified ({problem}); put it in certificate-authority, or issue a plainer one"
            )
        }
        Tls::AlertReceived(AlertDescription::CertificateExpired) => {
            "the client certificate has expired; issue a new one".into()
        }
        Tls::AlertReceived(alert) => {
            format!("the server refused the handshake ({alert:?}); check the client certificate")
        }
        Tls::InvalidMessage(_) => "the server does not speak TLS; check the scheme and port of `server`".into(),
        other => format!("{other}; check the server's certificate and certificate-authority"),
    }
}

/// An HTTP error, or a `Status` in a watch stream. Only a `Status` is ever quoted.
pub fn refusal(client: &Client, code: u16, body: &[u8], doing: &str) -> RequestError {
    let status: Value = serde_json::from_slice(body).unwrap_or_default();
    let message = status["message"]
        .as_str()
        .map(|message| client.quote(message))
        .unwrap_or_default();
    let expired = client
        .credentials
        .config
        .connector
        .tls()
        .client_certificate_expiry
        .filter(|&expiry| expiry <= now());
    let (stage, advice) = match (code, expired) {
        (410, _) => return RequestError::Expired,
        (504, _) if message.contains("Too large resource version") => return RequestError::Expired,
        // The API server finishes the handshake with any client certificate, and refuses it afterwards.
        (401, Some(expiry)) => (Stage::Tls, format!("the client certificate expired at {expiry}; issue a new one")),
        (401, None) => match client.credentials.renewal_failure() {
            Some(failure) => (Stage::Auth, format!("the credential is rejected, and {}", failure.message)),
            None => (Stage::Auth, "the credential is wrong or has expired; renew it".into()),
        },
        (403, _) if message.contains("system:anonymous") => {
            (Stage::Auth, "no credential was accepted; give the user a token or a certificate".into())
        }
        (403, _) if status.is_null() && !body.is_empty() => {
            (Stage::Access, "something other than an API server refuses it; check `server` and any proxy".into())
        }
        (403, _) => (
            Stage::Access,
            "grant that verb (on a spoke with `fleetwatch bootstrap rbac`, on the hub with the chart)".into(),
        ),
        (404, _) => (Stage::Kinds, "the server does not serve it; install its CRD, or check `server`".into()),
        (400, _) if body.starts_with(b"Client sent an HTTP request") => {
            (Stage::Tls, "the server wants TLS; use https in `server`".into())
        }
        (400, _) => (Stage::Config, "check --selector and --namespace".into()),
        (429, _) => (Stage::Watch, "the API server is overloaded; check its Priority and Fairness settings".into()),
        (502 | 504, _) if message.is_empty() => (Stage::Reach, "a proxy cannot reach the API server".into()),
        (300..400, _) => {
            (Stage::Reach, "it is redirected to another server, or in a loop; put the final address in `server`".into())
        }
        _ if message.is_empty() => (Stage::Watch, "check the API server's health, and any proxy".into()),
        _ => (Stage::Watch, "check the API server's health".into()),
    };
    let message = if message.is_empty() {
        message
    } else {
        format!(": {message}")
    };
    let mut failure = Failure::new(
        stage,
        format!("cannot {doing}: {advice} (HTTP {code}{message})"),
    );
    failure.retry_after = status
        .pointer("/details/retryAfterSeconds")
        .and_then(Value::as_u64)
        .map(Duration::from_secs);
    failure.into()
}
