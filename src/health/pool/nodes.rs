//! Follows a pool's node counts from one version to the next. Its conditions read the same for a loss as for growth.

use std::time::Duration;

use super::Machines;
use crate::{
    health::{Verdict, VerdictState, findings::Subject},
    model::{Object, Pool},
};

/// A pool cannot gain its first node and lose it again in less time.
const FIRST_NODE: Duration = Duration::from_mins(10);

/// Whether it has had a node. An InPlace pool, and one that is made with no replicas, has a version before that.
pub fn has_served(object: &Object, pool: &Pool, is_first_sight: bool) -> bool {
    let ready = object.conditions.get("Ready");
    let ready_changed_later = || match (ready.map(|ready| ready.changed), object.created) {
        // A transition from before its creation came with a restored backup.
        (Some(Some(changed)), Some(created)) => {
            changed < created || changed >= created + FIRST_NODE
        }
        (None, _) => pool.replicas.is_none(),
        _ => true,
    };
    pool.replicas.map_or(
        ready.is_some_and(|ready| ready.truth() == Some(true)),
        |has| has > 0,
    ) || ((is_first_sight || pool.replicas.is_none())
        && !object.version.is_empty()
        && ready_changed_later())
}

pub fn track(
    state: &mut VerdictState,
    Subject { object, now, .. }: Subject,
    pool: &Pool,
    before: Option<(&Object, &Verdict)>,
    machines: &Machines,
    rolling: bool,
) {
    let Some((has, wants)) = pool.replicas.zip(pool.wanted) else {
        return;
    };
    let not_ready = object.conditions.truth("Ready") == Some(false);
    let earlier = before.and_then(|(object, verdict)| Some((object.pool()?, verdict)));
    let earlier_counts = earlier.and_then(|(earlier, _)| earlier.replicas.zip(earlier.wanted));

    let progressed = match earlier.zip(earlier_counts) {
        Some(((earlier, verdict), (had, wanted))) => {
            let updated = |pool: &Pool| {
                let mut versions = pool.node_versions.iter();
                versions
                    .find(|nodes| nodes.version == object.desired_version)
                    .map(|nodes| nodes.ready)
            };
            let resumed =
                verdict.paused && object.conditions.truth("ReconciliationActive") != Some(false);
            let was_asked = wants != wanted && !verdict.degraded;
            has > had
                || (wants <= has && has < had)
                || updated(pool) > updated(earlier)
                || was_asked
                || resumed
        }
        // The status does not reflect the new replica count yet, so no timestamp says when it was set.
        None => has != wants && !not_ready && !machines.exist,
    };
    if progressed {
        state.progressed = Some(now);
    }

    // An autoscaled pool's wanted count follows its nodes, so only `Ready` shows that some are missing.
    if has >= wants && !(pool.autoscaled && not_ready) {
        state.lost_nodes = false;
        state.growing = false;
    } else if let Some((had, wanted)) = earlier_counts {
        // Nodes that were removed by scaling down are not lost.
        state.lost_nodes |= has < had.min(wanted) && !rolling;
        state.growing |= wanted < wants;
    }
}
