//! What the kubelet and Prometheus ask for.

use std::convert::Infallible;

use axum::{
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
};
use futures::StreamExt;

use super::{Problem, RouterConfig, Shared};
use crate::metrics::{self, ExpositionFormat};

pub async fn healthz(State(app): Shared) -> Result<&'static str, Problem> {
    liveness(app.config.shard.state.is_controller_stuck())
}

fn liveness(is_controller_stuck: bool) -> Result<&'static str, Problem> {
    let detail = match crate::supervise::failed() {
        Some(task) => format!(
            "the task \"{task}\" panicked; restart this process, and report the panic in its log"
        ),
        None if is_controller_stuck => {
            "the threads that watch the spokes are stuck; restart this process".into()
        }
        None => return Ok("ok\n"),
    };
    Err(Problem::new(StatusCode::INTERNAL_SERVER_ERROR, detail))
}

pub async fn readyz(State(app): Shared) -> Result<&'static str, Problem> {
    let topology = app.config.shard.state.topology();
    match (topology.ready, topology.draining) {
        (true, false) => Ok("ok\n"),
        (_, true) => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "this shard is shutting down",
        )),
        (false, _) => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "this shard is still connecting",
        )),
    }
}

pub async fn metrics(State(app): Shared, headers: HeaderMap) -> impl IntoResponse {
    let format = preferred(
        headers
            .get(header::ACCEPT)
            .and_then(|accept| accept.to_str().ok())
            .unwrap_or_default(),
    );
    let RouterConfig {
        shard,
        runtimes,
        metric_options,
        ..
    } = &app.config;
    let tasks = runtimes
        .iter()
        .map(|runtime| runtime.metrics().num_alive_tasks() as u64)
        .sum();
    let chunks = metrics::exposition(
        shard.state.snapshot(),
        shard.state.incidents().incident_store,
        shard.history.is_up(),
        tasks,
        *metric_options,
        format,
    );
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::supervise;

    #[test]
    fn healthz_names_a_task_that_panicked() {
        supervise::tests::in_own_process(async {
            assert!(liveness(false).is_ok() && liveness(true).is_err());
            supervise::spawn("pinger", async { panic!("a bug") })
                .await
                .unwrap();
            let problem = serde_json::to_value(liveness(false).unwrap_err()).unwrap();
            assert_eq!(problem["status"], 500);
            assert!(
                problem["detail"]
                    .as_str()
                    .unwrap()
                    .contains("\"pinger\" panicked"),
                "{problem}"
            );
        });
    }
}
