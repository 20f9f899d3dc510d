//! Reports and earlier moments, from a fixture's history, so that every figure is pinned.

use crate::{
    Facts,
    normalise::Period,
    probe::Probe,
    support::{
        Build,
        fixture::{self, Reader},
    },
};

/// Around the fixture's story.
const SINCE: &str = "2027-01-02T15:25:59.24Z";
const UNTIL: &str = "2027-01-02T15:26:17.89Z";
/// In the middle of its first outages and operations.
const AT: &str = "2027-01-02T15:26:02.455Z";

fn observe(build: &Build, ask: impl FnOnce(&mut Probe)) -> Facts {
    let directory = fixture::copy(&fixture::path("state-v2/shard-0"));
    let reader = Reader::start(build, &[format!("--state-dir={}", directory.join(""))]);
    let mut probe = Probe::new(build, &reader.shards[0], Period::Past);
    ask(&mut probe);
    probe.facts
}

pub fn api(build: &Build) -> Facts {
    let reports = [
        "availability?by=label:customer&top=2&objective=99",
        "availability?spoke=east&format=csv",
        "availability?by=spoke&sortBy=coverage:desc&format=csv",
        "availability?stuck=true",
        "outages?top=2",
        "outages?by=spoke",
        "outages?spoke=east&format=csv",
        "operations?by=label:customer",
        "operations?format=csv",
        "operations?kind=NodePool&limit=1",
    ];
    let moments = [
        "fleet?spoke=east",
        "groups?by=health",
        "hostedclusters?name=oak",
        "nodepools?name=oak-a",
    ];
    observe(build, |probe| {
        probe.get(reports.map(|path| format!("{path}&since={SINCE}&until={UNTIL}")));
        probe.get(moments.map(|path| format!("{path}&at={AT}")));
        probe.get([format!("outages?since={UNTIL}&until={SINCE}")]);
    })
}

pub fn commands(build: &Build) -> Facts {
    let reports = [
        "availability",
        "availability --by label:customer --top 2 -o json",
        "availability -l customer=acme -o csv",
        "outages",
        "outages --sort-by seconds:asc --top 1 -o json",
        "outages --spoke east -o csv",
        "operations",
        "operations --kind np -o json",
        "operations --by region -o csv",
        "outages --stuck",
    ];
    let moments = [
        "status",
        "status --by spoke -o json",
        "get hc --not-healthy -o name",
        "get hc oak -o json",
        "get hc id-ash -o name",
        "get hc larch",
    ];
    observe(build, |probe| {
        probe.run(reports.map(|line| format!("report {line} --since {SINCE} --until {UNTIL}")));
        probe.run(moments.map(|line| format!("{line} --at {AT}")));
        probe.run([
            format!("report outages --since {UNTIL} --until {SINCE}"),
            "report availability --month 2026-13".into(),
            "report outages --month 2026-03 -o csv".into(),
        ]);
    })
}
