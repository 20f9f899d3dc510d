//! History that a release stored, and what that release answered from it. See `tests/fixtures/README.md`.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use fleetwatch::sim::{Fault, Resource, Simulator, Spoke, Target};
use serde_json::{Value, json};

use super::{Build, Daemon, Scratch, eventually, eventually_eq, free_ports, objects, wait::poll};

pub const SPOKES: [&str; 3] = ["east", "north", "west"];
/// The longest that the flag takes, so that a fixture is not pruned for ten years.
const RETENTION: &str = "--retention=3660d";
/// The only words of a warning that the docs promise.
const LOST_HISTORY: &str = "history may be missing:";

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

/// A copy of a state directory, which a daemon may migrate and write to.
pub fn copy(directory: &Path) -> Scratch {
    let copy = Scratch::new();
    for entry in fs::read_dir(directory).unwrap() {
        let entry = entry.unwrap();
        fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    copy
}

/// Shards whose spokes refuse them, so that all they know comes from their stores.
pub struct Reader {
    pub shards: Vec<Daemon>,
    simulator: Simulator,
    _files: Scratch,
}

impl Reader {
    /// One shard for each flag that names a store. Each holds every spoke.
    pub fn start(build: &Build, stores: &[String]) -> Self {
        let simulator = Simulator::start().unwrap();
        for name in SPOKES {
            (simulator.spoke(name)).inject(Target::All, Fault::Status(403));
        }
        let files = Scratch::new();
        let kubeconfig = files.write("kubeconfig", simulator.kubeconfig());
        let shards = start_shards(build, &kubeconfig, &free_ports(), stores, &[RETENTION]);
        for shard in &shards {
            for name in SPOKES {
                shard.await_lost(name, "access");
            }
        }
        Self {
            shards,
            simulator,
            _files: files,
        }
    }

    /// Brings the spokes back with the objects that they last had, but for one that has broken meanwhile.
    /// Only that one may make events. Each line of the file is `[spoke, object]`.
    #[track_caller]
    pub fn assert_continues(&self, last_objects: &Path) {
        let shard = &self.shards[0];
        let changes = || {
            let events = shard.items("/api/v1/events?change=created,deleted,health,condition");
            let line = |event: &Value| {
                let fields = ["name", "change", "to", "relisted"];
                fields.map(|field| event[field].to_string()).join(" ")
            };
            events.iter().map(line).collect::<Vec<_>>()
        };
        let mut expected = changes();
        for line in fs::read_to_string(last_objects).unwrap().lines() {
            let (spoke, mut object): (String, Value) = serde_json::from_str(line).unwrap();
            if object["metadata"]["name"] == "yew" {
                objects::set_condition(&mut object, "Available", "False", "WaitingForAvailable");
            }
            put(&self.simulator.spoke(&spoke), object);
        }
        for name in SPOKES {
            self.simulator.spoke(name).heal();
        }
        for name in SPOKES {
            shard.await_live(name);
        }
        expected.extend([
            r#""yew" "condition" "False" true"#.into(),
            r#""yew" "health" "unavailable" true"#.into(),
        ]);
        eventually_eq(changes, expected);
    }
}

pub fn put(spoke: &Spoke, object: Value) {
    let resource = if object["kind"] == "NodePool" {
        Resource::NODE_POOLS
    } else {
        Resource::HOSTED_CLUSTERS
    };
    spoke.put_json(resource, object);
}

/// One ready shard for each flag that names a store, on `ports`. Each holds every spoke.
pub fn start_shards(
    build: &Build,
    kubeconfig: &str,
    ports: &str,
    stores: &[String],
    flags: &[&str],
) -> Vec<Daemon> {
    let totals = stores.len();
    let start = |(index, store): (usize, &String)| {
        let port = ports.replace("{index}", &index.to_string());
        let mut command = build.command(&["run", "--spoke-kubeconfig", kubeconfig, store]);
        command.args(flags).args([
            format!("--index={index}"),
            format!("--totals={totals}"),
            format!("--copies={totals}"),
            format!("--listen=127.0.0.1:{port}"),
            format!("--peer-url=http://127.0.0.1:{ports}"),
        ]);
        Daemon::spawn(command.args(["--handover=500ms", "--drain-timeout=1s"]))
    };
    let shards: Vec<_> = stores.iter().enumerate().map(start).collect();
    let shards: Vec<_> = shards.into_iter().map(Daemon::ready).collect();
    for shard in &shards {
        eventually("it has its store and its peers", || {
            let metrics = shard.metrics();
            metrics.value("history_up", &[]) == Some(1.0)
                && metrics.sum("peer_up", &[]) == (totals - 1) as f64
                && shard.get("/api/v1/events?limit=1").status == 200
        });
    }
    shards
}

/// Response bodies, by their path under `/api/v1/`.
#[derive(Clone, Debug, PartialEq)]
pub struct Answers(pub BTreeMap<String, Value>);

impl Answers {
    pub fn ask<'a>(daemon: &Daemon, questions: impl IntoIterator<Item = &'a String>) -> Self {
        let answer = |question: &String| {
            let mut body = daemon.get(&format!("/api/v1/{question}")).json();
            let warnings = body.as_object_mut().unwrap().remove("warnings");
            let warnings = warnings.unwrap_or_default().to_string();
            body["warnsOfLostHistory"] = warnings.contains(LOST_HISTORY).into();
            drop_recounted(&mut body);
            (question.clone(), body)
        };
        Self(questions.into_iter().map(answer).collect())
    }

    /// Each line is `[question, body]`, or `[question, "item", item]` for one of that body's `items`.
    pub fn read(path: &Path) -> Self {
        let mut answers: BTreeMap<String, Value> = BTreeMap::new();
        for line in fs::read_to_string(path).unwrap().lines() {
            let mut line: Vec<Value> = serde_json::from_str(line).unwrap();
            let value = line.pop().unwrap();
            let answer = answers.entry(line[0].as_str().unwrap().into()).or_default();
            match answer["items"].as_array_mut() {
                Some(items) => items.push(value),
                None => *answer = value,
            }
        }
        assert!(!answers.is_empty(), "{path:?} has no answers");
        Self(answers)
    }

    pub fn write(&self, path: &Path) {
        let mut lines = Vec::new();
        for (question, body) in &self.0 {
            let mut body = body.clone();
            let items = body.get_mut("items").and_then(Value::as_array_mut);
            let items = items.map(std::mem::take).unwrap_or_default();
            lines.push(json!([question, body]).to_string());
            for item in items {
                lines.push(json!([question, "item", item]).to_string());
            }
        }
        fs::write(path, lines.join("\n") + "\n").unwrap();
    }

    /// Leaves out the ids of events, which belong to one store.
    pub fn without_event_ids(mut self) -> Self {
        for (question, body) in &mut self.0 {
            if question.starts_with("events") {
                for event in body["items"].as_array_mut().unwrap() {
                    event.as_object_mut().unwrap().remove("id");
                }
            }
        }
        self
    }

    /// Asserts that the daemon gives these answers, once it has loaded its store. It may add fields.
    #[track_caller]
    pub fn assert_given_by(&self, daemon: &Daemon) {
        let outcome = poll(|| {
            let actual = Self::ask(daemon, self.0.keys());
            let mut found = Vec::new();
            for (question, expected) in &self.0 {
                differences(question, expected, &actual.0[question], &mut found);
            }
            if found.is_empty() { Ok(()) } else { Err(found) }
        });
        if let Err(found) = outcome {
            let shown = found[..found.len().min(40)].join("\n");
            panic!("{} values differ from the release's:\n{shown}", found.len());
        }
    }
}

/// A shard counts an open incident's evidence again, from the spokes that it reaches.
fn drop_recounted(value: &mut Value) {
    match value {
        Value::Object(fields) if fields.get("state").is_some_and(|state| state == "open") => {
            fields.remove("evidence");
            fields.remove("summary");
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                drop_recounted(field);
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_recounted(item);
            }
        }
        _ => {}
    }
}

fn differences(place: &str, expected: &Value, actual: &Value, found: &mut Vec<String>) {
    match (expected, actual) {
        (Value::Object(expected), Value::Object(fields)) => {
            for (name, expected) in expected {
                match fields.get(name) {
                    Some(actual) => {
                        differences(&format!("{place} .{name}"), expected, actual, found);
                    }
                    None => found.push(format!("{place} lacks {name}")),
                }
            }
        }
        (Value::Array(expected), Value::Array(actual)) => {
            if expected.len() != actual.len() {
                let lengths = format!("{} items, and has {}", expected.len(), actual.len());
                found.push(format!("{place} had {lengths}"));
            }
            let before = found.len();
            for (index, (item, actual_item)) in expected.iter().zip(actual).enumerate() {
                differences(&format!("{place} [{index}]"), item, actual_item, found);
                // After a missing item, all the rest would differ too.
                if expected.len() != actual.len() && found.len() > before {
                    break;
                }
            }
        }
        _ if expected == actual => {}
        _ => found.push(format!("{place} was {expected}, and is {actual}")),
    }
}
