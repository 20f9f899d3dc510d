//! The chapters of a life in which nodes come, go and are upgraded.

use std::collections::BTreeSet;

use serde_json::json;

use super::{
    Life, Nodes, RELEASES,
    providers::MachineStage,
    recorder::Subject::{Cluster, Pool},
};

pub const WORKERLESS: &str = "DataPlaneConnectionAvailable=Unknown/NoWorkerNodesAvailable \
    ControlPlaneConnectionAvailable=Unknown/NoWorkerNodesAvailable \
    ClusterVersionSucceeding=False/ClusterOperatorsNotAvailable ClusterVersionAvailable=False/FromClusterVersion";

impl Life<'_> {
    pub fn first_nodes(&mut self) {
        if self.plan.provider.nodes == Nodes::Karpenter {
            self.log.rest(0);
            self.log
                .say(Cluster, "AutoNodeEnabled=False/AutoNodeProgressing")
                .write()
                .say(Cluster, "AutoNodeEnabled=True");
            return self.scale(2);
        }
        let waiting = "IgnitionEndpointAvailable=True UpdatingVersion=True UpdatingConfig=True AllMachinesReady=False/NotFound \
            AllNodesHealthy=False/NotFound ReachedIgnitionEndpoint=False/NotFound ValidGeneratedPayload=False/NotFound";
        self.log
            .say(Pool, waiting)
            .write()
            .say(Pool, "ValidGeneratedPayload=True");
        let finish = |life: &mut Life| {
            life.log.set(Pool, "status/version", RELEASES[0]).write();
            life.log
                .say(Pool, "UpdatingVersion=False UpdatingConfig=False")
                .write();
        };
        if self.plan.in_place || self.plan.provider.nodes == Nodes::UserProvisioned {
            finish(self);
            self.scale(2);
        } else {
            self.scale(2);
            finish(self);
        }
    }

    pub fn scale(&mut self, wanted: usize) {
        let had = self.nodes;
        match self.plan.provider.nodes {
            Nodes::Machines { coming, going } => {
                self.log.set(Pool, "spec/replicas", wanted).write();
                self.move_machines(if wanted > had { coming } else { going }, wanted);
            }
            Nodes::UserProvisioned => self.log.rest(0),
            Nodes::Karpenter => {
                self.log
                    .set(
                        Cluster,
                        "status/autoNode",
                        json!({"nodeCount": had.min(wanted), "nodeClaimCount": wanted}),
                    )
                    .write();
                if wanted == 0 || had > 0 {
                    self.log.rest(0);
                }
                self.log.set(Cluster, "status/autoNode/nodeCount", wanted);
            }
        }
        self.nodes = wanted;
        match (had, wanted) {
            (0, _) => self.connect(),
            (_, 0) => {
                self.log.say(Cluster, WORKERLESS).write();
            }
            _ if self.plan.provider.nodes == Nodes::Karpenter => {
                self.log.write();
            }
            _ => {}
        }
    }

    fn connect(&mut self) {
        let failing = "DataPlaneConnectionAvailable=False/KonnectivityAgentPodsNotFound ControlPlaneConnectionAvailable=False/KASAccessFailed";
        self.log.say(Cluster, failing).write();
        self.log
            .say(
                Cluster,
                "DataPlaneConnectionAvailable=True ControlPlaneConnectionAvailable=True",
            )
            .write();
        self.log
            .say(Cluster, "ClusterVersionSucceeding=True ClusterVersionAvailable=True ClusterVersionProgressing=False");
        if !std::mem::replace(&mut self.is_installed, true) {
            self.roll_out("version", RELEASES[0], "Completed");
        }
        self.log.write();
    }

    /// Takes machines through their stages, each a stage behind the one before, so that their reasons are joined.
    fn move_machines(&mut self, stages: &[MachineStage], wanted: usize) {
        let had = self.nodes;
        let moving = wanted.abs_diff(self.nodes);
        for tick in 0..stages.len() + moving {
            let positions = || (0..moving).map(|machine| tick.saturating_sub(machine));
            let unready: Vec<_> = positions()
                .filter_map(|position| stages.get(position).copied())
                .collect();
            let available = if wanted > had {
                wanted - unready.len()
            } else {
                wanted
            };
            self.report(&unready, available, wanted);
            if wanted == 0 && tick == 1 {
                // The routers lose their nodes while the last of them is still connected.
                self.log
                    .say(
                        Cluster,
                        "ClusterVersionSucceeding=False/ClusterOperatorNotAvailable",
                    )
                    .write();
            }
        }
    }

    fn report(&mut self, unready: &[MachineStage], available: usize, wanted: usize) {
        let condition = |reasons: BTreeSet<&str>| match reasons
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(",")
        {
            reasons if !reasons.is_empty() => format!("False/{reasons}"),
            _ if wanted == 0 && unready.is_empty() => "False".into(),
            _ => "True".into(),
        };
        let machines = condition(unready.iter().map(|node| node.0).collect());
        let nodes = condition(unready.iter().map(|node| node.1).collect());
        let ready = if available < wanted {
            "False/WaitingForAvailableMachines"
        } else {
            "True"
        };
        if available > 0 {
            self.log.say(Pool, "ReachedIgnitionEndpoint=True");
        }
        self.log.say(
            Pool,
            &format!("AllMachinesReady={machines} AllNodesHealthy={nodes} Ready={ready}"),
        );
        self.log.set(Pool, "status/replicas", available).write();
    }

    /// Ends the pause, which lets the pool move to its new version.
    pub fn upgrade_nodes(&mut self) {
        self.log.say(Cluster, "ReconciliationActive=True").write();
        if !self.log.exists(Pool) {
            return;
        }
        self.log.rest(0);
        self.log.say(Pool, "ReconciliationActive=True").write();
        if let Nodes::Machines { coming, going } = self.plan.provider.nodes {
            let size = self.nodes;
            for _ in 0..size {
                if self.plan.in_place {
                    self.report(&[("", "NodeConditionsFailed")], size - 1, size);
                } else {
                    for &stage in coming {
                        self.report(&[stage], size, size);
                    }
                    self.report(&[], size + 1, size);
                    for &stage in going {
                        self.report(&[stage], size, size);
                    }
                }
                self.report(&[], size, size);
            }
        }
        self.log
            .set(Pool, "status/version", RELEASES[1])
            .write()
            .say(Pool, "UpdatingVersion=False")
            .write();
    }
}
