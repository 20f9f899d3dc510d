//! What a daemon that watches the fixed fleet answers, exports and saves.

use base64::prelude::*;
use rusqlite::types::ValueRef;
use serde_json::Value;

use crate::{
    Facts,
    fleet::{Fleet, LONG_AGO},
    support::{Build, eventually, finish, free_ports, objects},
};

/// Fields whose values differ from run to run, or are prose. Only their types are pinned.
const VARYING: &str = "message detail title warnings availableSeconds unavailableSeconds unobservedSeconds ratio \
    coverage silencedSeconds absentSeconds provisioningOrDeletingSeconds ratioWithoutSilenced budgetLeft \
    budgetLeftSeconds budgetSeconds serial";

fn normalise(name: &str, value: &mut Value) {
    let varies = VARYING.split(' ').any(|each| each == name);
    let is_event_id = |text: &str| {
        text.split_once('-')
            .is_some_and(|(serial, _)| serial.len() == 16)
    };
    match value {
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(key, field)| normalise(key, field)),
        Value::Array(items) => items.iter_mut().for_each(|item| normalise(name, item)),
        Value::String(text) if text != LONG_AGO && text.parse::<jiff::Timestamp>().is_ok() => {
            *text = "<time>".into()
        }
        Value::String(text) if name == "id" && is_event_id(text) => {
            *text = format!("<serial>{}", &text[16..])
        }
        // Any shard may be given a token that another made, so what is inside it counts.
        Value::String(token) if name == "continue" => {
            *value =
                serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token).unwrap()).unwrap();
            normalise("", value);
        }
        Value::String(text) if varies => *text = "<text>".into(),
        Value::Number(_) if varies => *value = "<number>".into(),
        _ => {}
    }
}

fn add(facts: &mut Facts, subject: &str, mut value: Value) {
    normalise("", &mut value);
    facts.add_json(&format!("{subject} $"), &value);
}

pub fn api(build: &Build) -> Facts {
    let fleet = Fleet::start(build, &[]);
    let mut facts = Facts::default();
    for path in ["/", "/healthz", "/readyz", "/metrics", "/api/openapi.json"] {
        let reply = fleet.daemon.get(path);
        facts.add(
            path,
            format!("{} {}", reply.status, reply.header("content-type")),
        );
    }
    for path in [
        "fleet",
        "spokes",
        "spokes/east",
        "spokes/north",
        "hostedclusters?limit=2",
        "hostedclusters?limit=many",
        "hostedclusters/east/clusters/oak",
        "hostedclusters/east/clusters/ash",
        "hostedclusters/west/clusters/fir",
        "hostedclusters/west/clusters/ash",
        "nodepools?stuck=true",
        "nodepools/east/clusters/oak-a",
        "events?kind=HostedCluster&change=condition,health,created,deleted",
        "events?spoke=west&change=spoke&order=newest&limit=1",
        "events?spoke=east&change=gap",
        "availability?name=oak&window=1h",
    ] {
        let reply = fleet.daemon.get(&format!("/api/v1/{path}"));
        facts.add(
            path,
            format!("{} {}", reply.status, reply.header("content-type")),
        );
        add(&mut facts, path, reply.json());
    }
    facts
}

/// The aliases that help does not list, exit codes, and the JSON that is not the API's.
pub fn commands(build: &Build) -> Facts {
    let fleet = Fleet::start(build, &[]);
    let mut facts = Facts::default();
    let types = "hostedcluster hc hcs nodepool np nps spoke"
        .split(' ')
        .map(|alias| format!("get {alias}"));
    let others = [
        "get hc/oak",
        "get hc/ash",
        "get hc -o wide",
        "events --kind hc",
        "events --kind np",
        "status",
    ];
    let json = [
        "check -o json",
        "shards --totals 5 --copies 2 -o json",
        "explain - -o json",
    ];
    for line in types.chain(others.into_iter().chain(json).map(str::to_owned)) {
        let mut command = build.command(&line.split(' ').collect::<Vec<_>>());
        command
            .env("FLEETWATCH_SERVER", fleet.daemon.url(""))
            .env("KUBECONFIG", fleet.files.join("kubeconfig"));
        command.env(
            "FLEETWATCH_SPOKE_KUBECONFIG",
            fleet.files.join("kubeconfig"),
        );
        let saved = objects::broken(objects::cluster("clusters", "oak"));
        let finished = finish(&mut command, saved.to_string());
        facts.add(&line, format!("exit {}", finished.code.unwrap()));
        if json.contains(&line.as_str()) {
            add(&mut facts, &line, finished.json());
        }
    }
    facts
}

pub fn series(build: &Build) -> Facts {
    let peers = format!("--peer-url=http://127.0.0.1:{}", free_ports());
    let fleet = Fleet::start(build, &["--totals=2", "--copies=2", &peers]);
    let mut facts = Facts::default();
    eventually("it exports both spokes", || {
        fleet.daemon.metrics().select("spoke_up", &[]).len() == 2
    });
    let scrape = fleet.daemon.get("/metrics").text();
    let families = scrape
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    families.for_each(|(name, type_)| facts.add(name, type_));
    for sample in fleet.daemon.metrics().0 {
        if sample.labels.is_empty() {
            facts.add(&sample.name, "no labels");
        }
        for (label, value) in sample.labels {
            facts.add(
                &sample.name,
                if ["le", "stage"].contains(&&*label) {
                    format!("{label}={value}")
                } else {
                    label
                },
            );
        }
    }
    facts
}

pub fn state(build: &Build) -> Facts {
    let mut fleet = Fleet::start(build, &[]);
    let mut facts = Facts::default();
    let database = fleet.database();
    let rows = |query: &str| {
        let text = |value: ValueRef| {
            value
                .as_i64()
                .map_or_else(|_| value.as_str().unwrap().into(), |n| n.to_string())
        };
        let mut statement = database.prepare(query).unwrap();
        let rows =
            statement.query_map([], |row| Ok((text(row.get_ref(0)?), text(row.get_ref(1)?))));
        rows.unwrap()
            .map(Result::unwrap)
            .collect::<Vec<(String, String)>>()
    };
    for query in [
        "SELECT 'application_id', application_id FROM pragma_application_id",
        "SELECT 'user_version', user_version FROM pragma_user_version",
        "SELECT 'table ' || t.name, c.name || ' ' || c.type || iif(c.`notnull`, ' NOT NULL', '') || iif(c.pk, ' KEY ' || c.pk, '')
         FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'",
        "SELECT 'event ' || name || ' ' || change, json_array(kind, type, old, new, reason, subject, outcome, identity, cluster)
         FROM events WHERE name IS NOT NULL ORDER BY serial",
    ] {
        rows(query).into_iter().for_each(|(subject, fact)| facts.add(&subject, fact));
    }
    for (name, state) in rows("SELECT name, state FROM objects WHERE name IN ('oak', 'oak-a')") {
        add(
            &mut facts,
            &format!("object {name}"),
            serde_json::from_str(&state).unwrap(),
        );
    }
    facts
}
