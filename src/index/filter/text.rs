//! Finds a word in what an object shows.

use std::fmt::{self, Write};

use crate::{
    index::{Entry, ViewContext},
    model::{Attribute, Health},
};

/// Enough for most objects' text.
const TEXT_BYTES: usize = 1024;

/// `word` is in lower case.
pub(super) fn shows(context: ViewContext, entry: &Entry, word: &str) -> bool {
    // Otherwise `healthy` would find the cause AllNodesHealthy.
    if Health::ALL.iter().any(|health| health.as_str() == word) {
        return context.health(entry).as_str() == word;
    }
    let mut text = String::with_capacity(TEXT_BYTES);
    // Otherwise `region` would find every object that has one.
    let with_keys = word.contains('=');
    write_shown(&mut text, context, entry, with_keys).expect("writing to a String cannot fail");
    if text.is_ascii() {
        text.make_ascii_lowercase();
    } else {
        text = text.to_lowercase();
    }
    text.contains(word)
}

fn write_shown(
    out: &mut String,
    context: ViewContext,
    entry: &Entry,
    with_keys: bool,
) -> fmt::Result {
    let key = &entry.object.key;
    let cluster = entry.object.pool().map_or("", |pool| &pool.cluster);
    out.extend([&context.spoke.name, "/", &key.namespace, "/", &key.name]);
    out.extend([" ", &entry.id, " ", cluster, " "]);
    let verdict = context.current(entry).map(|entry| &entry.verdict);
    let marks = [
        (true, context.health(entry).as_str()),
        (context.stuck(entry).is_some(), "stuck"),
        (verdict.is_some_and(|verdict| verdict.paused), "paused"),
        (entry.silenced, "silenced"),
    ];
    for (is_set, mark) in marks {
        if is_set {
            out.extend([mark, " "]);
        }
    }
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
    for key in Attribute::ALL {
        if with_keys && key.is_from_status() && !key.is_from_pods() {
            write!(out, "{key}={} ", context.value(entry, &key.into()))?;
        }
    }
    for (name, value) in entry.profile.labels() {
        if with_keys {
            out.extend(["label:", name, "="]);
        }
        out.extend([value, " "]);
    }
    Ok(())
}
