//! The parameters of a list or a watch.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

use crate::sim::{Target, objects::SimObject, store::NamespacedName};

#[derive(Default)]
pub struct ListOptions {
    watch: bool,
    namespace: Option<String>,
    labels: Vec<Requirement>,
    fields: Vec<Requirement>,
    pub limit: Option<usize>,
    pub resume: Option<Continue>,
    /// `None` if any resourceVersion is acceptable.
    pub version: Option<u64>,
    pub timeout_seconds: Option<u64>,
}

impl ListOptions {
    pub fn parse(query: &str, namespace: Option<&str>) -> Result<Self, String> {
        let pairs: Vec<(String, String)> =
            serde_urlencoded::from_str(query).map_err(|error| error.to_string())?;
        let mut query = Self {
            namespace: namespace.map(str::to_owned),
            ..Self::default()
        };
        for (key, value) in pairs.iter().filter(|(_, value)| !value.is_empty()) {
            (query.set(key, value)).ok_or_else(|| format!("cannot use {value:?} as {key}"))?;
        }
        Ok(query)
    }

    fn set(&mut self, key: &str, value: &str) -> Option<()> {
        match key {
            "watch" => self.watch = matches!(value, "true" | "1"),
            "limit" => self.limit = Some(value.parse().ok()?).filter(|&n| n > 0),
            "continue" => self.resume = Some(Continue::decode(value)?),
            "resourceVersion" => self.version = Some(value.parse().ok()?).filter(|&n| n > 0),
            "timeoutSeconds" => self.timeout_seconds = Some(value.parse().ok()?).filter(|&n| n > 0),
            "labelSelector" => self.labels = Requirement::parse_all(value)?,
            "fieldSelector" => self.fields = Requirement::parse_all(value)?,
            _ => {}
        }
        let known =
            |field: &Requirement| matches!(&*field.key, "metadata.name" | "metadata.namespace");
        self.fields.iter().all(known).then_some(())
    }

    pub fn target(&self) -> Target {
        match (self.watch, &self.resume) {
            (true, _) => Target::Watch,
            (false, Some(_)) => Target::Continue,
            (false, None) => Target::List,
        }
    }

    /// Whether the field selector admits this name.
    pub fn admits_name(&self, name: &str) -> bool {
        self.fields
            .iter()
            .all(|field| field.key != "metadata.name" || field.admits(Some(name)))
    }

    pub fn selects(&self, (namespace, name): &NamespacedName, object: &SimObject) -> bool {
        let field = |key: &str| {
            if key == "metadata.name" {
                name
            } else {
                namespace
            }
        };
        self.namespace.as_deref().is_none_or(|n| n == &**namespace)
            && self.labels.iter().all(|r| r.admits(object.label(&r.key)))
            && self.fields.iter().all(|r| r.admits(Some(field(&r.key))))
    }
}

/// One of `key`, `!key`, `key=value` and `key!=value`.
struct Requirement {
    key: String,
    value: Option<String>,
    negated: bool,
}

impl Requirement {
    fn parse_all(selector: &str) -> Option<Vec<Self>> {
        selector.split(',').map(Self::parse).collect()
    }

    fn parse(term: &str) -> Option<Self> {
        let (key, value) = match term.split_once('=') {
            Some((key, value)) => (key, Some(value.trim_start_matches('=').trim().to_owned())),
            None => (term, None),
        };
        (!term.contains(['(', ')'])).then(|| Self {
            key: key.trim_matches(['!', ' ']).to_owned(),
            negated: key.contains('!'),
            value,
        })
    }

    fn admits(&self, found: Option<&str>) -> bool {
        let holds = found.is_some_and(|found| self.value.as_deref().is_none_or(|v| v == found));
        holds != self.negated
    }
}

/// Where the next page starts, and the version that all pages are read at.
#[derive(Deserialize, Serialize)]
pub struct Continue {
    pub version: u64,
    pub after: NamespacedName,
}

impl Continue {
    pub fn encode(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(self).to_string())
    }

    fn decode(token: &str) -> Option<Self> {
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()
    }
}
