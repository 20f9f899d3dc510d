use super::*;
use crate::testing::{cluster, pool};

#[test]
fn a_code_follows_from_the_type_the_reason_and_the_message_and_sets_the_owner() {
    let machines = "AllMachinesReady=False/Failed";
    for (condition, message, expected) in [
        (
            "ValidAzureKMSConfig=False/AzureError",
            "AuthorizationFailed",
            "kms user",
        ),
        ("ValidAWSKMSConfig=False/InvalidIAMRole", "", "kms user"),
        (
            "ValidReleaseImage=False",
            "dial tcp 192.0.2.7:443: connect: connection refused",
            "registry operator",
        ),
        (
            "ValidReleaseImage=False",
            "unauthorized: authentication required",
            "registry user",
        ),
        (
            "ValidReleaseImage=False/SecretNotFound",
            r#"secrets "pull-secret" not found"#,
            "configuration user",
        ),
        (
            "ReconciliationSucceeded=False",
            "failed to look up release image metadata: i/o timeout",
            "registry operator",
        ),
        (
            "ClusterVersionSucceeding=False",
            "image-registry is degraded: connection refused",
            "- operator",
        ),
        (
            machines,
            "OperationNotAllowed: it results in exceeding approved Total Regional Cores quota",
            "quota user",
        ),
        (machines, "api error VcpuLimitExceeded", "quota user"),
        (machines, "Quota exceeded for instances", "quota user"),
        (
            machines,
            "ERROR CODE: ZonalAllocationFailed",
            "capacity cloud",
        ),
        (machines, "InsufficientInstanceCapacity", "capacity cloud"),
        (
            "AllMachinesReady=False/NoSuitableAgents",
            "",
            "capacity cloud",
        ),
        (
            machines,
            "api error RequestLimitExceeded",
            "throttled cloud",
        ),
        (
            machines,
            "failed to get rate limit token, retry quota exceeded",
            "throttled cloud",
        ),
        (
            machines,
            "UnauthorizedOperation: not authorized to perform ec2:RunInstances",
            "credentials user",
        ),
        (machines, "the volume's KMS key is disabled", "- cloud"),
        ("ValidAWSIdentityProvider=False", "", "credentials user"),
        (
            "ReconciliationSucceeded=False",
            r#"ConfigMap "trust" not found"#,
            "configuration user",
        ),
        (
            "EtcdAvailable=False",
            "PersistentVolumeClaim data-etcd-0 is pending",
            "storage operator",
        ),
        (
            "KubeAPIServerAvailable=False",
            "0/9 nodes are available: Insufficient memory",
            "scheduling operator",
        ),
        (
            "Available=False/KASLoadBalancerNotReachable",
            "https://api.kms-test.example.com: i/o timeout",
            "network cloud",
        ),
        (
            "KubeAPIServerAvailable=False",
            "the KMS plugin is not healthy",
            "kms user",
        ),
        (
            machines,
            "Error 403: Required 'compute.instances.create' permission",
            "credentials user",
        ),
        (
            machines,
            "got 401: the request requires authentication",
            "credentials user",
        ),
        (
            machines,
            "failed to refresh cached credentials",
            "credentials user",
        ),
        (
            machines,
            "Quota exceeded for quota metric 'Queries': RATE_LIMIT_EXCEEDED",
            "throttled cloud",
        ),
        (
            "ReconciliationSucceeded=False",
            "forbidden: exceeded quota: compute-resources",
            "scheduling operator",
        ),
        (
            "ReconciliationSucceeded=False",
            "the server has received too many requests",
            "- operator",
        ),
        (
            "EtcdAvailable=False",
            "database space exceeded, backend quota reached",
            "storage operator",
        ),
        (
            "ValidReleaseImage=False",
            "proxyconnect tcp: use of closed network connection",
            "registry operator",
        ),
        (
            "ValidOIDCConfiguration=False",
            r#"secret "sa-key" not found"#,
            "configuration user",
        ),
        ("ExternalDNSReachable=False", "", "network cloud"),
        ("Available=False", "", "- operator"),
        ("Ready=False/TooManyUnhealthy", "", "- operator"),
    ] {
        let object = if condition.starts_with("All") || condition.starts_with("Ready") {
            pool(2, 2)
        } else {
            cluster("oak")
        };
        let cause = verdict(object.with(condition).saying(message))
            .cause
            .unwrap()
            .cause;
        assert_eq!(
            format!(
                "{} {}",
                cause.code.as_deref().unwrap_or("-"),
                cause.owner.unwrap()
            ),
            expected,
            "{condition}: {message}"
        );
    }
}

#[test]
fn a_change_has_no_code() {
    let starting = cluster("oak")
        .with("Degraded=True/UnavailableReplicas")
        .saying("a pod cannot be scheduled");
    assert_eq!(verdict(starting).cause.unwrap().cause.code, None);
}
