//! What a shard asks of its peers, and what it accepts from them.

use std::sync::Arc;

use axum::{Json, Router, extract::Path, http::StatusCode, routing::post};
use fleetwatch::sim::Simulator;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    history::Stream,
    support::{
        Daemon, Http, RUNTIME, Reply, Shards, eventually, eventually_eq, exporters, fleetwatch,
    },
};

/// One server at the address of every peer. Only shard 1 exists: it holds nothing, fails each list, and is busy
/// when it is first asked for groups.
struct MockPeers {
    url: String,
    /// The index, route and JSON of each request.
    requests: Arc<Mutex<Vec<(u32, String, Value)>>>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl MockPeers {
    fn start() -> Self {
        let requests = Arc::<Mutex<Vec<(u32, String, Value)>>>::default();
        let log = requests.clone();
        let respond = async move |Path((index, route)): Path<(u32, String)>,
                                  Json(envelope): Json<Value>| {
            let is_first = log.lock().iter().all(|(_, earlier, _)| *earlier != route);
            log.lock()
                .push((index, route.clone(), envelope["request"].clone()));
            let extent = json!({"began": 0, "pruned": 0, "settled": i64::MAX, "behind": false});
            let body = match (index, &*route) {
                (1, "ping") => {
                    let now = jiff::Timestamp::now().as_millisecond();
                    json!({"monotonic": now, "agreed": 0, "system": {"min": 0, "max": 0}, "servers": []})
                }
                (1, "groups") if is_first => return Err(StatusCode::TOO_MANY_REQUESTS),
                (1, "groups") => json!({"groups": [], "spokes": []}),
                (1, "events") => {
                    json!({"records": [], "more": false, "extent": extent, "spokes": []})
                }
                _ => return Err(StatusCode::INTERNAL_SERVER_ERROR),
            };
            let status = json!({
                "watch_scope": "", "index": 1, "totals": 2, "copies": 2, "draining": false, "discovered": true,
                "known": {}, "held": {},
            });
            Ok(Json(
                json!({"status": {"Whole": [1, status]}, "body": body}),
            ))
        };
        let listener = RUNTIME
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}/{{index}}", listener.local_addr().unwrap());
        let router = Router::new().route("/{index}/peer/v2/{route}", post(respond));
        Self {
            url,
            requests,
            _server: AbortOnDropHandle::new(
                RUNTIME.spawn(axum::serve(listener, router).into_future()),
            ),
        }
    }

    /// Shard 0, which holds every spoke.
    fn shard(&self, simulator: &Simulator) -> Daemon {
        Daemon::simulated(
            simulator,
            &[
                "--totals=2",
                "--copies=2",
                "--peer-timeout=20s",
                "--peer-url",
                &self.url,
            ],
        )
        .ready()
    }

    fn count(&self, matches: impl Fn(u32, &str, &Value) -> bool) -> usize {
        self.requests
            .lock()
            .iter()
            .filter(|(index, route, request)| matches(*index, route, request))
            .count()
    }

    /// Waits for some rounds of pings, which is the shard's own measure of time.
    fn await_pings(&self, rounds: usize) {
        let pings = || self.count(|index, route, _| (index, route) == (1, "ping"));
        let before = pings();
        eventually("the shard pings", || pings() >= before + rounds);
    }
}

fn simulator(clusters: usize) -> Simulator {
    let simulator = Simulator::start().unwrap();
    simulator.populate(1, clusters, 1);
    simulator
}

fn request(shard: &Daemon, route: &str, request: Value) -> Reply {
    let url = shard.url(&format!("/peer/v2/{route}"));
    let http = Http::new().header("content-type", "application/json");
    http.send("POST", &url, &json!({"request": request}).to_string())
        .unwrap()
}

#[test]
fn the_sender_that_a_ping_names_is_pinged_once_and_no_index_below_it() {
    let simulator = simulator(1);
    let peers = MockPeers::start();
    let shard = peers.shard(&simulator);
    request(&shard, "ping", json!({"from": 1023})).ok();
    peers.await_pings(4);
    assert_eq!(
        [
            peers.count(|index, _, _| index == 1023),
            peers.count(|index, _, _| index > 1)
        ],
        [1, 1]
    );
    assert_eq!(shard.metrics().select("peer_up", &[]).len(), 1);
}

#[test]
fn a_large_page_is_whole_and_asks_a_failed_peer_only_once() {
    let simulator = simulator(1100);
    let peers = MockPeers::start();
    let page = peers
        .shard(&simulator)
        .json("/api/v1/hostedclusters?limit=10000");
    assert_eq!(page["items"].as_array().unwrap().len(), 1100);
    assert_eq!(
        [&page["continue"], &page["missingShards"]],
        [&Value::Null, &json!([1])]
    );
    assert_eq!(
        page["warnings"].as_array().unwrap().len(),
        1,
        "{}",
        page["warnings"]
    );
    assert_eq!(peers.count(|_, route, _| route == "list"), 1);
}

#[test]
fn a_peer_gets_from_one_to_a_thousand_items() {
    let simulator = simulator(1001);
    let shard = Daemon::simulated(&simulator, &[]).ready();
    let list = |limit: usize| {
        let list = json!({"selector": {"kind": "HostedCluster", "filter": {}}, "limit": limit});
        let body = request(&shard, "list", list).ok().json()["body"].take();
        (
            body["items"].as_array().unwrap().len(),
            body["more"] == true,
        )
    };
    assert_eq!([list(0), list(usize::MAX)], [(1, true), (1000, true)]);
}

#[test]
fn a_filter_that_a_shard_does_not_know_is_refused() {
    let simulator = simulator(1);
    let shard = Daemon::simulated(&simulator, &[]).ready();
    let statuses = |filter: &str| {
        let events = json!({"filter": {filter: "oak"}, "order": "oldest", "limit": 1});
        let list = json!({"selector": {"kind": "NodePool", "filter": {filter: "oak"}}, "limit": 1});
        [
            request(&shard, "events", events).status,
            request(&shard, "list", list).status,
        ]
    };
    assert_eq!(
        [statuses("name"), statuses("added")],
        [[200, 200], [400, 400]]
    );
}

#[test]
fn beside_a_shard_of_another_protocol_every_spoke_is_exported_and_no_answer_is_wrong() {
    let simulator = Simulator::start().unwrap();
    simulator.populate(6, 2, 1);
    for copies in [1, 2] {
        let fleet = Shards::new(&simulator.kubeconfig(), &[&format!("--copies={copies}")]);
        // Under this path each shard finds only 404s, as it does at a shard of another protocol.
        let shards = [0, 1].map(|index| {
            let command = fleet.command(index, &simulator.kubeconfig());
            let flags = command.get_args().map(|flag| flag.to_str().unwrap());
            let flags = flags.map(|flag| match flag.strip_prefix("--peer-url=") {
                Some(url) => format!("--peer-url={url}/other"),
                None => flag.to_owned(),
            });
            let place = [format!("--index={index}"), "--totals=2".into()];
            Daemon::spawn(fleetwatch(&[]).args(flags).args(place)).ready()
        });
        eventually_eq(
            || exporters(&shards.each_ref().map(|shard| shard.address)).len(),
            6,
        );
        for (shard, other) in shards.iter().zip([1, 0]) {
            let page = shard.json("/api/v1/hostedclusters");
            let is_whole = page["items"].as_array().unwrap().len() == 12;
            assert_eq!(
                [page["complete"] == true, is_whole],
                [copies == 2; 2],
                "{page}"
            );
            assert_eq!(page["missingShards"], json!([other]));
            assert!(
                page["warnings"]
                    .to_string()
                    .contains("speaks another protocol"),
                "{page}"
            );
            assert_eq!(shard.json("/api/v1/events")["complete"], false);
        }
    }
}

#[test]
fn streams_share_one_poller_that_ends_with_the_last_stream() {
    let simulator = simulator(1);
    let peers = MockPeers::start();
    let shard = peers.shard(&simulator);
    let streams: Vec<_> = (0..10)
        .map(|_| Stream::open(&shard, "name=oak", None))
        .collect();
    let queries = |name: Value| {
        peers.count(|_, route, query| route == "events" && query["filter"]["name"] == name)
    };
    let new_queries = || {
        let before = [queries(json!("oak")), queries(Value::Null)];
        peers.await_pings(3);
        (
            queries(json!("oak")) > before[0],
            queries(Value::Null) > before[1],
        )
    };
    eventually_eq(new_queries, (false, true));
    assert!(queries(json!("oak")) >= streams.len());
    drop(streams);
    eventually_eq(new_queries, (false, false));
}

#[test]
fn a_busy_peer_is_asked_again_and_is_not_missing() {
    let simulator = simulator(1);
    let peers = MockPeers::start();
    let shard = peers.shard(&simulator);
    peers.await_pings(2);
    assert_eq!(shard.json("/api/v1/groups")["missingShards"], json!([]));
    assert_eq!(peers.count(|_, route, _| route == "groups"), 2);
}
