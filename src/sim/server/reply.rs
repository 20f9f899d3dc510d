//! Replies in the shapes that kube-apiserver gives them.

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header::CONTENT_TYPE};
use serde_json::json;

/// Streamed bodies are sent in pieces of about this many bytes.
pub const CHUNK: usize = 64 << 10;

pub fn json(body: impl Into<Body>) -> Response {
    ([(CONTENT_TYPE, "application/json")], body.into()).into_response()
}

/// An unknown resource gets plain text, not a `Status`.
pub fn no_such_path() -> Response {
    (StatusCode::NOT_FOUND, "404 page not found\n").into_response()
}

pub fn failure(code: u16, message: &str) -> Response {
    let mut response = json(status(code, message));
    *response.status_mut() = code.try_into().unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response
}

pub fn error_event(code: u16, message: &str) -> String {
    let status = status(code, message);
    format!("{{\"type\":\"ERROR\",\"object\":{status}}}\n")
}

fn status(code: u16, message: &str) -> String {
    let reason = match code {
        400 => "BadRequest",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        410 => "Expired",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "InternalError",
    };
    let details = if message.contains("Too large resourceVersion") {
        r#""details":{"causes":[{"reason":"ResourceVersionTooLarge","message":"Too large resourceVersion"}],"retryAfterSeconds":1},"#
    } else {
        ""
    };
    let message = json!(message);
    format!(
        r#"{{"kind":"Status","apiVersion":"v1","metadata":{{}},"status":"Failure","message":{message},"reason":"{reason}",{details}"code":{code}}}"#
    )
}
