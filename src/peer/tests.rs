use std::sync::Arc;

use proptest::{collection::vec, prelude::*};
use serde_json::{Value, json};

use super::{
    protocol::StatusUpdate,
    version::{VersionLog, Versioned},
};
use crate::{fleet::tests::status, shard::ShardStatus, testing::seeded};

/// Sends a status through JSON, checks what arrives, and returns the JSON.
fn exchange(
    server: &mut VersionLog<ShardStatus>,
    client: &mut Option<Versioned<ShardStatus>>,
    status: &ShardStatus,
) -> Value {
    let known = client.as_ref().map(|&(version, _)| version);
    let sent = json!(StatusUpdate::new(server, known, Arc::new(status.clone())));
    let update: StatusUpdate = serde_json::from_value(sent.clone()).unwrap();
    let received = update.apply(client.take()).unwrap();
    assert_eq!(*received.1, *status);
    *client = Some(received);
    sent
}

#[test]
fn only_what_changed_is_sent() {
    let mut server = VersionLog::default();
    let mut client = None;
    let mut send = |status| exchange(&mut server, &mut client, &status);
    let first = status(1, [("east", true), ("north", true), ("west", true)]);
    assert!(send(first.clone()).to_string().contains("east"));
    assert_eq!(send(first), "Unchanged");

    let patch = send(status(1, [("east", true), ("west", false)]))["Patch"].take();
    assert_eq!(patch["no_longer_known"], json!(["north"]));
    assert_eq!(patch["changed"]["held"]["west"]["state"], "lost");
    assert!(!patch.to_string().contains("east"), "{patch}");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn clients_have_the_current_status_across_restarts_and_missed_versions(
        steps in vec(
            (vec(any::<Option<bool>>(), 3), prop::bool::weighted(0.1), prop::bool::weighted(0.15)),
            1..40,
        ),
    ) {
        let mut server = VersionLog::default();
        let mut clients = [None, None];
        for (states, restarts, is_rare_client) in steps {
            if restarts {
                server = VersionLog::default();
            }
            let spokes = ["p", "q", "r"].into_iter().zip(states);
            let spokes = spokes.filter_map(|(name, state)| Some((name, state?)));
            exchange(&mut server, &mut clients[usize::from(is_rare_client)], &status(1, spokes));
        }
    }
}
