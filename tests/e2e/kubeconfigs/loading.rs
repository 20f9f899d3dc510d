//! What a kubeconfig may hold, and what kubectl's validation refuses.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    comparison::{Comparison, Expected::*},
    token, with,
};
use crate::support::{ApiServer, Authority};

pub fn add_cases(cases: &mut Comparison, server: &ApiServer) {
    let url = server.url();
    let good = || server.cluster();
    let ca = BASE64_STANDARD.encode(server.authority.pem());
    let neighbours = format!(
        "current-context: neighbours
preferences: {{colors: ~, extensions: [{{name: bare}}]}}
extensions: [{{}}]
clusters:
- {{name: a, cluster: {{server: '{url}', certificate-authority-data: {ca}, extensions: [{{name: x}}], proxy-url: ~}}}}
- {{name: empty, cluster: {{}}}}
- cluster: {{server: 'https://nameless.invalid'}}
users:
- {{name: a, user: {{token: watcher-token, exec: ~}}}}
- {{name: old, user: {{auth-provider: {{config: ~}}}}}}
- {{name: odd, user: {{exec: {{env: [{{name: A}}], args: ~, interactiveMode: Sometimes, provideClusterInfo: ~}}}}}}
contexts:
- {{name: neighbours, context: {{cluster: a, user: a}}}}
- {{name: only-a-name}}
- {{name: no-cluster, context: {{user: a}}}}
- ~
"
    );
    cases.add_text("neighbours", Works, &neighbours);
    let old_yaml = format!(
        "current-context: a
defaults: &defaults {{insecure-skip-tls-verify: yes}}
clusters: [{{name: a, cluster: {{<<: *defaults, server: '{url}'}}}}]
users: [{{name: a, user: {{token: watcher-token}}}}]
contexts: [{{name: a, context: {{cluster: a, user: a}}}}]
---
"
    );
    cases.add_text("yaml-1-1", Works, &old_yaml);
    let twice = old_yaml.replace(
        "users: [",
        "users: [{name: a, user: {token: watcher-token}}, ",
    );
    cases.add_text("same-name", Warns("two users have the same name"), &twice);

    let empty = json!({"token": "watcher-token", "username": "", "password": "", "as": "", "client-key": ""});
    cases.add(
        "empty-fields",
        Works,
        with(good(), "tls-server-name", ""),
        empty,
    );
    cases.add(
        "slashes",
        Works,
        with(good(), "server", url.replace("https", "HTTPS") + "//"),
        token(),
    );
    let admin = |key, value: Value| with(json!({"token": "admin-token"}), key, value);
    let extra = with(
        admin("as", "watcher".into()),
        "as-user-extra",
        json!({"example.com/why": ["on call"]}),
    );
    cases.add(
        "impersonation",
        Works,
        good(),
        with(
            with(extra, "as-uid", "7"),
            "as-groups",
            json!(["system:authenticated"]),
        ),
    );
    cases.add(
        "as-nobody",
        Fails("access", "alice"),
        good(),
        admin("as", "alice".into()),
    );
    cases.add(
        "groups-without-user",
        Fails("config", "add `as`"),
        good(),
        admin("as-groups", json!(["nobodies"])),
    );
    cases.files.write("pki/empty", "\n");
    cases.add(
        "empty-token-file",
        Works,
        good(),
        with(token(), "tokenFile", "pki/empty"),
    );
    cases.add(
        "key-alone",
        Works,
        good(),
        with(token(), "client-key-data", ca.as_str()),
    );
    let certificate_alone = with(token(), "client-certificate-data", ca.as_str());
    cases.add(
        "certificate-alone",
        Fails("config", "no key"),
        good(),
        certificate_alone,
    );

    let insecure = with(
        Authority::new().cluster(&url),
        "insecure-skip-tls-verify",
        true,
    );
    cases.add(
        "ca-and-insecure",
        Warns("the server is not verified"),
        insecure,
        token(),
    );
    let ca_twice = with(good(), "certificate-authority", "absent");
    cases.add(
        "ca-twice",
        Warns("beside certificate-authority-data"),
        ca_twice,
        token(),
    );
    cases.add(
        "no-scheme",
        Warns("no scheme"),
        with(good(), "server", url.replace("https://", "")),
        token(),
    );
    cases.add(
        "token-and-username",
        Warns("beside a username"),
        good(),
        with(token(), "username", "me"),
    );
    cases.add(
        "line-break",
        Warns("line break"),
        good(),
        json!({"token": "watcher-token\n"}),
    );
    let provider = |name, config| json!({"auth-provider": {"name": name, "config": config}});
    cases.add(
        "gcp",
        Fails("config", "gke-gcloud-auth-plugin"),
        good(),
        provider("gcp", json!({})),
    );
    cases.add(
        "bare-id-token",
        Warns("idp-issuer-url"),
        good(),
        provider("oidc", json!({"id-token": "watcher-token"})),
    );
}
