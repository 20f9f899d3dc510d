//! Whether this store recorded another copy's event first.

use anyhow::Result;

use super::Store;
use crate::history::query::DuplicateProbe;

const EARLIER: &str = "FROM events WHERE subject = ?1 AND serial > ?2 AND serial < ?3";

impl Store {
    pub fn has_duplicate(&self, probe: &DuplicateProbe) -> Result<bool> {
        let DuplicateProbe {
            fingerprint,
            before,
            gap_in,
        } = probe;
        let subject = fingerprint.subject;
        let after = probe.after();
        // A change that a watch delivered is identified by its resourceVersion.
        let same_version = || {
            self.exists(
                &format!("SELECT 1 {EARLIER} AND identity = ?4"),
                (subject, after, before, fingerprint.identity),
            )
        };
        let same_health_change = |follows| {
            let sql = format!("SELECT 1 {EARLIER} AND outcome = ?4 AND version > ?5");
            self.exists(&sql, (subject, after, before, fingerprint.outcome, follows))
        };
        // A change that a list showed is a duplicate if our latest event on that subject has the same outcome. Only
        // events since the other copy's last contact count.
        let same_latest_outcome = || {
            let sql = format!(
                "SELECT 1 WHERE ?4 = (SELECT outcome {EARLIER} ORDER BY serial DESC LIMIT 1)"
            );
            self.exists(&sql, (subject, after, before, fingerprint.outcome))
        };
        let watched_through = || {
            let sql = "SELECT 1 FROM sights WHERE spoke = ? AND start <= ? AND finish >= ?";
            self.exists(sql, (gap_in, fingerprint.earliest, before.time()))
        };
        probe.is_duplicate(
            same_version,
            same_health_change,
            same_latest_outcome,
            watched_through,
        )
    }
}
