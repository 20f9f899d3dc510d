//! The requests of one open overview, as `src/web/data/sync.js` makes them. Twenty browsers would take all the cores.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, Read},
    net::{Shutdown, SocketAddr},
    sync::mpsc,
    thread::{self, sleep},
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::request;

const REFRESH: Duration = Duration::from_secs(1);
const RESYNC: Duration = Duration::from_secs(30);

pub fn keep_open(address: SocketAddr, until: Instant) {
    let read = |path: &str| {
        let mut reply = Vec::new();
        request(address, &format!("/api/v1/{path}"), "gzip")
            .read_to_end(&mut reply)
            .unwrap();
        assert!(
            reply.starts_with(b"HTTP/1.1 200"),
            "{path}: {}",
            String::from_utf8_lossy(&reply)
        );
    };
    let stream = request(address, "/api/v1/events/stream", "identity");
    let (changed, changes) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(|| {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let events = lines
                .filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data:")?).ok());
            for event in events.filter(|event| event["kind"] == "HostedCluster") {
                let [spoke, name] = ["spoke", "name"].map(|field| event[field].as_str().unwrap());
                changed
                    .send(format!(
                        "hostedclusters?spoke={spoke}&name={name}&limit=10000"
                    ))
                    .unwrap();
            }
        });
        // Two pages of 10,000 and 6,000 clusters cost about as much as these.
        read("hostedclusters?limit=10000");
        read("hostedclusters?limit=6000");
        let mut resync_at = Instant::now();
        while Instant::now() < until {
            read("fleet");
            read("spokes?limit=10000");
            if Instant::now() >= resync_at {
                resync_at = Instant::now() + RESYNC;
                read(
                    "hostedclusters?health=unavailable,degraded,provisioning,progressing,deleting&limit=10000",
                );
                read("incidents?state=resolved&since=24h");
            }
            for path in &changes.try_iter().collect::<BTreeSet<_>>() {
                read(path);
            }
            sleep(REFRESH);
        }
        stream.shutdown(Shutdown::Both).unwrap();
    });
}
