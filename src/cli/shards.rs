//! `fleetwatch shards`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::{
    output::{self, Cell, OutputFormat},
    spokes,
};
use crate::{
    daemon::flags::{OnConfigError, SpokeFlags, count},
    model::SpokeName,
    shard::{Index, Placement},
};

#[derive(Args)]
pub struct Shards {
    /// How many shards there are
    #[arg(long, env = "FLEETWATCH_TOTALS", value_name = "N", default_value_t = 1, value_parser = count)]
    totals: u32,
    /// How many shards watch each spoke
    #[arg(long, env = "FLEETWATCH_COPIES", value_name = "N", default_value_t = 1, value_parser = count)]
    copies: u32,
    /// Also show what scaling to this many shards would move
    #[arg(long, value_name = "N", value_parser = count)]
    to: Option<u32>,
    /// How to print the result
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: OutputFormat,
    #[command(flatten)]
    spokes: SpokeFlags,
}

#[derive(Serialize)]
struct ShardPlan {
    items: Vec<SpokeAssignment>,
    balance: Vec<ShardLoad>,
    #[serde(skip_serializing_if = "Option::is_none")]
    moves: Option<Vec<SpokeMove>>,
}

#[derive(Serialize)]
struct SpokeAssignment {
    name: SpokeName,
    shard: Index,
    holders: Vec<Index>,
}

#[derive(Serialize)]
struct ShardLoad {
    shard: Index,
    owns: usize,
    holds: usize,
}

#[derive(Serialize)]
struct SpokeMove {
    name: SpokeName,
    from: Vec<Index>,
    to: Vec<Index>,
}

impl Shards {
    pub async fn run(self) -> Result<ExitCode> {
        let discovered = spokes::discover(&self.spokes, OnConfigError::Refuse).await?;
        let plan = self.plan(discovered.spokes.keys());
        self.output
            .print(&plan, ShardPlan::table)
            .map(|()| ExitCode::SUCCESS)
    }

    fn plan<'a>(&self, spokes: impl Iterator<Item = &'a SpokeName>) -> ShardPlan {
        let placement = Placement::new(self.totals, self.copies);
        let assign = |name: &SpokeName| {
            let holders = placement.holders(name);
            SpokeAssignment {
                name: name.clone(),
                shard: holders.first().copied().unwrap_or(0),
                holders,
            }
        };
        let items: Vec<_> = spokes.map(assign).collect();
        let load = |shard| ShardLoad {
            shard,
            owns: items
                .iter()
                .filter(|assignment| assignment.shard == shard)
                .count(),
            holds: items
                .iter()
                .filter(|assignment| assignment.holders.contains(&shard))
                .count(),
        };
        let moves = self.to.map(|totals| {
            let next = Placement::new(totals, self.copies);
            let all = items
                .iter()
                .map(|SpokeAssignment { name, holders, .. }| SpokeMove {
                    name: name.clone(),
                    from: holders.clone(),
                    to: next.holders(name),
                });
            all.filter(|moved| moved.from != moved.to).collect()
        });
        ShardPlan {
            balance: (0..self.totals).map(load).collect(),
            moves,
            items,
        }
    }
}

impl ShardPlan {
    fn table(&self) -> String {
        let list = |shards: &[Index]| {
            Cell::from(
                shards
                    .iter()
                    .map(Index::to_string)
                    .collect::<Vec<_>>()
                    .join(","),
            )
        };
        let assignment = self.items.iter().map(|spoke| {
            [
                Cell::from(&spoke.name),
                spoke.shard.into(),
                list(&spoke.holders),
            ]
        });
        let loads = self
            .balance
            .iter()
            .map(|load| [load.shard.into(), load.owns.into(), load.holds.into()]);
        let mut parts = vec![
            output::table(["SPOKE", "SHARD", "HOLDERS"], assignment),
            output::table(["SHARD", "OWNS", "HOLDS"], loads),
        ];
        if let Some(moves) = &self.moves {
            let mut part = format!(
                "{} of {} spokes would move.\n",
                moves.len(),
                self.items.len()
            );
            if !moves.is_empty() {
                part += &output::table(
                    ["SPOKE", "FROM", "TO"],
                    moves
                        .iter()
                        .map(|moved| [Cell::from(&moved.name), list(&moved.from), list(&moved.to)]),
                );
            }
            parts.push(part);
        }
        parts.join("\n")
    }
}
