//! `fleetwatch bootstrap rbac`.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Value, json};

use super::{Account, AccountFlag};
use crate::{access, cli::output, daemon::flags::namespace, k8s::ApiResource};

const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Args)]
pub struct RbacCommand {
    #[command(flatten)]
    account: AccountFlag,
    /// Grant access only in this namespace, with a Role; repeatable
    #[arg(long, short, value_delimiter = ',', value_parser = namespace)]
    namespace: Vec<String>,
    /// With --namespace, also grant the operators' Leases in every namespace, so that a stopped operator is noticed
    #[arg(long)]
    operators: bool,
    /// Also grant what `run --control-planes` reads, in every namespace
    #[arg(long)]
    control_planes: bool,
    /// Write a file for each object here, and print nothing
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
}

impl RbacCommand {
    pub fn run(self) -> Result<()> {
        let objects = self.objects();
        match &self.output_dir {
            Some(directory) => write(&objects, directory)
                .with_context(|| format!("cannot write to {}", directory.display())),
            None => {
                let documents: Result<Vec<_>, _> =
                    objects.iter().map(serde_saphyr::to_string).collect();
                output::print(&documents?.join("---\n"))
            }
        }
    }

    /// In the order in which they must be created.
    fn objects(&self) -> Vec<Value> {
        let account = &self.account.service_account;
        let home = Some(account.namespace.as_str());
        let mut secret = object("v1", "Secret", home, &account.secret());
        secret["type"] = json!("kubernetes.io/service-account-token");
        secret["metadata"]["annotations"] =
            json!({"kubernetes.io/service-account.name": account.name});
        let mut objects = vec![
            object("v1", "Namespace", None, &account.namespace),
            object("v1", "ServiceAccount", home, &account.name),
            secret,
        ];

        if self.namespace.is_empty() {
            objects.extend(grant(
                account,
                "watch",
                None,
                &[access::SPOKE, access::OPERATORS].concat(),
            ));
        } else if self.operators {
            objects.extend(grant(account, "operators", None, &access::OPERATORS));
        }
        for namespace in self.namespace.iter().collect::<BTreeSet<_>>() {
            objects.extend(grant(account, "watch", Some(namespace), &access::SPOKE));
        }
        if self.control_planes {
            // Each control plane has a namespace of its own, so no Role can cover them.
            objects.extend(grant(
                account,
                "control-planes",
                None,
                &access::CONTROL_PLANES,
            ));
        }
        objects
    }
}

fn object(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Value {
    let mut metadata = json!({"name": name, "labels": {"app.kubernetes.io/part-of": "fleetwatch"}});
    if let Some(namespace) = namespace {
        metadata["namespace"] = json!(namespace);
    }
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

/// A role and its binding, named after the account so that two accounts never share one.
fn grant(
    account: &Account,
    purpose: &str,
    namespace: Option<&str>,
    table: &[&ApiResource],
) -> [Value; 2] {
    let kind = if namespace.is_some() {
        "Role"
    } else {
        "ClusterRole"
    };
    let api_version = format!("{RBAC}/v1");
    let name = format!("{}:{}:spoke-{purpose}", account.name, account.namespace);
    let mut role = object(&api_version, kind, namespace, &name);
    role["rules"] = table.iter().map(|row| access::rule(row)).collect();
    let mut binding = object(&api_version, &format!("{kind}Binding"), namespace, &name);
    binding["roleRef"] = json!({"apiGroup": RBAC, "kind": kind, "name": name});
    binding["subjects"] =
        json!([{"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}]);
    [role, binding]
}

/// Names are stable from run to run, and sort so that `kubectl apply -f DIR` works at the first try.
fn write(objects: &[Value], directory: &Path) -> Result<()> {
    fs::create_dir_all(directory)?;
    for (position, object) in objects.iter().enumerate() {
        let parts = ["/metadata/namespace", "/metadata/name", "/kind"]
            .map(|field| object.pointer(field)?.as_str());
        let name = parts
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("_")
            .replace(':', "-")
            .to_lowercase();
        // The namespace, the account and its Secret need one another; roles and bindings need nothing.
        fs::write(
            directory.join(format!("{}-{name}.yaml", position.min(3))),
            serde_saphyr::to_string(object)?,
        )?;
    }
    Ok(())
}
