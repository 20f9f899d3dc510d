//! The catalogue's table of error codes, which say what kind of fault a cause is and who can fix it.

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer, de::Error};

use super::pattern::Patterns;
use crate::model::{Condition, InternedString, Owner};

/// A row fits a condition if all that it gives match.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CodeRule {
    #[serde(deserialize_with = "label_value")]
    pub code: InternedString,
    pub owner: Option<Owner>,
    #[serde(default)]
    types: Patterns,
    #[serde(default)]
    reasons: Patterns,
    #[serde(default, deserialize_with = "regular_expressions")]
    message: Vec<Regex>,
    /// Waiting does not help, so a condition that fits gets no grace period.
    #[serde(default)]
    pub immediate: bool,
    /// The row comes from `--rules`.
    #[serde(skip)]
    pub is_custom: bool,
}

impl CodeRule {
    pub fn is_empty(&self) -> bool {
        self.types.is_empty() && self.reasons.is_empty() && self.message.is_empty()
    }

    pub fn fits(&self, condition: Condition, platform: &str) -> bool {
        (self.types.is_empty() || self.types.matches(condition.type_, platform))
            && (self.reasons.is_empty()
                || condition
                    .reasons()
                    .any(|reason| self.reasons.matches(reason, platform)))
            && self
                .message
                .iter()
                .all(|expression| expression.is_match(condition.message))
    }
}

fn label_value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<InternedString, D::Error> {
    let code = String::deserialize(deserializer)?;
    let is_word = (1..=32).contains(&code.len())
        && code
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if is_word {
        Ok(code.into())
    } else {
        Err(D::Error::custom(
            "a code is up to 32 letters, digits and dashes",
        ))
    }
}

fn regular_expressions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Regex>, D::Error> {
    #[derive(Deserialize)]
    #[serde(
        untagged,
        expecting = "expected a regular expression, or a list of them"
    )]
    enum OneOrMany {
        One(String),
        Many(Vec<String>),
    }
    let sources = match OneOrMany::deserialize(deserializer)? {
        OneOrMany::One(source) => vec![source],
        OneOrMany::Many(sources) => sources,
    };
    let compile = |source: &String| {
        RegexBuilder::new(source)
            .case_insensitive(true)
            .build()
            .map_err(D::Error::custom)
    };
    sources.iter().map(compile).collect()
}
