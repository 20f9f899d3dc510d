//! What needs no server. `tests/e2e/kubeconfigs` compares each form with kubectl.

use secrecy::ExposeSecret;
use serde_json::json;

use super::*;

const USABLE: &str = "
clusters: [{name: good, cluster: {server: 'https://api.example.com'}}, CLUSTERS]
users: [{name: good, user: {token: t}}, USERS]
contexts: [{name: good, context: {cluster: good, user: good}}, CONTEXTS]
";

fn beside_a_usable_context(clusters: &str, users: &str, contexts: &str) -> Kubeconfig {
    Kubeconfig::parse(
        &USABLE
            .replace("CLUSTERS", clusters)
            .replace("USERS", users)
            .replace("CONTEXTS", contexts),
    )
    .unwrap()
}

#[test]
fn a_broken_entry_costs_only_the_contexts_that_use_it_and_is_not_quoted() {
    let context = "{name: bad, context: {cluster: bad, user: bad}}";
    let cluster = "{name: bad, cluster: {server: 'https://bad'}}";
    let user = "{name: bad, user: {token: t}}";
    for (clusters, users, contexts, said) in [
        (
            "{name: bad, cluster: {server: [s3cret]}}",
            user,
            context,
            "`server` of the cluster \"bad\"",
        ),
        (
            "{name: bad, cluster: s3cret}",
            user,
            context,
            "`cluster` of the cluster \"bad\"",
        ),
        ("{name: bad}", user, context, "has no `server`"),
        (
            "null, 7, {}",
            user,
            context,
            "its cluster \"bad\" is not in",
        ),
        (
            cluster,
            "{name: bad, user: {token: {s3cret: 1}}}",
            context,
            "`token` of the user \"bad\"",
        ),
        (
            cluster,
            "{name: bad, user: {exec: {interactiveMode: s3cret}}}",
            context,
            "`exec.interactiveMode`",
        ),
        (
            cluster,
            "{name: bad, user: {token: s3cret, as-groups: [admins]}}",
            context,
            "as-groups",
        ),
        (
            cluster,
            "{name: bad, user: {token: s3cret, as-uid: '1'}}",
            context,
            "as-uid",
        ),
        (cluster, "{name: bad}", context, "has no `user`"),
        (cluster, user, "{name: bad}", "it names no cluster"),
        (
            cluster,
            user,
            "{name: bad, context: {cluster: [s3cret]}}",
            "`cluster` of the context \"bad\"",
        ),
    ] {
        let kubeconfig = beside_a_usable_context(clusters, users, contexts);
        assert_eq!(kubeconfig.endpoint("good").unwrap().warnings, [""; 0]);
        let error = format!("{:#}", kubeconfig.endpoint("bad").unwrap_err());
        assert!(
            error.contains(said) && !error.contains("s3cret"),
            "{said}: {error}"
        );
    }
}

#[test]
fn nulls_and_empty_text_are_unset_except_in_what_goes_to_a_plugin() {
    let kubeconfig = beside_a_usable_context(
        "{name: a, cluster: {server: 'https://a', insecure-skip-tls-verify: yes, proxy-url: '', extensions: [
            {name: other}, {name: client.authentication.k8s.io/exec, extension: {audience: '', port: null}}]}}",
        "{name: a, user: {as: '', username: '', exec: {command: c, args: ['', ~], env: [{name: A}], provideClusterInfo: ~}}}",
        "{name: a, context: {cluster: a, user: a, namespace: ~}}",
    );
    let Endpoint { cluster, user, .. } = kubeconfig.endpoint("a").unwrap();
    let extension = json!({"name": "client.authentication.k8s.io/exec", "extension": {"audience": "", "port": null}});
    assert_eq!(
        json!(cluster),
        json!({"server": "https://a", "insecure-skip-tls-verify": true, "extensions": [extension]})
    );
    let exec = json!({"command": "c", "args": ["", ""], "env": [{"name": "A", "value": ""}], "provideClusterInfo": false});
    assert_eq!(json!(user), json!({"exec": exec}));
}

#[test]
fn the_first_to_define_a_name_wins_and_an_empty_current_context_defines_none() {
    let mut merged =
        Kubeconfig::parse("current-context: ''\nusers: [{name: good, user: {token: first}}]")
            .unwrap();
    merged.merge(beside_a_usable_context("", "", "{name: other}"));
    merged.merge(Kubeconfig::parse("# only a comment").unwrap());
    merged.merge(Kubeconfig::parse("current-context: good").unwrap());
    let endpoint = merged.endpoint(merged.current().unwrap()).unwrap();
    assert_eq!(
        (
            endpoint.user.token.unwrap().expose_secret(),
            endpoint.warnings.len()
        ),
        ("first", 0)
    );
}

#[test]
fn what_may_hide_a_spoke_is_warned_of() {
    let usable = USABLE.replace("CLUSTERS", "").replace("CONTEXTS", "");
    let once = usable.replace("USERS", "");
    for (text, said) in [
        (
            usable.replace("USERS", "{name: good, user: {token: other}}"),
            "two users have the same name",
        ),
        (once.repeat(2), "duplicate key"),
        (format!("kind: Config\n---{once}"), "first YAML document"),
        (format!("kind: Kubeconfig{once}"), "its kind is Config"),
        (once.replace("https:", "http:"), "plain HTTP"),
    ] {
        let warnings = Kubeconfig::parse(&text)
            .unwrap()
            .endpoint("good")
            .unwrap()
            .warnings;
        assert!(
            matches!(&warnings[..], [only] if only.contains(said)),
            "{said}: {warnings:?}"
        );
    }
}
