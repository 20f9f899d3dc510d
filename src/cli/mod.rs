//! The command line: one file for each command.

mod bootstrap;
mod check;
mod demo;
mod describe;
mod events;
mod explain;
mod flags;
mod follow;
mod get;
mod history;
mod output;
mod remote;
mod run;
mod security;
mod shards;
mod status;
mod table;
mod tables;

use std::{io, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand, error::ErrorKind};

/// Says what is wrong with a fleet of OpenShift hosted control planes, and why.
#[derive(Parser)]
#[command(name = "fleetwatch", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch spokes, and serve their health as metrics and an API
    Run(Box<run::Run>),
    /// Try the daemon on a built-in simulated fleet
    Demo(demo::Demo),
    /// Summarize the fleet that a daemon watches, with causes grouped
    Status(status::StatusCommand),
    /// List hostedclusters, nodepools or spokes, or show one with its causes
    Get(Box<get::GetCommand>),
    /// Print what has changed, oldest first
    Events(Box<events::EventsCommand>),
    /// Probe each spoke stage by stage, and say what to fix
    Check(check::Check),
    /// Show the health of saved HostedClusters and NodePools, offline
    Explain(explain::Explain),
    /// Print which shard holds each spoke
    Shards(shards::Shards),
    /// Print the RBAC objects or the kubeconfig that watching a spoke needs
    #[command(subcommand)]
    Bootstrap(bootstrap::Bootstrap),
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
}

impl Command {
    async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Run(run) => run.run().await,
            Self::Demo(demo) => demo.run().await,
            Self::Status(status) => status.run().await,
            Self::Get(get) => get.run().await,
            Self::Events(events) => events.run().await,
            Self::Check(check) => check.run().await,
            Self::Explain(explain) => explain.run(),
            Self::Shards(shards) => shards.run().await,
            Self::Bootstrap(bootstrap) => bootstrap.run().await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "fleetwatch", &mut script);
                output::print(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
            }
        }
    }
}

/// An error that changing the command line would fix. It exits 2.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct UsageError(anyhow::Error);

fn usage(error: anyhow::Error) -> anyhow::Error {
    UsageError(error).into()
}

pub fn main() -> ExitCode {
    let _logs = crate::logging::FlushOnDrop;
    match parse().and_then(|Cli { command }| execute(command)) {
        Ok(code) => code,
        // The reader closed the pipe, as `| head` does.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            output::error(&format!("{error:#}"));
            ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
        }
    }
}

fn execute(command: Command) -> Result<ExitCode> {
    // Each spoke takes two or three sockets, and the usual soft limit is 1,024.
    let _ = rlimit::increase_nofile_limit(1 << 20);
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command.run());
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// Turns clap's paragraphs into one line.
fn parse() -> Result<Cli> {
    Cli::try_parse().map_err(|error| {
        if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
            error.exit();
        }
        let text = error.to_string();
        let parts = text.split("\n\n").take_while(|part| !part.starts_with("Usage:") && !part.starts_with("For more"));
        let parts: Vec<_> = parts.map(|part| part.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        usage(anyhow::anyhow!("{}", parts.join("; ").trim_start_matches("error: ")))
    })
}
