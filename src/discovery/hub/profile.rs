//! ClusterProfiles: the hub gives the address, and a plugin that is configured here gives the credential.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use kube::config::{AuthInfo, Cluster, ExecConfig};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Hub, HubSource, Location, direct, hosted, own_name};
use crate::{
    access,
    discovery::Route,
    input,
    k8s::{Collection, Endpoint},
    limits,
    model::Source,
};

const MORE_ARGS: &str = "clusterprofiles.multicluster.x-k8s.io/exec/additional-args";
const MORE_ENV: &str = "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs";

pub(super) const SOURCE: HubSource = HubSource {
    source: Source::Clusterprofile,
    kind: "ClusterProfile",
    collection: |namespace| Collection::new(&access::CLUSTER_PROFILES, namespace),
    name: own_name,
    // OCM copies a ManagedCluster's claims to these properties.
    skip_reason: |profile| {
        hosted::is_only_hosted(profile, &profile["status"]["properties"]).then_some(hosted::REASON)
    },
    location: |profile| Some(location(profile)),
    route,
    stale_reason: |_| None,
};

/// `--clusterprofile-provider-file`.
#[derive(Default, Deserialize)]
pub struct Providers {
    providers: Vec<Provider>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Provider {
    name: String,
    exec_config: ExecConfig,
    #[serde(default, rename = "profileSourcedCLIArgsPolicy")]
    args_policy: ArgsPolicy,
    #[serde(default, rename = "profileSourcedEnvVarsPolicy")]
    env_policy: EnvPolicy,
}

#[derive(Default, PartialEq, Deserialize)]
enum ArgsPolicy {
    #[default]
    #[serde(alias = "")]
    Ignore,
    Append,
}

#[derive(Default, PartialEq, Deserialize)]
enum EnvPolicy {
    #[default]
    #[serde(alias = "")]
    Ignore,
    AppendIfNotExists,
    Replace,
}

impl Providers {
    pub fn read(path: &Path) -> Result<Self> {
        let documents = input::documents(&input::read(path, limits::CONFIG_BYTES)?)?;
        let document = documents.into_iter().next().context("it is empty")?;
        ensure!(
            document["providers"].is_array(),
            "it has no list of `providers`"
        );
        let file: Self = serde_path_to_error::deserialize(document).map_err(|error| {
            anyhow!(
                "{} is incomplete, or is not a value that it can have",
                error.path()
            )
        })?;
        for Provider {
            name, exec_config, ..
        } in &file.providers
        {
            ensure!(
                exec_config.command.is_some(),
                "the provider {name:?} has no execConfig.command"
            );
        }
        Ok(file)
    }
}

fn offers(profile: &Value) -> Vec<&Value> {
    let lists =
        ["accessProviders", "credentialProviders"].map(|field| profile["status"][field].as_array());
    lists.into_iter().flatten().flatten().collect()
}

/// OCM copies a profile into every namespace that is bound to its cluster's set.
fn location(profile: &Value) -> Location {
    let text = |value: &Value| {
        value
            .as_str()
            .unwrap_or_default()
            .trim_end_matches('/')
            .to_owned()
    };
    let address = |offer: &Value| {
        ["server", "proxy-url", "tls-server-name"].map(|key| text(&offer["cluster"][key]))
    };
    Location {
        manager: text(&profile["spec"]["clusterManager"]["name"]),
        addresses: offers(profile)
            .into_iter()
            .map(address)
            .filter(|[server, ..]| !server.is_empty())
            .collect(),
    }
}

/// The first provider in the file that the profile offers, as in cluster-inventory-api.
fn route(hub: &Hub, profile: &Value) -> Result<Route> {
    let offers = offers(profile);
    ensure!(
        !offers.is_empty(),
        "it has no status.accessProviders; check its cluster manager"
    );
    let offered = |provider: &Provider| offers.iter().find(|offer| offer["name"] == provider.name);
    let chosen = hub
        .providers
        .providers
        .iter()
        .find_map(|provider| Some((provider, offered(provider)?)));
    let (provider, offer) = chosen.with_context(|| {
        let names: Vec<_> = offers.iter().filter_map(|offer| offer["name"].as_str()).collect();
        format!("none of its providers {names:?} is configured; add one to --clusterprofile-provider-file")
    })?;
    let cluster = Cluster::deserialize(&offer["cluster"])
        .ok()
        .context("its provider has no readable `cluster`")?;
    let user = AuthInfo {
        exec: Some(provider.plugin(&cluster, hub.allow_exec)?),
        ..AuthInfo::default()
    };
    direct(
        Endpoint {
            cluster,
            user,
            ..Endpoint::default()
        },
        Vec::new(),
    )
}

impl Provider {
    /// The plugin, with what the profile adds to it as far as the policies take that.
    fn plugin(&self, cluster: &Cluster, allow_exec: bool) -> Result<ExecConfig> {
        let mut exec = ExecConfig {
            interactive_mode: None,
            ..self.exec_config.clone()
        };
        let args: Vec<String> =
            extension(cluster, MORE_ARGS, self.args_policy != ArgsPolicy::Ignore)?;
        let env: BTreeMap<_, _> =
            extension(cluster, MORE_ENV, self.env_policy != EnvPolicy::Ignore)?;
        ensure!(
            allow_exec || (args.is_empty() && env.is_empty()),
            "its extensions add to the arguments or environment of the plugin {:?}; remove them, or pass --allow-exec",
            self.name
        );
        exec.args.get_or_insert_default().extend(args);
        // Of two variables with one name, the later counts.
        let ours = exec.env.take().unwrap_or_default();
        let theirs = environment(env);
        exec.env = Some(
            if self.env_policy == EnvPolicy::Replace {
                [ours, theirs]
            } else {
                [theirs, ours]
            }
            .concat(),
        );
        Ok(exec)
    }
}

fn extension<T: Default + DeserializeOwned>(
    cluster: &Cluster,
    name: &str,
    wanted: bool,
) -> Result<T> {
    match cluster
        .extensions
        .iter()
        .flatten()
        .find(|provider| wanted && provider.name == name)
    {
        Some(found) => T::deserialize(&found.extension)
            .map_err(|_| anyhow!("its extension {name} has the wrong type")),
        None => Ok(T::default()),
    }
}

/// Variables in a kubeconfig's form.
pub(super) fn environment(variables: BTreeMap<String, String>) -> Vec<HashMap<String, String>> {
    variables
        .into_iter()
        .map(|(name, value)| [("name".into(), name), ("value".into(), value)].into())
        .collect()
}
