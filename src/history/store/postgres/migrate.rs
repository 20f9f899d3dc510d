//! Creates the tables, and brings those of an earlier format up to date.
//!
//! A migration may only add what the release before it can ignore, since both run during an upgrade. One that cannot
//! raises `compatible_with`, and then earlier releases leave the database alone.

use anyhow::{Context, Result, ensure};

use super::connection::Connection;

/// Each sets `fleetwatch.format` to its number.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];

/// The arguments of an advisory lock that is one installation's own: "fltw" plus a number, and the schema.
pub fn lock_key(number: u8) -> String {
    format!(
        "{}, (SELECT oid::integer FROM pg_namespace WHERE nspname = current_schema())",
        0x666c_7477 + i32::from(number)
    )
}

pub async fn bring_up_to_date(connection: &Connection) -> Result<()> {
    if stored_format(connection).await? >= MIGRATIONS.len() {
        return Ok(());
    }
    // Of shards that start together one migrates, and the others then find nothing left to do.
    connection.begin().await?;
    connection
        .script(&format!("SELECT pg_advisory_xact_lock({})", lock_key(0)))
        .await?;
    for migration in MIGRATIONS.iter().skip(stored_format(connection).await?) {
        connection
            .script(migration)
            .await
            .context("cannot create its tables")?;
    }
    connection.commit().await
}

/// Zero if there are no tables yet.
async fn stored_format(connection: &Connection) -> Result<usize> {
    let about = "SELECT current_schema() IS NOT NULL, current_setting('server_encoding'),
        EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'fleetwatch')";
    let about = connection.query_one(about, &[]).await?;
    ensure!(
        about.try_get::<_, bool>(0)?,
        "no schema of its search_path exists; create one that this user owns"
    );
    let encoding: &str = about.try_get(1)?;
    ensure!(
        matches!(encoding, "UTF8" | "SQL_ASCII"),
        "its encoding is {encoding}; create it with ENCODING 'UTF8'"
    );
    if !about.try_get(2)? {
        return Ok(0);
    }
    let row = connection
        .query_one("SELECT format, compatible_with FROM fleetwatch", &[])
        .await?;
    let format = row.try_get::<_, i32>(0)?;
    let oldest = row.try_get::<_, i32>(1)?;
    let own = MIGRATIONS.len();
    ensure!(
        oldest <= own.try_into()?,
        "it has format {format}, from a newer release, and this one has format {own}; upgrade this shard"
    );
    Ok(format.try_into()?)
}
