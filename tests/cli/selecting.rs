//! Attributes, filters, groups, the formats of `get`, and the inventory.

use fleetwatch::sim::{Fault, Resource, Simulator, Target};
use serde_json::{Value, json};

use crate::support::{
    Daemon, Process, Shards, eventually, eventually_eq, objects,
    terminal::{ask, assert_fails, assert_in_order, client, rows},
};

const FLAGS: [&str; 5] = [
    "--metric-label=team=annotation:example.com/team",
    "--spoke-label=east-*:ring=main",
    "--spoke-label=east-2:ring=canary",
    "--spoke-capacity=3",
    "--stale-after=3s",
];

fn cluster(name: &str, region: &str, tier: &str) -> Value {
    let mut cluster = objects::cluster("clusters", name);
    cluster["metadata"]["labels"] = json!({"tier": tier});
    cluster["metadata"]["annotations"] = json!({"example.com/team": format!("={name}s")});
    cluster["spec"]["clusterID"] = format!("id-{name}-{region}").into();
    cluster["spec"]["platform"] =
        json!({"type": "Azure", "azure": {"location": region, "subscriptionID": "s"}});
    cluster
}

/// `oak` is down, and its pool lags. `ash` is down and silenced, and is asked to upgrade. Two spokes have an `elm`.
fn fleet() -> Simulator {
    let simulator = Simulator::start().unwrap();
    let mut ash = objects::broken(cluster("ash", "westus3", "tin"));
    ash["metadata"]["labels"]["hypershift.openshift.io/silence-cluster-alerts"] = "".into();
    ash["spec"]["release"]["image"] = "example.com/ocp-release:4.20.1-multi".into();
    for (spoke, cluster) in [
        ("east-2", objects::broken(cluster("oak", "eastus", "gold"))),
        ("east-2", cluster("elm", "eastus", "tin")),
        ("east-10", cluster("elm", "westus3", "gold")),
        ("arn:aws/west", ash),
    ] {
        simulator
            .spoke(spoke)
            .put_json(Resource::HOSTED_CLUSTERS, cluster);
    }
    let mut pool = objects::pool("clusters", "oak-a", "oak");
    pool["status"]["version"] = "4.16.2".into();
    pool["spec"]["release"]["image"] = "example.com/ocp:4.16.2".into();
    simulator
        .spoke("east-2")
        .put_json(Resource::NODE_POOLS, pool);
    simulator
}

#[test]
fn any_shard_selects_and_groups_the_whole_fleet() {
    let simulator = fleet();
    let shards = Shards::new(
        &simulator.kubeconfig(),
        &[&FLAGS[..4], &["--copies=2", "--handover=1s"]].concat(),
    );
    let daemons = [0, 1, 2].map(|index| shards.start(index, 3));
    shards.settle(&daemons, 3);
    for daemon in &daemons {
        for (query, names) in [
            (
                "hostedclusters?labelSelector=tier+in+(gold)&where=region!=eastus",
                "elm",
            ),
            (
                "hostedclusters?where=spokeLabel:ring=canary&where=health!=healthy",
                "oak",
            ),
            ("hostedclusters?spoke=east-10&spoke=arn:aws/west", "ash elm"),
            ("hostedclusters?targetVersion=v4.20", "ash"),
            (
                "hostedclusters?version=v4.19.7&cause=etcdavailable&silenced=false",
                "oak",
            ),
            (
                "hostedclusters?version=4.19&text=EtcdAvailable%3DFalse+WESTUS",
                "ash",
            ),
            (
                "nodepools?labelSelector=tier=gold&where=label:team=%3D%3Doaks&where=skew=3&where=region=EASTUS",
                "oak-a",
            ),
        ] {
            assert_eq!(
                daemon.column(&format!("/api/v1/{query}"), "name").join(" "),
                names,
                "{query}"
            );
        }
        let first = daemon.json("/api/v1/groups?by=spokeLabel:ring,label:tier&limit=3");
        let rest = daemon.items(&format!(
            "/api/v1/groups?by=spokeLabel:ring,label:tier&continue={}",
            first["continue"].as_str().unwrap()
        ));
        let line = |group: &Value| {
            format!(
                "{} {} {}",
                group["key"]["spokeLabel:ring"],
                group["key"]["label:tier"],
                group["health"]["unavailable"]
            )
        };
        let lines: Vec<_> = first["items"]
            .as_array()
            .unwrap()
            .iter()
            .chain(&rest)
            .map(line)
            .collect();
        assert_eq!(
            lines,
            [
                r#""" "tin" 1"#,
                r#""canary" "gold" 1"#,
                r#""canary" "tin" 0"#,
                r#""main" "gold" 0"#
            ]
        );

        let summary = daemon.json("/api/v1/fleet?where=region=westus3");
        assert_eq!(
            [
                &summary["hostedClusters"]["healthy"],
                &summary["silenced"]["hostedClusters"]["unavailable"]
            ],
            [1, 1]
        );
        assert_eq!(
            [
                &summary["causes"][0]["count"],
                &summary["causes"][0]["silenced"]
            ],
            [1, 1]
        );
    }
}

#[test]
fn a_misspelling_is_never_an_empty_success_and_good_news_has_no_warning() {
    let simulator = fleet();
    let daemon = Daemon::simulated(&simulator, &FLAGS).ready();
    for (line, error) in [
        ("get hc --where regoin=eastus", "there is no key \"regoin\""),
        ("status --by lable:tier", "there is no key"),
        ("get hc --where health=down", "not one of healthy"),
        ("get hc --where skew=1", "only NodePools have the key skew"),
        ("get hc -l tier=a/b", "a label's value"),
        (
            "get hc -o jsonpath={.items[*].metadata.name}",
            "Kubernetes' JSON",
        ),
    ] {
        assert_fails(ask(&daemon, line), 2, error);
    }
    for query in [
        "groups?by=regoin",
        "nodepools?where=regoin=a",
        "fleet?labelSelector=a+b",
        "hostedclusters?helth=a",
    ] {
        assert_eq!(
            daemon.get(&format!("/api/v1/{query}")).status,
            400,
            "{query}"
        );
    }
    for (line, warning) in [
        (
            "get hc --spoke east-2 --spoke esat",
            "there is no spoke \"esat\"",
        ),
        (
            "status --by region --where spoke=esat",
            "there is no spoke \"esat\"",
        ),
        (
            "get hc --version 4.91 --health unavailable",
            "no HostedCluster has version=4.91",
        ),
        (
            "get hc --cause EtcdAvailabel",
            "\"EtcdAvailabel\" is not a known type of condition",
        ),
        (
            "get hc --condition Available=Flase",
            "\"Flase\" is not a known status",
        ),
        ("get np --where code=qouta", "\"qouta\" is not a known code"),
        ("status -l teir=gold", "no object has the label teir=gold"),
        (
            "status --by label:teir",
            "none of these objects has label:teir",
        ),
        (
            "get hc --where region=eastus,westuss",
            "no HostedCluster has region=westuss",
        ),
        ("get hc --where spoke!=esat", "there is no spoke \"esat\""),
        (
            "get spokes -l ring=canery",
            "no spoke has the labels ring=canery",
        ),
        (
            "get hc -n clustres",
            "no HostedCluster has namespace=clustres",
        ),
    ] {
        assert_in_order(&ask(&daemon, line).stderr, &["warning:", warning]);
    }
    for line in [
        "get hc -l tier=gold --where region=westus3 --not-healthy",
        "get hc --cause Degraded",
        "get np --where code=quota",
    ] {
        let finished = ask(&daemon, line);
        assert!(
            finished.stdout.is_empty() && !finished.stderr.contains("warning"),
            "{finished:?}"
        );
    }

    simulator
        .spoke("east-10")
        .inject(Target::All, Fault::Status(401));
    daemon.await_lost("east-10", "auth");
    for (filter, complete) in [
        ("region=eastus", false),
        ("spokeLabel:ring=canary", true),
        ("spoke!=east-10", true),
    ] {
        assert_eq!(
            daemon.json(&format!("/api/v1/groups?where={filter}"))["complete"],
            complete,
            "{filter}"
        );
    }
}

#[test]
fn get_takes_what_a_kubectl_user_types() {
    let simulator = fleet();
    let daemon = Daemon::simulated(&simulator, &FLAGS).ready();
    let names = "hostedcluster/arn:aws/west/clusters/ash\nhostedcluster/east-2/clusters/oak\n";
    for (line, output) in [
        ("get hc --not-healthy -o name", names),
        (
            &format!("-o name get {}", names.trim().replace('\n', " ")),
            names,
        ),
        ("get hc ash id-oak-eastus -o name", names),
        (
            "get hc east-10/clusters/elm -o jsonpath={.attributes.region}",
            "westus3",
        ),
        (
            "get hc,np -l tier=gold -o jsonpath={.items[*].kind}",
            "HostedCluster HostedCluster NodePool",
        ),
        (
            "get hc --sort-by .id --no-headers -o custom-columns=N:.name,C:.cause.type",
            "ash   EtcdAvailable\nelm   <none>\nelm   <none>\noak   EtcdAvailable\n",
        ),
        (
            "get hc --cause Degraded,EtcdAvailable --reason etcdwaitingforquorum -o name",
            names,
        ),
        (
            "get hc,np --where skew=3 -o name",
            "nodepool/east-2/clusters/oak-a\n",
        ),
        (
            "get spokes -l ring -o name",
            "spoke/east-2\nspoke/east-10\n",
        ),
    ] {
        assert_eq!(ask(&daemon, line).success(), output, "{line}");
    }
    assert_eq!(
        ask(&daemon, "get hc,np -o json").json()["items"]
            .as_array()
            .unwrap()
            .len(),
        5
    );
    assert_in_order(
        &ask(&daemon, "get hc ash -o wide -L tier").success(),
        &["REGION", "TIER", "4.19.7->4.20.1", "westus3", "tin"],
    );
    let csv = ask(&daemon, "get hc,np --hostedcluster oak -o csv -L team").success();
    assert_in_order(
        &csv,
        &[
            "kind,spoke,",
            ",label:team\nHostedCluster,east-2,",
            ",'=oaks\nNodePool,",
            ",'=oaks",
        ],
    );
    assert_eq!(csv.lines().count(), 3);

    assert_fails(
        ask(&daemon, "get hc east-2/clusters/oak --spoke east-10"),
        1,
        "that matches the filters",
    );
    let partly = ask(&daemon, "get hc oak fir --no-headers");
    assert!(
        partly.code == Some(1)
            && rows(&partly.stdout).len() == 1
            && partly.stderr.contains("\"fir\""),
        "{partly:?}"
    );
    let described = ask(&daemon, "describe hc --not-healthy").success();
    assert_in_order(
        &described,
        &[
            "Name: ash",
            "region=westus3",
            "tier=tin",
            "Name: oak",
            "spokeLabel:ring=canary",
        ],
    );
    assert_in_order(
        &ask(&daemon, "describe spoke east-2").success(),
        &["Clusters: 2/3", "ring=canary"],
    );
    assert_eq!(
        ask(&daemon, "version -o json").json()["serverVersion"],
        env!("CARGO_PKG_VERSION")
    );
}

#[test]
fn watch_prints_a_change_a_recovery_and_a_deletion() {
    let simulator = fleet();
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let line = "get hc --spoke east-2 --not-healthy -w -o custom-columns=N:.name,H:.health";
    let watch = Process::spawn(&mut client(&daemon.url(""), line));
    let east = simulator.spoke("east-2");
    let mut expected = vec!["N H"];
    let mut expect = |row| {
        expected.push(row);
        eventually_eq(|| rows(&watch.stdout()), expected.clone());
    };
    expect("oak unavailable");
    east.put_json(
        Resource::HOSTED_CLUSTERS,
        objects::broken(cluster("elm", "eastus", "tin")),
    );
    expect("elm unavailable");
    east.put_json(Resource::HOSTED_CLUSTERS, cluster("oak", "eastus", "gold"));
    expect("oak healthy");
    east.delete(Resource::HOSTED_CLUSTERS, "clusters", "elm");
    expect("elm unavailable (deleted)");
    drop(daemon);
    eventually("the lost server is reported", || {
        watch.logs().contains("trying again")
    });
}

#[test]
fn status_and_inventory_say_what_runs_where_and_so_do_the_series() {
    let simulator = fleet();
    let daemon = Daemon::simulated(&simulator, &FLAGS).ready();
    let status = ask(&daemon, "status").success();
    assert_in_order(
        &status,
        &[
            "4 (2 unavailable, 2 healthy); silenced: 1 (1 unavailable)",
            "unavailable, 1 silenced",
        ],
    );
    assert_in_order(
        &ask(&daemon, "status --spoke east-10").success(),
        &["Spokes: 1 (1 live)", "HostedClusters: 1 (1 healthy)"],
    );
    assert_in_order(
        &ask(&daemon, "status --by spoke").success(),
        &["SPOKE TOTAL UNAVAILABLE", "east-2 2 1", "east-10 1 0"],
    );
    assert_in_order(
        &ask(&daemon, "status --by skew,minor").success(),
        &["3 4.16 1"],
    );
    let versions = [
        "4.20.1 0 0% 0 1 0",
        "4.19.7 4 100% 3 0 0",
        "4.16.2 0 0% 0 0 1",
    ];
    let rest = [
        "3 1 at the limit",
        "east-2 clusters oak-a 4.16.2 3",
        "east-2 2 3 67%",
        "east-10 1 3 33%",
    ];
    assert_in_order(
        &ask(&daemon, "inventory").success(),
        &[&versions[..], &rest].concat(),
    );

    assert_in_order(
        &ask(&daemon, "inventory --where skew=3").success(),
        &rest[..2],
    );

    let metrics = daemon.metrics();
    for (series, labels, value) in [
        (
            "hostedcluster_info",
            &[
                ("name", "ash"),
                ("version", "4.19.7"),
                ("target_version", "4.20.1"),
            ][..],
            1.0,
        ),
        (
            "nodepool_info",
            &[("team", "=oaks"), ("target_version", "4.16.2")],
            1.0,
        ),
        ("nodepool_version_skew", &[("name", "oak-a")], 3.0),
        ("spoke_capacity_hostedclusters", &[("spoke", "east-2")], 3.0),
    ] {
        assert_eq!(metrics.value(series, labels), Some(value), "{series}");
    }
    assert_eq!(
        metrics.value("nodepool_info", &[("subscription_id", "s")]),
        None
    );
}

#[test]
fn a_metric_label_keeps_the_name_target_version() {
    let simulator = fleet();
    let daemon =
        Daemon::simulated(&simulator, &["--metric-label=target_version=label:tier"]).ready();
    let scrape = daemon.get("/metrics").ok().text();
    let info = scrape
        .lines()
        .find(|line| line.starts_with("fleetwatch_nodepool_info"))
        .unwrap();
    assert!(
        info.matches("target_version").count() == 1 && info.contains("target_version=\"gold\""),
        "{info}"
    );
}

/// The names in a field of each page, with `limit=1`.
fn names_by_page(daemon: &Daemon, query: &str, field: &str) -> Vec<String> {
    let mut names = Vec::new();
    let mut token = String::new();
    loop {
        let page = daemon.json(&format!("/api/v1/{query}&limit=1&continue={token}"));
        let items = page[field].as_array().unwrap();
        assert!(items.len() <= 1 && page["complete"] == true, "{page}");
        names.extend(
            items
                .iter()
                .map(|item| item["name"].as_str().unwrap().to_owned()),
        );
        match page["continue"].as_str() {
            Some(next) => token = next.into(),
            None => return names,
        }
    }
}

#[test]
fn any_shard_finds_by_name_or_id_and_takes_the_inventory() {
    let simulator = fleet();
    for (name, version) in [
        ("oak-b", "4.17.1"),
        ("oak-c", "4.16.2"),
        ("oak-d", "4.18.1"),
    ] {
        let mut pool = objects::pool("clusters", name, "oak");
        pool["status"]["version"] = version.into();
        simulator
            .spoke("east-2")
            .put_json(Resource::NODE_POOLS, pool);
    }
    let flags = [&FLAGS[..4], &["--copies=2", "--handover=1s"]].concat();
    let shards = Shards::new(&simulator.kubeconfig(), &flags);
    let daemons = [0, 1, 2].map(|index| shards.start(index, 3));
    shards.settle(&daemons, 3);
    for daemon in &daemons {
        for (query, result, names) in [
            ("ref=oak", "found", "oak"),
            ("ref=arn:aws/west/clusters/ash", "found", "ash"),
            ("ref=elm", "ambiguous", "elm elm"),
            ("ref=elm&where=region=eastus", "found", "elm"),
            (
                "ref=id-oak-eastus&kind=NodePool",
                "found",
                "oak-a oak-b oak-c oak-d",
            ),
            ("ref=clusters/oak&namespace=other", "notFound", ""),
            ("ref=fir", "notFound", ""),
        ] {
            let query = format!("lookup?{query}");
            let answer = daemon.json(&format!("/api/v1/{query}"));
            assert_eq!(answer["result"], result, "{query}");
            assert_eq!(answer["warnings"], Value::Null, "{query}");
            assert_eq!(
                names_by_page(daemon, &query, "items").join(" "),
                names,
                "{query}"
            );
        }
        for (query, field, names) in [
            ("names?labelSelector=tier=tin", "items", "ash elm"),
            ("names?kind=NodePool&version=4.16", "items", "oak-a oak-c"),
            ("spokes?labelSelector=ring", "items", "east-10 east-2"),
            ("spokes?spoke=east-2&failing=false", "items", "east-2"),
            ("spokes?failing=true", "items", ""),
            ("inventory?", "nearSkewLimit", "oak-a oak-c oak-b"),
            ("inventory?version=4.17", "nearSkewLimit", "oak-b"),
        ] {
            assert_eq!(
                names_by_page(daemon, query, field).join(" "),
                names,
                "{query}"
            );
        }
        let inventory = daemon.json("/api/v1/inventory");
        assert_eq!(inventory["laggingPools"], json!({"1": 1, "2": 1, "3": 2}));
        assert_eq!(
            inventory["versions"][1],
            json!({"version": "4.19.7", "hostedClusters": 4, "spokes": 3, "incoming": 0, "nodePools": 0})
        );
        assert_eq!(ask(daemon, "inventory -o json").json(), inventory);
    }
}

#[test]
fn the_inventory_and_a_lookup_say_what_they_lack() {
    let simulator = fleet();
    let daemon = Daemon::simulated(&simulator, &FLAGS).ready();
    for query in [
        "inventory?helth=a",
        "inventory?continue=x",
        "lookup",
        "lookup?ref=",
        "lookup?ref=oak&where=skew=1",
        "names?where=skew=1",
        "spokes?stuck=true",
    ] {
        assert_eq!(
            daemon.get(&format!("/api/v1/{query}")).status,
            400,
            "{query}"
        );
    }
    for (query, warning) in [
        (
            "inventory?version=4.91",
            "no HostedCluster has version=4.91; check the spelling",
        ),
        (
            "names?version=4.91",
            "no HostedCluster has version=4.91; check the spelling",
        ),
        ("spokes?spoke=esat", "there is no spoke \"esat\""),
    ] {
        assert_eq!(
            daemon.json(&format!("/api/v1/{query}"))["warnings"],
            json!([warning])
        );
    }
    assert_fails(
        ask(&daemon, "get spoke esat"),
        1,
        "there is no spoke \"esat\"",
    );
    assert_fails(
        ask(&daemon, "get spoke east-2 -l ring=main"),
        1,
        "does not match the filters",
    );

    simulator
        .spoke("east-10")
        .inject(Target::All, Fault::Status(401));
    daemon.await_lost("east-10", "auth");
    for query in ["inventory", "names", "lookup?ref=fir"] {
        let answer = daemon.json(&format!("/api/v1/{query}"));
        assert_eq!(answer["complete"], false, "{query}");
        assert_eq!(answer["unknownSpokes"], json!(["east-10"]), "{query}");
    }
    assert_eq!(daemon.json("/api/v1/lookup?ref=fir")["result"], "unknown");
    assert_eq!(
        daemon.json("/api/v1/inventory?spoke=east-2")["complete"],
        true
    );
    assert_eq!(
        daemon.column("/api/v1/spokes?failing=true", "name"),
        ["east-10"]
    );
}
