//! Reads the feedback about each HostedCluster and NodePool from a work's status, including nested works.

use serde_json::{Map, Value};

use super::{HYPERSHIFT, ObjectId, WORK};
use crate::{
    limits,
    model::{Key, Time},
};

pub const NO_FEEDBACK: &str =
    "it has no status feedback; check the work's feedbackRules, and the work agent";

pub type FeedbackValues = Map<String, Value>;

pub struct FeedbackEntry {
    pub id: ObjectId,
    /// Only from Maestro's harness, which names its entries after the work. The ordinal then identifies the manifest.
    pub ordinal: Option<u64>,
    pub applied: Option<Time>,
    /// The feedback values, or the reason why they cannot be trusted.
    pub values: Result<FeedbackValues, String>,
}

#[derive(Default)]
pub struct FeedbackEntries {
    pub found: Vec<FeedbackEntry>,
    /// Why `found` may be incomplete.
    pub error: Option<String>,
}

/// What applies to every entry of one work.
#[derive(Clone, Copy, Default)]
struct Nesting<'a> {
    depth: usize,
    stale_reason: Option<&'a String>,
    from_harness: bool,
}

impl FeedbackEntries {
    pub fn read(status: &str) -> Self {
        let mut entries = Self::default();
        match serde_json::from_str::<Value>(status) {
            Ok(status) if status["resourceStatus"]["manifests"].is_null() => {
                entries.set_error(NO_FEEDBACK.into());
            }
            Ok(status) => {
                entries.collect(&status["resourceStatus"]["manifests"], Nesting::default());
            }
            Err(_) => entries.set_error("the work's status nests too deeply to be read".into()),
        }
        entries
    }

    fn collect(&mut self, list: &Value, nesting: Nesting) {
        if !list.is_array() && !list.is_null() {
            self.set_error("the `manifests` in the work's status are not a list".into());
        }
        for entry in list.as_array().into_iter().flatten() {
            let meta = |field| entry["resourceMeta"][field].as_str().unwrap_or_default();
            let stale_reason = nesting
                .stale_reason
                .cloned()
                .or_else(|| stale_reason(entry));
            if meta("kind") == WORK {
                self.descend(
                    entry,
                    Nesting {
                        depth: nesting.depth + 1,
                        stale_reason: stale_reason.as_ref(),
                        ..nesting
                    },
                );
            } else if let (Ok(kind), HYPERSHIFT | "") = (meta("kind").parse(), meta("group")) {
                let applied = condition(entry, "Applied")
                    .and_then(|applied| applied["lastTransitionTime"].as_str());
                self.found.push(FeedbackEntry {
                    id: (
                        kind,
                        Key {
                            namespace: meta("namespace").into(),
                            name: meta("name").into(),
                        },
                    ),
                    ordinal: entry["resourceMeta"]["ordinal"]
                        .as_u64()
                        .filter(|_| nesting.from_harness),
                    applied: applied.and_then(Time::parse),
                    values: stale_reason.map_or_else(|| values(entry), Err),
                });
            }
        }
    }

    fn descend(&mut self, entry: &Value, nesting: Nesting) {
        if nesting.depth > limits::WORK_DEPTH {
            return self.set_error(format!(
                "its works nest deeper than the limit of {}",
                limits::WORK_DEPTH
            ));
        }
        if let Some(stale_reason) = nesting.stale_reason {
            self.set_error(stale_reason.clone());
        }
        let status = match values(entry) {
            Ok(mut values) => values.remove("status").unwrap_or_default(),
            Err(reason) => return self.set_error(reason),
        };
        match (
            status.pointer("/resourceStatus/manifests"),
            status.get("manifests"),
        ) {
            (Some(list), _) => self.collect(list, nesting),
            (None, Some(list)) => self.collect(
                list,
                Nesting {
                    from_harness: true,
                    ..nesting
                },
            ),
            (None, None) => self.set_error(NO_FEEDBACK.into()),
        }
    }

    /// Keeps the first error other than [`NO_FEEDBACK`], since a nested work often needs no feedback.
    fn set_error(&mut self, reason: String) {
        if self
            .error
            .as_deref()
            .is_none_or(|first| first == NO_FEEDBACK)
        {
            self.error = Some(reason);
        }
    }
}

fn condition<'a>(entry: &'a Value, type_: &str) -> Option<&'a Value> {
    entry["conditions"]
        .as_array()?
        .iter()
        .find(|condition| condition["type"] == type_)
}

/// The agent leaves the old values in place when it cannot read the object, and says Unknown or False here.
fn stale_reason(entry: &Value) -> Option<String> {
    ["Available", "StatusFeedbackSynced"]
        .into_iter()
        .find_map(|type_| {
            let bad = condition(entry, type_).filter(|condition| condition["status"] != "True")?;
            let [status, reason, message] =
                ["status", "reason", "message"].map(|field| bad[field].as_str().unwrap_or(""));
            Some(format!(
                "the work agent says {type_}={status} ({reason}: {message:.300})"
            ))
        })
}

fn values(entry: &Value) -> Result<FeedbackValues, String> {
    let read = |value: &Value| {
        let name = value["name"].as_str().unwrap_or_default();
        let field = &value["fieldValue"];
        let content = match field["jsonRaw"].as_str() {
            Some(json) => serde_json::from_str(json).map_err(|_| {
                format!("the feedback value {name:?} is not valid JSON, or nests too deeply")
            })?,
            None => ["string", "integer", "boolean"]
                .iter()
                .find_map(|type_| field.get(type_))
                .cloned()
                .into(),
        };
        Ok((name.to_owned(), content))
    };
    entry["statusFeedback"]["values"]
        .as_array()
        .into_iter()
        .flatten()
        .map(read)
        .collect()
}
