//! Writes a history as the daemon would have: in its schema, JSON and ids, and in the order of time.

use std::collections::HashMap;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::past::{CUSTOMER_LABEL, Interval, OBJECTS_PER_CLUSTER, Past, State, spoke_of};

const SCHEMA: &str = include_str!("../../../src/history/store/sqlite/schema.sql");
const EVENT_INDEXES: &str = "CREATE INDEX events_by_subject ON events (subject);
    CREATE INDEX events_by_cluster ON events (cluster); CREATE INDEX events_by_name ON events (name);";
const REGIONS: usize = 12;

/// The JSON of each document by its id, with the time at which it was last used.
#[derive(Default)]
struct Documents(HashMap<i64, (i64, String)>);

impl Documents {
    fn add(&mut self, json: String) -> i64 {
        let id = hash(&[&json]);
        self.0.insert(id, (0, json));
        id
    }
}

pub fn write(path: &str, past: &Past) {
    let db = Connection::open(path).unwrap();
    let settings =
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF; PRAGMA cache_size = -600000;
        PRAGMA application_id = 0x666c7477; PRAGMA user_version = 3; BEGIN;";
    db.execute_batch(&[settings, SCHEMA, EVENT_INDEXES].concat())
        .unwrap();
    db.execute(
        "INSERT INTO extent VALUES (? << 20, 0, 0, ?)",
        (past.began, past.ended),
    )
    .unwrap();
    for spoke in past.spokes() {
        let attributes = r#"{"operatorVersion":"0.1.70","labels":{}}"#;
        db.execute(
            "INSERT INTO spoke_attributes VALUES (?, ?, ?)",
            (&spoke, past.began, attributes),
        )
        .unwrap();
        for observed in &past.observed {
            db.execute(
                "INSERT INTO sights VALUES (?1, ?2, ?3, ?3)",
                (&spoke, observed.start, observed.end),
            )
            .unwrap();
        }
    }
    let mut documents = Documents::default();
    write_intervals(&db, past, &mut documents);
    for (id, (used, json)) in documents.0 {
        db.execute("INSERT INTO documents VALUES (?, ?, ?)", (id, used, json))
            .unwrap();
    }
    db.execute_batch("COMMIT; PRAGMA journal_mode = WAL")
        .unwrap();
}

fn write_intervals(db: &Connection, past: &Past, documents: &mut Documents) {
    let objects = 0..past.clusters * OBJECTS_PER_CLUSTER;
    let objects: Vec<_> = objects
        .map(|object| {
            (
                write_name(db, object),
                documents.add(identity(past, object)),
            )
        })
        .collect();
    let mut insert = db
        .prepare("INSERT INTO intervals VALUES (?1, ?2, ?3, ?4, ?2, ?5, ?6, ?7, ?8)")
        .unwrap();
    let mut shared = HashMap::new();
    for &Interval {
        object,
        ref time,
        state,
        upgrades,
    } in &past.intervals
    {
        let is_pool = object % OBJECTS_PER_CLUSTER > 0;
        let region = object / OBJECTS_PER_CLUSTER % REGIONS;
        let [status, attributes] = *shared
            .entry((state, upgrades, is_pool, region))
            .or_insert_with(|| {
                [
                    status(state, upgrades),
                    attributes(state, upgrades, is_pool, region),
                ]
                .map(|json| documents.add(json))
            });
        let (id, identity) = objects[object];
        for document in [status, attributes, identity] {
            documents.0.get_mut(&document).unwrap().0 = time.start;
        }
        let finish = (time.end < past.ended).then_some(time.end);
        let created = (time.start == past.began).then_some(past.began);
        let operation_since = (state == State::Upgrading).then_some(time.start);
        insert
            .execute((
                id,
                time.start,
                finish,
                created,
                operation_since,
                status,
                attributes,
                identity,
            ))
            .unwrap();
    }
}

/// Returns the object's id.
fn write_name(db: &Connection, object: usize) -> i64 {
    let cluster = object / OBJECTS_PER_CLUSTER;
    let (kind, name) = match object % OBJECTS_PER_CLUSTER {
        0 => ("HostedCluster", cluster_name(cluster)),
        pool => (
            "NodePool",
            format!("{}-workers-{pool}", cluster_name(cluster)),
        ),
    };
    let spoke = spoke_of(cluster);
    let namespace = format!("ocm-production-{}", cluster_id(cluster));
    let id = hash(&[kind, &spoke, &namespace, &name]);
    db.execute(
        "INSERT INTO names VALUES (?, ?, ?, ?, ?)",
        (kind, spoke, namespace, name, id),
    )
    .unwrap();
    id
}

fn cluster_name(cluster: usize) -> String {
    format!("cluster-{cluster:05}")
}

fn cluster_id(cluster: usize) -> String {
    format!("{0:016x}{0:016x}", hash(&[&cluster_name(cluster)]))
}

fn version(upgrades: u8) -> String {
    format!("4.19.{upgrades}")
}

fn identity(past: &Past, object: usize) -> String {
    let cluster = object / OBJECTS_PER_CLUSTER;
    let id = cluster_id(cluster);
    let name = cluster_name(cluster);
    let mut labels = json!({CUSTOMER_LABEL: past.customer_of(cluster), "api.openshift.com/id": id});
    labels["api.openshift.com/name"] = name.as_str().into();
    for label in 0..8 {
        labels[format!("example.com/setting-{label}")] =
            format!("value-{}", cluster % (label + 2)).into();
    }
    if let pool @ 1.. = object % OBJECTS_PER_CLUSTER {
        labels["example.com/pool"] = format!("workers-{pool}").into();
    }
    format!(r#"{{"id":"{id}","cluster":"{name}","subscription":null,"labels":{labels}}}"#)
}

fn status(state: State, upgrades: u8) -> String {
    let cause = |type_: &str, status: &str, reason: &str, owner: Option<&str>| {
        let is_fault = owner.is_some();
        let owner = Value::from(owner);
        format!(
            r#"{{"type":"{type_}","status":"{status}","reason":"{reason}","code":null,"owner":{owner},"isFault":{is_fault}}}"#
        )
    };
    let (health, cause) = match state {
        State::Healthy => ("healthy", "null".into()),
        State::Degraded => (
            "degraded",
            cause("Degraded", "True", "UnavailableReplicas", Some("operator")),
        ),
        State::Upgrading => (
            "progressing",
            cause("VersionHistory", "Partial", "RollingOut", None),
        ),
        State::LoadBalancerDown => (
            "unavailable",
            cause("InfrastructureReady", "False", "Waiting", Some("cloud")),
        ),
        State::EtcdDown | State::Maintenance => (
            "unavailable",
            cause(
                "EtcdAvailable",
                "False",
                "EtcdWaitingForQuorum",
                Some("operator"),
            ),
        ),
    };
    let available = !state.is_down();
    let silenced = state == State::Maintenance;
    let progressing = state == State::Upgrading;
    let degraded = state.is_down() || state == State::Degraded;
    let [operation, from] =
        ["upgrade".into(), version(upgrades)].map(|text| Value::from(progressing.then_some(text)));
    let flags = format!(
        r#""available":{available},"silenced":{silenced},"progressing":{progressing},"degraded":{degraded}"#
    );
    format!(
        r#"{{"health":"{health}",{flags},"paused":false,"cause":{cause},"operation":{operation},"upgradeFrom":{from}}}"#
    )
}

fn attributes(state: State, upgrades: u8, is_pool: bool, region: usize) -> String {
    let target = version(upgrades + u8::from(state == State::Upgrading));
    let version = version(upgrades);
    let release = format!(
        r#""version":"{version}","targetVersion":"{target}","minor":"4.19","channel":"stable-4.19""#
    );
    let network =
        r#""networkType":"OVNKubernetes","endpointAccess":"Public","proxy":"false","fips":"false""#;
    let pool = if is_pool {
        r#","instanceType":"m5.xlarge","upgradeType":"Replace","skew":"0""#
    } else {
        ""
    };
    format!(r#"{{"platform":"AWS","region":"region-{region}",{release},{network}{pool}}}"#)
}

/// The store's own: FNV-1a.
fn hash(parts: &[&str]) -> i64 {
    let bytes = parts.iter().flat_map(|part| part.bytes().chain([0xff]));
    let start = 0xcbf2_9ce4_8422_2325_u64.cast_signed();
    bytes.fold(start, |hash, byte| {
        (hash ^ i64::from(byte)).wrapping_mul(0x100_0000_01b3)
    }) & i64::MAX
}
