use std::ops::{AddAssign, Index, IndexMut};

use serde::{Deserialize, Serialize};

use super::{InternedString, string_enum};

string_enum! {
    /// The one word for an object.
    Health {
        Healthy = "healthy",
        Progressing = "progressing",
        Degraded = "degraded",
        Unavailable = "unavailable",
        Provisioning = "provisioning",
        Deleting = "deleting",
        Unknown = "unknown",
    }
}

impl Health {
    pub const WORST_FIRST: [Self; Self::ALL.len()] = [
        Self::Unavailable,
        Self::Degraded,
        Self::Unknown,
        Self::Progressing,
        Self::Provisioning,
        Self::Deleting,
        Self::Healthy,
    ];
}

string_enum! {
    /// Who can fix a fault.
    Owner {
        User = "user",
        Operator = "operator",
        Cloud = "cloud",
    }
}

string_enum! {
    /// Work that is expected to end.
    Operation {
        Provision = "provision",
        Upgrade = "upgrade",
        Delete = "delete",
    }
}

/// The condition to look at first.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub type_: InternedString,
    pub status: InternedString,
    pub reason: InternedString,
    pub message: InternedString,
    /// The kind of fault, such as `quota`, if the catalogue knows it.
    pub code: Option<InternedString>,
    /// `None` if there is nothing to fix.
    pub owner: Option<Owner>,
}

/// How many objects have each health.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    healthy: u64,
    progressing: u64,
    degraded: u64,
    unavailable: u64,
    provisioning: u64,
    deleting: u64,
    unknown: u64,
}

impl Counts {
    pub fn total(&self) -> u64 {
        Health::ALL.into_iter().map(|health| self[health]).sum()
    }

    /// The same objects, as they count while their spoke is lost.
    pub fn all_unknown(&self) -> Self {
        Self {
            unknown: self.total(),
            ..Self::default()
        }
    }
}

impl Index<Health> for Counts {
    type Output = u64;

    fn index(&self, health: Health) -> &u64 {
        match health {
            Health::Healthy => &self.healthy,
            Health::Progressing => &self.progressing,
            Health::Degraded => &self.degraded,
            Health::Unavailable => &self.unavailable,
            Health::Provisioning => &self.provisioning,
            Health::Deleting => &self.deleting,
            Health::Unknown => &self.unknown,
        }
    }
}

impl IndexMut<Health> for Counts {
    fn index_mut(&mut self, health: Health) -> &mut u64 {
        match health {
            Health::Healthy => &mut self.healthy,
            Health::Progressing => &mut self.progressing,
            Health::Degraded => &mut self.degraded,
            Health::Unavailable => &mut self.unavailable,
            Health::Provisioning => &mut self.provisioning,
            Health::Deleting => &mut self.deleting,
            Health::Unknown => &mut self.unknown,
        }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        for health in Health::ALL {
            self[health] += other[health];
        }
    }
}
