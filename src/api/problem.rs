//! Errors, as problem documents.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::fleet;

/// An RFC 9457 problem document.
#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    detail: String,
    /// The client is told to try again in a second.
    #[serde(skip)]
    is_busy: bool,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or("Error");
        Self {
            r#type: "about:blank",
            title,
            status: status.as_u16(),
            detail: detail.into(),
            is_busy: false,
        }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }
}

impl From<fleet::Error> for Problem {
    fn from(error: fleet::Error) -> Self {
        let status = match error {
            fleet::Error::Invalid(_) => StatusCode::BAD_REQUEST,
            fleet::Error::NotFound(_) => StatusCode::NOT_FOUND,
            fleet::Error::Unavailable(_) | fleet::Error::Busy => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self {
            is_busy: error == fleet::Error::Busy,
            ..Self::new(status, error.to_string())
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (
            status,
            self.is_busy.then_some([(header::RETRY_AFTER, "1")]),
            [(header::CONTENT_TYPE, "application/problem+json")],
            Json(self),
        )
            .into_response()
    }
}

/// The errors that every route of the API can return.
#[derive(utoipa::IntoResponses)]
#[expect(dead_code, reason = "it only describes responses")]
pub enum Problems {
    /// A parameter is unknown or wrong, or there is no such thing.
    #[response(status = "4XX", content_type = "application/problem+json")]
    Request(Problem),
    /// The result is not known at the moment, or the shard is too busy.
    #[response(status = 503, content_type = "application/problem+json")]
    Unavailable(Problem),
}
