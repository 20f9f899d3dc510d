//! Label selectors agree with the real API server's, and JSONPath with the real kubectl's.

use serde_json::{Value, json};

use crate::support::{ApiServer, Daemon, Reply, Scratch, finish, fleetwatch, objects};

/// The names that a list holds, or the status with which it is refused.
fn outcome(reply: Reply, name: &str) -> Result<Vec<Value>, u16> {
    let names = || {
        reply.json()["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item.pointer(name).unwrap().clone())
            .collect()
    };
    if reply.status == 200 {
        Ok(names())
    } else {
        Err(reply.status)
    }
}

#[test]
fn selectors_and_templates_give_what_kubernetes_gives() {
    let server = ApiServer::start();
    for (number, labels) in (0..).zip([
        json!({}),
        json!({"a": "x"}),
        json!({"a": "y", "b.io/c": "x"}),
        json!({"a": "", "in": "notin"}),
        json!({"a": "7", "b.io/c": "12"}),
        json!({"a": "X", "b.io/c": ""}),
    ]) {
        let mut cluster = objects::cluster("clusters", &format!("c{number}"));
        cluster["metadata"]["labels"] = labels;
        server.apply(&if number == 2 {
            objects::broken(cluster)
        } else {
            cluster
        });
    }
    let daemon = Daemon::watching(&server.kubeconfig(&["east"]), &[]).ready();

    let keys = [
        "a", "b.io/c", "in", "!a", "! b.io/c", "", "a b", "B.io/c", "-a", "a/b/c",
    ];
    let tests = [
        "",
        "=x",
        " == x",
        "!=x",
        "=",
        "!=",
        "=notin",
        " in (x,y)",
        " in(x, )",
        " in ()",
        " notin (,7)",
        " notin(x)",
        ">6",
        "<12",
        ">x",
        ">-1",
        ">",
        " in x",
        " in (x",
        " in (x y)",
        "=x y",
        "=x/y",
        "=-x",
        "===x",
        " IN (x)",
        "(x)",
        ",",
    ];
    let terms: Vec<_> = keys
        .iter()
        .flat_map(|key| tests.map(|test| format!("{key}{test}")))
        .collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let pairs = (0..200).map(|_| {
        format!(
            "{},{}",
            terms[rng.usize(..4 * tests.len())],
            terms[rng.usize(..4 * tests.len())]
        )
    });
    let mut accepted = 0;
    for selector in terms
        .iter()
        .cloned()
        .chain(pairs)
        .chain([format!("a={}", "x".repeat(64))])
    {
        let query = serde_urlencoded::to_string([("labelSelector", &selector)]).unwrap();
        let theirs = server.get(&format!(
            "/apis/hypershift.openshift.io/v1beta1/hostedclusters?{query}"
        ));
        let ours = outcome(
            daemon.get(&format!("/api/v1/hostedclusters?{query}")),
            "/name",
        );
        assert_eq!(ours, outcome(theirs, "/metadata/name"), "{selector:?}");
        accepted += usize::from(ours.is_ok());
    }
    assert!(accepted > 50, "{accepted}");

    // kubectl prints our list as the content of an object that it never sends.
    let files = Scratch::new();
    let mut list = daemon.json("/api/v1/hostedclusters");
    let items = list["items"].take();
    let file = files.write(
        "list.json",
        json!({"apiVersion": "a/v1", "kind": "A", "metadata": {"name": "a"}, "rows": items})
            .to_string(),
    );
    for template in [
        "{.items[*].name}",
        "{$.items[0].name} and {.items[-1].name}{'\\n'}",
        "{.items[1:3].health}",
        r#"{range .items[*]}{.name}{"\t"}{.labels.b\.io/c}{"}\n"}{end}"#,
        r#"{.items[?(@.health=="unavailable")].cause.type}"#,
        r#"{.items[?(@.attributes.minor != '4.19')].name}|{.items[?(@.labels.a=="x")].stuck}"#,
        r"{.items[2].labels['b\.io/c']} {.items[2].labels} {.items[2].nothing}",
        "{.items[2]..reason}",
    ] {
        let theirs = format!("-o=jsonpath={}", template.replace(".items", ".rows"));
        let theirs = finish(
            &mut server.kubectl(&[
                "patch",
                "--local",
                "--type=merge",
                "-p={}",
                "-f",
                &file,
                &theirs,
            ]),
            "",
        );
        let ours = finish(
            &mut fleetwatch(&[
                "get",
                "hc",
                "-s",
                &daemon.url(""),
                "-o",
                &format!("jsonpath={template}"),
            ]),
            "",
        );
        assert_eq!(ours.success(), theirs.success(), "{template}");
    }
}
