//! `fleetwatch get`.

use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use clap::{Args, ValueEnum};

use super::{
    describe::describe,
    output::{self, OutputFormat},
    remote::{self, QueryPairs, Remote, RemoteFlags},
    tables, usage,
};
use crate::{
    document::{ObjectDoc, Page},
    model::{Health, Kind},
};

#[derive(Args)]
pub struct GetCommand {
    /// hostedclusters (hc), nodepools (np) or spokes
    #[arg(value_name = "TYPE[/NAME]")]
    target: String,
    /// Show the object of this name in full
    name: Option<String>,
    #[command(flatten)]
    remote: RemoteFlags,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    filters: FilterFlags,
}

/// Which spokes, namespaces and clusters to look at.
#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct ScopeFlags {
    /// Only this spoke
    #[arg(long)]
    spoke: Option<String>,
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
    pub fn query(self) -> QueryPairs {
        // As in kubectl, -A overrides -n.
        let namespace = self.namespace.filter(|_| !self.all_namespaces);
        vec![("spoke", self.spoke), ("namespace", namespace), ("hostedcluster", self.hostedcluster)]
    }
}

#[derive(Args)]
#[command(next_help_heading = "Filters")]
struct FilterFlags {
    /// Any of these health values, as in unavailable,degraded
    #[arg(long, value_delimiter = ',')]
    health: Vec<Health>,
    /// The condition type that is the cause
    #[arg(long, value_name = "TYPE")]
    cause: Option<String>,
    /// A condition with this status, as in Available=False
    #[arg(long, value_name = "TYPE=STATUS")]
    condition: Option<String>,
    /// The running OpenShift version
    #[arg(long)]
    version: Option<String>,
    /// Only installs, upgrades and deletions that are stuck
    #[arg(long)]
    stuck: bool,
    /// A cluster's id
    #[arg(long)]
    id: Option<String>,
    /// Part of a name or id
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
}

impl FilterFlags {
    fn query(self) -> QueryPairs {
        let healths: Vec<_> = self.health.into_iter().map(Health::as_str).collect();
        vec![
            ("health", (!healths.is_empty()).then(|| healths.join(","))),
            ("cause", self.cause),
            ("condition", self.condition),
            ("version", self.version),
            ("stuck", self.stuck.then(|| "true".into())),
            ("id", self.id),
            ("q", self.search),
        ]
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum ResourceType {
    #[value(aliases = ["hostedcluster", "hc", "hcs"])]
    Hostedclusters,
    #[value(aliases = ["nodepool", "np", "nps"])]
    Nodepools,
    #[value(alias = "spoke")]
    Spokes,
}

/// Parses a resource type as kubectl does. `None` means spokes.
pub fn parse_kind(resource: &str) -> Result<Option<Kind>> {
    match ResourceType::from_str(resource.trim_end_matches(".hypershift.openshift.io"), true) {
        Ok(ResourceType::Hostedclusters) => Ok(Some(Kind::HostedCluster)),
        Ok(ResourceType::Nodepools) => Ok(Some(Kind::NodePool)),
        Ok(ResourceType::Spokes) => Ok(None),
        Err(_) => bail!("there is no type {resource:?}; use hostedclusters (hc), nodepools (np) or spokes"),
    }
}

impl GetCommand {
    pub async fn run(self) -> Result<ExitCode> {
        let (resource, name) = match (self.target.split_once('/'), self.name.as_deref()) {
            (None, name) => (self.target.as_str(), name),
            (Some((resource, name)), None) => (resource, Some(name)),
            (Some(_), Some(_)) => return Err(usage(anyhow!("give TYPE NAME or TYPE/NAME, not both"))),
        };
        if name == Some("") {
            return Err(usage(anyhow!("the name is empty")));
        }
        let kinds = resource.split(',').map(parse_kind).collect::<Result<Vec<_>>>().map_err(usage)?;
        let query = [self.scope.query(), self.filters.query()].concat();
        let remote = self.remote.connect()?;
        if kinds.len() > 1 && (name.is_some() || remote.output != OutputFormat::Table) {
            return Err(usage(anyhow!(
                "several types can only be printed as tables; for a name, JSON or YAML, give one type"
            )));
        }
        for (at, kind) in kinds.into_iter().enumerate() {
            output::print(if at > 0 { "\n" } else { "" })?;
            match (kind, name) {
                (None, name) => spokes(&remote, name, &query).await?,
                (Some(kind), None) => objects(&remote, kind, &query).await?,
                (Some(kind), Some(name)) => object(&remote, kind, name, query.clone()).await?,
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn collection(kind: Kind) -> &'static str {
    match kind {
        Kind::HostedCluster => "hostedclusters",
        Kind::NodePool => "nodepools",
    }
}

async fn objects(remote: &Remote, kind: Kind, query: &QueryPairs) -> Result<()> {
    let table = if kind == Kind::NodePool { tables::pools } else { tables::clusters };
    remote.show_list(remote.list(collection(kind), query).await?, collection(kind), table)
}

async fn object(remote: &Remote, kind: Kind, name: &str, mut query: QueryPairs) -> Result<()> {
    let among = if query.iter().any(|(_, value)| value.is_some()) { " that matches the filters" } else { "" };
    query.push(("name", Some(name.into())));
    let Page::<ObjectDoc> { items, coverage, .. } = remote.list(collection(kind), &query).await?;
    let location = |object: &ObjectDoc| [tables::or_empty(object.spoke.as_ref()), object.namespace.to_string()];
    let locations: Vec<_> = items.iter().map(location).collect();
    match (locations.as_slice(), remote::missing_data(&coverage)) {
        ([[spoke, namespace]], _) => {
            remote.show(remote.get(&[collection(kind), spoke, namespace, name], &Vec::new()).await?, describe)?;
            remote::warn_if_partial(&coverage);
            Ok(())
        }
        ([], None) => bail!("there is no {kind} {name:?}{among}"),
        ([], Some(missing)) => bail!("{kind} {name:?} may exist, but cannot be seen: {missing}"),
        (several, _) => {
            let flags: Vec<_> =
                several.iter().map(|[spoke, namespace]| format!("`--spoke {spoke} -n {namespace}`")).collect();
            bail!("{kind} {name:?} is ambiguous; add one of {}", remote::list_at_most(&flags, 10))
        }
    }
}

async fn spokes(remote: &Remote, name: Option<&str>, query: &QueryPairs) -> Result<()> {
    let mut name = name;
    for (filter, value) in query.iter().filter_map(|(filter, value)| Some((*filter, value.as_deref()?))) {
        if filter != "spoke" || name.replace(value).is_some() {
            return Err(usage(anyhow!("spokes take a name and no filter; try `get hostedclusters`")));
        }
    }
    match name {
        Some(name) => remote.show(remote.get(&["spokes", name], &Vec::new()).await?, |one| tables::spokes(vec![one])),
        None => remote.show_list(remote.list("spokes", &Vec::new()).await?, "spokes", tables::spokes),
    }
}
