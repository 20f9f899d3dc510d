//! What the kubelet and Prometheus ask for.

use std::convert::Infallible;

use axum::{
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
};
use futures::StreamExt;

use super::{Problem, Shared};
use crate::metrics::{self, ExpositionFormat};

pub async fn healthz(State(app): Shared) -> Result<&'static str, Problem> {
    app.fleet
        .liveness()
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok("ok\n")
}

pub async fn readyz(State(app): Shared) -> Result<&'static str, Problem> {
    app.fleet.readiness()?;
    Ok("ok\n")
}

pub async fn metrics(State(app): Shared, headers: HeaderMap) -> impl IntoResponse {
    let format = preferred(
        headers
            .get(header::ACCEPT)
            .and_then(|accept| accept.to_str().ok())
            .unwrap_or_default(),
    );
    let tasks = app
        .runtimes
        .iter()
        .map(|runtime| runtime.metrics().num_alive_tasks() as u64)
        .sum();
    let chunks = metrics::exposition(app.fleet.metrics(), tasks, app.metric_options, format);
    (
        [(header::CONTENT_TYPE, format.content_type())],
        Body::from_stream(chunks.map(Ok::<_, Infallible>)),
    )
}

fn preferred(accept: &str) -> ExpositionFormat {
    let weight = |media_type: &str| {
        let offers = accept
            .split(',')
            .filter(|offer| offer.trim_start().starts_with(media_type));
        let weights = offers.map(|offer| {
            offer
                .split(';')
                .find_map(|part| part.trim().strip_prefix("q=")?.parse().ok())
        });
        weights
            .map(|weight| weight.unwrap_or(1.0))
            .fold(0.0, f32::max)
    };
    let open = weight("application/openmetrics-text");
    if open > 0.0 && open >= weight("text/plain") {
        ExpositionFormat::OpenMetrics
    } else {
        ExpositionFormat::Prometheus
    }
}
