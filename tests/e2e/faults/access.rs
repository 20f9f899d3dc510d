//! Spokes that answer, but will not or cannot serve: each is lost at its own stage, and recovers.

use serde_json::json;

use super::QUICK;
use crate::support::{ApiServer, Authority, Daemon, kubeconfig, objects::cluster};

#[test]
fn each_failure_names_its_stage_and_mends_without_a_restart() {
    let server = ApiServer::without_crds();
    let token = |token: &str| json!({"token": token});
    let expired = server.authority.issue_expired("watcher").user();
    let config = kubeconfig(&[
        ("good", server.cluster(), token("watcher-token")),
        ("stranger", server.cluster(), token("unknown-token")),
        ("expired", server.cluster(), expired),
        ("no-list", server.cluster(), token("alice-token")),
        ("no-watch", server.cluster(), token("bob-token")),
        (
            "wrong-ca",
            Authority::new().cluster(&server.url()),
            token("watcher-token"),
        ),
    ]);
    server.grant("bob", &["list"]);
    let daemon = Daemon::watching(&config, &QUICK).ready();
    let says = |spoke, stage, words: &[&str]| {
        let message = daemon.await_lost(spoke, stage).to_lowercase();
        assert!(
            words.iter().all(|word| message.contains(word)),
            "{spoke}: {message}"
        );
        message
    };

    says("good", "kinds", &["crd"]);
    server.install_crd("hostedclusters");
    server.install_crd("nodepools");
    server.apply(&cluster("clusters", "oak"));
    daemon.await_health("good/clusters/oak", "healthy");

    says("stranger", "auth", &[]);
    says("expired", "tls", &["expired"]);
    says("wrong-ca", "tls", &["ca"]);
    for (spoke, verb) in [("no-list", "list"), ("no-watch", "watch")] {
        let message = says(spoke, "access", &[verb]);
        assert!(
            message.contains("hostedclusters") || message.contains("nodepools"),
            "{message}"
        );
    }
    for (user, spoke) in [("alice", "no-list"), ("bob", "no-watch")] {
        server.grant(user, &["list", "watch"]);
        daemon.await_health(&format!("{spoke}/clusters/oak"), "healthy");
    }

    server.grant("bob", &["list"]);
    says("no-watch", "access", &["watch"]);
    server.delete_crd("hostedclusters");
    says("good", "kinds", &["hostedclusters"]);
    server.install_crd("hostedclusters");
    server.apply(&cluster("clusters", "elm"));
    daemon.await_health("good/clusters/elm", "healthy");
    assert_eq!(
        daemon.column("/api/v1/hostedclusters?spoke=good", "name"),
        ["elm"]
    );

    server.set_certificate(&server.authority.issue_expired("kube-apiserver"));
    let late = Daemon::watching(&server.kubeconfig(&["good"]), &QUICK);
    assert!(late.await_lost("good", "tls").contains("expired"));

    for text in [
        daemon.logs(),
        daemon.get("/metrics").text(),
        daemon.get("/api/v1/spokes").text(),
    ] {
        assert!(
            !text.contains("-token") && !text.contains("PRIVATE KEY"),
            "{text}"
        );
    }
}
