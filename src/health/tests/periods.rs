//! Each grace period, before and after its end.

use serde_json::json;

use super::*;
use crate::{
    model::Operation,
    testing::{cluster, new_cluster, new_pool, pool},
};

/// The health, and the cause if it is a fault, as `explain` judges at this minute.
fn at_minute(object: &Builder, pools: &[Builder], minute: u64) -> String {
    let pools: Vec<_> = pools
        .iter()
        .map(|pool| (pool.build(), seen_at([(pool, minute)], Workers::Unknown)))
        .collect();
    let verdict = seen_at(
        [(object, minute)],
        Pools::of(pools.iter().map(|(object, verdict)| (&**object, verdict))),
    );
    if verdict.degraded {
        summary(&verdict)
    } else {
        verdict.health.to_string()
    }
}

/// Conditions change ten seconds in, so a period of `minutes` ends within the minute after.
#[track_caller]
fn assert_turns(object: Builder, pools: &[Builder], minutes: u64, before: &str, after: &str) {
    assert_eq!(
        [minutes, minutes + 1].map(|minute| at_minute(&object, pools, minute)),
        [before, after]
    );
}

#[test]
fn a_missing_replica_is_a_change_for_its_period() {
    let rolling = cluster("oak").with("Degraded=True/UnavailableReplicas");
    assert_turns(
        rolling,
        &[pool(2, 2)],
        25,
        "progressing",
        "degraded Degraded",
    );
}

#[test]
fn each_platforms_machines_come_and_go_for_their_period() {
    for (platform, reasons, minutes) in [
        (
            "AWS",
            "InstanceNotFound,InstanceNotReady,InstanceProvisionStarted,Deleted",
            25,
        ),
        ("Azure", "Creating,BootstrapInProgress,Updating", 25),
        ("GCP", "WaitingForBootstrapData", 25),
        (
            "KubeVirt",
            "BootstrapFailed,DVNotReady,DVPending,VMNotReady",
            25,
        ),
        (
            "Agent",
            "AgentNotYetFound,InstallationInProgress,InstallationNotStarted,WaitingExternalHook",
            80,
        ),
        ("OpenStack", "InstanceNotReady", 25),
        (
            "PowerVS",
            "InstanceStateUnknown,WaitingForNetworkAddress",
            50,
        ),
    ] {
        let conditions = format!(
            "AllMachinesReady=False/{reasons} AllNodesHealthy=False/InspectionFailed,NodeConditionsFailed"
        );
        assert_turns(
            pool(2, 3).on(platform).with(&conditions),
            &[],
            minutes,
            "progressing",
            "degraded AllMachinesReady",
        );
    }
}

#[test]
fn a_reason_that_is_ordinary_on_one_platform_is_a_fault_on_another() {
    for (platform, reason) in [
        ("OpenStack", "InstanceNotFound"),
        ("Azure", "BootstrapFailed"),
        ("Agent", "InstallationFailed"),
    ] {
        let pool = pool(2, 3)
            .on(platform)
            .with(&format!("AllMachinesReady=False/{reason}"));
        assert_eq!(
            at_minute(&pool, &[], 1),
            "degraded AllMachinesReady",
            "{platform}"
        );
    }
}

#[test]
fn machines_that_cannot_be_made_are_a_fault_at_once_in_a_roll() {
    let rolling = |reason: &str| {
        pool(3, 3).with(&format!(
            "UpdatingVersion=True AllMachinesReady=False/Creating,{reason}"
        ))
    };
    for reason in
        "Failed VMProvisionFailed VMCreateFailed InstanceCreateFailed InstanceStateError InvalidMachineSpec NoSuitableAgents DrainingFailed".split(' ')
    {
        let verdict = verdict(rolling(reason));
        assert_eq!(summary(&verdict), "degraded AllMachinesReady");
        assert_eq!(verdict.cause.unwrap().short_reason, reason);
    }
    assert_eq!(
        said(rolling("NotReady").saying("InstanceReady: VcpuLimitExceeded")),
        "degraded AllMachinesReady"
    );
}

#[test]
fn a_node_that_is_not_ready_is_ordinary_only_while_its_pool_grows() {
    for reason in ["NodeConditionsFailed", "NodeNotHealthy"] {
        let unready = |has| pool(has, 4).with(&format!("AllNodesHealthy=False/{reason}"));
        assert_turns(
            unready(3),
            &[],
            25,
            "progressing",
            "degraded AllNodesHealthy",
        );
        assert_eq!(said(unready(4)), "degraded AllNodesHealthy");
        assert_eq!(
            summary(&seen(&[pool(4, 4), unready(3)], Workers::Unknown)),
            "degraded AllNodesHealthy"
        );
        let autoscaled = |pool: Builder| pool.set("/spec/autoScaling", json!({"min": 1, "max": 9}));
        let lost = seen(
            &[autoscaled(pool(4, 4)), autoscaled(unready(3))],
            Workers::Unknown,
        );
        assert_eq!(summary(&lost), "degraded AllNodesHealthy");
    }
}

#[test]
fn another_node_that_is_ready_or_updated_starts_the_period_again() {
    let booting = |has| pool(has, 9).with("AllNodesHealthy=False/NodeProvisioning");
    let updating = |updated: u32| {
        let nodes = json!([{"ocpVersion": "4.19.8", "readyNodeCount": updated}]);
        let rolling = booting(9)
            .with("UpdatingVersion=True")
            .set("/spec/release/image", "ocp:4.19.8");
        rolling.set("/status/nodesInfo/nodeVersions", nodes)
    };
    for [first, second] in [[booting(2), booting(3)], [updating(2), updating(3)]] {
        let at_minute = |minute| {
            seen_at(
                [(&first, 1), (&second, 20), (&second, minute)],
                Workers::Unknown,
            )
            .degraded
        };
        assert_eq!([44, 45].map(at_minute), [false, true]);
    }
}

#[test]
fn scaling_that_nothing_answers_is_a_fault_after_its_period() {
    let settled = pool(2, 2);
    let asked = pool(2, 3).with("Ready=True");
    let at_minute = |minute| {
        summary(&seen_at(
            [(&settled, 1), (&asked, 100), (&asked, minute)],
            Workers::Unknown,
        ))
    };
    assert_eq!(
        [119, 120].map(at_minute),
        ["progressing Replicas", "degraded Replicas"]
    );
}

#[test]
fn the_connections_fail_for_a_period_as_the_first_node_joins_and_at_once_later() {
    let failing = "DataPlaneConnectionAvailable=False ControlPlaneConnectionAvailable=False";
    for history in ["Partial", "Completed"] {
        let oak = cluster("oak").history(&[history]).with(failing);
        assert_turns(
            oak,
            &[pool(2, 2)],
            15,
            "progressing",
            "degraded DataPlaneConnectionAvailable",
        );
    }
    let later = cluster("oak").with_at(failing, 7200);
    assert_eq!(
        at_minute(&later, &[pool(2, 2)], 120),
        "degraded DataPlaneConnectionAvailable"
    );
}

#[test]
fn a_connection_that_fails_beside_nodes_that_no_pool_counts_is_a_fault_at_once() {
    let karpenter = cluster("oak")
        .set("/status/autoNode/nodeCount", 12)
        .with_at("DataPlaneConnectionAvailable=False", 7200);
    for working in [
        "ControlPlaneConnectionAvailable=True",
        "ClusterVersionSucceeding=True",
    ] {
        assert_eq!(
            at_minute(&karpenter.clone().with(working), &[], 121),
            "degraded DataPlaneConnectionAvailable"
        );
    }
}

#[test]
fn a_long_roll_whose_machines_keep_changing_is_no_fault() {
    let rolling = pool(2, 3)
        .with("UpdatingVersion=True")
        .with_at("AllNodesHealthy=False/NodeConditionsFailed", 2410);
    assert_turns(rolling, &[], 65, "progressing", "degraded AllNodesHealthy");
}

#[test]
fn a_blocked_install_names_the_error_and_not_its_symptoms() {
    let waiting =
        || new_cluster("oak").with("Available=False InfrastructureReady=False EtcdAvailable=False");
    assert_turns(
        waiting(),
        &[],
        30,
        "provisioning",
        "provisioning InfrastructureReady",
    );
    let failing = |second| waiting().with_at("ReconciliationSucceeded=False", second);
    assert_turns(
        failing(10),
        &[],
        15,
        "provisioning",
        "provisioning ReconciliationSucceeded",
    );
    assert_turns(
        failing(1700),
        &[],
        30,
        "provisioning",
        "provisioning ReconciliationSucceeded",
    );
    assert_eq!(
        at_minute(&failing(10).with("ValidReleaseImage=False"), &[], 60),
        "provisioning ValidReleaseImage"
    );
    let no_group = new_pool(2).with("AWSSecurityGroupAvailable=False AllMachinesReady=False");
    assert_eq!(
        at_minute(&no_group, &[], 60),
        "provisioning AWSSecurityGroupAvailable"
    );
}

#[test]
fn converging_is_a_change_for_a_period_from_when_it_was_seen_to_begin() {
    for (type_, idle, converging, minutes) in [
        (
            "PublicEndpointExposed",
            "TopologyPrivate",
            "ConvergenceInProgress",
            20,
        ),
        (
            "AutoNodeEnabled",
            "AutoNodeNotConfigured",
            "AutoNodeProgressing",
            30,
        ),
    ] {
        let [idle, converging] = [idle, converging]
            .map(|reason| cluster("oak").with(&format!("{type_}=False/{reason}")));
        assert_eq!(at_minute(&idle, &[], 500), "healthy");
        let at_minute = |minute| {
            seen_at(
                [(&idle, 1), (&converging, 500), (&converging, minute)],
                Workers::All,
            )
            .degraded
        };
        assert_eq!([499 + minutes, 500 + minutes].map(at_minute), [false, true]);
        assert_turns(
            converging,
            &[],
            minutes,
            "progressing",
            &format!("degraded {type_}"),
        );
    }
}

#[test]
fn a_spec_that_is_not_read_is_a_fault_after_its_period() {
    for (object, type_) in [
        (cluster("oak"), "ReconciliationSucceeded"),
        (pool(2, 2), "AutoscalingEnabled"),
    ] {
        let mut read = object
            .with(&format!("{type_}=True"))
            .set("/metadata/generation", 3);
        for condition in read.0["status"]["conditions"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
        {
            condition["observedGeneration"] = if condition["type"] == type_ { 3 } else { 1 }.into();
        }
        assert_eq!(at_minute(&read, &[], 500), "healthy");
        let unread = |generation: u32| read.clone().set("/metadata/generation", generation);
        let first = unread(4);
        let second = unread(5);
        let followed = |minute| {
            summary(&seen_at(
                [(&read, 1), (&first, 500), (&second, minute)],
                Workers::All,
            ))
        };
        assert_eq!(
            [514, 515].map(followed),
            ["healthy", "degraded ObservedGeneration"]
        );
        let managed = json!([{"time": at(6010), "fieldsV1": {"f:spec": {}}}, {"time": at(9000), "fieldsV1": {"f:status": {}}}]);
        assert_turns(
            first.set("/metadata/managedFields", managed),
            &[],
            115,
            "healthy",
            "degraded ObservedGeneration",
        );
    }
    let never_read = new_cluster("oak").set("/metadata/generation", 1);
    assert_turns(
        never_read,
        &[],
        14,
        "provisioning",
        "provisioning ObservedGeneration",
    );
}

#[test]
fn nodes_that_no_pool_counts_are_workers() {
    let failing = || cluster("oak").with_at("ClusterVersionSucceeding=False", 20);
    let connected = || failing().with("DataPlaneConnectionAvailable=True");
    let user_provisioned = new_pool(3).on("None").set("/status/version", "4.19.7");
    assert_eq!(at_minute(&failing(), &[], 1), "healthy");
    for (oak, pools) in [
        (failing().set("/status/autoNode/nodeCount", 12), vec![]),
        (connected(), vec![]),
        (connected(), vec![user_provisioned]),
    ] {
        assert_eq!(
            at_minute(&oak, &pools, 1),
            "degraded ClusterVersionSucceeding"
        );
    }
    assert_turns(
        connected(),
        &[pool(0, 0)],
        30,
        "progressing",
        "degraded ClusterVersionSucceeding",
    );
}

#[test]
fn a_pool_that_autoscales_from_zero_can_lose_every_node() {
    let stopped = pool(0, 1)
        .set("/spec/autoScaling", json!({"min": 0, "max": 9}))
        .with("AllMachinesReady=False/InstanceStopped");
    assert_eq!(
        at_minute(&cluster("oak"), &[stopped], 1),
        "degraded NodePools"
    );
}

#[test]
fn a_deletion_that_fails_says_why() {
    for condition in [
        "ReconciliationSucceeded=False",
        "CloudResourcesDestroyed=False/CloudResourcesDeletionTimedOut",
    ] {
        let type_ = condition.split('=').next().unwrap();
        assert_eq!(
            at_minute(&cluster("oak").with(condition).deleted(), &[], 1),
            format!("deleting {type_}")
        );
    }
}

#[test]
fn a_version_alone_does_not_show_that_a_pool_has_served() {
    let versioned = |second| {
        new_pool(3)
            .set("/status/version", "4.19.7")
            .with_at("Ready=False", second)
    };
    assert_eq!(at_minute(&versioned(10), &[], 1), "provisioning");
    assert_eq!(at_minute(&versioned(3600), &[], 61), "unavailable Ready");
    let idle = new_pool(0)
        .set("/status/version", "4.19.7")
        .with("Ready=True");
    let scaled = versioned(3600);
    let first_scale_up = seen_at([(&idle, 1), (&scaled, 60)], Workers::Unknown);
    assert_eq!(
        (
            first_scale_up.health.as_str(),
            first_scale_up.underway.unwrap().since
        ),
        ("provisioning", at(3600))
    );
}

#[test]
fn a_new_pools_first_nodes_are_its_provision() {
    let filling = verdict(
        new_pool(3)
            .set("/status/replicas", 1)
            .with("Ready=False UpdatingVersion=True"),
    );
    assert_eq!(
        (filling.health.as_str(), filling.underway.unwrap().operation),
        ("progressing", Operation::Provision)
    );
}

#[test]
fn a_pool_without_machines_is_judged_by_its_other_conditions() {
    for platform in [
        json!({"type": "None"}),
        json!({"type": "IBMCloud", "ibmcloud": {"providerType": "UPI"}}),
    ] {
        let pool = new_pool(3)
            .set("/spec/platform", platform)
            .set("/status/version", "4.19.7");
        let pool =
            pool.with("AllMachinesReady=False/NotFound AllNodesHealthy=False/NotFound ReachedIgnitionEndpoint=False");
        assert_eq!(at_minute(&pool, &[], 5000), "healthy");
        assert_eq!(
            at_minute(&pool.with("ValidMachineConfig=False"), &[], 1),
            "degraded ValidMachineConfig"
        );
    }
}
