//! The flags of `run` that say where history is kept, and how much.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use clap::Args;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    history::{
        History, Retention,
        store::{
            Store,
            postgres::{Connector, PostgresStore, UrlSource},
            sqlite::{Settings, SqliteStore},
        },
    },
    model::parse_duration,
    usage::Invocation,
    usage::usage,
};

const EVENT_RETENTION: Duration = Duration::from_hours(30 * 24);
/// A year, and time to report on its last month.
const INTERVAL_RETENTION: Duration = Duration::from_hours(400 * 24);
/// Sent for a write past `ulimit -f`. Unless it is caught, it ends the process.
const SIGXFSZ: i32 = 25;

#[derive(Args)]
#[command(next_help_heading = "History")]
pub struct HistoryFlags {
    /// Keep history and last known state here, across restarts [default: memory only]
    #[arg(long, env = "FLEETWATCH_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// How long history is kept. Unless it is given, the intervals that reports are made of stay for 400d [default: 30d]
    #[arg(long, env = "FLEETWATCH_RETENTION", value_name = "DURATION", value_parser = retention)]
    retention: Option<Duration>,
    /// How long events alone are kept, if that is less than the intervals are [default: --retention]
    #[arg(long, env = "FLEETWATCH_EVENT_RETENTION", value_name = "DURATION", value_parser = retention)]
    event_retention: Option<Duration>,
    /// The most room that history takes without a database; the oldest events go first
    #[arg(long, env = "FLEETWATCH_STATE_SIZE", value_name = "SIZE", default_value = "1Gi", value_parser = size)]
    state_size: u64,
    #[command(flatten)]
    database: DatabaseFlags,
    /// The most memory for history that waits while the database or the state directory is unavailable
    #[arg(long, env = "FLEETWATCH_DATABASE_BUFFER", value_name = "SIZE", default_value = "64Mi", value_parser = size)]
    database_buffer: u64,
}

#[derive(Args)]
pub struct DatabaseFlags {
    /// The PostgreSQL database that keeps the history of all shards, as a libpq URL
    #[arg(
        long,
        env = "FLEETWATCH_DATABASE_URL",
        hide_env_values = true,
        value_name = "URL",
        group = "database"
    )]
    database_url: Option<String>,
    /// A file with that URL, which may be replaced at any time
    #[arg(
        long,
        env = "FLEETWATCH_DATABASE_URL_FILE",
        value_name = "FILE",
        group = "database"
    )]
    database_url_file: Option<PathBuf>,
    /// A file with the password for that URL, which may be replaced at any time
    #[arg(
        long,
        env = "FLEETWATCH_DATABASE_PASSWORD_FILE",
        value_name = "FILE",
        requires = "database"
    )]
    database_password_file: Option<PathBuf>,
}

impl DatabaseFlags {
    /// `None` if no database is named. It does not connect.
    pub fn connector(&self) -> Result<Option<Connector>> {
        let url = self
            .database_url
            .clone()
            .map(UrlSource::Text)
            .or(self.database_url_file.clone().map(UrlSource::File));
        url.map(|url| Connector::new(url, self.database_password_file.clone()))
            .transpose()
            .map_err(usage)
    }
}

impl HistoryFlags {
    pub fn connector(&self) -> Result<Option<Connector>> {
        self.database.connector()
    }

    pub fn open(self, database: Option<Connector>, has_peers: bool) -> Result<Arc<History>> {
        drop(signal(SignalKind::from_raw(SIGXFSZ))?);
        let Self {
            state_dir: directory,
            retention,
            event_retention,
            state_size: max_bytes,
            database_buffer,
            ..
        } = self;
        let intervals = retention.unwrap_or(INTERVAL_RETENTION);
        let retention = Retention {
            events: event_retention
                .or(retention)
                .unwrap_or(EVENT_RETENTION)
                .min(intervals),
            intervals,
        };
        let store: Arc<dyn Store> = if let Some(connector) = database {
            if let Some(directory) = directory {
                let program = Invocation::current().typed();
                let fix =
                    format!("`{program} history import` copies what it has into the database");
                tracing::warn!(directory = %directory.display(), fix, "--state-dir is not used beside a database");
            }
            Arc::new(PostgresStore::new(connector))
        } else {
            Arc::new(SqliteStore::new(Settings {
                directory,
                max_bytes,
                has_peers,
            })?)
        };
        Ok(Arc::new(History::new(
            store,
            retention,
            database_buffer.try_into()?,
        )))
    }
}

fn retention(text: &str) -> Result<Duration, String> {
    let enough =
        parse_duration(text).map(|span| (span >= Duration::from_secs(1)).then_some(span))?;
    enough.ok_or_else(|| "give 1s or more".into())
}

/// A smaller size is far more likely a missing unit than a wish, and it would delete all history.
fn size(text: &str) -> Result<u64, &'static str> {
    let bytes = parse_size::parse_size(text)
        .ok()
        .filter(|&bytes| bytes >= 1_000_000);
    bytes.ok_or("write a size of 1M or more with its unit, such as 500Mi or 2Gi")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_have_the_units_of_kubernetes_with_or_without_a_b() {
        for (text, bytes) in [
            ("500Mi", 500 << 20),
            ("2Gi", 2 << 30),
            ("1M", 1_000_000),
            ("2G", 2_000_000_000),
        ] {
            assert_eq!(
                [size(text), size(&format!("{text}B"))],
                [Ok(bytes); 2],
                "{text}"
            );
        }
    }

    #[test]
    fn a_size_that_would_delete_all_history_is_refused() {
        for text in [
            "0", "0Gi", "10", "1024", "5Ki", "-1Gi", "Gi", "", "2 apples",
        ] {
            assert!(
                size(text).is_err_and(|error| error.contains("500Mi")),
                "{text}"
            );
        }
    }
}
