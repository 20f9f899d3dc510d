//! The flags that change verdicts.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use clap::Args;

use crate::{
    health::Catalogue,
    index::StuckAfter,
    input, limits,
    model::{Operation, parse_duration},
    usage::usage,
};

#[derive(Args)]
#[command(next_help_heading = "Verdicts")]
pub struct VerdictFlags {
    /// Add to or override the built-in condition catalogue
    #[arg(long, env = "FLEETWATCH_RULES", value_name = "FILE")]
    rules: Option<PathBuf>,
    /// When an operation counts as stuck; repeatable [default: provision=45m, upgrade=3h, delete=1h]
    #[arg(long, env = "FLEETWATCH_STUCK_AFTER", value_name = "OPERATION=DURATION", value_delimiter = ',', value_parser = stuck_after)]
    stuck_after: Vec<(Operation, Duration)>,
}

impl VerdictFlags {
    pub fn catalogue(&self) -> Result<Catalogue> {
        let Some(path) = &self.rules else {
            return Catalogue::new(Vec::new());
        };
        let documents =
            input::read(path, limits::CONFIG_BYTES).and_then(|text| input::documents(&text));
        let catalogue = documents
            .map_err(anyhow::Error::from)
            .and_then(Catalogue::new);
        catalogue
            .with_context(|| format!("cannot use --rules {}", path.display()))
            .map_err(usage)
    }

    pub fn stuck_after(&self) -> StuckAfter {
        StuckAfter::new(&self.stuck_after)
    }
}

fn stuck_after(text: &str) -> Result<(Operation, Duration), String> {
    let (operation, span) = text
        .split_once('=')
        .ok_or("write OPERATION=DURATION, as in upgrade=4h")?;
    Ok((operation.parse()?, parse_duration(span)?))
}
