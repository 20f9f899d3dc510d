use std::{sync::Arc, time::Duration};

use axum::{Json, Router, routing::get};
use proptest::{collection::vec, prelude::*};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::status;
use crate::{
    history::query::{EventFilter, EventQuery, EventSlice, Order},
    http_client::HttpClient,
    index::Snapshot,
    model::Interval,
    peer::availability::AvailabilityQuery,
    peer::{
        LocalShard, PeerClient, PeerResponse, ReadError,
        client::PeerError,
        request::{BaselineFilters, PeerRequest},
        spokes::ListSpokes,
        wire::{EventSliceV1, PeerCache, ResponseEncoder},
    },
    shard::ShardStatus,
    testing::{at, seeded},
};

/// Sends a status and its set of spokes through JSON, checks what arrives, and returns the JSON.
fn exchange(server: &ResponseEncoder, client: &mut PeerCache, status: &ShardStatus) -> Value {
    let params = serde_urlencoded::from_str(&client.query(&()).unwrap()).unwrap();
    let body = EventSlice {
        spokes: status.held.keys().cloned().collect(),
        ..EventSlice::default()
    }
    .into();
    let sent = json!(server.encode::<EventSliceV1>(
        PeerResponse {
            status: Arc::new(status.clone()),
            body
        },
        &params
    ));
    let received = client
        .decode::<EventSliceV1>(serde_json::from_value(sent.clone()).unwrap())
        .unwrap();
    assert_eq!(*received.status, *status);
    assert!(
        EventSlice::from(received.body)
            .spokes
            .iter()
            .eq(status.held.keys())
    );
    sent
}

#[test]
fn only_what_changed_is_sent() {
    let server = ResponseEncoder::default();
    let mut client = PeerCache::default();
    let first = status(1, [("east", true), ("north", true), ("west", true)]);
    assert!(
        exchange(&server, &mut client, &first)
            .to_string()
            .contains("east")
    );
    let unchanged = exchange(&server, &mut client, &first);
    assert!(!unchanged.to_string().contains("east"), "{unchanged}");

    let sent = exchange(
        &server,
        &mut client,
        &status(1, [("east", true), ("west", false)]),
    );
    assert_eq!(sent["statusChanges"]["known"], json!({"north": null}));
    assert_eq!(
        Vec::from_iter(sent["statusChanges"]["held"].as_object().unwrap().keys()),
        ["north", "west"]
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn clients_have_the_current_status_across_restarts_and_missed_versions(
        steps in vec((vec(any::<Option<bool>>(), 3), prop::bool::weighted(0.1), prop::bool::weighted(0.15)), 1..40),
    ) {
        let (mut server, mut clients) = (ResponseEncoder::default(), [PeerCache::default(), PeerCache::default()]);
        for (states, restarts, is_rare_client) in steps {
            if restarts {
                server = ResponseEncoder::default();
            }
            let spokes = ["p", "q", "r"].into_iter().zip(states).filter_map(|(name, state)| Some((name, state?)));
            exchange(&server, &mut clients[usize::from(is_rare_client)], &status(1, spokes));
        }
    }
}

#[test]
fn a_request_with_no_new_filter_is_one_that_the_first_release_applies() {
    fn unsupported<R: PeerRequest>(request: R) -> Option<String> {
        R::BASELINE_FILTERS
            .unwrap()
            .first_unsupported(&R::RequestV1::from(request))
    }
    let events = EventQuery {
        filter: EventFilter::default(),
        order: Order::Oldest,
        after: None,
        limit: 1,
    };
    let window = Interval(at(0), at(1));
    let availability = AvailabilityQuery {
        window,
        spoke: None,
        namespace: None,
        name: None,
        after: None,
        limit: 1,
    };
    assert_eq!(
        [
            unsupported(events),
            unsupported(availability),
            unsupported(ListSpokes::default())
        ],
        [None, None, None]
    );
}

/// A request for events as a later release might send it.
#[derive(Clone, Serialize, Deserialize)]
struct LaterQuery {
    filter: Value,
}

impl PeerRequest for LaterQuery {
    const ROUTE: &str = "events";
    const BASELINE_FILTERS: Option<BaselineFilters> = EventQuery::BASELINE_FILTERS;
    type Body = ();
    type RequestV1 = Self;
    type BodyV1 = ();

    async fn execute(&self, _: &LocalShard, _: &Snapshot) -> Result<(), ReadError> {
        Ok(())
    }
}

#[tokio::test]
async fn a_peer_that_would_ignore_a_filter_counts_as_missing() {
    let response = |index: u32, version: Option<u64>| {
        let status = json!({"protocol": 1, "index": index, "copies": 1, "draining": false, "discovered": true, "known": {}, "held": {}});
        get(async move || Json(json!({"roster": status, "statusVersion": version, "answer": null})))
    };
    let peers = Router::new()
        .route("/0/peer/v1/events", response(0, None))
        .route("/1/peer/v1/events", response(1, Some(7)));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/{{index}}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, peers).await });

    let timeout = Duration::from_secs(60);
    let client = Arc::new(PeerClient::new(
        url.parse().unwrap(),
        HttpClient::new(&url, None, None).unwrap(),
        timeout,
    ));
    let error = async |peer, filter| {
        client
            .clone()
            .send(peer, LaterQuery { filter }, None, timeout)
            .await
            .err()
    };
    assert_eq!(error(0, json!({"name": "oak"})).await, None);
    assert_eq!(
        error(0, json!({"owner": "user"})).await,
        Some(PeerError::UnsupportedFilter("owner".into()))
    );
    assert_eq!(error(1, json!({"owner": "user"})).await, None);
}
