//! Finds words in what an object shows. The web page's search has the same rules, for the clusters that it holds.

use std::fmt::Write;

use super::{Entry, ViewContext};
use crate::model::{Attribute, Health};

pub(super) struct TextSearch {
    /// In lower case.
    words: Vec<String>,
    /// The text of the last object. It is kept for its allocation.
    shown: String,
}

impl TextSearch {
    pub fn new(text: &str) -> Self {
        Self {
            words: text
                .split_whitespace()
                .filter(|word| *word != "→")
                .map(str::to_ascii_lowercase)
                .collect(),
            shown: String::new(),
        }
    }

    pub fn matches(&mut self, context: ViewContext, entry: &Entry) -> bool {
        let Self { words, shown } = self;
        words.iter().all(|word| match word.parse::<Health>() {
            // Otherwise `healthy` would find the cause AllNodesHealthy.
            Ok(health) => context.health(entry) == health,
            Err(_) => {
                shown.clear();
                // Otherwise `region` would find every object that has one.
                let _ = write_shown(shown, context, entry, word.contains('='));
                shown.make_ascii_lowercase();
                shown.contains(word.as_str())
            }
        })
    }
}

fn write_shown(
    out: &mut String,
    context: ViewContext,
    entry: &Entry,
    with_keys: bool,
) -> std::fmt::Result {
    let key = &entry.object.key;
    let cluster = entry.object.pool().map_or("", |pool| &pool.cluster);
    out.extend([
        &context.spoke.name,
        "/",
        &key.namespace,
        "/",
        &key.name,
        " ",
        &entry.id,
        " ",
        cluster,
        " ",
    ]);
    let verdict = context.current(entry).map(|entry| &entry.verdict);
    let marks = [
        (true, context.health(entry).as_str()),
        (context.stuck(entry).is_some(), "stuck"),
        (verdict.is_some_and(|verdict| verdict.paused), "paused"),
        (entry.silenced, "silenced"),
    ];
    out.extend(
        marks
            .into_iter()
            .filter(|(is_set, _)| *is_set)
            .flat_map(|(_, mark)| [mark, " "]),
    );
    if let Some(cause) = verdict.and_then(|verdict| Some(&verdict.cause.as_ref()?.cause)) {
        let code = cause.code.as_deref().unwrap_or_default();
        let owner = cause.owner.map_or("", |owner| owner.as_str());
        write!(
            out,
            "{}={} {} {} {code} {owner} ",
            cause.type_, cause.status, cause.reason, cause.message
        )?;
    }
    for (key, value) in context.attributes(entry) {
        match value {
            _ if with_keys => write!(out, "{key}={value} ")?,
            "true" | "false" => {}
            _ => out.extend([value, " "]),
        }
    }
    for key in Attribute::ALL
        .into_iter()
        .filter(|key| with_keys && key.is_from_status() && !key.is_from_pods())
    {
        write!(out, "{key}={} ", context.value(entry, &key.into()))?;
    }
    for (name, value) in entry.profile.labels() {
        out.extend(if with_keys {
            ["label:", name, "=", value, " "]
        } else {
            ["", "", "", value, " "]
        });
    }
    Ok(())
}
