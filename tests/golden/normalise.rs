//! Replaces what differs from run to run, or is prose.

use serde_json::Value;

use crate::{Facts, fleet::LONG_AGO};

const PROSE: [&str; 6] = [
    "detail", "message", "reasons", "summary", "title", "warnings",
];
/// Measured while the test runs. A share of a very short time can be null.
const MEASURED: [&str; 12] = [
    "absentSeconds",
    "availableSeconds",
    "budgetLeft",
    "budgetLeftSeconds",
    "budgetSeconds",
    "coverage",
    "provisioningOrDeletingSeconds",
    "ratio",
    "ratioWithoutSilenced",
    "silencedSeconds",
    "unavailableSeconds",
    "unobservedSeconds",
];

/// What an answer is about.
#[derive(Clone, Copy, PartialEq)]
pub enum Period {
    /// The test's own run, so times and durations vary.
    Present,
    /// A fixture's history, so they are pinned.
    Past,
}

impl Period {
    pub fn add_json(self, facts: &mut Facts, subject: &str, mut value: Value) {
        self.normalise("", &mut value);
        facts.add_json(&format!("{subject} $"), &value);
    }

    /// Pins the position of each column and each cell's value, so a new column must come last.
    pub fn add_csv(self, facts: &mut Facts, subject: &str, text: &str) {
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        let columns = reader.headers().unwrap().clone();
        for (position, column) in columns.iter().enumerate() {
            facts.add(
                &format!("{subject} columns"),
                format!("{position}={column}"),
            );
        }
        let row = |record: csv::Result<csv::StringRecord>| {
            let record = record.unwrap();
            columns.iter().zip(&record).collect::<Value>()
        };
        self.add_json(facts, subject, reader.records().map(row).collect());
    }

    fn normalise(self, name: &str, value: &mut Value) {
        let is_present = self == Self::Present;
        match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    self.normalise(name, field);
                }
            }
            Value::Array(lines) if PROSE.contains(&name) && lines.iter().any(Value::is_string) => {
                *value = "<lines>".into();
            }
            // Its steps depend on how long ago the rollout began.
            Value::Array(steps) if name == "timeline" => {
                let fields = steps.iter().filter_map(Value::as_object).flatten();
                *value = fields.map(|(name, _)| (name, "<varies>")).collect();
            }
            Value::Array(items) => {
                for item in items {
                    self.normalise(name, item);
                }
            }
            Value::String(text) if PROSE.contains(&name) => *text = "<text>".into(),
            Value::String(token) if name == "continue" => *token = "<token>".into(),
            Value::String(text) if is_present && is_recent_time(text) => *text = "<time>".into(),
            Value::String(id) if is_present && name == "id" && is_event_id(id) => {
                *id = "<event>".into();
            }
            Value::Number(_) | Value::Null if is_present && MEASURED.contains(&name) => {
                *value = "<number>".into();
            }
            _ => {}
        }
    }
}

/// The times that the fleets' objects carry are all on the day of [`LONG_AGO`].
fn is_recent_time(text: &str) -> bool {
    text.parse::<jiff::Timestamp>().is_ok() && text[..10] != LONG_AGO[..10]
}

fn is_event_id(text: &str) -> bool {
    text.split_once('-')
        .is_some_and(|(serial, _)| serial.len() == 16)
}
