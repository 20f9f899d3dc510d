//! What a daemon that watches the fixed fleet answers, exports and saves.

use crate::{
    Facts,
    fleet::Fleet,
    normalise::Period,
    probe::Probe,
    support::{Build, eventually, free_ports},
};

pub fn api(build: &Build) -> Facts {
    let fleet = Fleet::start(build, &[]);
    let mut probe = Probe::new(build, &fleet.daemon, Period::Present);
    for path in ["/", "/healthz", "/readyz", "/metrics", "/api/openapi.json"] {
        let reply = fleet.daemon.get(path);
        let fact = format!("{} {}", reply.status, reply.header("content-type"));
        probe.facts.add(path, fact);
    }
    probe.get([
        "fleet",
        "spokes",
        "spokes/east",
        "spokes/north",
        "groups?by=spoke,health",
        "hostedclusters?limit=2",
        "hostedclusters?limit=many",
        "hostedclusters?misspelt=1",
        "hostedclusters/east/clusters/oak",
        "hostedclusters/east/clusters/ash",
        "hostedclusters/west/clusters/fir",
        "hostedclusters/west/clusters/ash",
        "nodepools?stuck=true",
        "nodepools/east/clusters/oak-a",
        "events?kind=HostedCluster&change=condition,health,created,deleted",
        "events?spoke=west&change=spoke&order=newest&limit=1",
        "events?spoke=east&change=gap",
        "availability?name=oak&window=1h",
        "gate?targetVersion=4.19.7",
    ]);
    probe.facts
}

/// The aliases that help does not list, the JSON that is not the API's, and exit codes while a spoke is lost.
pub fn commands(build: &Build) -> Facts {
    let fleet = Fleet::start(build, &[]);
    let mut probe = Probe::new(build, &fleet.daemon, Period::Present)
        .with_kubeconfig(fleet.files.join("kubeconfig"));
    let aliases = [
        "hostedcluster",
        "hc",
        "hcs",
        "nodepool",
        "np",
        "nps",
        "spoke",
    ];
    probe.run(aliases.map(|alias| format!("get {alias}")));
    probe.run([
        "get hc/oak",
        "get hc/ash",
        "get hc/fir",
        "get hc -o wide",
        "describe hc oak",
        "events --kind hc",
        "events --kind np",
        "events --hostedcluster ash --change deleted -o json",
        "events --since 1h --until 2h",
        "status",
        "inventory -o json",
        "gate --target-version 4.19.7",
        "check -o json",
        "shards --totals 5 --copies 2 -o json",
        "explain - -o json",
    ]);
    probe.facts
}

pub fn series(build: &Build) -> Facts {
    let peers = format!("--peer-url=http://127.0.0.1:{}", free_ports());
    let fleet = Fleet::start(build, &["--totals=2", "--copies=2", &peers]);
    let mut facts = Facts::default();
    eventually("it exports both spokes", || {
        fleet.daemon.metrics().select("spoke_up", &[]).len() == 2
    });
    let scrape = fleet.daemon.get("/metrics").text();
    let families = scrape
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    for (name, type_) in families {
        facts.add(name, type_);
    }
    for sample in fleet.daemon.metrics().0 {
        if sample.labels.is_empty() {
            facts.add(&sample.name, "no labels");
        }
        for (label, value) in sample.labels {
            let fact = if ["le", "stage"].contains(&&*label) {
                format!("{label}={value}")
            } else {
                label
            };
            facts.add(&sample.name, fact);
        }
    }
    facts
}

/// Copies match their events by these hashes. If one changed, an event that two releases both recorded would show twice.
pub fn hashes(build: &Build) -> Facts {
    let mut fleet = Fleet::start(build, &[]);
    let database = fleet.database();
    let query = "SELECT concat_ws(' ', name, change, type), json_array(subject, outcome, identity)
        FROM events WHERE name IS NOT NULL";
    let mut statement = database.prepare(query).unwrap();
    let rows = statement.query_map([], |row| <(String, String)>::try_from(row));
    let mut facts = Facts::default();
    for row in rows.unwrap() {
        let (event, hashes) = row.unwrap();
        facts.add(&event, hashes);
    }
    facts
}
