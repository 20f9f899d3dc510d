//! Prints the table in docs/performance.md. Linux only.
//!
//! This process is the simulator and the client. Whatever is measured runs in a process of its own.

#[path = "../../tests/support/mod.rs"]
mod support;
#[path = "../support/mod.rs"]
mod usage;

mod explain;
mod failover;
mod incidents;
mod latency;
mod peer;
mod postgres;
mod real;
mod region;
mod reports;
mod scale;

use std::{
    io::{self, Write},
    net::{SocketAddr, TcpStream},
    path::PathBuf,
    time::Duration,
};

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Options {
    /// A kube-state-metrics binary, to measure side by side
    #[arg(long, value_name = "PATH")]
    peer: Option<PathBuf>,
    /// Only these parts
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "real,scale,incidents,latency,chart,reconnects,readers,budget,peers,failover,history,reports,postgres,explain"
    )]
    only: Vec<Part>,
    /// How many clusters the parts `reports` and `postgres` have
    #[arg(long, value_name = "COUNT", default_value_t = 10_000)]
    report_clusters: usize,
    /// How many events a second the part `postgres` sends
    #[arg(long, value_name = "COUNT", default_value_t = 6_000)]
    postgres_events: usize,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Real,
    Scale,
    Incidents,
    Latency,
    Chart,
    Reconnects,
    Readers,
    Budget,
    Peers,
    Failover,
    History,
    Reports,
    Postgres,
    Explain,
}

fn main() {
    let options = Options::parse();
    rlimit::increase_nofile_limit(1 << 20).unwrap();
    println!(
        "| what | fleetwatch | kube-state-metrics | target | met |\n| --- | --- | --- | --- | --- |"
    );
    for part in options.only {
        match part {
            Part::Real => real::measure(options.peer.as_deref()),
            Part::Scale => scale::measure(),
            Part::Incidents => incidents::measure(),
            Part::Latency => latency::measure(),
            Part::Chart => region::chart::measure(),
            Part::Reconnects => region::reconnects::measure(),
            Part::Readers => region::readers::measure(),
            Part::Budget => region::budget::measure(),
            Part::Peers => region::peers::measure(),
            Part::Failover => failover::measure(),
            Part::History => region::history::measure(),
            Part::Reports => reports::measure(options.report_clusters),
            Part::Postgres => postgres::measure(options.report_clusters, options.postgres_events),
            Part::Explain => explain::measure(),
        }
    }
}

/// `met` is `None` where the target depends on a peer that was not measured.
fn row(
    what: &str,
    ours: String,
    theirs: Option<String>,
    target: &str,
    met: impl Into<Option<bool>>,
) {
    let met = met
        .into()
        .map_or("", |met| if met { "yes" } else { "**no**" });
    println!(
        "| {what} | {ours} | {} | {target} | {met} |",
        theirs.unwrap_or_default()
    );
}

/// The 99th percentile, in milliseconds.
fn p99(mut samples: Vec<Duration>) -> f64 {
    samples.sort();
    samples[(samples.len() * 99).div_ceil(100) - 1].as_secs_f64() * 1e3
}

/// Sends a request, and leaves the reading to the caller.
fn request(address: SocketAddr, path: &str, encoding: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    let request = format!(
        "GET {path} HTTP/1.1\r\nHost: bench\r\nAccept-Encoding: {encoding}\r\nConnection: close\r\n\r\n"
    );
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

/// Scrapes without keeping the reply, and returns its size in MB.
fn scrape(address: SocketAddr, encoding: &str) -> f64 {
    let mut reply = io::BufReader::with_capacity(1 << 18, request(address, "/metrics", encoding));
    io::copy(&mut reply, &mut io::sink()).unwrap() as f64 / 1e6
}
