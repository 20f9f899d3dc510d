//! A reader of the event stream that reconnects with `Last-Event-ID`, as a browser does.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{SocketAddr, TcpStream},
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use super::fleet::{Fleet, changes, differences};
use crate::support::{eventually, eventually_eq};

#[derive(Default)]
pub struct Received {
    pub events: Vec<Value>,
    pub comments: usize,
    /// The shard of each connection that got a stream.
    pub connections: Vec<SocketAddr>,
}

/// Reads in the background until it is dropped.
pub struct Subscriber(Arc<Mutex<Received>>);

impl Subscriber {
    /// Starts from now on the first of these shards, and goes to the next whenever a stream ends.
    pub fn open(shards: &[SocketAddr]) -> Self {
        let subscriber = Self(Arc::default());
        let shards = shards.to_vec();
        let received = Arc::downgrade(&subscriber.0);
        thread::spawn(move || {
            let mut last_id = None;
            for &shard in shards
                .iter()
                .cycle()
                .take_while(|_| received.strong_count() > 0)
            {
                _ = read(shard, &mut last_id, &received);
                thread::sleep(Duration::from_millis(100));
            }
        });
        eventually("the stream is open", || subscriber.received().comments > 0);
        subscriber
    }

    pub fn received(&self) -> MutexGuard<'_, Received> {
        self.0.lock()
    }

    /// Waits until it has every flip exactly once and in order.
    #[track_caller]
    pub fn await_all(&self, fleet: &Fleet) {
        eventually_eq(
            || differences(&changes(&self.received().events), &fleet.truth()),
            [""; 0],
        );
    }
}

fn read(
    shard: SocketAddr,
    last_id: &mut Option<String>,
    received: &Weak<Mutex<Received>>,
) -> io::Result<()> {
    let mut socket = TcpStream::connect(shard)?;
    let resume = last_id
        .as_ref()
        .map(|id| format!("Last-Event-ID: {id}\r\n"))
        .unwrap_or_default();
    // HTTP/1.0 has no chunks to undo.
    write!(socket, "GET /api/v1/events/stream HTTP/1.0\r\n{resume}\r\n")?;
    let mut data = None;
    for line in BufReader::new(socket).lines() {
        let (line, Some(received)) = (line?, received.upgrade()) else {
            break;
        };
        match line.split_once(':') {
            Some(("content-type", " text/event-stream")) => received.lock().connections.push(shard),
            Some(("last-event-id", start)) => _ = last_id.get_or_insert(start.trim().to_owned()),
            Some(("", _)) => received.lock().comments += 1,
            Some(("data", json)) => data = Some(json.to_owned()),
            // A message counts only once its empty line has come: a shard may be killed in the middle of one.
            None if line.is_empty() && data.is_some() => {
                let event: Value = serde_json::from_str(&data.take().unwrap())?;
                *last_id = event["id"].as_str().map(str::to_owned);
                received.lock().events.push(event);
            }
            _ => {}
        }
    }
    Ok(())
}
