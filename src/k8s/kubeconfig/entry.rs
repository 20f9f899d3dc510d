//! One named cluster, user or context, decoded as leniently as Go decodes it.

use std::{collections::HashSet, path::PathBuf};

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

/// The only extension that a client reads.
const EXEC_EXTENSION: &str = "client.authentication.k8s.io/exec";

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Context {
    pub cluster: String,
    pub user: String,
}

pub struct Entry<T> {
    pub name: String,
    /// The error names the entry and the field.
    pub decoded: Result<T, String>,
    /// Whether it has more than a name.
    pub has_body: bool,
    pub file: Option<PathBuf>,
    pub warnings: Vec<String>,
}

impl<T: Clone> Entry<T> {
    pub fn value(&self) -> Result<T> {
        self.decoded.clone().map_err(|error| anyhow!(error))
    }
}

pub fn find<'a, T>(entries: &'a [Entry<T>], name: &str) -> Option<&'a Entry<T>> {
    entries.iter().find(|entry| entry.name == name)
}

/// Adds the entries whose names are new.
pub fn merge<T>(entries: &mut Vec<Entry<T>>, later: Vec<Entry<T>>) {
    let mut names: HashSet<_> = entries.iter().map(|entry| entry.name.clone()).collect();
    entries.extend(
        later
            .into_iter()
            .filter(|entry| names.insert(entry.name.clone())),
    );
}

/// The entries of `clusters`, `users` or `contexts`. `kind` is the singular, and `warnings` are those of the document.
pub fn list<T: DeserializeOwned>(
    document: &Value,
    kind: &str,
    warnings: &[String],
) -> Result<Vec<Entry<T>>> {
    let items = match &document[format!("{kind}s")] {
        Value::Null => return Ok(Vec::new()),
        Value::Array(items) => items,
        _ => bail!("{kind}s is not a list"),
    };
    let mut entries: Vec<Entry<T>> = Vec::new();
    for item in items.iter().filter(|item| !item.is_null()) {
        let entry = Entry {
            warnings: warnings.to_vec(),
            ..decode(item, kind)
        };
        match entries.iter_mut().find(|first| first.name == entry.name) {
            Some(first) => first.warnings.push(format!(
                "two {kind}s have the same name, which kubectl refuses; the first is used, so rename or remove the other"
            )),
            None => entries.push(entry),
        }
    }
    Ok(entries)
}

fn decode<T: DeserializeOwned>(item: &Value, kind: &str) -> Entry<T> {
    let name = &item["name"];
    let body = &item[kind];
    let name = match name {
        Value::String(name) => name.clone(),
        Value::Number(_) | Value::Bool(_) => name.to_string(),
        _ => String::new(),
    };
    // serde's own message may quote the value.
    let decoded = serde_path_to_error::deserialize(normalize(body)).map_err(|error| {
        let field = if error.path().iter().len() == 0 {
            kind.into()
        } else {
            error.path().to_string()
        };
        format!(
            "`{field}` of the {kind} {name:?} has the wrong type or value; if it is text, quote it"
        )
    });
    Entry {
        name,
        decoded,
        has_body: !body.is_null(),
        file: None,
        warnings: Vec::new(),
    }
}

/// Rewrites what Go takes and kube's types do not.
fn normalize(body: &Value) -> Value {
    let mut normalized = if body.is_null() {
        json!({})
    } else {
        without_zero_values(body)
    };
    let Some(fields) = normalized.as_object_mut() else {
        return normalized;
    };
    // An extension is the plugin's own data, and is passed on unchanged.
    let extensions = body["extensions"].as_array().into_iter().flatten();
    let mut for_plugin =
        extensions.filter(|entry| entry["name"] == EXEC_EXTENSION && !entry["extension"].is_null());
    match for_plugin.next() {
        Some(extension) => fields.insert("extensions".into(), json!([extension])),
        None => fields.remove("extensions"),
    };
    if let Some(Value::Object(provider)) = fields.get_mut("auth-provider") {
        provider.entry("name").or_insert("".into());
    }
    if let Some(Value::Array(variables)) = normalized.pointer_mut("/exec/env") {
        for variable in variables {
            let field = |key| variable.get(key).cloned().unwrap_or("".into());
            *variable = json!({"name": field("name"), "value": field("value")});
        }
    }
    for pointer in [
        "/insecure-skip-tls-verify",
        "/disable-compression",
        "/exec/provideClusterInfo",
    ] {
        if let Some(value) = normalized.pointer_mut(pointer)
            && let Some(boolean) = value.as_str().and_then(yaml_1_1_boolean)
        {
            *value = boolean.into();
        }
    }
    normalized
}

/// To Go, a field that is null or empty is the same as one that is missing, and a null in a list of text is empty text.
fn without_zero_values(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields
                .iter()
                .filter(|(_, value)| !value.is_null() && *value != "");
            set.map(|(key, value)| (key.clone(), without_zero_values(value)))
                .collect::<Map<_, _>>()
                .into()
        }
        Value::Array(items) => items.iter().map(without_zero_values).collect(),
        Value::Null => "".into(),
        other => other.clone(),
    }
}

/// The words that are booleans to kubectl's parser, and text to ours.
fn yaml_1_1_boolean(word: &str) -> Option<bool> {
    match word {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "True" | "TRUE" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
