//! Everything that the last release promised is still there, unchanged. Additions and reworded text pass.
//!
//! Each `.txt` file here holds facts about that release, as lines of `subject | fact | fact`.
//! To record them, set `FLEETWATCH_TEST_RECORD` to the folder that `scripts/build-released` prints.

#[path = "../support/mod.rs"]
mod support;

mod answers;
mod chart;
mod facts;
mod flags;
mod fleet;
mod openapi;

use std::{env, fs, path::Path};

use facts::Facts;
use support::Build;

/// The changes that were made on purpose: a subject, the released fact, and the fact that replaces it.
const INTENDED: &[(&str, &str, &str)] = &[
    ("run --workers", "default 8", "default 64"),
    ("check --workers", "default 8", "default 64"),
    ("shards --workers", "default 8", "default 64"),
    // An explicit --retention bounds the intervals too, so the chart passes none by default.
    ("default.persistence", r#"retention="30d""#, r#"retention="""#),
    // tests/cli/history/state.rs and tests/e2e/release test the migration.
    ("user_version", "1", "2"),
    // The list gains elements, which have defaults.
    (
        "object oak $.detail.cluster",
        r#"rollout=["4.19.7",false,"2025-01-01T00:00:00Z",true]"#,
        r#"rollout=["4.19.7",false,"2025-01-01T00:00:00Z",true,"2025-01-01T00:00:00Z",null,null]"#,
    ),
    // Only a request with the new parameter `by` gets items without these.
    ("Availability", "spoke: string", "spoke?: string"),
    ("Availability", "namespace: string", "namespace?: string"),
    ("Availability", "name: string", "name?: string"),
    (
        "GET /api/v1/availability",
        "200 application/json Page_Availability",
        "200 application/json Report_Availability_AvailabilityTotals",
    ),
    // The list is sorted. It is read in any order.
    (
        "object oak $",
        r#"labels=[["subscription_id","subscription"],["resource_id","resource"]]"#,
        r#"labels=[["resource_id","resource"],["subscription_id","subscription"]]"#,
    ),
];

/// The subjects that went on purpose, each with the one that took its place.
const REPLACED: &[(&str, &str)] = &[
    // tests/cli/history/migration.rs tests that its rows are kept.
    ("table stretches", "table intervals"),
    // It has the same fields and more.
    ("Page_Availability", "Report_Availability_AvailabilityTotals"),
];

/// The subjects whose facts moved on purpose: how the subjects begin, the released ending, and the present one.
const MOVED: &[(&str, &str, &str)] = &[
    // The events of one update were in alphabetical order, and now a cause comes before its symptoms.
    (EVENT_ITEM, "0", "3"),
    (EVENT_ITEM, "3", "4"),
    (EVENT_ITEM, "4", "0"),
];
const EVENT_ITEM: &str = "events?kind=HostedCluster&change=condition,health,created,deleted $.items.";

fn moved(line: &str) -> String {
    let rename = |(start, old, new): &(&str, &str, &str)| {
        Some(format!("{start}{new} |{}", line.strip_prefix(&format!("{start}{old} |"))?))
    };
    MOVED.iter().find_map(rename).unwrap_or_else(|| line.into()) + "\n"
}

fn check(name: &str, observe: fn(&Build) -> Facts) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/{name}.txt"));
    if let Some(folder) = env::var_os("FLEETWATCH_TEST_RECORD") {
        fs::write(&path, observe(&Build::in_folder(folder.as_ref())).to_string()).unwrap();
    }
    let mut released = Facts::parse(&String::from_iter(fs::read_to_string(&path).unwrap().lines().map(moved)));
    assert!(!released.is_empty(), "{path:?} pins nothing");
    let mut current = observe(&Build::current());
    for &(subject, old, new) in INTENDED {
        if current.has(subject, new) {
            current.add(subject, old);
        }
    }
    for &(old, _) in REPLACED.iter().filter(|(_, new)| current.has_subject(new)) {
        released.remove(old);
    }
    let missing = released.missing_from(&current);
    assert!(missing.is_empty(), "tests/golden/{name}.txt has these, and this build does not:\n{}", missing.join("\n"));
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
    peer: answers::peer,
    series: answers::series,
    state: answers::state,
    rules: chart::rules,
    values: chart::values,
}
