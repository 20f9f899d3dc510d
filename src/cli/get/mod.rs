//! `fleetwatch get` and `fleetwatch describe`.

mod columns;
mod format;
mod listing;
mod printer;
mod target;
mod watch;

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use listing::{Listing, Selection};
use printer::{PrintFlags, Printer};
use serde_json::Value;
use target::Target;

use super::{
    describe,
    filters::{FilterFlags, ResourceType},
    output,
    query::Query,
    remote::{self, Remote, ServerFlags},
    usage,
};
use crate::{clock, model::TimeBound};

#[derive(Args)]
pub struct GetCommand {
    #[command(flatten)]
    print: PrintFlags,
    /// After the list, print each object again when it changes
    #[arg(long, short)]
    watch: bool,
    /// As the fleet was at this time: RFC 3339, a date (UTC), or an age such as 1h
    #[arg(long, value_name = "TIME", conflicts_with = "watch")]
    at: Option<TimeBound>,
    #[command(flatten)]
    flags: SelectionFlags,
}

#[derive(Args)]
pub struct DescribeCommand {
    #[command(flatten)]
    flags: SelectionFlags,
}

/// Which objects to ask which server for.
#[derive(Args)]
struct SelectionFlags {
    /// hostedclusters (hc), nodepools (np) or spokes; several are comma-separated
    #[arg(value_name = "TYPE[/NAME]")]
    target: String,
    /// A name, NAMESPACE/NAME, SPOKE/NAMESPACE/NAME, or a cluster's id
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    server: ServerFlags,
    #[command(flatten)]
    filters: FilterFlags,
}

impl SelectionFlags {
    fn connect(self, at: Option<TimeBound>) -> Result<(Remote, Selection)> {
        let selection = Selection {
            targets: Target::parse_all(&self.target, &self.names).map_err(usage)?,
            filter: self.filters.into(),
            at,
        };
        Ok((self.server.connect()?, selection))
    }
}

impl GetCommand {
    pub async fn run(self) -> Result<ExitCode> {
        let (remote, selection) = self.flags.connect(self.at)?;
        let moment = self.at.map(|at| at.resolve(clock::now()));
        let mut printer = Printer::new(self.print, &selection.targets, moment).map_err(usage)?;
        let mut listing = selection.read(&remote).await?;
        if self.watch && listing.errors.is_empty() {
            match watch::watch(&remote, &selection, listing, &mut printer).await? {}
        }
        let is_one_name = matches!(selection.targets[..], [Target { name: Some(_), .. }]);
        match listing.only_item().filter(|_| is_one_name) {
            Some((resource, item)) if self.at.is_some() => printer.one(resource, item.clone())?,
            Some((resource, item)) => {
                printer.one(resource, detail(&remote, resource, item).await?)?;
            }
            None => printer.list(&mut listing)?,
        }
        Ok(listing.report())
    }
}

impl DescribeCommand {
    pub async fn run(self) -> Result<ExitCode> {
        let (remote, selection) = self.flags.connect(None)?;
        let listing = selection.read(&remote).await?;
        listing.note_empty_types();
        for (at, (resource, item)) in listing.items().enumerate() {
            let text = match resource {
                ResourceType::Spokes => describe::spoke(remote::read(item.clone())?),
                _ => describe::describe(remote::read(detail(&remote, resource, item).await?)?),
            };
            output::print(&format!("{}{text}", if at > 0 { "\n\n" } else { "" }))?;
        }
        Ok(listing.report())
    }
}

/// An item of a list, in full.
async fn detail(remote: &Remote, resource: ResourceType, item: &Value) -> Result<Value> {
    if resource == ResourceType::Spokes {
        return Ok(item.clone());
    }
    let [spoke, namespace, name] = listing::address(item);
    remote
        .get(
            &[resource.plural(), spoke, namespace, name],
            &Query::default(),
        )
        .await
}
