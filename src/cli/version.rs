//! `fleetwatch version`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use http::StatusCode;
use serde::Serialize;

use super::{output, remote::RemoteFlags};
use crate::{document::VersionDoc, http_client::HttpStatusError};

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
        let server = if self.client {
            None
        } else {
            Some(remote.get::<VersionDoc>(&["version"], &Vec::new()).await)
        };
        let server_version = server
            .iter()
            .flatten()
            .map(|server| output::escape(&server.version))
            .next();
        remote.output.print(
            &BothVersions {
                client_version: env!("CARGO_PKG_VERSION"),
                server_version,
            },
            |versions| {
                let server = versions
                    .server_version
                    .iter()
                    .map(|version| format!("Server Version: {version}\n"));
                format!(
                    "Client Version: {}\n{}",
                    versions.client_version,
                    String::from_iter(server)
                )
            },
        )?;
        match server {
            Some(Err(error))
                if matches!(
                    error.downcast_ref(),
                    Some(HttpStatusError {
                        status: StatusCode::NOT_FOUND,
                        ..
                    })
                ) =>
            {
                output::warning("the server is too old to tell its version");
            }
            // Nobody has named a server, so there may well be none.
            Some(Err(error)) if self.remote.has_default_server() => {
                output::warning(&format!("{error:#}"))
            }
            Some(Err(error)) => return Err(error),
            _ => {}
        }
        Ok(ExitCode::SUCCESS)
    }
}
