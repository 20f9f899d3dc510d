use std::{cell::RefCell, time::Duration};

use serde_json::{Value, json};

use super::*;
use crate::{
    access,
    clock::moment,
    health::Catalogue,
    index::{Entry, SpokeIndex, SpokeSnapshot, Visibility},
    limits,
    model::Health::{self, *},
};

const CLUSTER: &str = "HostedCluster";
const POOL: &str = "NodePool";

struct Fed {
    decoder: WorkDecoder,
    state: RefCell<(WorkIndex, SpokeIndex)>,
}

impl Fed {
    fn narrowed(watch_scope: &WatchScope) -> Self {
        let visibility = Visibility {
            selected: watch_scope.selector.is_some(),
            pools_unknown: true,
        };
        let catalogue = Arc::new(Catalogue::new(Vec::new()).unwrap());
        let spoke = SpokeIndex::new("s".into(), visibility, Duration::from_hours(1), catalogue);
        let decoder = WorkDecoder::new(Arc::default(), watch_scope).unwrap();
        let fed = Self {
            decoder,
            state: RefCell::new((WorkIndex::default(), spoke)),
        };
        fed.list(&[]);
        fed
    }

    fn apply(&self, event: ReflectorEvent<Work>) {
        let (works, spoke) = &mut *self.state.borrow_mut();
        translate(works, event).apply_to(spoke, moment()).unwrap();
    }

    fn snapshot(&self) -> SpokeSnapshot {
        Arc::unwrap_or_clone(self.state.borrow().1.snapshot())
    }

    fn with(works: &[&Value]) -> Self {
        let fed = Self::narrowed(&WatchScope::default());
        fed.list(works);
        fed
    }

    fn read(&self, work: &Value) -> Work {
        self.decoder
            .decode(
                &Collection::new(&access::MANIFEST_WORKS, None),
                &work.to_string(),
            )
            .unwrap()
            .0
    }

    fn list(&self, works: &[&Value]) {
        self.apply(ReflectorEvent::Listed {
            items: works.iter().map(|work| self.read(work)).collect(),
            contact: moment(),
        });
    }

    fn send(&self, action: WatchAction, work: &Value) {
        self.apply(ReflectorEvent::Changed {
            action,
            item: self.read(work),
            resource_version: String::new(),
            contact: moment(),
        });
    }

    /// Clusters, then pools.
    fn all(&self) -> Vec<Arc<Entry>> {
        let view = self.snapshot().view.unwrap();
        Kind::ALL
            .into_iter()
            .flat_map(|kind| view.entries[kind].values().cloned())
            .collect()
    }

    fn healths(&self) -> Vec<Health> {
        self.all()
            .iter()
            .map(|entry| entry.verdict.health)
            .collect()
    }

    #[track_caller]
    fn assert_unknown(&self, words: &str) {
        let [only] = &self.all()[..] else {
            panic!("{:?}", self.all())
        };
        let message = &only.verdict.cause.as_ref().unwrap().cause.message;
        assert!(
            only.verdict.health == Unknown && message.contains(words),
            "{only:?}"
        );
    }
}

fn manifest(kind: &str, spec: Value) -> Value {
    let metadata = json!({"namespace": "ns", "name": "oak"});
    json!({"apiVersion": "hypershift.openshift.io/v1beta1", "kind": kind, "metadata": metadata, "spec": spec})
}

fn entry(kind: &str, values: Value) -> Value {
    let value = |(name, value): (&String, &Value)| {
        let field = match value {
            Value::String(_) => json!({"type": "String", "string": value}),
            Value::Number(_) => json!({"type": "Integer", "integer": value}),
            _ => json!({"type": "JsonRaw", "jsonRaw": value.to_string()}),
        };
        json!({"name": name, "fieldValue": field})
    };
    let values: Vec<_> = values.as_object().unwrap().iter().map(value).collect();
    json!({"resourceMeta": {"kind": kind, "namespace": "ns", "name": "oak"}, "statusFeedback": {"values": values}})
}

fn work(uid: &str, manifests: &[Value], entries: &[Value]) -> Value {
    json!({
        "apiVersion": "work.open-cluster-management.io/v1", "kind": WORK,
        "metadata": {"namespace": "s", "name": uid, "uid": uid},
        "spec": {"workload": {"manifests": manifests}},
        "status": {"resourceStatus": {"manifests": entries}},
    })
}

fn wrapped(mut inner: Value) -> Value {
    let status = inner["status"].take();
    work("w", &[inner], &[entry(WORK, json!({"status": status}))])
}

fn available() -> Value {
    entry(
        CLUSTER,
        json!({"status": {"conditions": [{"type": "Available", "status": "True"}]}}),
    )
}

#[test]
fn flat_history_tells_an_upgrade_from_an_install() {
    let judge = |mut values: Value| {
        values["Available-Status"] = json!("False");
        let only = Fed::with(&[&work("w", &[], &[entry(CLUSTER, values)])])
            .all()
            .remove(0);
        format!("{} {}", only.verdict.health, only.object.version)
    };
    assert_eq!(
        judge(json!({"Version-Status": "Partial", "Version-Current": "2"})),
        "provisioning "
    );
    assert_eq!(
        judge(json!({"progress": ["Partial", "Completed"], "Version-Current": ["2", "1"]})),
        "unavailable 1"
    );
    assert_eq!(
        judge(json!({"Version-Status": "Partial", "Version-Completed": "1"})),
        "unavailable 1"
    );
}

#[test]
fn a_pool_with_only_ready_is_judged_by_it_and_invents_no_counts() {
    let pool = |manifests: &[Value], ready| {
        work(
            "w",
            manifests,
            &[entry(POOL, json!({"Ready-Status": ready}))],
        )
    };
    let specs = [
        (json!({"replicas": 2}), Some(2)),
        (json!({"autoScaling": {"min": 0}}), None),
        (Value::Null, None),
    ];
    for (spec, wanted) in specs {
        let manifests = [manifest(POOL, spec)];
        let fed = Fed::with(&[&pool(&manifests, "True")]);
        let counts = fed.all()[0]
            .object
            .pool()
            .map(|pool| (pool.replicas, pool.wanted));
        assert_eq!(
            (fed.healths(), counts),
            (vec![Healthy], Some((None, wanted)))
        );
        fed.send(WatchAction::Apply, &pool(&manifests, "False"));
        assert_eq!(fed.healths(), [Progressing]);
    }
}

#[test]
fn a_ready_pool_of_unknown_size_excuses_no_fault_of_its_cluster() {
    let cluster = entry(
        CLUSTER,
        json!({"Available-Status": "True", "ClusterVersionAvailable-Status": "False"}),
    );
    let pool = manifest(POOL, json!({"clusterName": "oak", "replicas": 2}));
    let fed = Fed::with(&[&work(
        "w",
        &[pool],
        &[cluster, entry(POOL, json!({"Ready-Status": "True"}))],
    )]);
    assert_eq!(fed.healths(), [Degraded, Healthy]);
}

#[test]
fn feedback_that_is_missing_or_unreadable_is_unknown_with_the_reason() {
    let with = |pointer: &str, value| {
        let mut entry = available();
        entry["conditions"] = Value::Null;
        *entry.pointer_mut(pointer).unwrap() = value;
        entry
    };
    let cases = [
        (entry(CLUSTER, json!({})), "no status feedback"),
        (
            entry(CLUSTER, json!({"Degraded-Status": "False"})),
            "Available-Status",
        ),
        (
            entry(CLUSTER, json!({"status": {"Available-Reason": "x"}})),
            "Available-Status",
        ),
        (entry(CLUSTER, json!({"status": [1]})), "not a JSON object"),
        (
            entry(CLUSTER, json!({"status": {"conditions": 7}})),
            "status.conditions",
        ),
        (
            with(
                "/statusFeedback/values/0/fieldValue/jsonRaw",
                json!("{\"cut"),
            ),
            "not valid JSON",
        ),
        (
            with(
                "/conditions",
                json!([{"type": "Available", "status": "Unknown"}]),
            ),
            "Available=Unknown",
        ),
        (
            with(
                "/conditions",
                json!([{"type": "StatusFeedbackSynced", "status": "False", "message": "big"}]),
            ),
            "big",
        ),
    ];
    for (entry, words) in cases {
        Fed::with(&[&work("w", &[], &[entry])]).assert_unknown(words);
    }
    Fed::with(&[&work("w", &[manifest(CLUSTER, json!({}))], &[])])
        .assert_unknown("ManifestWork s/w: it has no status");
}

#[test]
fn works_nest_up_to_the_limit_and_pass_their_errors_down() {
    let mut nested = work(
        "w",
        &[manifest(CLUSTER, json!({"clusterID": "id"}))],
        &[available()],
    );
    for _ in 0..limits::WORK_DEPTH {
        nested = wrapped(nested);
        let only = Fed::with(&[&nested]).all().remove(0);
        assert_eq!((only.verdict.health, only.id.as_str()), (Healthy, "id"));
    }
    Fed::with(&[&wrapped(nested.clone())]).assert_unknown("deeper than the limit");
    nested["status"]["resourceStatus"]["manifests"][0]["conditions"] =
        json!([{"type": "Available", "status": "False"}]);
    Fed::with(&[&nested]).assert_unknown("Available=False");
}

#[test]
fn a_work_that_can_no_longer_name_its_objects_does_not_delete_them() {
    let mut outer = wrapped(work("w", &[], &[available()]));
    let fed = Fed::with(&[&outer]);
    outer["status"]["resourceStatus"]["manifests"][0]["statusFeedback"]["values"][0]["fieldValue"]
        ["jsonRaw"] = json!("{");
    fed.send(WatchAction::Apply, &outer);
    fed.assert_unknown("not valid JSON");
    fed.list(&[&outer]);
    fed.assert_unknown("not valid JSON");
    let mut mixed = outer.clone();
    mixed["spec"]["workload"]["manifests"] = json!([manifest(POOL, json!({}))]);
    fed.send(WatchAction::Apply, &mixed);
    assert_eq!(fed.healths(), [Unknown; 2]);
    outer["status"] = json!({});
    fed.send(WatchAction::Apply, &outer);
    assert_eq!(fed.healths(), [Unknown; 2]);
    fed.send(WatchAction::Apply, &work("w", &[], &[]));
    assert_eq!(fed.healths(), []);
}

#[test]
fn a_work_that_never_named_its_objects_shows_as_the_spokes_error() {
    let mut cut = entry(WORK, json!({"status": {}}));
    cut["statusFeedback"]["values"][0]["fieldValue"]["jsonRaw"] = json!("{");
    let fed = Fed::with(&[&work("w", &[], &[cut])]);
    let error = || fed.snapshot().error;
    assert!(fed.snapshot().has_blind_spot);
    assert!(error().unwrap().message.contains("ManifestWork s/w"));
    fed.send(WatchAction::Apply, &work("w", &[], &[available()]));
    assert_eq!(error(), None);
}

#[test]
fn a_manifest_with_no_namespace_is_paired_by_name() {
    let mut cluster = manifest(CLUSTER, json!({"clusterID": "id"}));
    cluster["metadata"]["namespace"].take();
    let fed = Fed::with(&[&work("w", &[cluster], &[available()])]);
    assert_eq!(
        (fed.healths(), fed.all()[0].id.as_str()),
        (vec![Healthy], "id")
    );
}

#[test]
fn of_two_works_that_disagree_the_later_transition_wins() {
    let old = json!({"Available-Status": "True", "Available-LastTransitionTime": "2026-01-01T00:00:00Z", "Degraded-Status": "False"});
    let new = json!({"Available-Status": "False", "Available-LastTransitionTime": "2026-01-02T00:00:00Z", "progress": "Completed"});
    let fed = Fed::with(&[
        &work("a", &[], &[entry(CLUSTER, old)]),
        &work("b", &[], &[entry(CLUSTER, new)]),
    ]);
    assert_eq!(fed.healths(), [Unavailable]);
}

#[test]
fn two_works_report_one_object_which_lasts_as_long_as_either() {
    let delivers = work(
        "a",
        &[manifest(CLUSTER, json!({"clusterID": "id"}))],
        &[entry(CLUSTER, json!({}))],
    );
    let reads = work("b", &[manifest(CLUSTER, Value::Null)], &[available()]);
    for works in [[&delivers, &reads], [&reads, &delivers]] {
        let fed = Fed::with(&works);
        let before = fed.all().remove(0);
        assert_eq!((fed.healths(), before.id.as_str()), (vec![Healthy], "id"));
        fed.send(WatchAction::Delete, &delivers);
        assert_eq!(
            (fed.healths(), &fed.all()[0].object.uid),
            (vec![Healthy], &before.object.uid)
        );
        fed.send(WatchAction::Delete, &reads);
        assert_eq!(fed.healths(), []);
    }
}

#[test]
fn an_object_in_a_new_work_inherits_no_history_of_having_served() {
    let down = |uid| {
        work(
            uid,
            &[],
            &[entry(CLUSTER, json!({"Available-Status": "False"}))],
        )
    };
    let fed = Fed::with(&[&work("old", &[], &[available()])]);
    fed.list(&[&down("old")]);
    assert_eq!(fed.healths(), [Unavailable]);
    fed.list(&[&down("new")]);
    assert_eq!(fed.healths(), [Provisioning]);
}

#[test]
fn deleting_a_work_deletes_its_objects_unless_it_orphans_them() {
    let mut work = work(
        "w",
        &[],
        &[available(), entry(POOL, json!({"Ready-Status": "True"}))],
    );
    work["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    let rules =
        json!({"orphaningRules": [{"resource": "nodepools", "namespace": "ns", "name": "oak"}]});
    let policies = [
        ("Foreground", [Deleting; 2]),
        ("Orphan", [Healthy; 2]),
        ("SelectivelyOrphan", [Deleting, Healthy]),
    ];
    for (policy, healths) in policies {
        work["spec"]["deleteOption"] =
            json!({"propagationPolicy": policy, "selectivelyOrphans": rules});
        assert_eq!(Fed::with(&[&work]).healths(), healths, "{policy}");
    }
}

#[test]
fn namespace_and_selector_narrow_clusters_and_their_pools_follow() {
    let mut cluster = manifest(CLUSTER, json!({"clusterID": "id"}));
    cluster["metadata"]["labels"] = json!({"tier": "gold"});
    let work = work(
        "w",
        &[cluster],
        &[available(), entry(POOL, json!({"Ready-Status": "True"}))],
    );
    for (namespace, selector, count) in [
        ("ns", "tier=gold", 2),
        ("ns", "tier!=gold", 0),
        ("other", "tier", 0),
    ] {
        let fed = Fed::narrowed(&WatchScope {
            namespaces: vec![namespace.into()],
            selector: Some(selector.into()),
        });
        fed.send(WatchAction::Apply, &work);
        assert_eq!(fed.all().len(), count, "{namespace} {selector}");
    }
}

#[test]
fn attributes_and_labels_come_from_the_work_that_delivers_the_object() {
    let spec = json!({"platform": {"type": "AWS", "aws": {"region": "us-east-1"}}, "release": {"image": "ocp:4.20.1"}});
    let mut delivered = manifest(CLUSTER, spec);
    delivered["metadata"]["labels"] = json!({"tier": "gold"});
    let reading = work("reads", &[], &[available()]);
    let profile = |works: &[&Value]| {
        let profile = Fed::with(works).all()[0].profile.clone();
        let values = profile
            .attributes
            .iter()
            .map(|(_, value)| value)
            .chain(profile.label(&"tier".into()).cloned());
        values
            .map(|value| value.to_string())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let expected = "AWS us-east-1 4.20.1 OVNKubernetes Public false false gold";
    assert_eq!(
        profile(&[&reading, &work("delivers", &[delivered], &[])]),
        expected
    );
    assert_eq!(
        profile(&[&reading]),
        "",
        "without a spec, no default is assumed"
    );
}
