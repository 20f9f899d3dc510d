use serde_json::json;

use super::*;
use crate::testing::{new_pool, pool};

const ON_THEIR_WAY: &str = "AllMachinesReady=False/InstanceNotReady,Creating AllNodesHealthy=False/NodeProvisioning,WaitingForNodeRef";

fn after(versions: &[Builder]) -> String {
    summary(&seen(versions, Workers::Unknown))
}

#[test]
fn a_pool_that_never_served_is_provisioning() {
    assert_eq!(said(new_pool(2)), "provisioning");
    assert_eq!(said(new_pool(0)), "provisioning");
    let first_second = "UpdatingConfig=True UpdatingVersion=True ValidGeneratedPayload=False/NotFound \
        ReachedIgnitionEndpoint=False/NotFound AllMachinesReady=False/NotFound AllNodesHealthy=False/NotFound";
    let new = verdict(new_pool(3).with(first_second));
    assert_eq!((new.health.as_str(), new.degraded), ("provisioning", false));
    let failing = verdict(
        new_pool(3)
            .with(first_second)
            .with("AllMachinesReady=False/InstanceProvisionFailed"),
    );
    assert_eq!(
        (summary(&failing).as_str(), failing.degraded),
        ("provisioning AllMachinesReady", true)
    );
}

#[test]
fn a_deleting_pool_is_deleting_however_well_it_looks() {
    assert_eq!(said(pool(3, 3).deleted()), "deleting");
}

#[test]
fn a_pool_that_is_empty_on_purpose_is_healthy() {
    let empty = "AllMachinesReady=False/AsExpected AllNodesHealthy=False/NotFound ReachedIgnitionEndpoint=False";
    assert_eq!(said(pool(0, 0).with(empty)), "healthy");
    assert_eq!(said(new_pool(0).with(empty)), "healthy");
    assert_eq!(
        said(
            pool(0, 0)
                .set("/spec", json!({"autoScaling": {"min": 0, "max": 5}}))
                .with(empty)
        ),
        "healthy"
    );
    assert_eq!(
        said(pool(0, 0).with(empty).with("ValidMachineConfig=False")),
        "degraded ValidMachineConfig"
    );
}

#[test]
fn a_pool_that_wants_nodes_and_has_none_is_unavailable() {
    assert_eq!(said(pool(0, 2)), "unavailable Ready");
    assert_eq!(
        said(pool(0, 2).with("AllNodesHealthy=False/NodeNotFound")),
        "unavailable AllNodesHealthy"
    );
}

#[test]
fn scaling_is_progress_from_zero_too() {
    assert_eq!(
        said(pool(2, 3).with(ON_THEIR_WAY)),
        "progressing AllMachinesReady"
    );
    assert_eq!(
        said(
            pool(0, 3)
                .with(ON_THEIR_WAY)
                .with("ReachedIgnitionEndpoint=False")
        ),
        "progressing AllMachinesReady"
    );
    assert_eq!(after(&[pool(0, 0), pool(0, 2)]), "progressing Ready");
    assert_eq!(said(pool(3, 2)), "progressing Replicas");
}

#[test]
fn scaling_takes_no_start_time_from_conditions_that_were_already_false() {
    let waking =
        || pool(0, 2).with("AllMachinesReady=False/AsExpected ReachedIgnitionEndpoint=False");
    assert_eq!(
        verdict(waking().with_at("Ready=False", 40))
            .underway
            .unwrap()
            .since,
        at(40)
    );
    assert_eq!(
        verdict(waking().with("Ready=True")).underway.unwrap().since,
        at(60)
    );
}

#[test]
fn an_autoscaled_pool_at_zero_is_judged_by_the_machines_that_were_made_for_it() {
    let zero = || pool(0, 0).set("/spec", json!({"autoScaling": {"min": 0, "max": 5}}));
    assert_eq!(
        said(zero().with(ON_THEIR_WAY)),
        "progressing AllMachinesReady"
    );
    let failing = "AllMachinesReady=False/InstanceProvisionFailed ReachedIgnitionEndpoint=False";
    assert_eq!(said(zero().with(failing)), "unavailable AllMachinesReady");
    let one_dead = "AllMachinesReady=False/InstanceProvisionStarted,InstanceTerminated";
    assert_eq!(said(zero().with(one_dead)), "unavailable AllMachinesReady");
    assert_eq!(
        said(pool(0, 2).with(failing)),
        "unavailable AllMachinesReady"
    );
    assert_eq!(said(pool(0, 0).with(failing)), "healthy");
}

#[test]
fn a_serving_pool_with_only_ready_false_is_progressing() {
    let autoscaled = new_pool(0).set("/spec", json!({"autoScaling": {"min": 2, "max": 3}}));
    assert_eq!(
        said(autoscaled.set("/status/replicas", 2).with("Ready=False")),
        "progressing Ready"
    );
    assert_eq!(
        said(pool(2, 3).with("Ready=False/TooManyUnhealthy")),
        "degraded Ready"
    );
}

#[test]
fn one_faulty_machine_among_those_on_their_way_is_a_fault() {
    let terminated = "AllMachinesReady=False/WaitingForInfrastructure,InstanceTerminated AllNodesHealthy=False/NodeConditionsFailed";
    let verdict = verdict(pool(1, 2).with(terminated));
    assert_eq!(summary(&verdict), "degraded AllMachinesReady");
    assert_eq!(verdict.cause.unwrap().short_reason, "InstanceTerminated");
}

#[test]
fn nodes_that_disappeared_are_lost_until_they_are_back() {
    let replacing = |has| pool(has, 3).with(ON_THEIR_WAY);
    assert_eq!(
        after(&[pool(3, 3), replacing(2)]),
        "degraded AllMachinesReady"
    );
    assert_eq!(
        after(&[pool(3, 3), replacing(0)]),
        "unavailable AllMachinesReady"
    );
    assert_eq!(
        after(&[pool(3, 3), replacing(0), replacing(1)]),
        "degraded AllMachinesReady"
    );
    assert_eq!(
        after(&[pool(3, 3), replacing(0), pool(3, 3), pool(3, 4)]),
        "progressing Ready"
    );
    assert_eq!(
        after(&[pool(3, 0), replacing(0)]),
        "progressing AllMachinesReady"
    );
}

#[test]
fn a_rollout_excuses_what_it_resets_but_not_machines_that_cannot_be_made() {
    let rolling = |has| {
        pool(has, 3)
            .with("UpdatingConfig=True ReachedIgnitionEndpoint=False ValidGeneratedPayload=Unknown")
    };
    assert_eq!(said(rolling(3)), "progressing UpdatingConfig");
    assert_eq!(
        after(&[
            rolling(3),
            rolling(2).with("AllNodesHealthy=False/NodeConditionsFailed")
        ]),
        "progressing UpdatingConfig"
    );
    assert_eq!(
        said(rolling(3).with("AllMachinesReady=False/InstanceProvisionFailed")),
        "degraded AllMachinesReady"
    );
    assert_eq!(
        said(rolling(3).with("ValidMachineConfig=False")),
        "degraded ValidMachineConfig"
    );
}

#[test]
fn leftover_conditions_on_a_full_pool_change_nothing() {
    assert_eq!(
        said(pool(2, 2).with("ReachedIgnitionEndpoint=False ValidGeneratedPayload=Unknown")),
        "healthy"
    );
}

#[test]
fn faults_that_look_fine_are_faults() {
    for condition in [
        "UpdatingVersion=False/InplaceUpgradeFailed",
        "UpdatingConfig=False/InplaceUpgradeFailed",
        "AutoscalingEnabled=False/ValidationFailed",
        "ValidGeneratedPayload=",
        "ClusterNetworkCIDRConflict=True",
    ] {
        assert_eq!(
            said(pool(2, 2).with(condition)),
            format!("degraded {}", condition.split('=').next().unwrap())
        );
    }
}

#[test]
fn a_reason_that_is_free_text_never_becomes_a_label() {
    let wordy = verdict(pool(2, 2).with("AllNodesHealthy=False/machine-7f3a:down"));
    assert_eq!(wordy.cause.unwrap().short_reason, "Other");
}

#[test]
fn a_roll_is_unrequested_only_if_the_spec_is_known_not_to_have_changed_before_it() {
    let at_rest = |generation: u32| pool(2, 2).set("/metadata/generation", generation);
    let rolling = |generation| at_rest(generation).with_at("UpdatingConfig=True", 3600);
    let written = |seconds| json!([{"fieldsV1": {"f:spec": {}}, "time": at(seconds)}]);
    for (what, versions, is_unrequested) in [
        ("the spec is the first", vec![rolling(1)], true),
        (
            "it was written long before",
            vec![rolling(2).set("/metadata/managedFields", written(60))],
            true,
        ),
        (
            "it was written just before",
            vec![rolling(2).set("/metadata/managedFields", written(3590))],
            false,
        ),
        ("nothing says when it was written", vec![rolling(2)], false),
        (
            "it was seen to stay",
            vec![at_rest(2), rolling(2), rolling(2)],
            true,
        ),
        (
            "it was seen to change",
            vec![at_rest(2), at_rest(3), rolling(3)],
            false,
        ),
        (
            "the version changes too",
            vec![rolling(1).with("UpdatingVersion=True")],
            false,
        ),
    ] {
        let verdict = seen_at(versions.iter().zip(59..), Workers::Unknown);
        assert_eq!(
            verdict.state.unrequested_roll,
            is_unrequested.then(|| at(3600)),
            "{what}"
        );
    }
}
