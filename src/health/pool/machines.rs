//! What a pool's conditions say about its machines.

use crate::{
    health::{
        findings::Subject,
        rule::{Rule, Situation},
    },
    model::{Condition, Time},
};

/// Reasons that only mean that the pool has no machines.
const NO_MACHINES: [&str; 2] = ["AsExpected", "NotFound"];
/// Prefixes of the reasons of a machine that cannot be removed.
const NOT_REMOVED: [&str; 3] = ["Drain", "Delet", "InstanceDelete"];

#[derive(Default)]
pub struct Machines {
    /// A condition about machines has its bad status.
    pub reported: bool,
    /// At least one machine is not ready. Otherwise there may just be none.
    pub exist: bool,
    /// At least one is on its way in or out.
    pub moving: bool,
    /// At least one is in a state that scaling does not explain.
    pub failing: bool,
    /// The last transition of a condition about machines.
    pub changed: Option<Time>,
}

impl Machines {
    pub fn of(subject: Subject) -> Self {
        let mut machines = Self::default();
        let platform = &subject.object.platform;
        let is_about_machines = |(_, rule): &(Condition, &Rule)| {
            !rule.waiting_reasons.is_empty() && rule.ordinary_when.contains(&Situation::Scaling)
        };
        for (condition, rule) in subject.bad_conditions().filter(is_about_machines) {
            machines.reported = true;
            machines.changed = machines.changed.max(condition.changed);
            for reason in condition
                .reasons()
                .filter(|reason| !NO_MACHINES.contains(reason))
            {
                let is_waiting = rule.waiting_reasons.matches(reason, platform);
                machines.exist = true;
                machines.moving |=
                    is_waiting || NOT_REMOVED.iter().any(|start| reason.starts_with(start));
                machines.failing |= !is_waiting && !rule.scaling_reasons.matches(reason, platform);
            }
        }
        machines
    }
}
