//! `status`, `get` and `events`, against a daemon on the simulator.

use std::process::Stdio;

use fleetwatch::sim::{ClusterPhase, Fault, Resource, Simulator, Spoke, Target};
use serde_json::{Value, json};

use crate::support::{
    Authority, Daemon, Mode, Process, Relay, Scratch, eventually, eventually_eq, finish, free_port,
    objects,
    terminal::{ask, assert_fails, assert_in_order, client},
};

const ODD_SPOKE: &str = "arn:aws:eks/west@1";
const HOSTILE_MESSAGE: &str = "one member left \u{1b}[2J\nName: forged";

fn put_broken(spoke: &Spoke, name: &str) {
    let mut cluster = objects::broken(objects::cluster("clusters", name));
    objects::set_condition(
        &mut cluster,
        "EtcdAvailable",
        "False",
        "EtcdWaitingForQuorum",
    )["message"] = HOSTILE_MESSAGE.into();
    spoke.put_json(Resource::HOSTED_CLUSTERS, cluster);
}

/// `oak` is broken. Both spokes have an `elm`.
fn fleet() -> Simulator {
    let simulator = Simulator::start().unwrap();
    let east = simulator.spoke("east");
    let west = simulator.spoke(ODD_SPOKE);
    put_broken(&east, "oak");
    east.put_json(
        Resource::NODE_POOLS,
        objects::pool("clusters", "oak-a", "oak"),
    );
    east.put_json(
        Resource::HOSTED_CLUSTERS,
        objects::cluster("clusters", "elm"),
    );
    west.put_json(
        Resource::HOSTED_CLUSTERS,
        objects::cluster("staging", "elm"),
    );
    simulator
}

#[test]
fn get_has_kubectls_habits_and_status_groups_causes() {
    let simulator = fleet();
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let status = ask(&daemon, "status").success();
    let causes = "1 HostedCluster EtcdAvailable EtcdWaitingForQuorum east";
    assert_in_order(
        &status,
        &[
            "Spokes: 2 (2 live)",
            "HostedClusters: 3 (1 unavailable, 2 healthy)",
            causes,
        ],
    );
    assert_eq!(
        ask(&daemon, "status -o json").json(),
        daemon.json("/api/v1/fleet")
    );
    let yaml: Value = serde_saphyr::from_str(&ask(&daemon, "get hc -o yaml").success()).unwrap();
    assert_eq!(yaml, daemon.json("/api/v1/hostedclusters"));

    for (line, names) in [
        ("get hostedclusters", &["elm", "elm", "oak"][..]),
        ("get HostedCluster -n staging", &["elm"]),
        ("get hc -n staging -A", &["elm", "elm", "oak"]),
        (
            "get hc --spoke east --health unavailable,degraded",
            &["oak"],
        ),
        (
            "get hc --cause EtcdAvailable --condition Available=False --version 4.19.7 --search OA",
            &["oak"],
        ),
        ("get hc --stuck", &[]),
        ("get np --hostedcluster oak", &["oak-a"]),
        ("get nodepools.hypershift.openshift.io", &["oak-a"]),
    ] {
        let table = ask(&daemon, line).success();
        let found: Vec<_> = table
            .lines()
            .skip(1)
            .map(|row| row.split_whitespace().nth(2).unwrap())
            .collect();
        assert_eq!(found, names, "{line}");
    }
    assert_eq!(
        ask(&daemon, &format!("get spoke/{ODD_SPOKE} -o json")).json()["name"],
        ODD_SPOKE
    );
    assert_eq!(
        ask(&daemon, "get hc elm -n staging -o json").json()["spoke"],
        ODD_SPOKE
    );

    let oak = ask(&daemon, "get hc/oak").success();
    let chain = [
        "Causes",
        "EtcdAvailable=False",
        "| Name: forged",
        "KubeAPIServerAvailable=False",
        "\nAvailable=False",
    ];
    assert_in_order(
        &oak,
        &[
            &["Health: unavailable"][..],
            &chain,
            &["Node pools", "oak-a healthy 2/2"],
        ]
        .concat(),
    );
    assert!(
        !oak.contains('\u{1b}') && !oak.contains("\nName: forged"),
        "{oak}"
    );

    assert_fails(ask(&daemon, "get hc elm"), 1, "`--spoke east -n clusters`");
    assert_fails(
        ask(&daemon, "get hc ash"),
        1,
        "there is no HostedCluster \"ash\"",
    );
    assert_fails(ask(&daemon, "get pods"), 2, "hostedclusters (hc)");
    assert_fails(ask(&daemon, "get hc/oak elm"), 2, "not both");
    assert_fails(ask(&daemon, "get hc --health ill"), 2, "unavailable");
    assert_fails(
        ask(&daemon, "get hc --condition Available"),
        2,
        "Type=Status",
    );
    assert_fails(ask(&daemon, "get spokes --stuck"), 2, "no filter");
    assert_fails(ask(&daemon, "events --since yesterday"), 2, "1h");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let piped = client(&daemon.url(""), "get hc")
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert!(
        piped.status.success() && piped.stderr.is_empty(),
        "{piped:?}"
    );
}

#[test]
fn a_lost_spoke_is_reported_by_every_command() {
    let simulator = fleet();
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "3s"]).ready();
    simulator
        .spoke("east")
        .inject(Target::All, Fault::Status(401));
    daemon.await_lost("east", "auth");
    for line in [
        "status",
        "get hc",
        "get hc --health unavailable",
        "get np -o json",
        "get hc oak",
        "events",
    ] {
        let finished = ask(&daemon, line);
        assert_in_order(
            &finished.stderr,
            &["partial answer: no current data for spoke", "east"],
        );
        finished.success();
    }
    assert_in_order(
        &ask(&daemon, "status").stdout,
        &["1 lost", "unknown", "Partial answer", "east lost", "auth:"],
    );
    assert_in_order(
        &ask(&daemon, "get hc").stdout,
        &["oak unknown,stale", "was unavailable"],
    );
    assert_in_order(
        &ask(&daemon, "get hc oak").stdout,
        &["Stale:", "not current", "EtcdAvailable=False"],
    );
    assert_fails(ask(&daemon, "get hc ash"), 1, "may exist");
}

#[test]
fn every_page_is_followed_and_a_control_plane_is_described() {
    let simulator = Simulator::start().unwrap();
    let spoke = simulator.populate(1, 1, 1).remove(0);
    let mut cluster = spoke.clusters().remove(0);
    cluster.enter(
        ClusterPhase::ApiServerDown,
        jiff::Timestamp::now().as_second(),
    );
    spoke.put_cluster(cluster.clone());
    for index in 0..10_001 {
        let metadata = json!({"namespace": "many", "name": format!("p{index}")});
        spoke.put_json(
            Resource::NODE_POOLS,
            json!({"metadata": metadata, "spec": {"clusterName": "oak"}}),
        );
    }
    let daemon = Daemon::simulated(&simulator, &["--control-planes"]).ready();
    daemon.await_live(spoke.name());
    assert_eq!(
        ask(&daemon, "get np -n many").success().lines().count(),
        1 + 10_001
    );

    let describe = || ask(&daemon, &format!("get hc {}", cluster.name())).success();
    eventually("the control plane is read", || {
        describe().contains("Control plane:")
    });
    assert_in_order(
        &describe(),
        &[
            "Deployment/kube-apiserver",
            "unavailable",
            "Pod/kube-apiserver",
            "was OOM-killed",
        ],
    );
}

#[test]
fn follow_prints_each_event_once_across_a_broken_connection() {
    let simulator = fleet();
    let east = simulator.spoke("east");
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let mut relay = Relay::to(daemon.address.port());
    let server = format!("http://127.0.0.1:{}", relay.port);
    let follow = |line| Process::spawn(&mut client(&server, line));
    let json = follow("events -f --change health --name elm -o json");
    let table = follow("events --follow --kind hc");
    let healths = || {
        let events = json
            .stdout()
            .lines()
            .flat_map(serde_json::from_str)
            .collect::<Vec<Value>>();
        events
            .iter()
            .map(|event| event["to"].clone())
            .collect::<Vec<_>>()
    };
    put_broken(&east, "elm");
    eventually_eq(healths, ["unavailable"]);
    eventually("the table has it", || {
        table.stdout().contains("health healthy->unavailable")
    });

    relay.set(Mode::Refuse);
    eventually("the break is reported", || {
        json.logs().contains("lost the stream")
    });
    east.put_json(
        Resource::HOSTED_CLUSTERS,
        objects::cluster("clusters", "elm"),
    );
    daemon.await_health("east/clusters/elm", "healthy");
    relay.set(Mode::Pass);
    eventually_eq(healths, ["unavailable", "healthy"]);
    assert!(json.logs().contains("following again"));

    let listed = ask(
        &daemon,
        "events --since 1h --type EtcdAvailable --change condition --name elm",
    )
    .success();
    assert_in_order(
        &listed,
        &[
            "east hc clusters/elm EtcdAvailable True->False",
            "one member",
            "False->True",
        ],
    );
    assert!(listed.lines().count() == 3 && !(listed + &table.stdout()).contains('\u{1b}'));
}

#[test]
fn a_protected_server_needs_a_token_and_a_ca_and_the_error_names_the_missing_flag() {
    let simulator = fleet();
    let files = Scratch::new();
    let authority = Authority::new();
    let identity = authority.issue("fleetwatch");
    let certificate = files.write("crt", identity.certificate);
    let key = files.write("key", identity.key);
    let ca = files.write("ca", authority.pem());
    let token = files.write("token", "sesame\n");
    let flags = [
        "--auth",
        "token",
        "--auth-token-file",
        &token,
        "--tls-cert",
        &certificate,
        "--tls-key",
        &key,
    ];
    let mut daemon = Daemon::simulated(&simulator, &flags);
    daemon.scheme = "https";

    let stranger = files.write("other", Authority::new().pem());
    assert_fails(
        ask(
            &daemon,
            &format!("status --certificate-authority {stranger}"),
        ),
        1,
        "cannot trust",
    );
    for command in ["status", "events --follow"] {
        assert_fails(
            ask(&daemon, &format!("{command} --certificate-authority {ca}")),
            1,
            "--token-file",
        );
    }
    let spokes = ask(
        &daemon,
        &format!("get spokes --certificate-authority {ca} --token-file {token}"),
    )
    .success();
    assert_in_order(&spokes, &["SPOKE STATE", ODD_SPOKE, "east"]);

    let nobody = format!("127.0.0.1:{}", free_port());
    assert_fails(
        finish(&mut client(&nobody, "status"), ""),
        1,
        &format!("cannot reach http://{nobody}"),
    );
    let careless = finish(
        &mut client(&format!("http://me:sesame@{nobody}"), "status"),
        "",
    );
    assert!(!careless.stderr.contains("sesame"));
    assert_fails(careless, 2, "--token-file");
}

#[test]
fn colour_follows_the_environment_and_a_proxy_does_not() {
    let simulator = fleet();
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let get = |variables: &[(&str, &str)]| {
        finish(
            client(&daemon.url(""), "get hc --spoke east").envs(variables.iter().copied()),
            "",
        )
        .success()
    };
    let coloured = get(&[("CLICOLOR_FORCE", "1")]);
    assert!(
        coloured.contains("\u{1b}[31munavailable\u{1b}[0m   "),
        "{coloured}"
    );
    assert!(
        coloured.contains("\u{1b}[32mhealthy\u{1b}[0m       "),
        "{coloured}"
    );
    assert!(!get(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).contains('\u{1b}'));

    let proxy = Relay::to(daemon.address.port());
    get(&[("http_proxy", &format!("http://127.0.0.1:{}", proxy.port))]);
    assert_eq!(proxy.accepted(), 0);
}
