//! A live fleet with an incident, a good release and a bad one, and what is asked of it.

use fleetwatch::sim::Simulator;
use serde_json::{Value, json};

use crate::{
    Facts,
    fleet::put,
    normalise::Period,
    probe::Probe,
    support::{Build, Daemon, Scratch, eventually_eq, objects, upgrades},
};

const STARTED: &str = "2025-01-01T01:00:00Z";
const COMPLETED: &str = "2025-01-01T01:20:00Z";

fn cluster(spoke: &str, name: &str, customer: &str) -> Value {
    let mut cluster = objects::cluster("clusters", name);
    cluster["metadata"]["labels"] = json!({"customer": customer});
    cluster["spec"]["clusterID"] = format!("id-{spoke}-{name}").into();
    cluster
}

fn upgrade(cluster: Value, version: &str, completed: Option<&str>) -> Value {
    let asked = upgrades::asked_for(cluster, &upgrades::image(version));
    let mut cluster = upgrades::accepted(asked, version, 0, completed.map(|_| 0));
    let entry = &mut cluster["status"]["version"]["history"][0];
    entry["startedTime"] = STARTED.into();
    entry["completionTime"] = completed.into();
    cluster
}

/// Every cluster of `west` is down. On `east`, two run 4.19.8, and `elm` is stuck on its way to 4.20.1.
/// Both `east` and `north` have an `oak`, and the pool `oak-old` is two minor releases behind.
fn fleet() -> Simulator {
    let simulator = Simulator::start().unwrap();
    let [east, north, west] = ["east", "north", "west"].map(|name| simulator.spoke(name));
    for name in ["ash", "oak"] {
        put(
            &east,
            upgrade(cluster("east", name, "acme"), "4.19.8", Some(COMPLETED)),
        );
    }
    put(
        &east,
        upgrade(cluster("east", "elm", "beacon"), "4.20.1", None),
    );
    put(&east, objects::pool("clusters", "oak-a", "oak"));
    let old = objects::pool("clusters", "oak-old", "oak").to_string();
    put(
        &east,
        old.replace(objects::VERSION, "4.17.3").parse().unwrap(),
    );
    for name in ["box", "fir", "larch", "oak", "pine", "teak", "yew"] {
        put(&north, cluster("north", name, "=cedar"));
    }
    for number in 0..5 {
        let name = format!("west-{number}");
        let customer = format!("customer-{number}");
        put(&west, objects::broken(cluster("west", &name, &customer)));
    }
    simulator
}

fn observe(build: &Build, ask: impl FnOnce(&mut Probe, &str)) -> Facts {
    let simulator = fleet();
    let files = Scratch::new();
    let kubeconfig = files.write("kubeconfig", simulator.kubeconfig());
    let mut run = build.command(&["run", "--spoke-kubeconfig", &kubeconfig]);
    let daemon =
        Daemon::spawn(run.args(["--spoke-capacity=8", "--spoke-label=east:ring=canary"])).ready();
    let operators = || {
        let spokes = daemon.items("/api/v1/spokes");
        let states = spokes.iter().map(|spoke| &spoke["operator"]);
        states
            .map(|operator| json!([operator["state"], operator["version"]]))
            .collect::<Vec<_>>()
    };
    eventually_eq(operators, vec![json!(["running", "simulated"]); 3]);
    let evidence = || daemon.json("/api/v1/incidents")["items"][0]["evidence"].take();
    let whole = json!({"affected": 5, "total": 5, "othersAffected": 0, "othersTotal": 10});
    eventually_eq(evidence, whole);
    let mut probe = Probe::new(build, &daemon, Period::Present);
    ask(&mut probe, &daemon.column("/api/v1/incidents", "id")[0]);
    probe.facts
}

pub fn api(build: &Build) -> Facts {
    observe(build, |probe, incident| {
        probe.get([
            "fleet",
            "fleet?labelSelector=customer%3Dacme",
            "groups?by=spokeLabel:ring,version",
            "groups?by=skew&kind=NodePool",
            "groups?by=misspelt",
            "incidents",
            "incidents?state=resolved",
            "incidents/0000000000",
            &format!("incidents/{incident}"),
            "rollouts",
            "rollouts?kind=NodePool",
            "rollouts/4.19.8?by=label:customer",
            "rollouts/4.20.1",
            "rollouts/9.9.9",
            "gate?targetVersion=4.19.8",
            "gate?targetVersion=4.19.8&minClusters=3",
            "gate?targetVersion=4.20.1",
            "gate?targetVersion=9.9.9",
            "gate",
        ]);
        let filters = [
            "where=version!%3D4.19.7",
            "where=spokeLabel:ring%3D",
            "labelSelector=customer%20in%20(acme,beacon)",
            "spoke=east&spoke=west",
            "spoke=misspelt",
            "namespace=other",
            "name=oak",
            "id=id-north-oak",
            "health=unavailable,progressing",
            "cause=EtcdAvailable&reason=EtcdWaitingForQuorum",
            "fault=true",
            "condition=Available%3DFalse",
            "version=v4.19.8",
            "targetVersion=4.20",
            "stuck=true",
            "silenced=true",
            "q=LAR",
            "text=oak%20customer%3Dacme",
            &format!("incident={incident}"),
        ];
        probe.get(filters.map(|filter| format!("groups?by=spoke&{filter}")));
    })
}

pub fn commands(build: &Build) -> Facts {
    observe(build, |probe, incident| {
        probe.run([
            "status -o json",
            "status --by label:customer --not-healthy -o json",
            "status --by misspelt",
            "inventory",
            "inventory -o json",
            "inventory --spoke north -o yaml",
            "incidents",
            "incidents --since 12h -o json",
            "incidents 0000000000",
            &format!("incidents {incident} -o json"),
            &format!("get hc --incident {incident} -o name"),
            "rollouts",
            "rollouts -o json",
            "rollouts 4.20.1 --by spoke -o json",
            "rollouts 9.9.9",
            "gate --target-version 4.19.8",
            "gate --target-version 4.19.8 --min-clusters 3",
            "gate --target-version 4.20.1 -o json",
            "gate --target-version 4.20.1 --max-failed 1",
            "gate --target-version 4.19.7 --kind np",
            "gate --target-version 9.9.9",
            "gate",
            "get hc elm -o json",
            "get hc elm ash -o json",
            "get hc elm -o name",
            "get hc/elm np/oak-a -o name",
            "get hc clusters/elm -o name",
            "get hc north/clusters/oak -o name",
            "get hostedcluster/north/clusters/oak -o name",
            "get hc id-north-oak -o name",
            "get hc oak -o name",
            "get hc oak --spoke east -o name",
            "get hc elm missing -o name",
            "get hc missing -o json",
            "get hc,np --spoke east -o name",
            "get np --hostedcluster oak -o name",
            "get np --id id-east-oak -o name",
            "get spokes east -o json",
            "get spokes -l ring=canary -o name",
            "get spokes missing",
            "get hc --not-healthy --sort-by .version -o name",
            "get hc --search FIR -L customer -o csv",
            "get np -o csv",
            "get spokes -o csv",
            "get hc --spoke east -o jsonpath={.items[*].version}",
            "get hc --spoke east -o custom-columns=NAME:.name,HEALTH:.health",
            "get hc --health misspelt",
            "get misspelt",
            "describe hc elm",
            "describe hc id-east-oak",
            "describe np/east/clusters/oak-old",
            "describe hc oak",
            "describe hc missing",
        ]);
    })
}
