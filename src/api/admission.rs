//! Bounds the memory and the connections of requests in flight. It refuses a request that is too long, or one too many.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::{Duration, Instant},
};

use axum::{
    Extension,
    body::Body,
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Frame, SizeHint};
use parking_lot::Mutex;

use super::{
    Problem,
    connections::{Connection, Connections},
};
use crate::limits;

/// A client that keeps its request waiting for this long has stalled.
const STALLED_AFTER: Duration = Duration::from_secs(2);

/// What a group does with one request too many.
#[derive(Clone, Copy, PartialEq)]
pub enum WhenFull {
    Refuse,
    /// Closes the connection of a stalled client, if there is one, and gives its place to the new request.
    ReplaceStalled,
}

/// The requests in flight for one group of routes.
pub struct Group {
    connections: Arc<Connections>,
    when_full: WhenFull,
    in_flight: Mutex<Vec<Arc<Exchange>>>,
}

impl Group {
    pub fn new(connections: Arc<Connections>, when_full: WhenFull) -> Arc<Self> {
        Arc::new(Self {
            connections,
            when_full,
            in_flight: Mutex::default(),
        })
    }

    fn enter(self: &Arc<Self>, connection: Arc<Connection>, limit: usize) -> Option<Arc<Permit>> {
        let mut in_flight = self.in_flight.lock();
        if in_flight.len() >= limit {
            if self.when_full == WhenFull::Refuse {
                return None;
            }
            let stalled = in_flight
                .iter()
                .enumerate()
                .filter_map(|(position, exchange)| Some((exchange.stalled_since()?, position)));
            let (_, position) = stalled.min()?;
            in_flight.swap_remove(position).connection.close();
        }
        connection.begin_request();
        let exchange = Arc::new(Exchange {
            connection,
            waits: Mutex::new(Waits {
                count: 0,
                since: Instant::now(),
            }),
        });
        in_flight.push(exchange.clone());
        Some(Arc::new(Permit {
            group: self.clone(),
            exchange,
        }))
    }
}

pub async fn admit(
    State(group): State<Arc<Group>>,
    Extension(connection): Extension<Arc<Connection>>,
    mut request: Request,
    next: Next,
) -> Response {
    let uri = request.uri().path_and_query();
    if uri.is_some_and(|uri| uri.as_str().len() > limits::URI_BYTES) {
        let detail = format!(
            "the path and query are longer than the limit of {} bytes",
            limits::URI_BYTES
        );
        return Problem::new(StatusCode::URI_TOO_LONG, detail).into_response();
    }
    let limit = group.connections.capacity().requests();
    let Some(permit) = group.enter(connection, limit) else {
        let detail = format!("the limit of {limit} requests at once is reached; try again shortly");
        let problem = Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail);
        return ([(header::RETRY_AFTER, "1")], problem).into_response();
    };
    if group.in_flight.lock().len() > limits::COMPRESSED_REQUESTS {
        request.headers_mut().remove(header::ACCEPT_ENCODING);
    }
    if !request.body().is_end_stream() {
        // An extractor drops the body once it has read all of it.
        let wait = ClientWait::begin(&permit);
        let hold = move |frame| {
            let _held = &wait;
            frame
        };
        request = request.map(|body| Body::new(body.map_frame(hold)));
    }
    let response = next.run(request).await;
    response.map(|body| Body::new(AdmittedBody { body, permit }))
}

/// One request and its response.
struct Exchange {
    connection: Arc<Connection>,
    waits: Mutex<Waits>,
}

struct Waits {
    count: usize,
    /// When the first wait began, or the client last ended one.
    since: Instant,
}

impl Exchange {
    fn stalled_since(&self) -> Option<Instant> {
        let waits = self.waits.lock();
        (waits.count > 0 && waits.since.elapsed() >= STALLED_AFTER).then_some(waits.since)
    }
}

/// Keeps a request in flight.
struct Permit {
    group: Arc<Group>,
    exchange: Arc<Exchange>,
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut in_flight = self.group.in_flight.lock();
        in_flight.retain(|other| !Arc::ptr_eq(other, &self.exchange));
        self.exchange.connection.end_request();
    }
}

/// While this lives, the request waits for its client: to send the body, or to read a frame.
struct ClientWait(Arc<Permit>);

impl ClientWait {
    fn begin(permit: &Arc<Permit>) -> Self {
        let mut waits = permit.exchange.waits.lock();
        if waits.count == 0 {
            waits.since = Instant::now();
        }
        waits.count += 1;
        Self(permit.clone())
    }
}

impl Drop for ClientWait {
    fn drop(&mut self) {
        let mut waits = self.0.exchange.waits.lock();
        waits.count -= 1;
        waits.since = Instant::now();
    }
}

/// hyper drops a body as soon as it has queued the last frame, however large that is. It drops a frame only once that
/// is written to the socket, so each frame shares the permit.
struct AdmittedBody {
    body: Body,
    permit: Arc<Permit>,
}

struct UnsentFrame {
    data: Bytes,
    _wait: ClientWait,
}

impl AsRef<[u8]> for UnsentFrame {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl hyper::body::Body for AdmittedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(cx).map_ok(|frame| {
            frame.map_data(|data| {
                Bytes::from_owner(UnsentFrame {
                    data,
                    _wait: ClientWait::begin(&self.permit),
                })
            })
        })
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
