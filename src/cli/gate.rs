//! `fleetwatch gate`.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use clap::{ArgGroup, Args};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    UsageError,
    filters::{self, FilterFlags},
    output::{self, Tone},
    query::Query,
    remote::{self, Remote, RemoteFlags},
    rollouts,
};
use crate::{
    analysis::rollout::{Decision, MaxFailed},
    document::{Coverage, GateDoc},
    index::ObjectFilter,
    model::{Kind, parse_duration},
};

/// The pause between two questions is this at first, and grows to the longest.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Without a terminal, unchanged progress is repeated this often, as some CI systems end a job that prints nothing.
const REPEAT_INTERVAL: Duration = Duration::from_mins(5);

#[derive(Args)]
#[command(group = ArgGroup::new("rollout").args(["targetVersion", "operator_version"]).required(true))]
#[command(mut_arg("targetVersion", |flag| flag.help("The release to decide on: its version, or its image's digest").help_heading(None)))]
pub struct GateCommand {
    /// The HyperShift operator's version to decide on, by the clusters on the spokes that run it
    #[arg(long, value_name = "VERSION", conflicts_with = "kind")]
    operator_version: Option<String>,
    /// What the release is the target of: hostedcluster (hc), the default, or nodepool (np)
    #[arg(long, value_parser = filters::object_kind)]
    kind: Option<Kind>,
    /// More failures than this, of the targeted clusters, is stop
    #[arg(long, value_name = "N|P%", default_value_t = MaxFailed::DEFAULT)]
    max_failed: MaxFailed,
    /// How long each must have run the version, by its own timestamps
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = parse_duration)]
    soak: Duration,
    /// Fewer targeted clusters is wait
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_clusters: u64,
    /// Count a cluster that was rolled back from the version as failed
    #[arg(long)]
    count_rollbacks: bool,
    /// Keep asking until go or stop, for this long at most
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    wait: Option<Duration>,
    #[command(flatten)]
    remote: RemoteFlags,
    #[command(flatten)]
    filters: FilterFlags,
}

struct Answer {
    /// As the server sent it, for `-o json`.
    document: Value,
    gate: GateDoc,
}

impl GateCommand {
    pub async fn run(self) -> Result<ExitCode> {
        let remote = self.remote.connect()?;
        let wait_limit = self.wait;
        let query = self.into_query();
        let Answer { document, gate } = match wait_limit {
            Some(limit) => wait(&remote, &query, limit).await?,
            None => ask(&remote, &query).await?,
        };
        // The exit code is the decision even if nobody reads the output, as after `| head`.
        if let Err(error) = remote.output.print(&document, |_| text(&gate)) {
            output::warning(&format!(
                "cannot print the decision, {}: {error:#}",
                gate.decision
            ));
        }
        Ok(ExitCode::from(match gate.decision {
            Decision::Go => 0,
            Decision::Stop => 1,
            Decision::Wait | Decision::Unknown => 3,
        }))
    }

    fn into_query(self) -> Query {
        let filter = ObjectFilter::from(self.filters);
        Query::from(&filter)
            .with_optional("operatorVersion", self.operator_version)
            .with_optional("kind", self.kind.or(filter.implied_kind(&[])))
            .with("maxFailed", self.max_failed)
            .with("soak", humantime::format_duration(self.soak))
            .with("minClusters", self.min_clusters)
            .with_optional("countRollbacks", self.count_rollbacks.then_some(true))
    }
}

/// No answer is `unknown`. Only wrong usage is an error, as asking again cannot help.
async fn ask(remote: &Remote, query: &Query) -> Result<Answer> {
    let answer = remote.get::<Value>(&["gate"], query).await;
    match answer.and_then(|document| {
        Ok(Answer {
            gate: remote::read(document.clone())?,
            document,
        })
    }) {
        Err(error) if !error.is::<UsageError>() => no_answer(&format!("{error:#}")),
        answer => answer,
    }
}

fn no_answer(why: &str) -> Result<Answer> {
    let coverage = Coverage {
        complete: false,
        ..Coverage::complete()
    };
    let gate = GateDoc {
        decision: Decision::Unknown,
        reasons: vec![format!("no answer: {why}")],
        rollout: None,
        coverage,
    };
    Ok(Answer {
        document: serde_json::to_value(&gate)?,
        gate,
    })
}

async fn wait(remote: &Remote, query: &Query, limit: Duration) -> Result<Answer> {
    let deadline = Instant::now() + limit;
    let mut progress = Progress::new()?;
    let mut pause = SHORTEST_PAUSE;
    let mut answer = ask(remote, query).await?;
    while !matches!(answer.gate.decision, Decision::Go | Decision::Stop) {
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            progress.bar.finish_and_clear();
            output::note(&format!(
                "neither go nor stop within {}",
                humantime::format_duration(limit)
            ));
            break;
        }
        progress.show(&answer.gate);
        sleep(pause.min(left)).await;
        pause = (pause * 5 / 4).min(LONGEST_PAUSE);
        // The last question is put at the deadline, and needs a moment too.
        answer = (timeout_at(deadline + LONGEST_PAUSE, ask(remote, query)).await)
            .unwrap_or_else(|_| no_answer("the server did not answer in time"))?;
    }
    Ok(answer)
}

/// A bar on a terminal. Elsewhere, a line on stderr for each change.
struct Progress {
    bar: ProgressBar,
    logged: Option<(String, Instant)>,
}

impl Progress {
    fn new() -> Result<Self> {
        let style = ProgressStyle::with_template(
            "{spinner} {elapsed_precise} [{bar:20}] {prefix}\n  {wide_msg}",
        )?;
        let bar = ProgressBar::new(1).with_style(style.progress_chars("=> "));
        Ok(Self { bar, logged: None })
    }

    fn show(
        &mut self,
        GateDoc {
            decision,
            reasons,
            rollout,
            ..
        }: &GateDoc,
    ) {
        let counts = rollout.as_ref().map(|rollout| &rollout.counts);
        let state = counts.map_or(decision.to_string(), |counts| {
            format!("{decision}, {}", rollouts::progress(counts))
        });
        let reason = reasons.first().map_or("", String::as_str);
        self.bar
            .set_length(counts.map_or(1, |counts| counts.targeted.max(1)));
        self.bar
            .set_position(counts.map_or(0, |counts| counts.done + counts.failed));
        self.bar.set_prefix(state.clone());
        self.bar.set_message(output::escape(reason));
        self.bar.enable_steady_tick(Duration::from_millis(200));
        let is_logged = self
            .logged
            .as_ref()
            .is_some_and(|(logged, at)| *logged == state && at.elapsed() < REPEAT_INTERVAL);
        if self.bar.is_hidden() && !is_logged {
            output::note(&format!("{:.0} {state}: {reason}", jiff::Timestamp::now()));
            self.logged = Some((state, Instant::now()));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn text(
    GateDoc {
        decision, reasons, ..
    }: &GateDoc,
) -> String {
    let tone = match decision {
        Decision::Go => Tone::Good,
        Decision::Stop => Tone::Bad,
        Decision::Wait => Tone::Busy,
        Decision::Unknown => Tone::Warning,
    };
    let reasons: Vec<_> = reasons
        .iter()
        .map(|reason| output::escape(reason))
        .collect();
    format!(
        "{}: {}\n",
        tone.paint(decision.as_str()),
        reasons.join("\n  ")
    )
}
