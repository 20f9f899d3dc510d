mod skipping;

use std::time::Duration;

use secrecy::ExposeSecret;
use serde_json::json;

use super::*;

const SECRET: &str = "hunter2";
const HUB_SERVER: &str = "https://hub.example";

fn hub(allow_exec: bool) -> Hub {
    let exec = json!({"command": "login", "args": ["a"], "env": [{"name": "K", "value": "ours"}]});
    let providers = json!({"providers": [
        {"name": "closed", "execConfig": exec},
        {"name": "append", "execConfig": exec,
         "profileSourcedCLIArgsPolicy": "Append", "profileSourcedEnvVarsPolicy": "AppendIfNotExists"},
        {"name": "replace", "execConfig": exec, "profileSourcedEnvVarsPolicy": "Replace"},
        {"name": "informed", "execConfig": {"command": "login", "provideClusterInfo": true}},
    ]});
    let mut endpoint = Endpoint::default();
    endpoint.cluster.server = Some(HUB_SERVER.into());
    endpoint.user.token = Some(SECRET.into());
    let endpoint = watch::channel(Arc::new(endpoint)).1;
    Hub {
        credentials: CredentialSource::for_hub(endpoint.clone()),
        endpoint,
        namespace: None,
        selector: LabelSelector::default(),
        providers: serde_json::from_value(providers).unwrap(),
        allow_exec,
        timing: Timing::new(Duration::from_secs(30)),
    }
}

fn endpoint(format: &HubSource, object: &Value, allow_exec: bool) -> Result<Arc<Endpoint>, String> {
    match hub(allow_exec).define(format, "it", object).unwrap().spec {
        SpokeSpec {
            route: Some(Route::Direct { endpoint, .. }),
            error: None,
            ..
        } => Ok(endpoint),
        spec => Err(spec.error.unwrap().message),
    }
}

fn capi_text(value: &str) -> Value {
    let metadata =
        json!({"name": "east-kubeconfig", "labels": {"cluster.x-k8s.io/cluster-name": "east"}});
    json!({"metadata": metadata, "type": "cluster.x-k8s.io/secret", "data": {"value": STANDARD.encode(value)}})
}

fn capi(mut cluster: Value, user: Value) -> Value {
    cluster["server"] = json!("https://east.example");
    let config = json!({
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
    });
    capi_text(&config.to_string())
}

fn argocd(keys: &[(&str, &str)]) -> Value {
    let mut secret = json!({"metadata": {"name": "cluster-1"}});
    for (key, value) in [("server", "https://east.example")].iter().chain(keys) {
        secret["data"][key] = json!(STANDARD.encode(value));
    }
    secret
}

fn profile(provider: &str, cluster: Value) -> Value {
    json!({"metadata": {"name": "east"}, "status": {"accessProviders": [{"name": provider, "cluster": cluster}]}})
}

#[tokio::test]
async fn the_selector_is_added_to_each_sources_own() {
    let asked = |selector: &str| {
        let hub = Hub {
            selector: selector.parse().unwrap(),
            ..hub(false)
        };
        HUB_SOURCES
            .each_ref()
            .map(|source| hub.collection(source).labels)
    };
    let [capi, argocd] = [
        "cluster.x-k8s.io/cluster-name",
        "argocd.argoproj.io/secret-type=cluster",
    ];
    assert_eq!(
        asked(" "),
        [Some(capi.into()), Some(argocd.into()), None, None]
    );
    let ours = "ring in (a,b),!old";
    let expected = [
        format!("{capi},{ours}"),
        format!("{argocd},{ours}"),
        ours.into(),
        ours.into(),
    ];
    assert_eq!(asked("ring in (a, b), !old"), expected.map(Some));
}

#[tokio::test]
async fn no_flag_lets_a_hub_object_name_a_file() {
    let cases = [
        (
            &capi::SOURCE,
            capi(json!({}), json!({"tokenFile": "token", "token": "t"})),
        ),
        (
            &capi::SOURCE,
            capi(json!({}), json!({"client-certificate": "crt"})),
        ),
        (&capi::SOURCE, capi(json!({}), json!({"client-key": "key"}))),
        (
            &capi::SOURCE,
            capi(json!({"certificate-authority": "ca"}), json!({})),
        ),
        (
            &profile::SOURCE,
            profile(
                "closed",
                json!({"server": "https://e.example", "certificate-authority": "ca"}),
            ),
        ),
    ];
    for (format, object) in cases {
        assert!(
            endpoint(format, &object, true)
                .unwrap_err()
                .contains("local file"),
            "{object}"
        );
    }
}

#[tokio::test]
async fn a_plugin_from_the_hub_needs_allow_exec() {
    let provider = json!({"auth-provider": {"name": "oidc", "config": {"id-token": "t"}}});
    let cases = [
        (
            &capi::SOURCE,
            capi(json!({}), json!({"exec": {"command": "login"}})),
        ),
        (&capi::SOURCE, capi(json!({}), provider)),
        (
            &argocd::SOURCE,
            argocd(&[(
                "config",
                r#"{"execProviderConfig": {"command": "login", "env": {"A": "b"}}}"#,
            )]),
        ),
        (
            &argocd::SOURCE,
            argocd(&[("config", r#"{"awsAuthConfig": {"clusterName": "east"}}"#)]),
        ),
    ];
    for (format, object) in cases {
        assert!(
            endpoint(format, &object, false)
                .unwrap_err()
                .contains("--allow-exec"),
            "{object}"
        );
        endpoint(format, &object, true).unwrap();
    }
}

#[tokio::test]
async fn a_bad_secret_is_explained_and_never_quoted() {
    let dangling = json!({"contexts": [{"name": "x", "context": {"cluster": SECRET}}]}).to_string();
    let cases = [
        (&capi::SOURCE, capi_text(""), "empty"),
        (
            &capi::SOURCE,
            capi_text("token: [hunter2"),
            "not valid YAML",
        ),
        (
            &capi::SOURCE,
            capi_text("users: hunter2"),
            "not a kubeconfig",
        ),
        (
            &capi::SOURCE,
            capi_text("current-context: hunter2"),
            "current-context",
        ),
        (&capi::SOURCE, capi_text(&dangling), "lacks the cluster"),
        (
            &capi::SOURCE,
            capi(
                json!({}),
                json!({"client-certificate-data": STANDARD.encode(SECRET)}),
            ),
            "client-certificate",
        ),
        (
            &argocd::SOURCE,
            argocd(&[("config", "{hunter2")]),
            "not valid JSON",
        ),
        (
            &argocd::SOURCE,
            argocd(&[("config", r#"{"tlsClientConfig": "hunter2"}"#)]),
            "wrong type",
        ),
        (
            &argocd::SOURCE,
            argocd(&[("namespaces", "a,hunter2/b")]),
            "`namespaces`",
        ),
        (&argocd::SOURCE, argocd(&[("server", "")]), "`server`"),
    ];
    for (format, object, words) in cases {
        let message = endpoint(format, &object, true).unwrap_err();
        assert!(
            message.contains(words) && !message.contains(SECRET),
            "{message}"
        );
    }
}

#[tokio::test]
async fn argocds_config_becomes_a_kubeconfigs_fields() {
    let config = r#"{"username": "u", "password": "p", "bearerToken": "", "proxyUrl": "http://proxy.example",
        "tlsClientConfig": {"insecure": true, "serverName": "api", "caData": null}, "disableCompression": true}"#;
    let secret = argocd(&[("config", config), ("namespaces", "b, a,,b")]);
    let spec = hub(false)
        .define(&argocd::SOURCE, "it", &secret)
        .unwrap()
        .spec;
    let Some(Route::Direct {
        endpoint: found,
        namespaces,
    }) = spec.route
    else {
        panic!("{spec:?}")
    };
    assert_eq!(
        (spec.name.as_str(), namespaces),
        ("cluster-1", vec!["a".to_owned(), "b".to_owned()])
    );
    let cluster = json!({
        "server": "https://east.example", "insecure-skip-tls-verify": true, "tls-server-name": "api",
        "proxy-url": "http://proxy.example", "disable-compression": true,
    });
    assert_eq!(json!(found.cluster), cluster);
    assert!(
        found.user.token.is_none() && found.user.password.as_ref().unwrap().expose_secret() == "p"
    );

    let aws = argocd(&[(
        "config",
        r#"{"awsAuthConfig": {"clusterName": "east", "roleARN": "arn"}}"#,
    )]);
    let exec = endpoint(&argocd::SOURCE, &aws, true)
        .unwrap()
        .user
        .exec
        .clone()
        .unwrap();
    assert_eq!(
        exec.args.unwrap(),
        ["aws", "--cluster-name", "east", "--role-arn", "arn"]
    );
}

#[tokio::test]
async fn a_profile_adds_to_a_plugin_only_by_policy_and_with_allow_exec() {
    let cluster = json!({"server": "https://east.example", "extensions": [
        {"name": "clusterprofiles.multicluster.x-k8s.io/exec/additional-args", "extension": ["b"]},
        {"name": "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs", "extension": {"K": "theirs"}},
        {"name": "client.authentication.k8s.io/exec", "extension": {"clusterName": "east"}},
    ]});
    let plugin = |provider, allow_exec| {
        let exec = endpoint(
            &profile::SOURCE,
            &profile(provider, cluster.clone()),
            allow_exec,
        )?
        .user
        .exec
        .clone();
        let exec = exec.unwrap();
        Ok::<_, String>(format!(
            "{} {}",
            exec.args.unwrap().concat(),
            exec.env.unwrap().pop().unwrap()["value"]
        ))
    };
    assert_eq!(plugin("closed", false).unwrap(), "a ours");
    assert_eq!(plugin("closed", true).unwrap(), "a ours");
    assert_eq!(plugin("append", true).unwrap(), "ab ours");
    assert_eq!(plugin("replace", true).unwrap(), "a theirs");
    let informed = endpoint(
        &profile::SOURCE,
        &profile("informed", cluster.clone()),
        false,
    )
    .unwrap();
    assert!(informed.user.exec.as_ref().unwrap().provide_cluster_info);
    for provider in ["append", "replace"] {
        assert!(
            plugin(provider, false)
                .unwrap_err()
                .contains("--allow-exec"),
            "{provider}"
        );
    }
    assert!(
        plugin("other", true)
            .unwrap_err()
            .contains("--clusterprofile-provider-file")
    );
}

#[tokio::test]
async fn the_files_order_picks_the_provider_and_the_newer_field_wins_a_tie() {
    let offer = |name: &str, server: &str| json!({"name": name, "cluster": {"server": server}});
    let mut object = json!({"metadata": {"name": "east"}, "status": {
        "accessProviders": [offer("replace", "third"), offer("closed", "first")],
        "credentialProviders": [offer("closed", "second")],
    }});
    let server = |object: &Value| {
        endpoint(&profile::SOURCE, object, false)
            .unwrap()
            .cluster
            .server
            .clone()
            .unwrap()
    };
    assert_eq!(server(&object), "first");
    object["status"]["accessProviders"]
        .as_array_mut()
        .unwrap()
        .pop();
    assert_eq!(server(&object), "second");
}

#[tokio::test]
async fn a_spoke_has_its_objects_labels_under_those_of_the_flags() {
    let cluster =
        json!({"metadata": {"name": "east", "labels": {"ring": "main", "cloud": "Azure"}}});
    let spec = hub(false)
        .define(&ocm::SOURCE, "it", &cluster)
        .unwrap()
        .spec;
    let labels =
        spec.labels_with(&["e*:ring=canary", "west:cloud=AWS"].map(|flag| flag.parse().unwrap()));
    assert_eq!(
        json!(labels.to_map()),
        json!({"cloud": "Azure", "ring": "canary"})
    );
}
