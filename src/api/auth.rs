//! Requires a token on every route except the probes.

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use futures::StreamExt;

use super::Problem;
use crate::{
    auth::{Authenticator, Refusal, Token},
    web,
};

const PUBLIC_PATHS: [&str; 2] = ["/healthz", "/readyz"];

/// Wraps the finished router, so that a route added later is protected too.
pub fn protect(router: Router, authenticator: Authenticator) -> Router {
    router.layer(middleware::from_fn_with_state(
        Arc::new(authenticator),
        authenticate,
    ))
}

async fn authenticate(
    State(authenticator): State<Arc<Authenticator>>,
    request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path();
    let headers = request.headers();
    if PUBLIC_PATHS.contains(&path) {
        return next.run(request).await;
    }
    let token = Token::presented(headers);
    if let Err(refusal) = authenticator.admit(token.clone(), path).await {
        let accept = headers
            .get(header::ACCEPT)
            .and_then(|accept| accept.to_str().ok());
        return refuse(
            refusal,
            path == "/" && accept.is_some_and(|accept| accept.contains("text/html")),
        );
    }
    let path = path.to_owned();
    let response = next.run(request).await;
    if response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_none_or(|type_| type_ != "text/event-stream")
    {
        return response;
    }
    // A stream has no end of its own, and must not outlive its token.
    let still_admitted = move |_: &_| {
        let authenticator = authenticator.clone();
        let token = token.clone();
        let path = path.clone();
        async move { authenticator.admit(token, &path).await.is_ok() }
    };
    response.map(|body| Body::from_stream(body.into_data_stream().take_while(still_admitted)))
}

fn refuse(refusal: Refusal, is_browser: bool) -> Response {
    let problem = |status| Problem::new(status, refusal.to_string()).into_response();
    match refusal {
        Refusal::Forbidden(_) => problem(StatusCode::FORBIDDEN),
        Refusal::HubUnavailable => problem(StatusCode::SERVICE_UNAVAILABLE),
        Refusal::Unauthenticated => {
            let status = StatusCode::UNAUTHORIZED;
            let mut response = if is_browser {
                (status, web::page()).into_response()
            } else {
                problem(status)
            };
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            response
        }
    }
}
