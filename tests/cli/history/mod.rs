//! Events, their stream, availability and the state directory.

mod departed;
mod events;
#[cfg(target_os = "linux")]
mod hung;
mod large;
mod migration;
mod reports;
mod shards;
mod state;
mod stream;
mod timeline;

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    sync::Arc,
    time::{Duration, Instant},
};

use fleetwatch::sim::{Resource, Simulator, Spoke};
use serde_json::Value;

use crate::support::{Daemon, objects};

const OAK: &str = "east/clusters/oak";

/// The spoke `east`, with a healthy cluster `oak` and its pool.
fn east() -> (Simulator, Arc<Spoke>) {
    let simulator = Simulator::start().unwrap();
    let spoke = simulator.spoke("east");
    put(&spoke, healthy("oak"));
    spoke.put_json(
        Resource::NODE_POOLS,
        objects::pool("clusters", "oak-a", "oak"),
    );
    (simulator, spoke)
}

fn healthy(name: &str) -> Value {
    objects::cluster("clusters", name)
}

fn broken(name: &str) -> Value {
    objects::broken(healthy(name))
}

/// A healthy `oak`, whose `Available` has this reason and a message of so many bytes.
fn saying(reason: &str, bytes: usize) -> Value {
    let mut cluster = healthy("oak");
    objects::set_condition(&mut cluster, "Available", "True", reason)["message"] =
        "m".repeat(bytes).into();
    cluster
}

fn put(spoke: &Spoke, cluster: Value) {
    spoke.put_json(Resource::HOSTED_CLUSTERS, cluster);
}

/// An event's name, change, type, from and to, where it has them. A gap's from and to are times, and are left out.
fn line(event: &Value) -> String {
    let fields = ["name", "change", "type", "from", "to"]
        .into_iter()
        .take(if event["change"] == "gap" { 2 } else { 5 });
    fields
        .filter_map(|field| event[field].as_str())
        .collect::<Vec<_>>()
        .join(" ")
}

fn lines(daemon: &Daemon, query: &str) -> Vec<String> {
    daemon
        .items(&format!("/api/v1/events?{query}"))
        .iter()
        .map(line)
        .collect()
}

/// Every item of a list, page after page.
fn all_pages(daemon: &Daemon, path: &str) -> Vec<Value> {
    let mut items = Vec::new();
    let mut next = Some(String::new());
    while let Some(token) = next {
        let page = daemon.json(&format!("{path}&continue={token}"));
        items.extend(page["items"].as_array().unwrap().clone());
        next = page["continue"].as_str().map(str::to_owned);
    }
    items
}

/// An open event stream, which reads only when it is asked to.
pub struct Stream(BufReader<TcpStream>);

impl Stream {
    const TIMEOUT: Duration = Duration::from_secs(90);

    /// Returns once the first comment has come.
    pub fn open(daemon: &Daemon, query: &str, last_id: Option<&Value>) -> Self {
        let mut socket = TcpStream::connect(daemon.address).unwrap();
        socket.set_read_timeout(Some(Self::TIMEOUT)).unwrap();
        let resume = last_id
            .map(|id| format!("Last-Event-ID: {}\r\n", id.as_str().unwrap()))
            .unwrap_or_default();
        // HTTP/1.0 has no chunks to undo.
        write!(
            socket,
            "GET /api/v1/events/stream?{query} HTTP/1.0\r\n{resume}\r\n"
        )
        .unwrap();
        let mut stream = Self(BufReader::new(socket));
        let head: Vec<_> = stream
            .lines()
            .take_while(|line| !line.starts_with(':'))
            .collect();
        assert!(
            head.contains(&"content-type: text/event-stream".into()),
            "{head:?}"
        );
        stream
    }

    fn lines(&mut self) -> impl Iterator<Item = String> {
        let deadline = Instant::now() + Self::TIMEOUT;
        let in_time = move |_: &String| assert!(Instant::now() < deadline, "only comments come");
        (&mut self.0).lines().map_while(Result::ok).inspect(in_time)
    }
}

impl Iterator for Stream {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let mut fields = self
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with(':'));
        let id = fields.next()?;
        let data = fields.next()?;
        let event: Value = serde_json::from_str(data.strip_prefix("data: ").unwrap()).unwrap();
        assert_eq!(id.strip_prefix("id: "), event["id"].as_str());
        Some(event)
    }
}
