//! What objects are selected and grouped by.

use serde_json::json;

use super::*;
use crate::{
    limits,
    model::{Attribute, InternedString},
    testing::new_pool,
};

fn attributes(spoke: &SpokeIndex, kind: Kind, keys: &[Attribute]) -> String {
    let entry = entries(spoke, kind).remove(0);
    keys.iter()
        .map(|&key| {
            entry
                .profile
                .attributes
                .get(key)
                .map_or("-", InternedString::as_str)
        })
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn every_platform_gives_its_region_subscription_access_and_instance_type() {
    let role = json!({"ingressARN": "arn:aws:iam::123456789012:role/ingress"});
    for (platform, of_cluster, of_pool, expected) in [
        (
            "aws",
            json!({"region": "us-east-1", "rolesRef": role}),
            json!({"instanceType": "m6i"}),
            "us-east-1 123456789012 Public m6i",
        ),
        (
            "azure",
            json!({"location": "westus3", "subscriptionID": "s", "topology": "Private"}),
            json!({"vmSize": "D4"}),
            "westus3 s Private D4",
        ),
        (
            "gcp",
            json!({"region": "us-east4", "project": "p"}),
            json!({"machineType": "n2"}),
            "us-east4 p Private n2",
        ),
        (
            "powervs",
            json!({"region": "dal", "accountID": "a"}),
            json!({"systemType": "s922"}),
            "dal a - s922",
        ),
        ("openstack", json!({}), json!({"flavor": "m1"}), "- - - m1"),
        (
            "kubevirt",
            json!({}),
            json!({"compute": {"cores": 2}}),
            "- - - -",
        ),
    ] {
        let pointer = format!("/spec/platform/{platform}");
        let spoke = spoke(&[
            cluster("oak").set(&pointer, of_cluster),
            pool(2, 2).set(&pointer, of_pool),
        ]);
        let keys = [
            Attribute::Region,
            Attribute::Subscription,
            Attribute::EndpointAccess,
            Attribute::InstanceType,
        ];
        assert_eq!(attributes(&spoke, Kind::NodePool, &keys), expected);
    }
}

#[test]
fn a_pool_follows_its_clusters_attributes_and_labels_and_its_own_win() {
    let oak = cluster("oak")
        .set("/status/payloadArch", "Multi")
        .set("/metadata/labels", json!({"tier": "gold", "team": "a"}));
    let mut spoke = spoke(&[
        oak.clone(),
        pool(2, 2)
            .set("/spec/arch", "arm64")
            .set("/metadata/labels/team", "b"),
    ]);
    let keys = [
        Attribute::Arch,
        Attribute::Proxy,
        Attribute::Fips,
        Attribute::Minor,
        Attribute::Skew,
        Attribute::Size,
    ];
    assert_eq!(
        attributes(&spoke, Kind::HostedCluster, &keys),
        "multi false false 4.19 - -"
    );
    assert_eq!(
        attributes(&spoke, Kind::NodePool, &keys),
        "arm64 false false 4.19 0 -"
    );

    let oak = oak
        .set(
            "/spec/configuration/proxy/httpsProxy",
            "http://proxy.example.com",
        )
        .set("/spec/fips", true);
    let oak = oak.set(
        "/metadata/labels/hypershift.openshift.io~1hosted-cluster-size",
        "large",
    );
    put(
        &mut spoke,
        oak.set(
            "/status/version/history",
            json!([{"state": "Completed", "version": "4.21.0"}]),
        ),
        101,
    );
    assert_eq!(
        attributes(&spoke, Kind::NodePool, &keys),
        "arm64 true true 4.19 2 large"
    );
    let profile = &entries(&spoke, Kind::NodePool)[0].profile;
    assert_eq!(
        ["tier", "team"].map(|name| profile.label(&name.into()).unwrap().as_str()),
        ["gold", "b"]
    );
    assert_eq!(profile.labels().count(), 3);
}

#[test]
fn the_target_is_what_the_spec_asks_for_however_its_image_is_named() {
    let release = |version: &str, digest: &str| json!({"version": version, "image": format!("example.com/ocp@sha256:{digest}")});
    let running =
        json!({"state": "Completed", "version": "4.19.7", "image": "example.com/ocp@sha256:aa"});
    let status = json!({
        "desired": release("4.19.7", "aa"), "history": [running], "availableUpdates": [release("4.19.8", "bb")],
        "conditionalUpdates": [{"release": release("4.19.9", "cc")}],
    });
    for (image, target) in [
        ("mirror.example.com/ocp@sha256:aa", "4.19.7"),
        ("example.com/ocp:4.20.1-multi", "4.20.1"),
        ("example.com/ocp@sha256:bb", "4.19.8"),
        ("example.com/ocp@sha256:cc", "4.19.9"),
        ("example.com/ocp@sha256:dd", "sha256:dd"),
        ("", "4.19.7"),
    ] {
        let oak = cluster("oak")
            .set("/status/version", status.clone())
            .set("/spec/release/image", image);
        assert_eq!(
            attributes(
                &spoke(&[oak]),
                Kind::HostedCluster,
                &[Attribute::TargetVersion]
            ),
            target,
            "{image}"
        );
    }
    let oak = cluster("oak")
        .set("/status/version", status)
        .set("/spec/release/image", "example.com/ocp@sha256:cc");
    let by_digest = |pool: Builder| pool.set("/spec/release/image", "example.com/ocp@sha256:bb");
    for (pool, target) in [
        (by_digest(pool(2, 2)), "4.19.7"),
        (
            by_digest(pool(2, 2))
                .with("UpdatingVersion=True")
                .saying("Updating version in progress. Target version: 4.19.8"),
            "4.19.8",
        ),
        (
            by_digest(pool(2, 2)).with("ValidReleaseImage=False"),
            "sha256:bb",
        ),
        (by_digest(new_pool(2)), "-"),
        (
            pool(2, 2)
                .set("/spec/release/image", "example.com/ocp@sha256:cc")
                .with("ValidReleaseImage=False"),
            "4.19.9",
        ),
        (
            pool(2, 2).set(
                "/spec/release/image",
                "example.com/ocp:4.19.7-x86_64-mirror",
            ),
            "4.19.7",
        ),
        (
            pool(2, 2).set("/spec/release/image", "example.com/ocp:v4.19.8"),
            "4.19.8",
        ),
    ] {
        assert_eq!(
            attributes(
                &spoke(&[oak.clone(), pool]),
                Kind::NodePool,
                &[Attribute::TargetVersion]
            ),
            target
        );
    }
}

#[test]
fn a_column_never_outlives_a_change() {
    let count = |spoke: &SpokeIndex, requirement: &str| {
        let spoke = spoke.snapshot();
        let stuck_after = StuckAfter::default();
        let snapshot = Snapshot {
            now: moment(100),
            incidents: Arc::default(),
            stuck_after,
            topology: Arc::default(),
            spokes: vec![spoke.clone()],
        };
        let filter = ObjectFilter {
            requirements: vec![requirement.parse().unwrap()],
            ..ObjectFilter::default()
        };
        filter
            .select(
                ViewContext::new(&snapshot, &spoke),
                Kind::HostedCluster,
                None,
            )
            .count()
    };
    let counts = |spoke: &SpokeIndex| {
        ["label:tier=gold", "health=healthy"].map(|requirement| count(spoke, requirement))
    };
    let mut spoke = spoke(&[cluster("elm"), cluster("oak")]);
    assert_eq!(counts(&spoke), [0, 2]);
    put(
        &mut spoke,
        cluster("oak").set("/metadata/labels/tier", "gold"),
        101,
    );
    put(&mut spoke, cluster("elm").with("Available=False"), 101);
    assert_eq!(counts(&spoke), [1, 1]);
    put(
        &mut spoke,
        cluster("ash").set("/metadata/labels/tier", "gold"),
        102,
    );
    assert_eq!(counts(&spoke), [2, 2]);
    spoke.expire(moment(5000));
    assert_eq!(counts(&spoke), [2, 0]);
}

#[test]
fn labels_over_the_limit_are_counted_and_still_silence() {
    let labels = (0..limits::LABELS).map(|number| (format!("a{number}"), "x".to_owned()));
    let more = [
        ("a".into(), "x".repeat(limits::LABEL_BYTES)),
        (
            "hypershift.openshift.io/silence-cluster-alerts".into(),
            String::new(),
        ),
    ];
    let oak = cluster("oak")
        .set(
            "/metadata/labels",
            labels.chain(more).collect::<serde_json::Value>(),
        )
        .build();
    assert_eq!(
        (oak.labels.len(), oak.dropped_labels, oak.silenced),
        (limits::LABELS, 2, true)
    );
}
