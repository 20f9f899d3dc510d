//! The HTTP side of the simulator: connections and routing.

mod list;
mod misbehave;
mod query;
mod reply;
#[cfg(test)]
mod tests;
mod watch;
mod workloads;

use std::{
    convert::Infallible,
    io,
    net::Ipv4Addr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::response::{IntoResponse, Response};
use http::{StatusCode, Uri, header::AUTHORIZATION};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket};

use self::query::ListOptions;
use super::{Resource, Spoke, Spokes, Target};

pub fn bind() -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    // Every spoke's watches may connect at the same moment.
    socket.listen(4096)
}

pub async fn serve(listener: TcpListener, spokes: Spokes) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely out of file descriptors, so wait for some to be closed.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        _ = stream.set_nodelay(true);
        let spokes = spokes.clone();
        let connection = OnceLock::new();
        let service = service_fn(move |request: http::Request<_>| {
            let found = find_spoke(&spokes, request.uri());
            if let Some((spoke, _)) = &found {
                connection.get_or_init(|| ConnectionGuard::open(spoke.clone()));
                let authorization = request
                    .headers()
                    .get(AUTHORIZATION)
                    .and_then(|value| value.to_str().ok());
                *spoke.last_token.lock() =
                    authorization.and_then(|value| Some(value.strip_prefix("Bearer ")?.to_owned()));
            }
            let query = request.uri().query().unwrap_or_default().to_owned();
            async move {
                Ok::<_, Infallible>(match found {
                    Some((spoke, path)) => answer(spoke, &path, &query).await,
                    None => reply::no_such_path(),
                })
            }
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

/// Counts a connection for the spoke that its first request names.
struct ConnectionGuard(Arc<Spoke>);

impl ConnectionGuard {
    fn open(spoke: Arc<Spoke>) -> Self {
        spoke.requests.lock().open_connections += 1;
        Self(spoke)
    }
}

impl Drop for ConnectionGuard {
    fn drop(&mut self) {
        self.0.requests.lock().open_connections -= 1;
    }
}

/// The spoke that a URL names, and the rest of its path.
fn find_spoke(spokes: &Spokes, uri: &Uri) -> Option<(Arc<Spoke>, String)> {
    let (name, path) = uri.path().strip_prefix("/spokes/")?.split_once('/')?;
    let name = percent_decode_str(name).decode_utf8().ok()?;
    let spoke = spokes.read().get(&*name)?.clone();
    Some((spoke, path.trim_end_matches('/').to_owned()))
}

async fn answer(spoke: Arc<Spoke>, path: &str, query: &str) -> Response {
    spoke.requests.lock().total += 1;
    let latency = spoke.state.borrow().latency;
    if !latency.is_zero() {
        tokio::time::sleep(latency).await;
    }
    let Some((resource, namespace)) = find_collection(&spoke, path) else {
        let fault = spoke.state.borrow().fault(Target::All);
        return misbehave::apply(fault, Target::All, path, || describe(&spoke, path)).await;
    };
    let query = match ListOptions::parse(query, namespace) {
        Ok(query) => query,
        Err(message) => return reply::failure(400, &message),
    };
    let target = query.target();
    match target {
        Target::Watch => spoke.requests.lock().watches += 1,
        Target::List
            if query.limit != Some(1)
                && ![Resource::LEASES, Resource::CONFIG_MAPS].contains(&resource) =>
        {
            spoke.requests.lock().lists += 1;
        }
        _ => {}
    }
    let fault = spoke.state.borrow().fault(target);
    misbehave::apply(fault, target, resource.plural, || match target {
        Target::Watch => watch::answer(&spoke, resource, query),
        _ if spoke.state.borrow().table(resource).is_none() => {
            workloads::answer(&spoke, resource, namespace, &query)
        }
        _ => list::answer(&spoke.state.borrow(), resource, &query),
    })
    .await
}

/// What follows a resource's group and version in a path, if it starts with them.
fn below(resource: Resource, path: &str) -> Option<&str> {
    let grouped = resource.api_version.contains('/');
    let path = path.strip_prefix(if grouped { "apis/" } else { "api/" })?;
    path.strip_prefix(resource.api_version)
}

/// The resource, and perhaps the namespace, whose objects a path names.
fn find_collection<'a>(spoke: &Spoke, path: &'a str) -> Option<(Resource, Option<&'a str>)> {
    let state = spoke.state.borrow();
    state
        .tables
        .iter()
        .map(|table| table.resource)
        .chain(Resource::GENERATED)
        .find_map(|resource| {
            let scope = below(resource, path)?.strip_suffix(resource.plural)?;
            let namespace = match scope {
                "/" => None,
                _ => Some(scope.strip_prefix("/namespaces/")?.strip_suffix('/')?),
            };
            Some((resource, namespace))
        })
}

/// Answers the paths by which a server describes itself.
fn describe(spoke: &Spoke, path: &str) -> Response {
    let state = spoke.state.borrow();
    let resources = state.tables.iter().map(|table| table.resource);
    let served: Vec<_> = resources.filter(|r| below(*r, path) == Some("")).collect();
    let body = match (path, served.first()) {
        ("healthz" | "livez" | "readyz", _) => return (StatusCode::OK, "ok").into_response(),
        ("version", _) => json!({
            "major": "1", "minor": "34", "gitVersion": "v1.34.0-simulated", "gitCommit": "",
            "gitTreeState": "clean", "buildDate": "1970-01-01T00:00:00Z", "goVersion": "",
            "compiler": "rustc", "platform": "linux/amd64",
        }),
        (_, Some(first)) => json!({
            "kind": "APIResourceList", "apiVersion": "v1", "groupVersion": first.api_version,
            "resources": served.iter().map(|resource| json!({
                "name": resource.plural, "singularName": resource.kind.to_lowercase(),
                "namespaced": true, "kind": resource.kind, "verbs": ["list", "watch"],
            })).collect::<Vec<_>>(),
        }),
        _ => return reply::no_such_path(),
    };
    reply::json(body.to_string())
}
