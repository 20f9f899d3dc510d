use super::*;
use crate::{
    model::{Operation, Owner},
    testing::{cluster, new_cluster, new_pool, pool},
};

const WORKERLESS: &str = "ClusterVersionAvailable=False ClusterVersionSucceeding=False ClusterVersionProgressing=True \
    DataPlaneConnectionAvailable=Unknown/NoWorkerNodesAvailable";
const ETCD_DOWN: &str = "Available=False KubeAPIServerAvailable=False EtcdAvailable=False/EtcdWaitingForQuorum Degraded=True";

fn oak() -> Builder {
    cluster("oak")
}

fn beside(cluster: Builder, pools: &[Builder]) -> String {
    summary(&verdict_beside(cluster, pools))
}

fn verdict_beside(cluster: Builder, pools: &[Builder]) -> Verdict {
    let pools: Vec<_> = pools
        .iter()
        .map(|pool| (pool.build(), verdict(pool.clone())))
        .collect();
    seen(
        &[cluster],
        Pools::of(pools.iter().map(|(object, verdict)| (&**object, verdict))),
    )
}

#[test]
fn harmless_false_and_unknown_conditions_leave_a_cluster_healthy() {
    let harmless = "ValidAzureKMSConfig=Unknown ValidAWSKMSConfig=Unknown ExternalDNSReachable=Unknown AWSEndpointAvailable=Unknown \
        ClusterVersionUpgradeable=False ClusterVersionRetrievedUpdates=False/NoChannel AutoNodeEnabled=False \
        HostedClusterRestoredFromBackup=Unknown CloudResourcesDestroyed=False SomethingNew=False \
        ReconciliationSucceeded=True/ReconciliatonSucceeded EtcdAvailable=maybe";
    assert_eq!(said(oak().with(harmless)), "healthy");
}

#[test]
fn deleting_comes_first_and_ignores_frozen_conditions() {
    let frozen = verdict(oak().with(ETCD_DOWN).deleted());
    assert_eq!(
        (
            summary(&frozen).as_str(),
            frozen.available,
            frozen.degraded,
            frozen.since
        ),
        ("deleting", None, false, at(20))
    );
    let blocked = verdict(
        oak()
            .with("CloudResourcesDestroyed=False AWSDefaultSecurityGroupDeleted=False/AWSError")
            .deleted(),
    );
    assert_eq!(
        (summary(&blocked).as_str(), blocked.degraded),
        ("deleting AWSDefaultSecurityGroupDeleted", true)
    );
}

#[test]
fn a_cluster_that_never_served_is_provisioning() {
    assert_eq!(said(new_cluster("oak")), "provisioning");
    let waiting = verdict(new_cluster("oak").with(ETCD_DOWN));
    assert_eq!(
        (summary(&waiting).as_str(), waiting.degraded, waiting.since),
        ("provisioning EtcdAvailable", false, at(0))
    );
    let no_server =
        "Available=False/KubeconfigWaitingForCreate KubeAPIServerAvailable=False/NotFound";
    assert_eq!(
        said(new_cluster("oak").with(no_server)),
        "provisioning KubeAPIServerAvailable"
    );
}

#[test]
fn an_install_that_bad_input_blocks_is_degraded_and_not_moving() {
    let blocked = verdict(
        new_cluster("oak")
            .with(ETCD_DOWN)
            .with("ValidReleaseImage=False"),
    );
    assert_eq!(
        (
            summary(&blocked).as_str(),
            blocked.degraded,
            blocked.progressing
        ),
        ("provisioning ValidReleaseImage", true, false)
    );
}

#[test]
fn available_false_is_an_outage_after_any_sign_of_having_served() {
    let down = || new_cluster("oak").with("Available=False");
    assert_eq!(
        said(down().history(&["Partial", "Partial"])),
        "provisioning Available"
    );
    assert_eq!(
        said(down().history(&["Partial", "Completed"])),
        "unavailable Available"
    );
    assert_eq!(
        said(down().set(
            "/metadata/annotations/hypershift.openshift.io~1HasBeenAvailable",
            "true"
        )),
        "unavailable Available"
    );
    assert_eq!(
        summary(&seen(
            &[down().with("Available=True"), down()],
            Workers::All
        )),
        "unavailable Available"
    );
}

#[test]
fn a_cluster_that_served_and_no_longer_says_so_is_unknown() {
    assert_eq!(said(oak().with("Available=Unknown")), "unknown Available");
    assert_eq!(
        said(new_cluster("oak").history(&["Completed"])),
        "unknown Available"
    );
    assert_eq!(
        said(oak().set("/status/conditions", "none")),
        "unknown Readable"
    );
}

#[test]
fn the_cause_is_the_most_specific_bad_condition() {
    for (more, cause) in [
        ("", "EtcdAvailable"),
        ("ValidAzureKMSConfig=False", "EtcdAvailable"),
        (
            "ValidAzureKMSConfig=False EtcdAvailable=True",
            "ValidAzureKMSConfig",
        ),
        ("InfrastructureReady=False", "InfrastructureReady"),
        (
            "InfrastructureReady=False ValidConfiguration=False",
            "ValidConfiguration",
        ),
        ("EtcdAvailable=Unknown", "KubeAPIServerAvailable"),
        ("EtcdAvailable=True KubeAPIServerAvailable=True", "Degraded"),
        (
            "KubeAPIServerAvailable=True ExternalDNSReachable=False",
            "ExternalDNSReachable",
        ),
    ] {
        assert_eq!(
            said(oak().with(ETCD_DOWN).with(more)),
            format!("unavailable {cause}"),
            "{more}"
        );
    }
    assert_eq!(
        verdict(oak().with(ETCD_DOWN)).cause.unwrap().cause.owner,
        Some(Owner::Operator)
    );
}

#[test]
fn a_cluster_can_be_available_progressing_and_degraded_at_once() {
    let all = verdict(
        oak()
            .history(&["Partial", "Completed"])
            .with("ClusterVersionProgressing=True Degraded=True"),
    );
    assert_eq!(
        (
            summary(&all).as_str(),
            all.available,
            all.progressing,
            all.degraded
        ),
        ("degraded Degraded", Some(true), true, true)
    );
    assert_eq!(
        all.underway
            .map(|underway| (underway.operation, underway.since)),
        Some((Operation::Upgrade, at(5)))
    );
}

#[test]
fn a_cluster_that_wants_no_workers_is_healthy_without_them() {
    for history in [&["Partial"][..], &["Completed"]] {
        let workerless = || oak().history(history).with(WORKERLESS);
        assert_eq!(beside(workerless(), &[]), "healthy");
        assert_eq!(
            beside(workerless(), &[pool(0, 0), pool(0, 2).deleted()]),
            "healthy"
        );
        assert_eq!(summary(&seen(&[workerless()], Workers::Unknown)), "healthy");
        assert_eq!(
            beside(workerless().with("Degraded=True"), &[]),
            "degraded Degraded"
        );
    }
}

#[test]
fn with_pools_unknown_only_the_lack_of_workers_excuses_a_failing_operator() {
    let failing = oak().with("ClusterVersionSucceeding=False");
    assert_eq!(
        summary(&seen(&[failing], Workers::Unknown)),
        "degraded ClusterVersionSucceeding"
    );
}

#[test]
fn a_cluster_whose_first_workers_are_joining_is_progressing() {
    let first = || oak().history(&["Partial"]);
    assert_eq!(
        beside(first().with(WORKERLESS), &[new_pool(2)]),
        "progressing ClusterVersionProgressing"
    );
    assert_eq!(
        beside(first(), &[new_pool(2)]),
        "progressing VersionHistory"
    );
}

#[test]
fn an_install_that_fails_with_every_worker_connected_is_degraded_after_its_period() {
    let held_up = oak()
        .history(&["Partial"])
        .with(WORKERLESS)
        .with("DataPlaneConnectionAvailable=True");
    let at_minute = |minute| summary(&seen_at([(&held_up, minute)], Workers::All));
    assert_eq!(
        [30, 31].map(at_minute),
        [
            "progressing ClusterVersionProgressing",
            "degraded ClusterVersionSucceeding"
        ]
    );
}

#[test]
fn control_plane_deployments_that_are_down_degrade_a_cluster_with_no_history() {
    let old = new_cluster("oak")
        .with("Available=True Degraded=True ClusterVersionAvailable=Unknown ClusterVersionUpgradeable=False");
    assert_eq!(beside(old, &[pool(2, 2)]), "degraded Degraded");
}

#[test]
fn a_cluster_is_degraded_only_when_all_its_pools_have_lost_their_nodes() {
    assert_eq!(
        beside(oak(), &[pool(0, 2), pool(0, 0)]),
        "degraded NodePools"
    );
    assert_eq!(
        beside(oak().with(WORKERLESS), &[pool(0, 2)]),
        "degraded ClusterVersionSucceeding"
    );
    assert_eq!(beside(oak(), &[pool(0, 2), pool(1, 1)]), "healthy");
    assert_eq!(beside(oak(), &[new_pool(2)]), "healthy");
    assert_eq!(
        beside(oak(), &[pool(0, 2), new_pool(2)]),
        "degraded NodePools"
    );
}

#[test]
fn a_health_that_the_pools_cause_takes_its_start_time_from_them() {
    let lost = |seconds| pool(0, 2).with_at("Ready=False", seconds);
    assert_eq!(verdict_beside(oak(), &[lost(30), lost(40)]).since, at(40));
    let first_pool = new_pool(2).set("/metadata/creationTimestamp", at(50).to_string());
    let joining = verdict_beside(oak().history(&["Partial"]).with(WORKERLESS), &[first_pool]);
    assert_eq!(
        (joining.since, joining.underway.unwrap().since),
        (at(50), at(50))
    );
}

#[test]
fn an_upgrade_is_read_from_the_control_planes_own_history_where_there_is_one() {
    let upgrading = || {
        oak()
            .history(&["Partial", "Completed"])
            .with("Progressing=False ClusterVersionProgressing=True")
    };
    assert_eq!(said(upgrading()), "progressing ClusterVersionProgressing");
    assert_eq!(
        beside(upgrading(), &[]),
        "progressing ClusterVersionProgressing"
    );
    assert_eq!(beside(upgrading().with(WORKERLESS), &[]), "healthy");
    assert_eq!(
        said(upgrading().control_plane_history(&["Completed", "Completed"])),
        "healthy"
    );
    assert_eq!(
        beside(
            oak()
                .with(WORKERLESS)
                .control_plane_history(&["Partial", "Completed"]),
            &[]
        ),
        "progressing VersionHistory"
    );
}

#[test]
fn blocked_is_a_fault_unless_the_cluster_is_paused() {
    assert_eq!(
        said(oak().with("Progressing=False/Blocked")),
        "degraded Progressing"
    );
    let paused = verdict(oak().with("Progressing=False/Blocked ReconciliationActive=False"));
    assert_eq!(
        (summary(&paused).as_str(), paused.paused),
        ("healthy", true)
    );
}

#[test]
fn faults_that_look_fine_are_faults() {
    assert_eq!(
        said(oak().with("EtcdRecoveryActive=False/EtcdRecoveryJobFailed")),
        "degraded EtcdRecoveryActive"
    );
    assert_eq!(
        said(oak().with("EtcdDataEncryptionUpToDate=False")),
        "progressing EtcdDataEncryptionUpToDate"
    );
    assert_eq!(
        said(oak().with("EtcdDataEncryptionUpToDate=False/ReEncryptionFailed")),
        "degraded EtcdDataEncryptionUpToDate"
    );
}

#[test]
fn since_comes_from_the_objects_own_times_and_is_kept_until_the_health_changes() {
    assert_eq!(verdict(oak().with_at("Degraded=False", 30)).since, at(30));
    assert_eq!(verdict(oak().with_at("Available=False", 40)).since, at(40));
    let degraded = oak().with_at("Degraded=True", 30);
    assert_eq!(
        seen(
            &[degraded, oak().with_at("ValidConfiguration=False", 100)],
            Workers::All
        )
        .since,
        at(30)
    );
    // A transition time that predates the last verdict cannot be when this one began.
    assert_eq!(
        seen(&[oak(), oak().with("Available=False")], Workers::All).since,
        at(120)
    );
}
