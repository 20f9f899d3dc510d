//! What may stand between a client and the API server.

use serde_json::json;

use super::{
    behind_a_proxy, check,
    comparison::{Comparison, Expected::*},
    front::Front,
    proxy::Proxy,
    token, with,
};
use crate::support::{
    ApiServer, Daemon, Scratch, eventually, fleetwatch, free_port, kubeconfig, objects,
};

pub fn add_cases(cases: &mut Comparison, server: &ApiServer, front: &Front, proxy: &Proxy) {
    for (name, expected, url) in [
        ("http-proxy", Works, proxy.url("http")),
        ("socks-proxy", Works, proxy.url("socks5")),
        ("socks5h-proxy", Warns("proxy-url"), proxy.url("socks5h")),
        (
            "no-proxy-password",
            Fails("reach", "authorization"),
            format!("http://{}", proxy.address),
        ),
    ] {
        cases.add(
            name,
            expected,
            with(behind_a_proxy(server), "proxy-url", url),
            token(),
        );
    }
    for (name, expected) in [
        ("held", Works),
        ("moved", Works),
        ("elsewhere", FailsOnlyHere("reach", "redirected")),
    ] {
        cases.add(
            name,
            expected,
            server.authority.cluster(&format!("{}/{name}", front.url)),
            token(),
        );
    }
}

#[test]
fn the_environments_proxy_is_used_as_kubectl_does_and_as_earlier_releases_did() {
    let server = &super::Spoke::shared().server;
    let proxy = Proxy::start(server);
    let files = Scratch::new();
    let remote = with(
        with(server.cluster(), "server", "https://api.invalid"),
        "tls-server-name",
        "localhost",
    );
    let clusters = [
        ("remote", remote),
        ("local", server.cluster()),
        ("tunnelled", behind_a_proxy(server)),
    ];
    let path = files.write(
        "config",
        kubeconfig(&clusters.map(|(name, cluster)| (name, cluster, token()))),
    );
    let through = |contexts, proxy: &str, no_proxy| {
        let variables = [
            ("KUBECONFIG", &*path),
            ("HTTPS_PROXY", proxy),
            ("NO_PROXY", no_proxy),
        ];
        check(fleetwatch(&["check", "--context", contexts]).envs(variables))
    };
    let (code, spokes) = through("*", &proxy.url("http"), "other.example");
    let is_warned = |name: &str| {
        spokes[name]["warnings"]
            .to_string()
            .contains("set proxy-url")
    };
    assert_eq!(
        (code, ["remote", "local", "tunnelled"].map(is_warned)),
        (Some(0), [false, false, true]),
        "{spokes:?}"
    );
    assert_eq!(
        through("local", &format!("http://127.0.0.1:{}", free_port()), "").0,
        Some(0)
    );
    assert_eq!(
        through("tunnelled", &proxy.url("http"), "<local>,127.0.0.0/8,").0,
        Some(1)
    );
}

#[test]
fn changes_arrive_through_a_proxy_that_buffers() {
    let server = &ApiServer::start();
    server.apply(&objects::cluster("clusters", "oak"));
    let front = Front::start(server, super::plugins::id_token(server));
    let cluster = server.authority.cluster(&format!("{}/held", front.url));
    let daemon = Daemon::watching(
        &kubeconfig(&[("east", cluster, token())]),
        &["--stale-after", "10s"],
    )
    .ready();
    // Only the end of a watch can prove this, since nothing changes.
    let contact = || daemon.spoke("east")["lastContact"].take();
    let listed = contact();
    eventually("a watch has proven contact", || contact() != listed);
    server.apply(&objects::broken(objects::cluster("clusters", "oak")));
    daemon.await_health("east/clusters/oak", "unavailable");
    server.apply(&objects::cluster("clusters", "oak"));
    daemon.await_health("east/clusters/oak", "healthy");
    assert!(
        daemon.logs().contains("turn its buffering off") && !daemon.logs().contains("lost"),
        "{}",
        daemon.logs()
    );
}

#[test]
fn a_large_list_is_compressed_unless_the_kubeconfig_says_otherwise() {
    let server = &ApiServer::start();
    let mut large = objects::cluster("clusters", "large");
    large["metadata"]["annotations"] = json!({"notes": "x".repeat(200_000)});
    server.apply(&large);
    let [compressed, plain] = [false, true].map(|is_disabled| {
        let proxy = Proxy::start(server);
        let cluster = with(
            with(server.cluster(), "proxy-url", proxy.url("http")),
            "disable-compression",
            is_disabled,
        );
        Daemon::watching(&kubeconfig(&[("east", cluster, token())]), &[])
            .await_health("east/clusters/large", "healthy");
        proxy.bytes_from_server()
    });
    assert!(
        compressed < 200_000 && plain > 200_000,
        "{compressed} and {plain} bytes"
    );
    server.delete(&large);
}
