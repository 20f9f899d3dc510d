//! The flags of the one filter, and the types that commands take.

use anyhow::{Result, anyhow, bail};
use clap::{Args, ValueEnum};

use crate::{
    index::ObjectFilter,
    model::{Health, Kind},
};

/// The filter, and two flags that are short for parts of it.
#[derive(Args)]
pub struct FilterFlags {
    #[command(flatten)]
    filter: ObjectFilter,
    /// Every namespace, which is the default
    #[arg(long, short = 'A', help_heading = "Filters")]
    all_namespaces: bool,
    /// Any health but healthy
    #[arg(
        long,
        visible_alias = "unhealthy",
        conflicts_with = "health",
        help_heading = "Filters"
    )]
    not_healthy: bool,
}

impl From<FilterFlags> for ObjectFilter {
    fn from(flags: FilterFlags) -> Self {
        let mut filter = flags.filter;
        // As in kubectl, -A overrides -n.
        if flags.all_namespaces {
            filter.namespace = None;
        }
        if flags.not_healthy {
            filter.health = Health::ALL.into();
            filter.health.retain(|&health| health != Health::Healthy);
        }
        filter
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum ResourceType {
    #[value(aliases = ["hostedcluster", "hc", "hcs"])]
    Hostedclusters,
    #[value(aliases = ["nodepool", "np", "nps"])]
    Nodepools,
    #[value(alias = "spoke")]
    Spokes,
}

impl ResourceType {
    /// Takes what kubectl takes.
    pub fn parse(text: &str) -> Result<Self> {
        match Self::from_str(text.trim_end_matches(".hypershift.openshift.io"), true) {
            Ok(resource) => Ok(resource),
            Err(_) => bail!(
                "there is no type {text:?}; use hostedclusters (hc), nodepools (np) or spokes"
            ),
        }
    }

    /// Also its route.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Hostedclusters => "hostedclusters",
            Self::Nodepools => "nodepools",
            Self::Spokes => "spokes",
        }
    }

    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Hostedclusters => Some(Kind::HostedCluster),
            Self::Nodepools => Some(Kind::NodePool),
            Self::Spokes => None,
        }
    }
}

pub fn object_kind(text: &str) -> Result<Kind> {
    ResourceType::parse(text)
        .ok()
        .and_then(ResourceType::kind)
        .ok_or_else(|| anyhow!("use hostedcluster (hc) or nodepool (np)"))
}
