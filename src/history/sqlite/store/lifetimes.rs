//! Reads and writes when each peer was seen. Only a file keeps that: the writer has it all in memory.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Store;
use crate::{history::Lifetimes, model::Interval, shard::Index};

impl Store {
    pub fn lifetimes(&self) -> Result<Lifetimes> {
        let mut lifetimes = Lifetimes {
            began: Some(self.extent()?.began.time()),
            ..Lifetimes::default()
        };
        if self.has_table("peers")? {
            let mut select = self
                .db
                .prepare_cached("SELECT shard, first_seen, last_seen FROM peers")?;
            let rows = select.query_map([], |row| {
                Ok((row.get(0)?, Interval(row.get(1)?, row.get(2)?)))
            })?;
            lifetimes.peers = rows.collect::<Result<_, _>>()?;
        }
        Ok(lifetimes)
    }

    /// Widens what is stored, and never narrows it.
    pub fn add_peers(&mut self, peers: &BTreeMap<Index, Interval>) -> Result<()> {
        let upsert = "INSERT INTO peers VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE
            SET first_seen = min(first_seen, ?2), last_seen = max(last_seen, ?3)";
        self.add(|store| {
            peers
                .iter()
                .try_for_each(|(peer, seen)| store.run(upsert, (peer, seen.0, seen.1)).map(drop))
        })
    }
}
