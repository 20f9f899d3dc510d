//! The ordinary life of a cluster and its pool, write by write, in the order in which HyperShift makes them.

mod nodes;
mod providers;
mod recorder;

use serde_json::{Value, json};

pub use providers::{Nodes, PROVIDERS, Provider};
use recorder::{
    Recorder,
    Subject::{self, Cluster, Pool},
};

const RELEASES: [&str; 2] = ["4.20.3", "4.20.4"];

/// The objects after one write. One that does not exist is `None`.
#[derive(Clone)]
pub struct LifeStep {
    /// The change that it is part of, such as `scale up`.
    #[cfg_attr(not(test), expect(dead_code))]
    pub chapter: &'static str,
    /// Seconds since the epoch.
    pub at: i64,
    pub cluster: Option<Value>,
    pub pool: Option<Value>,
    /// The objects may stay like this for ever.
    pub at_rest: bool,
}

#[derive(Clone, Copy)]
pub struct LifePlan<'a> {
    pub provider: Provider,
    /// The pool's upgrade type is InPlace, not Replace.
    pub in_place: bool,
    pub namespace: &'a str,
    pub name: &'a str,
    pub start: i64,
    /// The seconds between two writes.
    pub pace: i64,
    /// How many writes' time passes between two changes.
    pub rest: i64,
}

impl LifePlan<'_> {
    pub fn steps(self) -> Vec<LifeStep> {
        let mut life = Life {
            plan: self,
            log: Recorder::new(self.start, self.pace),
            nodes: 0,
            is_installed: false,
        };
        let chapters: [Chapter; 8] = [
            ("install", |life| life.install()),
            ("scale up", |life| life.scale(4)),
            ("scale to zero", |life| life.scale(0)),
            ("scale from zero", |life| life.scale(2)),
            ("upgrade", |life| life.upgrade_control_plane()),
            ("pause", |life| life.pause()),
            ("upgrade", |life| life.upgrade_nodes()),
            ("delete", |life| life.delete()),
        ];
        for (name, play) in chapters {
            life.log.chapter = name;
            play(&mut life);
            life.log.rest(self.rest);
        }
        life.log.steps
    }
}

/// A change's name, and what plays it.
type Chapter = (&'static str, fn(&mut Life));

struct Life<'a> {
    plan: LifePlan<'a>,
    log: Recorder,
    /// The nodes that are available.
    nodes: usize,
    is_installed: bool,
}

fn image(release: &str) -> String {
    format!("registry.example.com/ocp-release:{release}-multi")
}

impl Life<'_> {
    fn create(&mut self, subject: Subject, kind: &str, name: &str, mut spec: Value) {
        spec["platform"] = json!({"type": self.plan.provider.platform});
        spec["release"] = json!({"image": image(RELEASES[0])});
        let created = self.log.timestamp();
        let uid = format!("{name}-{}", self.plan.start);
        let metadata = json!({"namespace": self.plan.namespace, "name": name, "uid": uid, "generation": 1, "creationTimestamp": created});
        let object = json!({"apiVersion": "hypershift.openshift.io/v1beta1", "kind": kind, "metadata": metadata, "spec": spec});
        self.log.set(subject, "", object).write();
    }

    /// Starts or completes the newest entry of `status.version` or `status.controlPlaneVersion`.
    fn roll_out(&mut self, field: &str, release: &str, state: &str) -> &mut Recorder {
        let mut history = self
            .log
            .get(Cluster, &format!("/status/{field}/history"))
            .as_array()
            .cloned()
            .unwrap_or_default();
        match history
            .first_mut()
            .filter(|newest| newest["version"] == release)
        {
            Some(newest) => newest["state"] = state.into(),
            None => history.insert(
                0,
                json!({"state": state, "version": release, "startedTime": self.log.timestamp()}),
            ),
        }
        self.log.set(
            Cluster,
            &format!("status/{field}"),
            json!({"desired": {"version": release}, "history": history}),
        )
    }

    fn install(&mut self) {
        let LifePlan {
            name,
            in_place,
            provider,
            ..
        } = self.plan;
        self.create(Cluster, "HostedCluster", name, json!({}));
        self.roll_out("version", RELEASES[0], "Partial");
        let first = "Available=False/WaitingForAvailable ReconciliationSucceeded=False/ReconciliationError \
            ReconciliationActive=True IgnitionEndpointAvailable=False/NotFound ValidReleaseImage=True";
        self.log.say(Cluster, first).write();
        if provider.nodes != Nodes::Karpenter {
            let management = json!({"upgradeType": if in_place { "InPlace" } else { "Replace" }});
            self.create(
                Pool,
                "NodePool",
                &format!("{name}-workers"),
                json!({"clusterName": name, "replicas": 2, "management": management}),
            );
            self.log
                .say(Pool, "ReconciliationActive=True IgnitionEndpointAvailable=False/IgnitionEndpointMissing")
                .write();
        }
        self.roll_out("controlPlaneVersion", RELEASES[0], "Partial");
        for conditions in [
            "ReconciliationSucceeded=True InfrastructureReady=False/WaitingOnInfrastructureReady",
            "InfrastructureReady=True EtcdAvailable=False/EtcdWaitingForQuorum KubeAPIServerAvailable=False/NotFound",
            "EtcdAvailable=True KubeAPIServerAvailable=False/WaitingForAvailable Degraded=True/UnavailableReplicas",
            "KubeAPIServerAvailable=True IgnitionEndpointAvailable=True Available=True",
        ] {
            self.log.say(Cluster, conditions).write();
        }
        self.log
            .say(Cluster, nodes::WORKERLESS)
            .say(Cluster, "ClusterVersionProgressing=True")
            .write();
        self.roll_out("controlPlaneVersion", RELEASES[0], "Completed")
            .say(Cluster, "Degraded=False")
            .write();
        self.first_nodes();
    }

    fn upgrade_control_plane(&mut self) {
        self.log
            .set(Cluster, "spec/release/image", image(RELEASES[1]));
        self.roll_out("controlPlaneVersion", RELEASES[1], "Partial")
            .say(Cluster, "Progressing=True/Progressing")
            .write();
        for _ in 0..2 {
            self.log
                .say(Cluster, "Degraded=True/UnavailableReplicas")
                .write()
                .say(Cluster, "Degraded=False")
                .write();
        }
        self.roll_out("version", RELEASES[1], "Partial")
            .say(Cluster, "ClusterVersionProgressing=True")
            .write();
        self.roll_out("controlPlaneVersion", RELEASES[1], "Completed")
            .write();
        self.roll_out("version", RELEASES[1], "Completed")
            .say(Cluster, "ClusterVersionProgressing=False Progressing=False")
            .write();
    }

    /// The pool gets its new version while it is paused.
    fn pause(&mut self) {
        self.log
            .say(Cluster, "ReconciliationActive=False/ReconciliationPaused")
            .write()
            .rest(0);
        if self.log.exists(Pool) {
            self.log
                .say(Pool, "ReconciliationActive=False/ReconciliationPaused")
                .write()
                .rest(0);
            self.log
                .set(Pool, "spec/release/image", image(RELEASES[1]))
                .say(Pool, "UpdatingVersion=True")
                .write();
        }
    }

    fn delete(&mut self) {
        let now = self.log.timestamp();
        self.log
            .set(Cluster, "metadata/deletionTimestamp", now)
            .write();
        if self.log.exists(Pool) {
            let now = self.log.timestamp();
            self.log
                .set(Pool, "metadata/deletionTimestamp", now)
                .write()
                .set(Pool, "", Value::Null)
                .write();
        }
        self.log
            .say(
                Cluster,
                "CloudResourcesDestroyed=False/RemainingCloudResources",
            )
            .say(Cluster, nodes::WORKERLESS)
            .write();
        self.log
            .say(
                Cluster,
                "CloudResourcesDestroyed=True Available=False/NotFound",
            )
            .write();
        self.log.set(Cluster, "", Value::Null).write();
    }
}
