//! The gate: may a rollout go on?

use std::{sync::Arc, time::Duration};

use super::{
    Error, Fleet, Scope,
    incidents::published,
    rollouts::{self, FleetRollouts},
};
use crate::{
    analysis::{
        IncidentStore,
        rollout::{Decision, Gate, MaxFailed, Rollout},
    },
    clock,
    document::GateDoc,
    index::{ObjectFilter, RolloutDetail, RolloutQuery},
    model::{InternedString, Kind, RolloutKind, UpgradeState},
};

/// The objects of each state that a spoke names, which is as many as the reasons can.
const EXAMPLES: u64 = 10;

/// The version to decide on is either the filter's one target version, or `operator_version`.
#[derive(Clone, Default)]
pub struct GateQuery {
    pub filter: ObjectFilter,
    pub operator_version: Option<InternedString>,
    /// What the target version is the target of.
    pub kind: Option<Kind>,
    pub max_failed: Option<MaxFailed>,
    pub soak: Option<Duration>,
    pub min_objects: Option<u64>,
    pub counts_rollbacks: Option<bool>,
}

impl GateQuery {
    pub(super) async fn answer(mut self, fleet: &Arc<Fleet>) -> Result<GateDoc, Error> {
        let (kind, version) = self.take_subject()?;
        let mut query = RolloutQuery {
            version: Some(version.clone()),
            detail: RolloutDetail {
                durations: true,
                times: false,
                examples: EXAMPLES,
            },
            ..rollouts::shard_query(fleet, &[kind], self.filter, Vec::new(), self.soak).await?
        };
        let gate = Gate {
            kind,
            version,
            max_failed: self.max_failed.unwrap_or(MaxFailed::DEFAULT),
            soak: query.soak,
            min_objects: self.min_objects.unwrap_or(1),
            counts_rollbacks: self.counts_rollbacks.unwrap_or(false),
        };
        let state = &fleet.local.state;
        let mut fan_out = fleet.fan_out(Scope::Fleet);
        let mut found = FleetRollouts::read(&mut fan_out, &query).await?;
        if needs_second_look(&gate, &found) {
            let incidents = published::analysed_after(state, clock::moment()).await;
            if incidents.open != query.incidents {
                query.incidents = incidents.open.clone();
                found = FleetRollouts::read(&mut fan_out, &query).await?;
            }
            found
                .blind_spots
                .extend(published::analysed_coverage(&incidents).err());
        }
        Ok(decide(&gate, found, &state.incidents().incident_store))
    }

    fn take_subject(&mut self) -> Result<(RolloutKind, InternedString), Error> {
        let invalid = |message: &str| Err(Error::Invalid(message.into()));
        let targets = self.filter.take_target_versions();
        let targets: Vec<_> = targets.iter().flat_map(|target| &target.values).collect();
        let (kind, version) = match (targets.as_slice(), &self.operator_version, self.kind) {
            (&[version], None, Some(Kind::NodePool)) => (RolloutKind::NodePool, version),
            (&[version], None, _) => (RolloutKind::HostedCluster, version),
            ([], Some(_), Some(Kind::NodePool)) => {
                return invalid("an operator is judged by its spoke's clusters, so give no kind");
            }
            ([], Some(version), _) => (RolloutKind::Operator, version),
            _ => return invalid("give one version, as targetVersion or as operatorVersion"),
        };
        match rollouts::wanted_version(version).present() {
            Some(version) => Ok((kind, version)),
            None => invalid("the version is empty"),
        }
    }
}

/// A spoke that failed a moment ago is in no incident yet, and its clusters would pass for the release's failures. So
/// a `go` or a `stop` with failures waits for an analysis that has seen them.
fn needs_second_look(gate: &Gate, found: &FleetRollouts) -> bool {
    let has_failures = |rollout: &Rollout| rollout.count(UpgradeState::Failed) > 0;
    found.rollouts.iter().any(has_failures)
        && matches!(
            gate.decide(found.gate_input()).0,
            Decision::Go | Decision::Stop
        )
}

fn decide(gate: &Gate, found: FleetRollouts, incidents: &IncidentStore) -> GateDoc {
    let (decision, mut reasons) = gate.decide(found.gate_input());
    let rollout = found.rollouts.first();
    if let Some(rollout) = rollout {
        reasons.extend(uncounted_incidents(rollout, incidents));
    }
    for warning in &found.coverage.warnings {
        if !reasons.contains(warning) {
            reasons.push(warning.clone());
        }
    }
    GateDoc {
        decision,
        reasons,
        rollout: rollout.map(Into::into),
        coverage: found.coverage,
    }
}

/// The incidents that name the version but have objects of the other kind, as when a new operator rolls every pool.
fn uncounted_incidents(rollout: &Rollout, incidents: &IncidentStore) -> Vec<String> {
    let suspect = (rollout.kind.attribute().into(), rollout.version.clone());
    incidents
        .open()
        .filter(|incident| incident.membership.cause.kind != rollout.kind.objects())
        .filter(|incident| {
            incident.suspects.contains(&suspect) && !incident.membership.factor.0.is_empty()
        })
        .map(|incident| {
            format!(
                "not counted: incident {}, in which {}",
                incident.id,
                incident.summary()
            )
        })
        .collect()
}
