//! Whether this store told of another copy's event first.

use anyhow::Result;
use rusqlite::Params;

use super::Store;
use crate::history::{event::HealthVersions, query::DuplicateProbe};

const EARLIER: &str = "FROM events WHERE subject = ?1 AND serial > ?2 AND serial < ?3";

impl Store {
    pub fn has_twin(&self, probe: &DuplicateProbe) -> Result<bool> {
        let DuplicateProbe { fingerprint, before, gap_in } = probe;
        let (subject, after) = (fingerprint.subject, probe.after());
        // What a watch delivered is known by its version.
        let same_version = || {
            self.exists(
                &format!("SELECT 1 {EARLIER} AND identity = ?4"),
                (subject, after, before, fingerprint.identity),
            )
        };
        let same_turn = |follows| {
            let sql = format!("SELECT 1 {EARLIER} AND outcome = ?4 AND version > ?5");
            self.exists(&sql, (subject, after, before, fingerprint.outcome, follows))
        };
        // What a list showed is old news if the last word here, since the other lost sight of it, says the same.
        let same_last_word = || {
            let sql = format!("SELECT 1 WHERE ?4 = (SELECT outcome {EARLIER} ORDER BY serial DESC LIMIT 1)");
            self.exists(&sql, (subject, after, before, fingerprint.outcome))
        };
        let watched_through = || {
            let sql = "SELECT 1 FROM sights WHERE spoke = ? AND start <= ? AND finish >= ?";
            self.exists(sql, (gap_in, fingerprint.earliest, before.time()))
        };
        Ok(match fingerprint.health_versions {
            Some(HealthVersions { follows: Some(follows), .. }) => same_version()? || same_turn(follows)?,
            Some(HealthVersions { follows: None, .. }) => same_version()? || same_last_word()?,
            None if fingerprint.watched => same_version()?,
            None => same_last_word()? || (gap_in.is_some() && watched_through()?),
        })
    }

    fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.db.prepare_cached(sql)?.exists(params)?)
    }
}
