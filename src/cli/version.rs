//! `fleetwatch version`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::{output, query::Query, remote::RemoteFlags};
use crate::document::VersionDoc;

#[derive(Args)]
pub struct VersionCommand {
    /// Do not ask the server
    #[arg(long)]
    client: bool,
    #[command(flatten)]
    remote: RemoteFlags,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BothVersions {
    client_version: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    server_version: Option<String>,
}

impl VersionCommand {
    pub async fn run(self) -> Result<ExitCode> {
        let remote = self.remote.connect()?;
        let mut versions = BothVersions {
            client_version: env!("CARGO_PKG_VERSION"),
            server_version: None,
        };
        let mut failure = None;
        if !self.client {
            match remote
                .get::<VersionDoc>(&["version"], &Query::default())
                .await
            {
                Ok(server) => versions.server_version = Some(output::escape(&server.version)),
                Err(error) => failure = Some(error),
            }
        }
        remote.output.print(&versions, BothVersions::text)?;
        match failure {
            // Nobody has named a server, so there may well be none.
            Some(error) if self.remote.has_default_server() => {
                output::warning(&format!("{error:#}"));
            }
            Some(error) => return Err(error),
            None => {}
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl BothVersions {
    fn text(&self) -> String {
        let mut text = format!("Client Version: {}\n", self.client_version);
        if let Some(version) = &self.server_version {
            text += &format!("Server Version: {version}\n");
        }
        text
    }
}
