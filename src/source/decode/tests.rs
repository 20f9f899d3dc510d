use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::testing::{at, cluster, pool, seeded};

#[test]
fn the_oddities_of_real_objects_are_read() {
    let history = json!([{"state": "Partial", "version": "", "completionTime": null}, {"state": "Completed", "version": "4.19.1"}]);
    let conditions = json!([
        {"type": "Available", "status": "False", "lastTransitionTime": "2026-01-01T00:00:02.1234567Z"},
        {"type": "Available", "status": "True", "lastTransitionTime": at(1), "reason": null},
        {"type": "Degraded", "status": true, "lastTransitionTime": "yesterday"},
    ]);
    let object = (cluster("oak").set("/status/conditions", conditions))
        .set(
            "/status/version",
            json!({"availableUpdates": null, "history": history}),
        )
        .set("/metadata/labels", Value::Null)
        .build();
    assert_eq!(
        (
            object.conditions.truth("Available"),
            object.conditions.truth("Degraded")
        ),
        (Some(false), Some(true))
    );
    assert_eq!(
        (object.version.as_str(), &object.unreadable),
        ("4.19.1", &None)
    );
}

#[test]
fn an_autoscaled_pool_wants_its_replicas_within_its_bounds() {
    for (has, wants) in [(1, 2), (3, 3), (9, 4)] {
        let object = pool(has, 0)
            .set("/spec", json!({"autoScaling": {"min": 2, "max": 4}}))
            .build();
        assert_eq!(object.pool().unwrap().wanted, Some(wants));
    }
}

#[test]
fn either_label_silences() {
    let silenced = |label: &str, value: &str| {
        cluster("oak")
            .set(&format!("/metadata/labels/{label}"), value)
            .build()
            .silenced
    };
    assert!(silenced(
        "hypershift.openshift.io~1silence-cluster-alerts",
        ""
    ));
    assert!(silenced("api.openshift.com~1limited-support", "true"));
    assert!(!silenced("api.openshift.com~1limited-support", "false"));
}

#[test]
fn a_release_images_tag_gives_the_desired_version() {
    assert_eq!(
        version_in("example.com:5000/ocp-release:4.20.0-rc.1-x86_64"),
        Some("4.20.0-rc.1".into())
    );
    assert_eq!(version_in("example.com:5000/ocp-release@sha256:4.0"), None);
    assert_eq!(version_in("example.com/ocp-release:latest"), None);
}

#[test]
fn an_object_that_does_not_parse_keeps_its_name_and_says_where() {
    let object = pool(2, 2).set("/status/replicas", "two").build();
    assert_eq!(
        (object.key.name.as_str(), object.cluster_key().name.as_str()),
        ("workers", "oak")
    );
    assert!(
        object
            .unreadable
            .as_ref()
            .unwrap()
            .starts_with("status.replicas: invalid type"),
        "{object:?}"
    );
}

#[test]
fn nesting_is_limited_even_where_nothing_is_read() {
    let decode = |filler: String| {
        Decoder::default().decode(
            Kind::NodePool,
            &format!(r#"{{"metadata":{{"name":"x"}},"other":{filler}}}"#),
        )
    };
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(
        decode(nested(limits::OBJECT_DEPTH - 1))
            .unwrap()
            .0
            .unreadable,
        None
    );
    assert_eq!(
        decode(format!(r#""\"{}""#, nested(1000)))
            .unwrap()
            .0
            .unreadable,
        None
    );
    assert!(
        decode(nested(limits::OBJECT_DEPTH))
            .unwrap()
            .0
            .unreadable
            .unwrap()
            .contains("limit of 128")
    );
}

fn any_json() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        ".{0,8}".prop_map(Value::from)
    ];
    scalar.prop_recursive(3, 16, 4, |inner| {
        let fields = prop::collection::vec(
            ("type|status|history|state|min|version|.", inner.clone()),
            0..4,
        );
        prop_oneof![
            prop::collection::vec(inner, 0..4).prop_map(Value::from),
            fields.prop_map(|fields| fields.into_iter().collect())
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn any_value_in_any_field_leaves_an_object_with_its_name(
        field in "/spec|/spec/(platform|replicas|autoScaling|release)|/status|/status/(conditions|version|nodesInfo)|/metadata/(labels|annotations|deletionTimestamp)",
        value in any_json(),
    ) {
        for object in [cluster("oak"), pool(2, 2)] {
            prop_assert_eq!(&object.clone().set(&field, value.clone()).build().key, &object.build().key);
        }
    }

    #[test]
    fn a_truncated_object_is_never_taken_for_a_whole_one(cut in any::<prop::sample::Index>()) {
        let json = cluster("oak").0.to_string();
        prop_assert!(Decoder::default().decode(Kind::HostedCluster, &json[..cut.index(json.len())]).is_err());
    }

    #[test]
    fn noise_is_refused(noise in ".*") {
        prop_assert!(Decoder::default().decode(Kind::NodePool, &noise).is_err());
    }
}
