//! Runs the script of `docs/pipelines.md`, and makes the request of its AnalysisTemplate.

use std::{env, path::Path, process::Command};

use jsonpath_rust::JsonPath;
use serde_json::{Value, json};

use crate::support::{
    ApiServer, Daemon, Http, Mode, NamespaceSpokes, Process, Scratch, eventually_eq,
    eventually_some, finish,
    objects::cluster,
    terminal::assert_in_order,
    tool,
    upgrades::{accepted, degraded, image},
};

const PAGE: &str = include_str!("../../../docs/pipelines.md");
const TOKEN: &str = "gate-token";
const GOOD: &str = "4.19.8";
const BAD: &str = "4.19.9";
/// The spoke, name and wave of each cluster.
const CLUSTERS: [[&str; 3]; 4] = [
    ["east", "ash", "1"],
    ["east", "elm", "2"],
    ["west", "oak", "2"],
    ["west", "yew", "3"],
];

/// The first code block in this language.
fn block(language: &str) -> &'static str {
    PAGE.split_once(&format!("```{language}\n"))
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0
}

#[test]
fn the_documented_pipeline_finishes_a_good_release_and_stops_a_bad_one() {
    let server = ApiServer::start();
    let files = Scratch::new();
    for [spoke, name, wave] in CLUSTERS {
        let mut cluster = cluster(spoke, name);
        cluster["metadata"]["labels"] = json!({"wave": wave});
        server.apply(&cluster);
    }
    let mut spokes = NamespaceSpokes::start(&server, &["east", "west"]);
    let script = files.write("upgrade.sh", block("sh"));
    let token = files.write("token", TOKEN);
    finish(tool("shellcheck").arg(&script), "").success();
    let flags = [
        "--stale-after=10m",
        "--auth=token",
        "--auth-token-file",
        &token,
    ];
    let mut daemon = Daemon::watching(&spokes.kubeconfig(), &flags).ready();
    daemon.http = Http::new().bearer(TOKEN);
    let kubeconfig = files.write("kubeconfig", spokes.direct_kubeconfig());
    let run = |version: &str| {
        let kubectl = tool("kubectl");
        let programs = [
            Path::new(env!("CARGO_BIN_EXE_fleetwatch")),
            Path::new(kubectl.get_program()),
        ];
        let mut command = Command::new("/bin/sh");
        command
            .args([&script, version, &image(version), "east", "west"])
            .env_clear();
        command.env(
            "PATH",
            env::join_paths(programs.map(|program| program.parent().unwrap())).unwrap(),
        );
        command
            .env("HOME", files.path())
            .env("KUBECONFIG", &kubeconfig);
        Process::spawn(
            command
                .env("FLEETWATCH_SERVER", daemon.url(""))
                .env("FLEETWATCH_TOKEN_FILE", &token),
        )
    };

    // The daemon does not see that the second wave has reached `west`, and all that it sees is done.
    daemon.await_live("west");
    spokes.set("west", Mode::Stall);
    let mut good = run(GOOD);
    good.wait_for("it waits for the whole wave", |pipeline| {
        operate(&server);
        pipeline
            .logs()
            .contains("2 of 2 done: only 2 clusters targeted, and the minimum is 3")
            .then_some(())
    });
    assert_eq!(with_release(&server, GOOD), ["ash", "elm", "oak"]);
    spokes.set("west", Mode::Pass);
    assert_eq!(
        operate_until_it_ends(&server, &mut good),
        Some(0),
        "{}",
        good.stdout()
    );
    assert_in_order(&good.stdout(), &["go: 1 of 1", "go: 3 of 3", "go: 4 of 4"]);
    eventually_eq(|| measure(&daemon, GOOD, 4), "go");
    eventually_eq(|| measure(&daemon, GOOD, 5), "wait");

    let mut bad = run(BAD);
    assert_eq!(
        operate_until_it_ends(&server, &mut bad),
        Some(1),
        "{}",
        bad.stdout()
    );
    assert_in_order(
        &bad.stdout(),
        &["stop: 1 of 1", "east/east/ash is degraded"],
    );
    assert_eq!(with_release(&server, BAD), ["ash"]);
    eventually_eq(|| measure(&daemon, BAD, 1), "stop");
}

fn clusters(server: &ApiServer) -> Vec<Value> {
    let mut list = server
        .get("/apis/hypershift.openshift.io/v1beta1/hostedclusters")
        .ok()
        .json();
    serde_json::from_value(list["items"].take()).unwrap()
}

fn with_release(server: &ApiServer, version: &str) -> Vec<Value> {
    let asked = clusters(server)
        .into_iter()
        .filter(|cluster| cluster["spec"]["release"]["image"] == image(version));
    asked
        .map(|mut cluster| cluster["metadata"]["name"].take())
        .collect()
}

/// Stands in for HyperShift. It dates each upgrade back, so that the script's own soak is over.
fn operate(server: &ApiServer) {
    for cluster in clusters(server) {
        match &cluster["spec"]["release"]["image"] {
            wanted if *wanted == cluster["status"]["version"]["desired"]["image"] => continue,
            wanted if *wanted == image(GOOD) => {
                server.set_status(&accepted(cluster, GOOD, 180, Some(160)))
            }
            _ => server.set_status(&degraded(accepted(cluster, BAD, 80, Some(60)), 45)),
        };
    }
}

fn operate_until_it_ends(server: &ApiServer, script: &mut Process) -> Option<i32> {
    eventually_some("the script ends", || {
        operate(server);
        (!script.is_running()).then(|| script.wait().code())
    })
}

/// The `result` of one measurement by the template.
fn measure(daemon: &Daemon, version: &str, clusters: u32) -> Value {
    let template: Value = serde_saphyr::from_str(block("yaml")).unwrap();
    let server = daemon.url("");
    let clusters = clusters.to_string();
    let given = json!({"server": server, "version": version, "waves": "1,2,3", "clusters": clusters, "token": TOKEN});
    let fill = |text: &Value| {
        template["spec"]["args"].as_array().unwrap().iter().fold(
            text.as_str().unwrap().to_owned(),
            |text, arg| {
                let name = arg["name"].as_str().unwrap();
                text.replace(
                    &format!("{{{{args.{name}}}}}"),
                    given[name].as_str().unwrap(),
                )
            },
        )
    };
    let web = &template["spec"]["metrics"][0]["provider"]["web"];
    assert_eq!(web["headers"][0]["key"], "Authorization");
    let answer = Http::new()
        .header("authorization", &fill(&web["headers"][0]["value"]))
        .get(&fill(&web["url"]));
    let answer = answer.ok().json();
    let path = web["jsonPath"].as_str().unwrap().trim_matches(['{', '}']);
    answer.query(path).unwrap()[0].clone()
}

/// Without each of these, Argo would end the run too early, or call it successful with no `go`.
#[test]
fn the_documented_template_succeeds_only_on_go() {
    let template: Value = serde_saphyr::from_str(block("yaml")).unwrap();
    let metric = &template["spec"]["metrics"][0];
    assert_eq!(
        [&metric["successCondition"], &metric["failureCondition"]],
        ["result == \"go\"", "result == \"stop\""]
    );
    assert_eq!(
        [&metric["consecutiveSuccessLimit"], &metric["failureLimit"]],
        [1, 0]
    );
    assert!(
        metric["count"].is_null() && metric["interval"].is_string(),
        "{metric}"
    );
    assert!(metric["inconclusiveLimit"].as_u64() > Some(0), "{metric}");
}
