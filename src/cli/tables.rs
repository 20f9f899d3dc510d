//! Clusters, pools and spokes, a row for each.

use super::output::{self, Cell, Tone};
use crate::{
    clock::now,
    document::{CauseDoc, ObjectDoc, SpokeDoc},
    model::{Counts, Health, SpokeState, Time},
};

pub const CLUSTER_COLUMNS: [&str; 7] = [
    "SPOKE",
    "NAMESPACE",
    "NAME",
    "HEALTH",
    "FOR",
    "VERSION",
    "CAUSE",
];
pub const POOL_COLUMNS: [&str; 9] = [
    "SPOKE",
    "NAMESPACE",
    "NAME",
    "CLUSTER",
    "HEALTH",
    "FOR",
    "NODES",
    "VERSION",
    "CAUSE",
];
pub const SPOKE_COLUMNS: [&str; 9] = [
    "SPOKE",
    "STATE",
    "SHARD",
    "CLUSTERS",
    "UNAVAILABLE",
    "POOLS",
    "CONTACT",
    "OPERATOR",
    "ERROR",
];

pub fn cluster(cluster: &ObjectDoc, now: Time) -> [Cell; 7] {
    let [spoke, namespace, name] = address(cluster);
    [
        spoke,
        namespace,
        name,
        health(cluster),
        output::age(now.since(cluster.since)).into(),
        version(cluster).into(),
        cause(cluster),
    ]
}

pub fn pool(pool: &ObjectDoc, now: Time) -> [Cell; 9] {
    let [spoke, namespace, name] = address(pool);
    let cluster = or_empty(pool.pool.as_ref().map(|pool| &pool.hosted_cluster));
    [
        spoke,
        namespace,
        name,
        cluster.into(),
        health(pool),
        output::age(now.since(pool.since)).into(),
        nodes(pool).into(),
        version(pool).into(),
        cause(pool),
    ]
}

pub fn spoke(spoke: &SpokeDoc) -> [Cell; 9] {
    let tone = match spoke.state {
        SpokeState::Live => Tone::Good,
        SpokeState::Connecting => Tone::Busy,
        SpokeState::Lost => Tone::Bad,
    };
    let total = |counts: Option<Counts>| or_empty(counts.map(|counts| counts.total()));
    let capacity = or_empty(
        spoke
            .hosted_clusters
            .and(spoke.capacity)
            .map(|capacity| format!("/{capacity}")),
    );
    let current = spoke
        .hosted_clusters
        .filter(|_| spoke.state == SpokeState::Live);
    [
        Cell::from(&spoke.name),
        Cell(tone, spoke.state.to_string()),
        or_empty(spoke.shard).into(),
        (total(spoke.hosted_clusters) + &capacity).into(),
        or_empty(current.map(|counts| counts[Health::Unavailable])).into(),
        total(spoke.node_pools).into(),
        spoke
            .last_contact
            .map_or("never".into(), |time| format!("{} ago", age(time)))
            .into(),
        spoke.operator.state.as_str().into(),
        or_empty(spoke.error.as_ref()).into(),
    ]
}

pub fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn age(time: Time) -> String {
    output::age(now().since(time))
}

pub fn address(object: &ObjectDoc) -> [Cell; 3] {
    [
        or_empty(object.spoke.as_ref()).into(),
        Cell::from(&object.namespace),
        Cell::from(&object.name),
    ]
}

/// The health and its qualifiers, as in `unknown,stale`.
pub fn health(object: &ObjectDoc) -> Cell {
    let ObjectDoc {
        health,
        stale,
        stuck,
        paused,
        silenced,
        ..
    } = *object;
    let marks = [
        (stale, ",stale"),
        (stuck, ",stuck"),
        (paused, ",paused"),
        (silenced, ",silenced"),
    ];
    let marks: String = marks
        .into_iter()
        .filter_map(|(set, mark)| set.then_some(mark))
        .collect();
    Cell(health.into(), format!("{health}{marks}"))
}

pub fn version(object: &ObjectDoc) -> String {
    let current = or_empty(object.version.as_ref());
    match &object.target_version {
        Some(target) if *target != current.as_str() => {
            format!("{current}->{}", short_version(target))
        }
        _ => current,
    }
}

/// A digest is cut to the twelve digits that container tools show.
pub fn short_version(version: &str) -> &str {
    version
        .get(..19)
        .filter(|_| version.starts_with("sha256:"))
        .unwrap_or(version)
}

/// Ready and desired nodes, as in `2/3`.
pub fn nodes(object: &ObjectDoc) -> String {
    match object
        .pool
        .as_ref()
        .map(|pool| (pool.replicas, pool.desired_replicas))
    {
        Some((ready, Some(wanted))) => format!("{}/{wanted}", ready.unwrap_or(0)),
        other => or_empty(other.and_then(|(ready, _)| ready)),
    }
}

pub fn condition(cause: &CauseDoc) -> String {
    format!(
        "{}={} {}",
        cause.type_,
        cause.status,
        output::truncate(&cause.reason)
    )
}

pub fn cause(object: &ObjectDoc) -> Cell {
    Cell::from(match (&object.cause, object.last_known_health) {
        (Some(cause), _) => {
            condition(cause) + &or_empty(cause.code.as_ref().map(|code| format!(" ({code})")))
        }
        (None, Some(health)) => format!("its spoke is not live; was {health}"),
        (None, None) => String::new(),
    })
}
