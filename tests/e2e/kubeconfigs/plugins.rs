//! Credential plugins, and the `oidc` auth-provider.

use std::fs;

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use serde_json::{Value, json};

use super::{
    comparison::{Comparison, Expected::*},
    front::Front,
    plugin, with,
};
use crate::support::{ApiServer, Authority, finish, kubeconfig};

const V1: &str = "client.authentication.k8s.io/v1";

fn printing(status: Value) -> String {
    format!(
        "cat <<'END'\n{}\nEND",
        json!({"apiVersion": V1, "kind": "ExecCredential", "status": status})
    )
}

pub fn add_cases(cases: &mut Comparison, server: &ApiServer) {
    let good = || server.cluster();
    let identity = server.authority.issue("watcher");
    let token = printing(json!({"token": "watcher-token"}));
    let unset = json!({"token": "", "clientCertificateData": identity.certificate, "clientKeyData": identity.key});
    let yaml =
        format!("echo 'apiVersion: {V1}\nkind: ExecCredential\nstatus: {{token: watcher-token}}'");
    for (name, expected, script) in [
        (
            "zero-values",
            Works,
            printing(with(unset, "expirationTimestamp", "0001-01-01T00:00:00Z")),
        ),
        ("prints-yaml", Works, yaml),
        (
            "slow",
            Works,
            format!("[ -e \"$0.ran\" ] || sleep 11; touch \"$0.ran\"; {token}"),
        ),
        (
            "other-version",
            Warns("another apiVersion"),
            token.replace(V1, &format!("{V1}beta1")),
        ),
        (
            "half-an-identity",
            Fails("auth", "its key"),
            printing(json!({"clientKeyData": identity.key})),
        ),
    ] {
        cases.add(name, expected, good(), plugin(&cases.files, name, &script));
    }

    let checks = r#"[ "${EMPTY-unset}" = "" ] && echo "$KUBERNETES_EXEC_INFO" | grep -q '"config":{"audience":""}' &&"#;
    let mut user = plugin(&cases.files, "informed", &format!("{checks} {token}"));
    user["exec"] = with(
        with(user["exec"].take(), "env", json!([{"name": "EMPTY"}])),
        "provideClusterInfo",
        true,
    );
    let extensions =
        json!([{"name": "client.authentication.k8s.io/exec", "extension": {"audience": ""}}]);
    cases.add(
        "informed",
        Works,
        with(good(), "extensions", extensions),
        user,
    );

    let exec = |name, script: &str| plugin(&cases.files, name, script)["exec"].take();
    let usual = exec("usual", &token);
    let marks = exec("marks", "touch \"$0.ran\"; exit 1");
    let alpha = with(
        exec("alpha", &token.replace(V1, &format!("{V1}alpha1"))),
        "apiVersion",
        format!("{V1}alpha1"),
    );
    let absent = with(
        with(usual.clone(), "command", "./absent"),
        "installHint",
        "Get it from\nthe wiki",
    );
    for (name, expected, exec) in [
        (
            "no-mode",
            Warns("interactiveMode"),
            with(usual.clone(), "interactiveMode", Value::Null),
        ),
        ("alpha", Warns("v1 or v1beta1"), alpha),
        (
            "not-installed",
            Fails("auth", "Get it from the wiki"),
            absent,
        ),
    ] {
        cases.add(name, expected, good(), json!({"exec": exec}));
    }
    cases.add(
        "certificate-and-plugin",
        Works,
        good(),
        with(identity.user(), "exec", marks),
    );
    let foreign = with(Authority::new().issue("watcher").user(), "exec", usual);
    cases.add(
        "foreign-certificate-and-plugin",
        Warns("certificate alone is rejected"),
        good(),
        foreign,
    );
}

pub fn add_oidc_cases(cases: &mut Comparison, server: &ApiServer, front: &Front) {
    let expired = format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1}"#));
    let user = |refresh_token| {
        let config = json!({
            "idp-issuer-url": format!("{}/issuer/", front.url),
            "idp-certificate-authority-data": BASE64_STANDARD.encode(server.authority.pem()),
            "client-id": "kubernetes",
            "client-secret": "s3cret",
            "id-token": expired,
            "refresh-token": refresh_token,
        });
        json!({"auth-provider": {"name": "oidc", "config": config}})
    };
    // Each refresh token works once. So the contexts must share a refresh, and kubectl needs the tokens that it gave.
    let contexts = ["oidc", "oidc-too"].map(|name| (name, server.cluster(), user("0")));
    cases.add_text("oidc", Works, &kubeconfig(&contexts));
    cases.add(
        "oidc-revoked",
        Fails("auth", "invalid_grant"),
        server.cluster(),
        user("s3cret"),
    );
}

/// A JWT that the server accepts, as it would an identity provider's.
pub fn id_token(server: &ApiServer) -> String {
    server
        .apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "ops", "name": "me"}}));
    server.grant("system:serviceaccount:ops:me", &["list", "watch"]);
    finish(
        &mut server.kubectl(&["create", "token", "me", "--namespace", "ops"]),
        "",
    )
    .success()
    .trim()
    .into()
}

pub fn assert_side_effects(cases: &Comparison, front: &Front) {
    assert!(
        !fs::exists(cases.files.join("bin/marks.ran")).unwrap(),
        "a plugin ran beside a certificate"
    );
    assert_eq!(
        front.refreshes(),
        1,
        "the other context and kubectl find the new tokens"
    );
}
