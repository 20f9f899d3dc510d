//! The command line: one file for each command.

mod arguments;
mod bootstrap;
mod check;
mod demo;
mod describe;
mod events;
mod explain;
mod filters;
mod follow;
mod gate;
mod get;
mod groups;
mod import;
mod incidents;
mod inventory;
mod jsonpath;
mod output;
mod plugin;
mod query;
mod remote;
mod report;
mod rollouts;
mod shards;
mod spokes;
mod status;
mod table;
mod tables;
mod version;

use std::{io, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand, error::ErrorKind};

use crate::{
    daemon::flags::RunFlags,
    usage::{Invocation, UsageError, usage},
};

/// Says what is wrong with a fleet of OpenShift hosted control planes, and why.
#[derive(Parser)]
#[command(name = "fleetwatch", bin_name = Invocation::current().typed(), version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch spokes, and serve their health as metrics and an API
    #[command(after_help = examples(&["run --spoke-kubeconfig spokes/", "run --discover ocm --spoke-capacity 80 --spoke-label 'east-*:ring=canary'"]))]
    Run(Box<RunFlags>),
    /// Try the daemon on a built-in simulated fleet
    #[command(after_help = examples(&["demo --spokes 12 --clusters 60"]))]
    Demo(demo::Demo),
    /// Summarize the fleet that a daemon watches, or count it by any keys
    #[command(after_help = examples(&["status", "status --by region,version", "status --at 2026-03-04T03:10:00Z", "status -l tier=gold --where platform=Azure"]))]
    Status(Box<status::StatusCommand>),
    /// List the faults that several objects share, worst first, or show one with its members
    #[command(after_help = examples(&["incidents", "incidents --since 12h", "incidents 3fa9c1d204"]))]
    Incidents(incidents::IncidentsCommand),
    /// List how far each target version has got, or show one with its failures
    #[command(after_help = examples(&["rollouts", "rollouts 4.19.8", "rollouts 4.19.8 --by region", "rollouts --kind operator"]))]
    Rollouts(Box<rollouts::RolloutsCommand>),
    /// Decide whether a rollout may go on. Exits 0 for go, 1 for stop, and 3 for wait or unknown
    #[command(after_help = examples(&["gate --target-version 4.19.8", "gate --target-version 4.19.8 -l wave=1 --min-clusters 50 --wait 3h", "gate --operator-version $COMMIT --spoke east-1 --max-failed 0"]))]
    Gate(Box<gate::GateCommand>),
    /// Report on a range of time: availability, outages or operations
    #[command(subcommand, after_help = examples(&["report availability --month 2026-03 --by label:customer"]))]
    Report(report::ReportCommand),
    /// List hostedclusters, nodepools or spokes, or show one with its causes
    #[command(after_help = examples(&["get hc --not-healthy -o wide", "get hc oak", "get hc,np -l tier=gold -o json", "get np --where skew=2,3 --sort-by .version", "get hc -o custom-columns=NAME:.name,REGION:.attributes.region"]))]
    Get(Box<get::GetCommand>),
    /// Show objects in full: causes, control plane, pools, attributes and labels
    #[command(after_help = examples(&["describe hc east-1/clusters/oak", "describe np --health unavailable"]))]
    Describe(Box<get::DescribeCommand>),
    /// Show how versions are spread, which pools lag, and how full each spoke is
    #[command(after_help = examples(&["inventory", "inventory --where region=westus3 -o json"]))]
    Inventory(Box<inventory::InventoryCommand>),
    /// Print what has changed, oldest first
    #[command(after_help = examples(&["events --hostedcluster oak --since 1h", "events --follow --change health,spoke"]))]
    Events(Box<events::EventsCommand>),
    /// Move history from state directories into PostgreSQL
    #[command(subcommand, after_help = examples(&["history import --database-url-file database.url state-0/"]))]
    History(import::HistoryCommand),
    /// Probe each spoke stage by stage, and say what to fix
    #[command(after_help = examples(&["check --spoke-kubeconfig spokes/"]))]
    Check(check::Check),
    /// Show the health of saved HostedClusters and NodePools, offline
    #[command(after_help = examples(&["explain clusters.yaml", "explain must-gather/ --at 2026-03-04T10:00:00Z"]))]
    Explain(explain::Explain),
    /// Print which shard holds each spoke
    #[command(after_help = examples(&["shards --spoke-kubeconfig spokes/ --totals 3"]))]
    Shards(shards::Shards),
    /// Print the RBAC objects or the kubeconfig that watching a spoke needs
    #[command(subcommand, after_help = examples(&["bootstrap rbac"]))]
    Bootstrap(bootstrap::Bootstrap),
    /// Print the versions of this program and of the server
    #[command(after_help = examples(&["version", "version --client"]))]
    Version(version::VersionCommand),
    /// Print shell completions
    ///
    /// To complete `kubectl fleetwatch`, kubectl needs no script, but a link to this program on PATH that is named
    /// kubectl_complete-fleetwatch.
    #[command(after_help = examples(&["completions bash"]))]
    Completions { shell: clap_complete::Shell },
}

/// The end of a command's help.
fn examples(lines: &[&str]) -> String {
    let program = Invocation::current().typed();
    lines.iter().fold("Examples:".into(), |text, line| {
        format!("{text}\n  {program} {line}")
    })
}

impl Command {
    async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Run(flags) => flags.run().await.map(|()| ExitCode::SUCCESS),
            Self::Demo(demo) => demo.run().await,
            Self::Status(status) => status.run().await,
            Self::Incidents(incidents) => incidents.run().await,
            Self::Rollouts(rollouts) => rollouts.run().await,
            Self::Gate(gate) => gate.run().await,
            Self::Report(report) => report.run().await,
            Self::Get(get) => get.run().await,
            Self::Describe(describe) => describe.run().await,
            Self::Inventory(inventory) => inventory.run().await,
            Self::Version(version) => version.run().await,
            Self::Events(events) => events.run().await,
            Self::History(history) => history.run().await,
            Self::Check(check) => check.run().await,
            Self::Explain(explain) => explain.run(),
            Self::Shards(shards) => shards.run().await,
            Self::Bootstrap(bootstrap) => bootstrap.run().await,
            Self::Completions { shell } => {
                output::print(&plugin::completions(shell, Cli::command()))
                    .map(|()| ExitCode::SUCCESS)
            }
        }
    }
}

pub fn main() -> ExitCode {
    let _logs = crate::logging::FlushOnDrop;
    let result = match Invocation::current() {
        Invocation::Completer => complete_for_kubectl(),
        Invocation::Standalone | Invocation::Plugin => {
            parse().and_then(|Cli { command }| execute(command))
        }
    };
    match result {
        Ok(code) => code,
        // The reader closed the pipe, as `| head` does.
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            output::error(&format!("{error:#}"));
            ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
        }
    }
}

fn complete_for_kubectl() -> Result<ExitCode> {
    let words: Vec<_> = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    output::print(&plugin::complete(Cli::command(), &words)).map(|()| ExitCode::SUCCESS)
}

fn execute(command: Command) -> Result<ExitCode> {
    // Each spoke takes three or four sockets, and the usual soft limit is 1,024. The old limit stays if this fails.
    let _ = rlimit::increase_nofile_limit(1 << 20);
    crate::clock::start()?;
    let runtime = crate::runtime::start()?;
    let result = runtime.block_on(command.run());
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// Turns clap's paragraphs into one line.
fn parse() -> Result<Cli> {
    Cli::try_parse_from(arguments::command_first(
        &Cli::command(),
        std::env::args_os().collect(),
    ))
    .map_err(|error| {
        if !error.use_stderr()
            || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
        {
            error.exit();
        }
        let text = error.to_string();
        let parts = text
            .split("\n\n")
            .take_while(|part| !part.starts_with("Usage:") && !part.starts_with("For more"));
        let parts: Vec<_> = parts
            .map(|part| part.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect();
        usage(anyhow::anyhow!(
            "{}",
            parts.join("; ").trim_start_matches("error: ")
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_that_parses() {
        let mut commands: Vec<_> = Cli::command().get_subcommands().cloned().collect();
        while let Some(command) = commands.pop() {
            let help = command
                .get_after_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            assert!(help.lines().count() > 1, "{command} has no example");
            for example in help.lines().skip(1) {
                let words = example
                    .split_whitespace()
                    .map(|word| word.trim_matches('\''));
                Cli::try_parse_from(words).map_or_else(|error| panic!("{example}: {error}"), drop);
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
