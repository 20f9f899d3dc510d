use super::*;
use crate::{health::Catalogue, input, testing::cluster};

fn catalogue(rules: &str) -> Result<Catalogue, String> {
    Catalogue::new(input::documents(rules).unwrap()).map_err(|error| format!("{error:#}"))
}

fn under(rules: &str, conditions: &str) -> String {
    summary(&judge(
        &cluster("oak").with(conditions).build(),
        None,
        Workers::All.into(),
        &catalogue(rules).unwrap(),
        at(60),
    ))
}

#[test]
fn a_rule_gives_a_new_type_a_meaning() {
    assert_eq!(under("", "BackupFresh=False"), "healthy");
    for good in ["True", "\"True\"", "true"] {
        let rules = format!("HostedCluster: [{{type: BackupFresh, good: {good}, role: degrades}}]");
        assert_eq!(under(&rules, "BackupFresh=False"), "degraded BackupFresh");
    }
}

#[test]
fn a_rule_for_a_known_type_changes_only_what_it_gives() {
    assert_eq!(
        under(
            "HostedCluster: [{type: Degraded, role: advice}]",
            "Degraded=True"
        ),
        "healthy"
    );
    assert_eq!(
        under(
            "HostedCluster: [{type: Degraded, owner: user}]",
            "Degraded=True"
        ),
        "degraded Degraded"
    );
}

#[test]
fn a_rule_changes_a_grace_period() {
    let rolling = "Degraded=True/UnavailableReplicas";
    assert_eq!(under("", rolling), "progressing Degraded");
    assert_eq!(
        under(
            "HostedCluster: [{type: Degraded, gracePeriod: 30s}]",
            rolling
        ),
        "degraded Degraded"
    );
    assert_eq!(
        under(
            "HostedCluster: [{type: Degraded, gracePeriod: {default: 1h, Agent: 30s}}]",
            rolling
        ),
        "progressing Degraded"
    );
}

#[test]
fn codes_and_owners_from_rules_come_before_the_built_in_ones() {
    let blame = |rules| {
        let oak = cluster("oak")
            .with("ValidConfiguration=False")
            .saying("Policy 17 denies it")
            .build();
        let cause = judge(
            &oak,
            None,
            Workers::All.into(),
            &catalogue(rules).unwrap(),
            at(60),
        )
        .cause
        .unwrap()
        .cause;
        format!("{} {}", cause.code.unwrap(), cause.owner.unwrap())
    };
    assert_eq!(blame(""), "configuration user");
    assert_eq!(
        blame("HostedCluster: [{type: ValidConfiguration, owner: operator}]"),
        "configuration operator"
    );
    assert_eq!(
        blame("codes: [{code: policy, owner: cloud, message: 'policy [0-9]+'}]"),
        "policy cloud"
    );
}

#[test]
fn a_wrong_rule_is_refused_by_name() {
    for (rules, complaint) in [
        (
            "Cluster: []",
            "\"Cluster\" is not one of HostedCluster, NodePool",
        ),
        (
            "NodePool: [{role: info}]",
            "NodePool rule number 1 has no `type`",
        ),
        (
            "NodePool: [{type: X, role: bad}]",
            "NodePool rule \"X\": role: unknown variant `bad`",
        ),
        (
            "NodePool: [{type: X, role: info, colour: red}]",
            "unknown field `colour`",
        ),
        ("NodePool: [{type: X, role: blocks}]", "give `good: True`"),
        (
            "NodePool: [{type: X, role: info, explains: Y}]",
            "explains \"Y\", which has no rule",
        ),
        (
            "NodePool: [{type: Ready, explains: AllNodesHealthy}]",
            "goes round in a circle",
        ),
        (
            "NodePool: [{type: Ready, gracePeriod: 20}]",
            "gracePeriod: expected a duration such as 20m",
        ),
        (
            "NodePool: [{type: Ready, gracePeriod: {Agent: 1h}}]",
            "give a `default`",
        ),
        (
            "codes: [{code: quota}]",
            "codes row number 1: give `types`, `reasons` or `message`",
        ),
        ("codes: [{code: quota, message: '('}]", "unclosed group"),
        (
            "codes: [{code: two words, types: [Ready]}]",
            "letters, digits and dashes",
        ),
        (
            "NodePool: [{type: Ready}, {type: Ready}]",
            "two rules for \"Ready\"",
        ),
    ] {
        let error = catalogue(rules).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}
