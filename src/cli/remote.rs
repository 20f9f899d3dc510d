//! Calls a daemon, and prints its answers.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use http::{Response, StatusCode, Uri};
use hyper::body::Incoming;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    UsageError,
    output::{self, OutputFormat},
    query::Query,
    usage,
};
use crate::{
    auth::TokenSource,
    document::{Coverage, Page, Paged},
    http_client::{HttpClient, HttpStatusError},
    limits,
};

const DEFAULT_SERVER: &str = "http://127.0.0.1:8080";
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct RemoteFlags {
    /// How to print the result
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: OutputFormat,
    #[command(flatten)]
    server: ServerFlags,
}

#[derive(Args)]
pub struct ServerFlags {
    /// The URL of fleetwatch; any shard answers for the whole fleet
    #[arg(long, short, env = "FLEETWATCH_SERVER", value_name = "URL", default_value = DEFAULT_SERVER)]
    #[arg(hide_env_values = true)]
    server: String,
    /// The bearer token to send, for a server with --auth
    #[arg(long, env = "FLEETWATCH_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The PEM CA certificates that sign the server's certificate [default: the system's]
    #[arg(long, env = "FLEETWATCH_CERTIFICATE_AUTHORITY", value_name = "FILE")]
    certificate_authority: Option<PathBuf>,
}

impl RemoteFlags {
    pub fn connect(&self) -> Result<Remote> {
        Ok(Remote {
            output: self.output,
            ..self.server.connect()?
        })
    }

    pub fn has_default_server(&self) -> bool {
        self.server.server == DEFAULT_SERVER
    }
}

impl ServerFlags {
    pub fn connect(&self) -> Result<Remote> {
        let server = base_url(&self.server).map_err(usage)?;
        let token = self
            .token_file
            .as_deref()
            .map(TokenSource::file)
            .transpose()
            .map_err(usage)?;
        let client = HttpClient::new(&server, self.certificate_authority.as_deref(), token)
            .map_err(usage)?;
        Ok(Remote {
            client,
            server,
            output: OutputFormat::Table,
        })
    }
}

/// The errors do not quote the URL, which may hold a password.
fn base_url(text: &str) -> Result<String> {
    let url = if text.contains("://") {
        text.to_owned()
    } else {
        format!("http://{text}")
    };
    let is_plain =
        |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && !url.contains(['?', '#']);
    match url
        .parse()
        .ok()
        .filter(is_plain)
        .as_ref()
        .and_then(Uri::authority)
    {
        Some(host) if host.as_str().contains('@') => {
            bail!("--server cannot hold a credential; use --token-file")
        }
        Some(_) => Ok(url.trim_end_matches('/').to_owned()),
        None => bail!("--server must be a URL such as http://127.0.0.1:8080"),
    }
}

pub struct Remote {
    client: HttpClient,
    server: String,
    pub output: OutputFormat,
}

impl Remote {
    /// One document. `path` is below `/api/v1`, segment by segment.
    pub async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &Query) -> Result<T> {
        self.with_timeout(self.client.get_json(&self.url(path, query)))
            .await
    }

    /// Every page of a list, as one.
    pub async fn list<T: DeserializeOwned>(&self, path: &str, query: Query) -> Result<Page<T>> {
        self.all_pages(path, query).await
    }

    /// Every page of a document, as one.
    pub async fn all_pages<T: Paged + DeserializeOwned>(
        &self,
        path: &str,
        query: Query,
    ) -> Result<T> {
        let query = query.with("limit", limits::PAGE_ITEMS);
        let mut all: T = self.get(&[path], &query).await?;
        while let Some(next) = all.take_next() {
            all.append(
                self.get(&[path], &query.clone().with("continue", next))
                    .await?,
            );
        }
        Ok(all)
    }

    pub async fn stream(&self, query: &Query, last_id: Option<&str>) -> Result<Response<Incoming>> {
        self.with_timeout(
            self.client
                .get_events(&self.url(&["events", "stream"], query), last_id),
        )
        .await
    }

    /// Prints the API's document as JSON or YAML, or prints `table(document)`.
    pub fn show<T: DeserializeOwned>(
        &self,
        document: Value,
        table: impl FnOnce(T) -> String,
    ) -> Result<()> {
        match self.output {
            OutputFormat::Table => output::print(&table(read(document)?)),
            format => format.print(&document, |_| String::new()),
        }
    }

    /// Prints a list, and says on stderr if it is partial or empty.
    pub fn show_list<T: DeserializeOwned>(
        &self,
        page: Page<Value>,
        noun: &str,
        table: impl FnOnce(Vec<T>) -> String,
    ) -> Result<()> {
        if page.items.is_empty() && self.output == OutputFormat::Table {
            note_none_found(noun, &page.coverage);
        } else {
            self.show(serde_json::to_value(&page)?, |page: Page<T>| {
                table(page.items)
            })?;
        }
        warn_if_partial(&page.coverage);
        Ok(())
    }

    fn url(&self, path: &[&str], query: &Query) -> String {
        let path: String = path
            .iter()
            .map(|part| format!("/{}", utf8_percent_encode(part, NON_ALPHANUMERIC)))
            .collect();
        format!("{}/api/v1{path}{query}", self.server)
    }

    /// Gives a request a timeout, and adds advice to its error.
    async fn with_timeout<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        let answer = tokio::time::timeout(TIMEOUT, request).await;
        answer
            .unwrap_or_else(|_| Err(anyhow!("no answer within {}", output::age(TIMEOUT))))
            .map_err(|error| self.with_advice(error))
    }

    fn with_advice(&self, error: anyhow::Error) -> anyhow::Error {
        let server = &self.server;
        match status_of(&error) {
            Some(StatusCode::UNAUTHORIZED) => error.context("--token-file is missing or wrong"),
            Some(StatusCode::BAD_REQUEST) => usage(error),
            Some(_) => error,
            None if error.to_string().contains("certificate") => {
                anyhow!("cannot trust {server}: {error:#}; check --certificate-authority")
            }
            None => anyhow!(
                "cannot reach {server}: {error:#}; check --server, and that fleetwatch is running"
            ),
        }
    }
}

/// The server's answer, if the error is that it refused a request.
pub fn refusal(error: &anyhow::Error) -> Option<&HttpStatusError> {
    error.downcast_ref()
}

pub fn status_of(error: &anyhow::Error) -> Option<StatusCode> {
    refusal(error).map(|refusal| refusal.status)
}

/// Whether asking again cannot help.
pub fn is_permanent(error: &anyhow::Error) -> bool {
    let is_our_fault =
        |status: StatusCode| status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS;
    error.is::<UsageError>() || status_of(error).is_some_and(is_our_fault)
}

pub fn read<T: DeserializeOwned>(document: Value) -> Result<T> {
    serde_json::from_value(document)
        .context("the answer is not what this version of fleetwatch expects")
}

pub fn note_none_found(noun: &str, coverage: &Coverage) {
    let caveat = if coverage.complete {
        ""
    } else {
        " in the data that is available"
    };
    output::note(&format!("no {noun} found{caveat}"));
}

pub fn warn_if_partial(coverage: &Coverage) {
    let partial = coverage
        .missing_data()
        .map(|missing| format!("partial answer: {missing}"));
    let silent = coverage.silent_shards();
    for line in partial.iter().chain(&silent).chain(&coverage.warnings) {
        output::warning(line);
    }
}
