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
    output::{self, OutputFormat},
    usage,
};
use crate::{
    auth::TokenSource,
    document::{Coverage, Page},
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

/// A request's parameters. Those without a value are left out.
pub type QueryPairs = Vec<(&'static str, Option<String>)>;

pub struct Remote {
    client: HttpClient,
    server: String,
    pub output: OutputFormat,
}

impl Remote {
    /// One document. `path` is below `/api/v1`, segment by segment.
    pub async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &QueryPairs) -> Result<T> {
        self.with_timeout(self.client.get_json(&self.url(path, query)))
            .await
    }

    /// Every page of a list, as one. It is complete only if each page was.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &QueryPairs,
    ) -> Result<Page<T>> {
        let page = async |next| {
            let paging = vec![
                ("limit", Some(limits::PAGE_ITEMS.to_string())),
                ("continue", next),
            ];
            self.get::<Page<T>>(&[path], &[query.clone(), paging].concat())
                .await
        };
        let mut all = page(None).await?;
        while let Some(next) = all.next.take() {
            let Page {
                items,
                next,
                coverage,
            } = page(Some(next)).await?;
            all.items.extend(items);
            all.next = next;
            all.coverage.merge(coverage);
        }
        Ok(all)
    }

    pub async fn stream(
        &self,
        query: &QueryPairs,
        last_id: Option<&str>,
    ) -> Result<Response<Incoming>> {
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

    fn url(&self, path: &[&str], query: &QueryPairs) -> String {
        let path: String = path
            .iter()
            .map(|part| format!("/{}", utf8_percent_encode(part, NON_ALPHANUMERIC)))
            .collect();
        let pairs = query
            .iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs)
            .finish();
        format!("{}/api/v1{path}?{query}", self.server)
            .trim_end_matches('?')
            .to_owned()
    }

    /// Gives a request a timeout, and adds advice to its error.
    async fn with_timeout<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        let timed_out = |_| Err(anyhow!("no answer within {}", output::age(TIMEOUT)));
        tokio::time::timeout(TIMEOUT, request).await.unwrap_or_else(timed_out).map_err(|error| {
            match error.downcast_ref().map(|HttpStatusError { status, .. }| *status) {
                Some(StatusCode::UNAUTHORIZED) => error.context("--token-file is missing or wrong"),
                Some(StatusCode::BAD_REQUEST) => usage(error),
                Some(_) => error,
                None if error.to_string().contains("certificate") => {
                    anyhow!("cannot trust {}: {error:#}; check --certificate-authority", self.server)
                }
                None => {
                    anyhow!("cannot reach {}: {error:#}; check --server, and that fleetwatch is running", self.server)
                }
            }
        })
    }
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
        .map(|it| format!("partial answer: {it}"));
    let silent = coverage.silent_shards();
    partial
        .iter()
        .chain(&silent)
        .chain(&coverage.warnings)
        .for_each(|line| output::warning(line));
}
