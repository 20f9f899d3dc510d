//! `fleetwatch history import`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, anyhow};
use clap::{Args, Subcommand};

use super::{examples, output, usage};
use crate::daemon::flags::DatabaseFlags;
use crate::history::store::postgres::{self, Imported};

#[derive(Subcommand)]
pub enum HistoryCommand {
    /// Copy state directories into PostgreSQL. They are not changed, and importing one again adds only what is new
    #[command(after_help = examples(&["history import --database-url-file database.url state-0/ state-1/"]))]
    Import(Import),
}

#[derive(Args)]
pub struct Import {
    /// A shard's state directory, of any release
    #[arg(value_name = "DIR", required_unless_present = "state_dir")]
    directories: Vec<PathBuf>,
    /// The same, as `run` names it; repeatable
    #[arg(long, value_name = "DIR")]
    state_dir: Vec<PathBuf>,
    #[command(flatten)]
    database: DatabaseFlags,
}

impl HistoryCommand {
    /// A directory that fails does not keep the others out.
    pub async fn run(self) -> Result<ExitCode> {
        let Self::Import(Import {
            directories,
            state_dir,
            database,
        }) = self;
        let connector = database
            .connector()?
            .ok_or_else(|| usage(anyhow!("give --database-url or --database-url-file")))?;
        let mut code = ExitCode::SUCCESS;
        for directory in directories.into_iter().chain(state_dir) {
            let name = directory.display().to_string();
            match postgres::import(&connector, directory).await {
                Ok(Imported {
                    events,
                    intervals,
                    incidents,
                    is_repeat,
                }) => {
                    let done = if is_repeat {
                        "imported again, with nothing doubled"
                    } else {
                        "imported"
                    };
                    output::print(&format!(
                        "{name}: {done} (events: {events}, intervals: {intervals}, incidents: {incidents})\n"
                    ))?;
                }
                Err(error) => {
                    output::error(&format!("cannot import {name}: {error:#}"));
                    code = ExitCode::FAILURE;
                }
            }
        }
        Ok(code)
    }
}
