//! `fleetwatch explain`, on saved files.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::support::{Finished, Scratch, finish, fleetwatch, objects::*};

fn explain(args: &[&str], stdin: impl AsRef<[u8]>) -> Finished {
    finish(fleetwatch(&["explain"]).args(args), stdin)
}

fn verdicts(finished: &Finished) -> Vec<String> {
    let verdict = |item: &Value| {
        format!(
            "{} {}",
            item["name"].as_str().unwrap(),
            item["health"].as_str().unwrap()
        )
    };
    finished.json()["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(verdict)
        .collect()
}

fn saved() -> [Value; 2] {
    [
        broken(cluster("clusters", "oak")),
        pool("clusters", "workers", "oak"),
    ]
}

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

#[test]
fn every_shape_and_encoding_gives_the_same_verdicts() {
    let [oak, workers] = saved();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": saved()});
    let utf16: Vec<u8> = format!("\u{feff}{}", yaml(&list))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for input in [
        list.to_string().into_bytes(),
        json!(saved())
            .to_string()
            .replace(r#""replicas":2"#, r#""replicas":2.0"#)
            .into_bytes(),
        format!("{oak}\n{workers}\n").into_bytes(),
        format!("---\n{}---\n---\n{}", yaml(&oak), yaml(&workers)).into_bytes(),
        format!("\u{feff}{}", yaml(&list).replace('\n', "\r\n")).into_bytes(),
        utf16,
    ] {
        let finished = explain(&["-o", "json"], input);
        assert_eq!(verdicts(&finished), ["oak unavailable", "workers healthy"]);
        assert_eq!(
            finished.json()["items"][0]["cause"]["type"],
            "EtcdAvailable"
        );
        finished.success();
    }
}

#[test]
fn a_must_gather_is_searched_and_other_files_are_skipped() {
    let [oak, workers] = saved();
    let files = Scratch::new();
    files.write(
        "namespaces/clusters/hypershift.openshift.io/hostedclusters/oak.yaml",
        yaml(&oak),
    );
    files.write(
        "namespaces/clusters/again.yaml",
        yaml(&json!({"kind": "HostedClusterList", "items": [oak]})),
    );
    files.write(
        "namespaces/clusters/hypershift.openshift.io/nodepools/workers.yaml",
        yaml(&workers),
    );
    files.write(
        "karpenter.yaml",
        "apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: spot}\n",
    );
    files.write("pods/broken.yaml", "kind: Pod\n\t: [");
    files.write("pods/current.log", [0xff, 0xfe, 0xfd]);
    let finished = explain(&["-o", "json", &files.join("")], "");
    assert_eq!(verdicts(&finished), ["oak unavailable", "workers healthy"]);
    assert_eq!((finished.code, finished.stderr.as_str()), (Some(0), ""));
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn header(size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_size(size);
    header
}

/// The HostedControlPlane of a cluster.
fn control_plane(cluster: &Value) -> Value {
    let annotations = json!({"hypershift.openshift.io/cluster": "clusters/oak"});
    json!({
        "apiVersion": cluster["apiVersion"], "kind": "HostedControlPlane",
        "metadata": {"namespace": "clusters-oak", "name": "oak", "uid": "plane", "annotations": annotations},
        "status": {"conditions": cluster["status"]["conditions"], "version": VERSION, "versionStatus": cluster["status"]["version"]},
    })
}

#[test]
fn archives_and_gzipped_files_are_read() {
    let [oak, workers] = saved();
    let files = Scratch::new();
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in [
        ("namespaces/clusters/oak.yaml", yaml(&oak).into_bytes()),
        ("namespaces/clusters/workers.yaml.gz", gzip(yaml(&workers))),
        (
            "namespaces/clusters-oak/oak.yaml",
            yaml(&control_plane(&oak)).into_bytes(),
        ),
        ("logs/etcd.log", vec![0xff; 10]),
    ] {
        files.write(&format!("tree/{path}"), &content);
        archive
            .append_data(&mut header(content.len() as u64), path, &content[..])
            .unwrap();
    }
    let archive = archive.into_inner().unwrap();
    let dump = files.write("alone/hypershift-dump.tar.gz", gzip(&archive));
    let list = gzip(json!(saved()).to_string());
    for (path, stdin) in [
        (dump, &[][..]),
        (files.join("alone"), &[]),
        (files.join("tree"), &[]),
        ("-".into(), &archive),
        ("-".into(), &list),
    ] {
        let finished = explain(&["-o", "json", &path], stdin);
        assert_eq!(
            verdicts(&finished),
            ["oak unavailable", "workers healthy"],
            "{path}"
        );
        assert_eq!((finished.code, finished.stderr.as_str()), (Some(0), ""));
    }
    let cut = explain(&[], &gzip(&archive)[..300]);
    assert!(
        cut.code == Some(1) && cut.stderr.contains("cannot read stdin"),
        "{cut:?}"
    );
}

#[test]
fn an_archive_past_the_limit_is_refused_by_its_header() {
    let mut huge = header(600 << 20);
    huge.set_path("logs/huge.log").unwrap();
    huge.set_cksum();
    let finished = explain(&[], gzip(huge.as_bytes()));
    assert!(
        finished.code == Some(1) && finished.stderr.contains("more than the limit of 512 MiB"),
        "{finished:?}"
    );
}

#[test]
fn a_hosted_control_plane_stands_in_for_its_cluster() {
    let finished = explain(&["-o", "json"], yaml(&control_plane(&saved()[0])));
    let oak = &finished.json()["items"][0];
    assert_eq!(
        [
            &oak["namespace"],
            &oak["health"],
            &oak["version"],
            &oak["cause"]["type"]
        ],
        ["clusters", "unavailable", VERSION, "EtcdAvailable"]
    );
}

#[test]
fn other_text_gets_the_command_whose_output_is_wanted() {
    let described = "Name:         oak\nNamespace:    clusters\nKind:         HostedCluster\nStatus:\n  Conditions:\n    Type: Available\n    Type: Degraded\n";
    for input in [
        described.to_owned(),
        format!("$ kubectl get hc oak -o yaml\n{}", yaml(&saved()[0])),
    ] {
        let finished = explain(&[], input);
        assert!(
            finished.code == Some(1)
                && finished
                    .stderr
                    .contains("`kubectl get hostedclusters,nodepools -A -o yaml`"),
            "{finished:?}"
        );
    }
}

#[test]
fn at_judges_as_of_another_time() {
    let mut oak = cluster("clusters", "oak");
    set_condition(&mut oak, "Degraded", "True", "UnavailableReplicas")["lastTransitionTime"] =
        "2025-06-01T00:00:00Z".into();
    for (at, verdict) in [
        ("2025-06-01", "oak progressing"),
        ("2025-06-01T02:25:00+02:00", "oak degraded"),
        ("1h", "oak degraded"),
    ] {
        assert_eq!(
            verdicts(&explain(&["-o", "json", "--at", at], oak.to_string())),
            [verdict],
            "{at}"
        );
    }
    assert_eq!(explain(&["--at", "yesterday"], "").code, Some(2));
}

#[test]
fn two_spokes_that_use_the_same_names_are_evaluated_separately() {
    let files = Scratch::new();
    let mut other = cluster("clusters", "oak");
    other["metadata"]["uid"] = "another".into();
    files.write("all/east.json", json!(saved()).to_string());
    files.write("west/oak.json", other.to_string());
    std::os::unix::fs::symlink(files.join("west"), files.join("all/west")).unwrap();
    let finished = explain(&["-o", "json", &files.join("all")], "");
    assert_eq!(
        verdicts(&finished),
        ["oak unavailable", "workers healthy", "oak healthy"]
    );
}

#[test]
fn unreadable_input_exits_1_by_name_and_the_rest_is_still_evaluated() {
    let files = Scratch::new();
    let good = files.write("good.json", saved()[0].to_string());
    let cut = files.write("cut.json", r#"{"kind": "Li"#);
    let finished = explain(&["-o", "json", &good, &cut, &files.join("absent.yaml")], "");
    assert_eq!(
        (finished.code, verdicts(&finished)),
        (Some(1), vec!["oak unavailable".to_owned()])
    );
    assert!(
        finished
            .stderr
            .contains("cut.json: it is not valid JSON at line 1")
            && finished.stderr.contains("absent.yaml")
    );
    for (input, message) in [
        ("", "the input is empty"),
        ("NAME  VERSION\noak   4.19.7\n", "not a Kubernetes object"),
    ] {
        let finished = explain(&[], input);
        assert!(
            finished.code == Some(1) && finished.stderr.contains(message),
            "{finished:?}"
        );
    }
}

#[test]
fn a_misspelt_kind_gets_a_warning() {
    let finished = explain(
        &[],
        json!(saved())
            .to_string()
            .replace("HostedCluster", "hostedcluster"),
    );
    assert!(
        finished.stderr.contains("skipped \"hostedcluster\""),
        "{finished:?}"
    );
}

#[test]
fn a_message_cannot_control_the_terminal() {
    let mut oak = cluster("clusters", "oak");
    set_condition(&mut oak, "Degraded", "True", "Odd")["message"] =
        json!("red \u{1b}[31m\nsecond line");
    let table = explain(&[], oak.to_string()).success();
    assert!(
        table.lines().count() == 2 && table.contains(r"red \u{1b}[31m\nsecond line"),
        "{table}"
    );
}

#[test]
fn rules_extend_the_catalogue() {
    let mut oak = cluster("clusters", "oak");
    let files = Scratch::new();
    set_condition(&mut oak, "BackupFresh", "False", "TooOld");
    let rules = files.write(
        "rules.yaml",
        "\u{feff}HostedCluster:\r\n- {type: BackupFresh, good: True, role: degrades}\r\n",
    );
    assert_eq!(
        verdicts(&explain(&["-o", "json"], oak.to_string())),
        ["oak healthy"]
    );
    assert_eq!(
        verdicts(&explain(
            &["-o", "json", "--rules", &rules],
            oak.to_string()
        )),
        ["oak degraded"]
    );
}
