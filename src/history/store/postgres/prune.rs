//! Deletes what is older than the retention, in short transactions. Every shard tries, and an advisory lock lets one at a time.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep};

use super::{connection::Connection, migrate::lock_key};
use crate::history::{Serial, store::Cutoffs};

/// Looking for the documents that are still needed reads all intervals. It holds no lock that a writer needs meanwhile.
const STATEMENT_TIMEOUT: Duration = Duration::from_mins(5);

/// Each takes the cutoff, and is repeated until it changes no row.
///
/// No time before `measured_from` counts. Otherwise a long available interval would outlive the outages around it.
/// A name and a document are deleted only if `used` is still old once its row is locked, as a writer may have renewed it.
const INTERVAL_STEPS: &[&str] = &[
    "UPDATE fleetwatch SET measured_from = $1 WHERE measured_from < $1",
    // A recorder that is gone leaves what was current. If its process returns after all, it starts again.
    "UPDATE recorders SET process = NULL WHERE written_through < $1 AND NOT active AND process IS NOT NULL",
    "UPDATE intervals SET finish = start WHERE ctid = ANY (ARRAY (SELECT intervals.ctid FROM intervals JOIN recorders ON id = recorder
        WHERE finish IS NULL AND process IS NULL AND written_through < $1 LIMIT 5000 FOR SHARE OF recorders))",
    "DELETE FROM objects WHERE ctid = ANY (ARRAY (SELECT objects.ctid FROM objects JOIN recorders ON id = recorder
        WHERE process IS NULL AND written_through < $1 LIMIT 5000 FOR SHARE OF recorders))",
    "DELETE FROM observed USING recorders WHERE id = recorder AND finish IS NULL AND process IS NULL AND written_through < $1",
    "DELETE FROM incidents USING recorders WHERE recorders.id = recorder AND process IS NULL AND written_through < $1",
    "DELETE FROM intervals WHERE ctid = ANY (ARRAY (SELECT ctid FROM intervals WHERE finish < $1 ORDER BY finish LIMIT 5000))",
    "DELETE FROM observed WHERE ctid = ANY (ARRAY (SELECT ctid FROM observed WHERE finish < $1 ORDER BY finish LIMIT 5000))",
    "DELETE FROM names WHERE used < $1 AND ctid = ANY (ARRAY (SELECT ctid FROM names WHERE used < $1
        AND (SELECT true FROM intervals WHERE object = names.object AND recorder = names.recorder LIMIT 1) IS NULL LIMIT 5000))",
    "DELETE FROM spoke_attributes AS old WHERE start < $1
        AND start < (SELECT max(start) FROM spoke_attributes WHERE spoke = old.spoke AND recorder = old.recorder AND start < $1)",
    "DELETE FROM incidents WHERE resolved < $1 AND recorder IN (SELECT id FROM recorders WHERE NOT active)",
    // Once some document has been unused for two days, all that have been for one are renewed or deleted. So this runs daily.
    "WITH needed AS MATERIALIZED (
            SELECT DISTINCT recorder, unnest(ARRAY[status, attributes, identity]) AS id FROM intervals WHERE start < $1
        ), old AS MATERIALIZED (
            SELECT id, recorder, needed.id IS NOT NULL AS is_needed FROM documents LEFT JOIN needed USING (id, recorder)
            WHERE used < $1 - 86400000 AND EXISTS (SELECT FROM documents WHERE used < $1 - 2 * 86400000)
        ), renewed AS (
            UPDATE documents SET used = greatest(used, $1) FROM old WHERE (documents.id, documents.recorder) = (old.id, old.recorder) AND is_needed
        )
        DELETE FROM documents USING old WHERE (documents.id, documents.recorder) = (old.id, old.recorder) AND NOT is_needed AND used < $1 - 86400000",
];

const EVENT_STEP: &str = "WITH deleted AS (
        DELETE FROM events WHERE ctid = ANY (ARRAY (SELECT ctid FROM events WHERE serial < $1 ORDER BY serial LIMIT 5000)) RETURNING serial
    )
    UPDATE fleetwatch SET pruned = greatest(pruned, (SELECT max(serial) FROM deleted)) WHERE EXISTS (SELECT FROM deleted)";

/// False if it gave way to another shard.
pub async fn prune(mut connection: Connection, cutoffs: Cutoffs) -> Result<bool> {
    connection.timeout = STATEMENT_TIMEOUT;
    let mut steps = vec![(EVENT_STEP, Serial::at(cutoffs.events).0)];
    steps.extend(
        INTERVAL_STEPS
            .iter()
            .map(|&sql| (sql, cutoffs.intervals.millis().cast_signed())),
    );
    for (sql, cutoff) in steps {
        loop {
            let began = Instant::now();
            connection.begin().await?;
            // A shard that stops in the middle of a step must not keep its locks for as long as a statement may take.
            connection
                .script("SET LOCAL idle_in_transaction_session_timeout = '2s'; SET LOCAL lock_timeout = '500ms'")
                .await?;
            let lock = format!("SELECT pg_try_advisory_xact_lock({})", lock_key(1));
            if !connection
                .query_one(&lock, &[])
                .await?
                .try_get::<_, bool>(0)?
            {
                return connection.commit().await.map(|()| false);
            }
            let changed = connection.execute(sql, &[&cutoff]).await?;
            connection.commit().await?;
            if changed == 0 {
                break;
            }
            // Resting for as long as a step took leaves the database to the writers half of the time.
            sleep(began.elapsed()).await;
        }
    }
    Ok(true)
}
