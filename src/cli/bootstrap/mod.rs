//! `fleetwatch bootstrap`. It prints, and never writes to a cluster.

mod kubeconfig;
mod rbac;

use std::{fmt, process::ExitCode, str::FromStr};

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::daemon::flags::namespace;

#[derive(Subcommand)]
pub enum Bootstrap {
    /// Print a read-only account for a spoke, to apply there; needs no cluster
    #[command(after_help = super::examples(&["bootstrap rbac --control-planes"]))]
    Rbac(rbac::RbacCommand),
    /// Read that account's token as the spoke's administrator, and print a kubeconfig for it
    #[command(after_help = super::examples(&["bootstrap kubeconfig --context east-1"]))]
    Kubeconfig(kubeconfig::KubeconfigCommand),
}

impl Bootstrap {
    pub async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Rbac(rbac) => rbac.run()?,
            Self::Kubeconfig(kubeconfig) => kubeconfig.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Args)]
struct AccountFlag {
    /// The service account on the spoke
    // Not in the chart's usual namespace: a hub can be a spoke too, and its pods have more RBAC permissions.
    #[arg(
        long,
        value_name = "NAMESPACE/NAME",
        default_value = "fleetwatch-spoke/fleetwatch"
    )]
    service_account: Account,
}

#[derive(Clone)]
struct Account {
    namespace: String,
    name: String,
}

impl Account {
    /// The name of the Secret that holds its token.
    fn secret(&self) -> String {
        format!("{}-token", self.name)
    }
}

impl FromStr for Account {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (account_namespace, name) = text.split_once('/').ok_or("write NAMESPACE/NAME")?;
        Ok(Self {
            namespace: namespace(account_namespace)?,
            name: object_name(name)?,
        })
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

fn object_name(text: &str) -> Result<String, String> {
    let is_label = |part: &str| namespace(part).is_ok() && part.trim_matches('-') == part;
    let valid = text.len() <= 240 && text.split('.').all(is_label);
    valid.then(|| text.to_owned()).ok_or_else(|| {
        "a name is lower-case letters and digits, with dashes and dots between them".into()
    })
}
