//! `fleetwatch demo`: `run`, on a simulated fleet.

use std::{convert::Infallible, process::ExitCode, time::Duration};

use anyhow::{Context, Result, anyhow};
use clap::{Args, Command, FromArgMatches, value_parser};

use super::{output, usage};
use crate::{
    daemon::flags::RunFlags,
    discovery,
    sim::{Scenario, Simulator},
};

const MAX_CLUSTERS: u32 = 200_000;

#[derive(Args)]
pub struct Demo {
    /// The address to listen on
    #[arg(
        long,
        env = "FLEETWATCH_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:8080"
    )]
    listen: String,
    /// How many spokes to simulate
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = value_parser!(u32).range(1..=5000))]
    spokes: u32,
    /// How many clusters each spoke has
    #[arg(long, value_name = "N", default_value_t = 40, value_parser = value_parser!(u32).range(..=20_000))]
    clusters: u32,
    /// The same seed gives the same fleet and the same events
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

impl Demo {
    pub async fn run(self) -> Result<ExitCode> {
        let Self {
            listen,
            spokes,
            clusters,
            seed,
        } = self;
        let total = spokes * clusters;
        if total > MAX_CLUSTERS {
            return Err(usage(anyhow!(
                "the demo holds {MAX_CLUSTERS} clusters at most; lower --spokes or --clusters"
            )));
        }
        let simulator = Simulator::start().context("cannot start the simulated fleet")?;
        let scenario = Scenario::new(&simulator, spokes as usize, clusters as usize, seed);
        let discovered = discovery::fixed(&simulator.kubeconfig())?;
        let daemon = defaults(&listen)?.prepare(|_| Ok(discovered)).await?;

        let url = format!("http://{}", daemon.listener.local_addr()?);
        output::print(&format!(
            "Watching a simulated fleet (spokes: {spokes}, clusters: {total}). Ctrl-C stops it.\n\n  \
             Web page  {url}/\n  Summary   {url}/api/v1/fleet\n  Metrics   {url}/metrics\n\n"
        ))?;
        if let Some([good, bad]) = scenario.releases() {
            let gate = format!(
                "{} gate --server {url} --target-version",
                super::Invocation::current().typed()
            );
            output::print(&format!(
                "Two releases are rolling out. Ask whether each may go on:\n\n  \
                 Good      {gate} {good} --soak 1m --wait 10m\n  Bad       {gate} {bad} --count-rollbacks\n\n"
            ))?;
        }
        tokio::select! {
            ended = daemon.run() => ended.map(|()| ExitCode::SUCCESS),
            never = play(scenario) => match never {},
        }
    }
}

/// `run`'s default flags, with control planes. Its environment variables are meant for a real fleet, so they are not read.
fn defaults(listen: &str) -> Result<RunFlags> {
    let command = RunFlags::augment_args(Command::new("run")).mut_args(|flag| flag.env(None));
    Ok(RunFlags::from_arg_matches(&command.try_get_matches_from(
        ["run", "--control-planes", &format!("--listen={listen}")],
    )?)?)
}

async fn play(mut scenario: Scenario) -> Infallible {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        scenario.advance();
    }
}
