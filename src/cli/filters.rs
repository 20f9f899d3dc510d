//! The flags of the one filter, and the types that commands take.

use anyhow::{Result, anyhow, bail};
use clap::{Args, ValueEnum};

use super::remote::QueryPairs;
use crate::model::{Health, Kind, LabelSelector, Requirement, TimeBound};

#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterFlags {
    /// Only this spoke; repeatable
    #[arg(long)]
    pub spoke: Vec<String>,
    #[command(flatten)]
    scope: ScopeFlags,
    /// A label selector, as in 'tier in (gold,silver),!trial'. A pool has its cluster's labels
    #[arg(long, short = 'l')]
    pub selector: Vec<LabelSelector>,
    /// KEY=VALUE or KEY!=VALUE, where A,B is either; repeatable. A wrong KEY lists the right ones
    #[arg(long = "where", value_name = "KEY=VALUE")]
    requirements: Vec<Requirement>,
    /// Any of these health values, as in unavailable,degraded
    #[arg(long, value_delimiter = ',', value_parser = |text: &str| text.to_ascii_lowercase().parse::<Health>())]
    health: Vec<Health>,
    /// Any health but healthy
    #[arg(long, visible_alias = "unhealthy", conflicts_with = "health")]
    not_healthy: bool,
    /// The condition type that is the cause
    #[arg(long, value_name = "TYPE")]
    cause: Option<String>,
    /// The cause's reason, as `status` shows it
    #[arg(long)]
    reason: Option<String>,
    /// A condition with this status, as in Available=False
    #[arg(long, value_name = "TYPE=STATUS")]
    condition: Option<String>,
    /// The running OpenShift version, as in 4.19.7 or 4.19
    #[arg(long)]
    version: Option<String>,
    /// The version that the spec asks for
    #[arg(long, value_name = "VERSION")]
    pub target_version: Option<String>,
    /// Only installs, upgrades and deletions that are stuck
    #[arg(long)]
    stuck: bool,
    /// Only objects whose alerts are silenced, or with =false only the others
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    silenced: Option<bool>,
    /// Only the members of this open incident
    #[arg(long, value_name = "ID")]
    incident: Option<String>,
    /// A cluster's id
    #[arg(long)]
    id: Option<String>,
    /// Part of a name or id
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Words to find in the name, health, cause, attributes and labels, as the web page does
    #[arg(long, value_name = "WORDS")]
    text: Option<String>,
    /// Set by the commands that have `--at`.
    #[arg(skip)]
    pub at: Option<TimeBound>,
}

/// Which namespaces and clusters to look at.
#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct ScopeFlags {
    /// Only this namespace
    #[arg(long, short)]
    namespace: Option<String>,
    /// Every namespace, which is the default
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    /// Only this cluster, or its pools
    #[arg(long, value_name = "NAME")]
    hostedcluster: Option<String>,
}

impl ScopeFlags {
    pub fn query(&self) -> QueryPairs {
        // As in kubectl, -A overrides -n.
        let namespace = self.namespace.clone().filter(|_| !self.all_namespaces);
        vec![
            ("namespace", namespace),
            ("hostedcluster", self.hostedcluster.clone()),
        ]
    }
}

impl FilterFlags {
    /// Only the parameters that are set.
    pub fn query(&self) -> QueryPairs {
        let is_wanted = |health: &Health| {
            self.health.contains(health) || (self.not_healthy && *health != Health::Healthy)
        };
        let healths: Vec<_> = Health::ALL
            .into_iter()
            .filter(is_wanted)
            .map(Health::as_str)
            .collect();
        let selector = self.label_selector();
        let mut query = vec![
            (
                "labelSelector",
                (!selector.0.is_empty()).then(|| selector.to_string()),
            ),
            ("health", (!healths.is_empty()).then(|| healths.join(","))),
            ("cause", self.cause.clone()),
            ("reason", self.reason.clone()),
            ("condition", self.condition.clone()),
            ("version", self.version.clone()),
            ("targetVersion", self.target_version.clone()),
            ("stuck", self.stuck.then(|| "true".into())),
            (
                "silenced",
                self.silenced.map(|silenced| silenced.to_string()),
            ),
            ("incident", self.incident.clone()),
            ("id", self.id.clone()),
            ("q", self.search.clone()),
            ("text", self.text.clone()),
            ("at", self.at.map(|at| at.to_string())),
        ];
        query.extend(self.scope.query());
        query.extend(
            self.spoke
                .iter()
                .map(|spoke| ("spoke", Some(spoke.clone()))),
        );
        query.extend(
            self.requirements
                .iter()
                .map(|requirement| ("where", Some(requirement.to_string()))),
        );
        query.retain(|(_, value)| value.is_some());
        query
    }

    pub fn label_selector(&self) -> LabelSelector {
        LabelSelector(
            self.selector
                .iter()
                .flat_map(|selector| selector.0.clone())
                .collect(),
        )
    }

    /// Whether it has a key that only pools have.
    pub fn is_for_pools(&self) -> bool {
        self.requirements
            .iter()
            .any(|requirement| requirement.key.is_for_pools_only())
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
