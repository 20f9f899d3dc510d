//! What a work's status says of each HostedCluster and NodePool, through any works in between.

use serde_json::{Map, Value};

use super::{HYPERSHIFT, ObjectId, WORK};
use crate::{
    limits,
    model::{Key, Time},
};

pub const NO_FEEDBACK: &str = "it has no status feedback; check the work's feedbackRules, and the work agent";

pub type Values = Map<String, Value>;

pub struct FeedbackEntry {
    pub id: ObjectId,
    /// Only from Maestro's harness, which names its entries after the work: this is what finds their manifests.
    pub ordinal: Option<u64>,
    pub applied: Option<Time>,
    /// Or why they cannot be believed.
    pub values: Result<Values, String>,
}

#[derive(Default)]
pub struct FeedbackEntries {
    pub found: Vec<FeedbackEntry>,
    /// Why there may be more.
    pub trouble: Option<String>,
}

/// What holds for every entry of one work.
#[derive(Clone, Copy, Default)]
struct Level<'a> {
    depth: usize,
    doubt: Option<&'a String>,
    from_harness: bool,
}

impl FeedbackEntries {
    pub fn read(status: &str) -> Self {
        let mut entries = Self::default();
        match serde_json::from_str::<Value>(status) {
            Ok(status) if status["resourceStatus"]["manifests"].is_null() => entries.note(NO_FEEDBACK.into()),
            Ok(status) => entries.collect(&status["resourceStatus"]["manifests"], Level::default()),
            Err(_) => entries.note("the work's status nests too deeply to be read".into()),
        }
        entries
    }

    fn collect(&mut self, list: &Value, level: Level) {
        if !list.is_array() && !list.is_null() {
            self.note("the `manifests` in the work's status are not a list".into());
        }
        for entry in list.as_array().into_iter().flatten() {
            let meta = |field| entry["resourceMeta"][field].as_str().unwrap_or_default();
            let doubt = level.doubt.cloned().or_else(|| doubt(entry));
            if meta("kind") == WORK {
                self.descend(entry, Level { depth: level.depth + 1, doubt: doubt.as_ref(), ..level });
            } else if let (Ok(kind), HYPERSHIFT | "") = (meta("kind").parse(), meta("group")) {
                let applied = condition(entry, "Applied").and_then(|applied| applied["lastTransitionTime"].as_str());
                self.found.push(FeedbackEntry {
                    id: (kind, Key { namespace: meta("namespace").into(), name: meta("name").into() }),
                    ordinal: entry["resourceMeta"]["ordinal"].as_u64().filter(|_| level.from_harness),
                    applied: applied.and_then(Time::parse),
                    values: doubt.map_or_else(|| values(entry), Err),
                });
            }
        }
    }

    fn descend(&mut self, entry: &Value, level: Level) {
        if level.depth > limits::WORK_DEPTH {
            return self.note(format!("its works nest deeper than the limit of {}", limits::WORK_DEPTH));
        }
        if let Some(doubt) = level.doubt {
            self.note(doubt.clone());
        }
        let status = match values(entry) {
            Ok(mut values) => values.remove("status").unwrap_or_default(),
            Err(why) => return self.note(why),
        };
        match (status.pointer("/resourceStatus/manifests"), status.get("manifests")) {
            (Some(list), _) => self.collect(list, level),
            (None, Some(list)) => self.collect(list, Level { from_harness: true, ..level }),
            (None, None) => self.note(NO_FEEDBACK.into()),
        }
    }

    /// Keeps the first reason that says something: a work that needs no feedback often travels with one that does.
    fn note(&mut self, why: String) {
        if self.trouble.as_deref().is_none_or(|first| first == NO_FEEDBACK) {
            self.trouble = Some(why);
        }
    }
}

fn condition<'a>(entry: &'a Value, type_: &str) -> Option<&'a Value> {
    entry["conditions"].as_array()?.iter().find(|condition| condition["type"] == type_)
}

/// The agent leaves the old values in place when it cannot read the object, and says Unknown or False here.
fn doubt(entry: &Value) -> Option<String> {
    ["Available", "StatusFeedbackSynced"].into_iter().find_map(|type_| {
        let bad = condition(entry, type_).filter(|condition| condition["status"] != "True")?;
        let [status, reason, message] = ["status", "reason", "message"].map(|field| bad[field].as_str().unwrap_or(""));
        Some(format!("the work agent says {type_}={status} ({reason}: {message:.300})"))
    })
}

fn values(entry: &Value) -> Result<Values, String> {
    let read = |value: &Value| {
        let (name, field) = (value["name"].as_str().unwrap_or_default(), &value["fieldValue"]);
        let content = match field["jsonRaw"].as_str() {
            Some(json) => serde_json::from_str(json)
                .map_err(|_| format!("the feedback value {name:?} is not valid JSON, or nests too deeply"))?,
            None => ["string", "integer", "boolean"].iter().find_map(|type_| field.get(type_)).cloned().into(),
        };
        Ok((name.to_owned(), content))
    };
    entry["statusFeedback"]["values"].as_array().into_iter().flatten().map(read).collect()
}
