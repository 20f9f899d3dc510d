//! One connection to the database, on which nothing waits for ever.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use tokio_postgres::{Client, Row, error::SqlState, types::ToSql};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::{migrate, url::DatabaseUrl};
use crate::{input, limits, reload::Reloaded};

/// For each host of the URL.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For one statement, and for a pause between two of a transaction.
pub const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);

pub type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

/// Only the cause. The server's details are left out, as they can quote a whole row.
#[derive(Debug, thiserror::Error)]
pub enum DatabaseError {
    #[error("it gave no answer within {} s", .0.as_secs())]
    NoAnswer(Duration),
    #[error("{0}")]
    TooManyConnections(String),
    #[error("{0}")]
    Other(String),
}

impl From<tokio_postgres::Error> for DatabaseError {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error() {
            Some(refusal) if *refusal.code() == SqlState::TOO_MANY_CONNECTIONS => {
                Self::TooManyConnections(refusal.message().into())
            }
            Some(refusal) => Self::Other(refusal.message().into()),
            None => Self::Other(format!("{:#}", anyhow!(error))),
        }
    }
}

pub enum UrlSource {
    Text(String),
    File(PathBuf),
}

/// Opens connections with the latest URL and password.
#[derive(Clone)]
pub struct Connector(Reloaded<Arc<DatabaseUrl>>);

impl Connector {
    /// Fails if the URL, or a file that it needs, cannot be used. It does not connect.
    pub fn new(url: UrlSource, password_file: Option<PathBuf>) -> Result<Self> {
        // The flag is named and not the path, which may be the secret itself, given by mistake.
        let read_file = |flag, path: &PathBuf| {
            input::read(path, limits::CONFIG_BYTES)
                .with_context(|| format!("cannot read the file that {flag} names"))
        };
        let read = move || {
            let password = password_file
                .as_ref()
                .map(|path| read_file("--database-password-file", path))
                .transpose()?;
            ensure!(
                password
                    .as_ref()
                    .is_none_or(|password| !password.trim().is_empty()),
                "--database-password-file is empty"
            );
            match &url {
                UrlSource::Text(text) => Ok((text.clone(), password)),
                UrlSource::File(path) => Ok((read_file("--database-url-file", path)?, password)),
            }
        };
        let parse = |(url, password): &(String, Option<String>)| {
            let url = DatabaseUrl::parse(url, password.as_deref())?;
            url.tls.client_config().map(|_| Arc::new(url))
        };
        Reloaded::follow("database URL".into(), read, parse).map(Self)
    }

    /// The connection has tables of a format that this release can use. It belongs to the current runtime.
    pub async fn connect(&self) -> Result<Connection> {
        let url = self.0.current();
        let tls = url.tls.clone();
        let tls = tokio::task::spawn_blocking(move || tls.client_config()).await??;
        let mut config = url.config.clone();
        let timeout = *config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT);
        let hosts = config.get_hosts().len().max(1).try_into()?;
        let connecting = config
            .connect_timeout(timeout)
            .connect(MakeRustlsConnect::new(tls));
        let (client, socket) = within(timeout * hosts, connecting).await?;
        let socket = AbortOnDropHandle::new(tokio::spawn(async { drop(socket.await) }));
        let connection = Connection {
            client,
            url,
            timeout: STATEMENT_TIMEOUT,
            _socket: socket,
        };
        migrate::bring_up_to_date(&connection).await?;
        Ok(connection)
    }

    /// A new password alone is no reason to give up a connection that works.
    pub fn can_reuse(&self, connection: &Connection) -> bool {
        !connection.client.is_closed()
            && connection
                .url
                .differs_at_most_in_password(&self.0.current())
    }
}

/// After an error it must be dropped, which rolls its transaction back.
pub struct Connection {
    client: Client,
    url: Arc<DatabaseUrl>,
    pub timeout: Duration,
    _socket: AbortOnDropHandle<()>,
}

impl Connection {
    pub async fn begin(&self) -> Result<()> {
        self.begin_as("READ COMMITTED").await
    }

    /// All statements see one snapshot.
    pub async fn begin_read(&self) -> Result<()> {
        self.begin_as("REPEATABLE READ READ ONLY").await
    }

    /// The server has the same deadlines, so that a shard that has gone leaves no query running and no lock held.
    /// Compiling a statement, or starting workers for it, takes longer than any of them needs.
    async fn begin_as(&self, isolation: &str) -> Result<()> {
        let millis = self.timeout.as_millis();
        self.script(&format!(
            "BEGIN ISOLATION LEVEL {isolation};
            SET LOCAL statement_timeout = {millis}; SET LOCAL idle_in_transaction_session_timeout = {millis};
            SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0"
        ))
        .await
    }

    pub async fn commit(&self) -> Result<()> {
        self.script("COMMIT").await
    }

    pub async fn script(&self, sql: &str) -> Result<()> {
        within(self.timeout, self.client.batch_execute(sql)).await
    }

    /// Returns how many rows it changed.
    pub async fn execute(&self, sql: &str, params: Params<'_>) -> Result<u64> {
        within(self.timeout, self.client.execute(sql, params)).await
    }

    pub async fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        within(self.timeout, self.client.query(sql, params)).await
    }

    pub async fn query_one(&self, sql: &str, params: Params<'_>) -> Result<Row> {
        within(self.timeout, self.client.query_one(sql, params)).await
    }
}

async fn within<T>(
    timeout: Duration,
    request: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let outcome = tokio::time::timeout(timeout, request)
        .await
        .map_err(|_| DatabaseError::NoAnswer(timeout))?;
    Ok(outcome.map_err(DatabaseError::from)?)
}
