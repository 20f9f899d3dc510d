//! Puts one question to every shard, through both the command line and the API.

use std::thread;

use serde_json::Value;

use crate::support::{Daemon, eventually_eq, terminal::ask};

/// The gate's flags, the decision, and parts of its reasons.
pub struct Row<'a>(pub &'a str, pub &'a str, pub &'a [&'a str]);

/// Waits until each shard gives each row's answer. Until then it may say `unknown`, and no other decision.
pub fn assert_rows(shards: &[Daemon], rows: &[Row]) {
    thread::scope(|scope| {
        for (shard, row) in shards
            .iter()
            .flat_map(|shard| rows.iter().map(move |row| (shard, row)))
        {
            scope.spawn(move || {
                row.await_answer(|| from_api(shard, row.0));
                row.await_answer(|| from_command(shard, row.0));
            });
        }
    });
}

impl Row<'_> {
    fn await_answer(&self, ask: impl Fn() -> String) {
        let Self(flags, expected, parts) = *self;
        let mismatch = || {
            let answer = ask();
            let (decision, reasons) = answer.split_once(": ").unwrap();
            assert!(
                [expected, "unknown"].contains(&decision),
                "{flags} should be {expected}, and is {answer}"
            );
            let matches = decision == expected && parts.iter().all(|part| reasons.contains(part));
            (!matches)
                .then(|| format!("{flags} should be {expected} with {parts:?}, and is {answer}"))
        };
        eventually_eq(mismatch, None);
    }
}

fn from_command(shard: &Daemon, flags: &str) -> String {
    let finished = ask(shard, &format!("gate {flags}"));
    let code = match finished.stdout.split(':').next() {
        Some("go") => 0,
        Some("stop") => 1,
        Some("wait" | "unknown") => 3,
        _ => panic!("no decision: {finished:?}"),
    };
    assert_eq!(finished.code, Some(code), "{finished:?}");
    finished.stdout
}

/// The answer in the form that the command prints.
fn from_api(shard: &Daemon, flags: &str) -> String {
    let parameter = |flag: &str| {
        let (name, value) = flag.split_once('=').unwrap_or((flag, "true"));
        let mut words = name.trim_start_matches('-').split('-');
        let first = words.next().unwrap().to_owned();
        let name = words.fold(first, |name, word| {
            name + &word[..1].to_uppercase() + &word[1..]
        });
        (
            name,
            if value == "np" { "NodePool" } else { value }.to_owned(),
        )
    };
    let query =
        serde_urlencoded::to_string(flags.split(' ').map(parameter).collect::<Vec<_>>()).unwrap();
    let answer = shard.json(&format!("/api/v1/gate?{query}"));
    let reasons: Vec<_> = answer["reasons"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(Value::as_str)
        .collect();
    format!(
        "{}: {}",
        answer["decision"].as_str().unwrap(),
        reasons.join("\n  ")
    )
}
