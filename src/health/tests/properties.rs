use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};

use super::*;
use crate::{
    model::Health,
    testing::{cluster, new_cluster, new_pool, pool, seeded},
};

fn condition() -> impl Strategy<Value = Value> {
    let table: Value = serde_saphyr::from_str(include_str!("../catalogue.yaml")).unwrap();
    let rows = table
        .as_object()
        .unwrap()
        .values()
        .flat_map(|rows| rows.as_array().unwrap());
    let known: Vec<_> = rows
        .map(|row| row["type"].as_str().unwrap().to_owned())
        .collect();
    let type_ = prop_oneof![4 => select(known), 2 => "Available|Ready", 1 => ".{0,4}"];
    let reason = prop_oneof![
        "Blocked|NotFound|WaitingForNodeRef,Creating|NoWorkerNodesAvailable",
        ".{0,9}"
    ];
    (type_, "True|False|Unknown||odd", reason, 0..3u64)
        .prop_map(|(type_, status, reason, seconds)| json!({"type": type_, "status": status, "reason": reason, "lastTransitionTime": at(seconds)}))
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn any_conditions_in_any_order_get_one_sound_verdict(
        (listed, shuffled) in prop::collection::vec(condition(), 0..40).prop_flat_map(|all| (Just(all.clone()), Just(all).prop_shuffle())),
        workers in select(vec![Workers::Unknown, Workers::NoneWanted, Workers::NoneYet, Workers::Some, Workers::All, Workers::AllLost]),
    ) {
        for object in [cluster("oak"), new_cluster("oak"), cluster("oak").deleted(), new_pool(2), pool(0, 0), pool(0, 2), pool(1, 2), pool(2, 2)] {
            let [one, other] = [&listed, &shuffled].map(|all| seen(&[object.clone().set("/status/conditions", all.clone())], workers));
            prop_assert_eq!(&one, &other);
            prop_assert!(!one.degraded || one.cause.as_ref().is_some_and(|root| root.cause.owner.is_some()));
            match one.health {
                Health::Healthy => prop_assert!(one.cause.is_none() && !one.degraded && !one.progressing),
                Health::Provisioning | Health::Deleting => {}
                _ => prop_assert!(one.cause.is_some()),
            }
        }
    }
}
