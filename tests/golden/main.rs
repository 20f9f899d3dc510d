//! Everything that the last release promised is still there, unchanged. Additions and reworded text pass.
//!
//! Each `.txt` file here holds facts about that release, as lines of `subject | fact | fact`.
//! To record them, see docs/releasing.md.

#[path = "../support/mod.rs"]
mod support;

mod answers;
mod chart;
mod facts;
mod flags;
mod fleet;
mod night;
mod normalise;
mod openapi;
mod past;
mod probe;

use std::{fs, path::Path};

use facts::Facts;
use support::Build;

/// The changes that were made on purpose: a subject, the released fact, and the fact that replaces it.
const INTENDED: &[(&str, &str, &str)] = &[
    // They were null only from a shard of 0.1.0.
    ("Cause", "fault?: boolean or null", "fault: boolean"),
    (
        "Cause",
        "shortReason?: string or null",
        "shortReason: string",
    ),
];

fn check(name: &str, observe: fn(&Build) -> Facts) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/{name}.txt"));
    if let Some(release) = Build::to_record() {
        fs::write(&path, observe(&release).to_string()).unwrap();
    }
    let released = Facts::parse(&fs::read_to_string(&path).unwrap());
    assert!(!released.is_empty(), "{path:?} pins nothing");
    let mut current = observe(&Build::current());
    for &(subject, old, new) in INTENDED {
        if current.has(subject, new) {
            current.add(subject, old);
        }
    }
    let missing = released.missing_from(&current);
    assert!(
        missing.is_empty(),
        "tests/golden/{name}.txt has these, and this build does not:\n{}",
        missing.join("\n")
    );
}

macro_rules! golden {
    ($($name:ident: $observe:path,)*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name), $observe);
        }
    )*};
}

golden! {
    flags: flags::observe,
    openapi: openapi::observe,
    answers: answers::api,
    commands: answers::commands,
    series: answers::series,
    hashes: answers::hashes,
    night_answers: night::api,
    night_commands: night::commands,
    past_answers: past::api,
    past_commands: past::commands,
    rules: chart::rules,
    values: chart::values,
}
