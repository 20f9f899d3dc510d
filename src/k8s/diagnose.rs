//! Says at which stage a request failed, and what to do about it.

use std::{error::Error, io, time::Duration};

use http_body_util::LengthLimitError;
use rustls::{AlertDescription, CertificateError};

use super::{
    Client, RequestError,
    checked::{BadResponse, ErrorBody, Refusal},
};
use crate::{
    clock::now,
    limits,
    model::{Failure, Stage},
};

/// Why a call of kube's client failed. `doing` reads like "list nodepools".
pub fn request(client: &Client, error: kube::Error, doing: &str) -> RequestError {
    let failure = match &error {
        kube::Error::BuildRequest(_) | kube::Error::HttpError(_) => {
            Failure::config(format!("cannot {doing}: that makes no valid URL"))
        }
        // These two can quote the response, which may hold a credential.
        kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => not_an_api_server(doing),
        kube::Error::Service(cause) if cause.is::<LengthLimitError>() => {
            over_limit(doing, "the answer", limits::OBJECT_BYTES)
        }
        kube::Error::Service(cause) => match cause.downcast_ref() {
            Some(BadResponse::Refused(refused)) => return refusal(client, refused, doing),
            Some(bad @ BadResponse::UnknownEncoding) => {
                let message = format!("cannot {doing}: {bad}; check the proxy in between");
                Failure::new(Stage::Watch, message).fatal()
            }
            None => transport(client, &error),
        },
        _ => transport(client, &error),
    };
    failure.into()
}

pub fn not_an_api_server(doing: &str) -> Failure {
    Failure::new(
        Stage::Reach,
        format!("cannot {doing}: the answer is not an API server's"),
    )
}

pub fn over_limit(doing: &str, what: &str, limit: usize) -> Failure {
    let mebibytes = limit / limits::MIB;
    let message = format!("cannot {doing}: {what} is larger than the limit of {mebibytes} MiB");
    Failure::new(Stage::Watch, message).fatal()
}

/// A request that got no HTTP answer, or whose answer broke off.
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

/// Only a `Status` is ever quoted.
pub fn refusal(client: &Client, refusal: &Refusal, doing: &str) -> RequestError {
    let Refusal { code, body, .. } = refusal;
    let status = match body {
        ErrorBody::Status(status) => Some(status),
        ErrorBody::Empty | ErrorBody::WantsTls | ErrorBody::Other => None,
    };
    let message = status
        .map(|status| client.quote(&status.message))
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
        (403, _) if matches!(body, ErrorBody::Other) => {
            (Stage::Access, "something other than an API server refuses it; check `server` and any proxy".into())
        }
        (403, _) => (
            Stage::Access,
            "grant that verb (on a spoke with `fleetwatch bootstrap rbac`, on the hub with the chart)".into(),
        ),
        (404, _) => (Stage::Kinds, "the server does not serve it; install its CRD, or check `server`".into()),
        (400, _) if matches!(body, ErrorBody::WantsTls) => {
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
    let details = status.and_then(|status| status.details.as_ref());
    let in_status = details
        .map(|details| Duration::from_secs(details.retry_after_seconds.into()))
        .filter(|delay| !delay.is_zero());
    failure.retry_after = refusal.retry_after.or(in_status);
    failure.into()
}
