//! The parts of a HostedCluster or NodePool that are used, borrowed from its JSON. The rest is skipped unread.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use super::platform::PlatformJson;

/// Any scalar, as text. Hand-written YAML leaves `True` and `4.19` unquoted, and null is the same as absent.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Str<'a>(Cow<'a, str>);

impl std::ops::Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::borrow::Borrow<str> for Str<'_> {
    fn borrow(&self) -> &str {
        self
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Str<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor).map(Self)
    }
}

struct ScalarVisitor;

impl<'de> de::Visitor<'de> for ScalarVisitor {
    type Value = Cow<'de, str>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(text.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(text.to_owned().into())
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Self::Value, E> {
        Ok(if truth { "True" } else { "False" }.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(number.to_string().into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(number.to_string().into())
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok("".into())
    }
}

/// Labels or annotations. A value is read only when asked for, as some are whole manifests.
#[derive(Default, Deserialize)]
pub struct StringMap<'a>(#[serde(borrow)] Option<BTreeMap<Str<'a>, &'a RawValue>>);

impl<'a> StringMap<'a> {
    pub fn get(&self, key: &str) -> Option<Str<'a>> {
        serde_json::from_str(self.0.as_ref()?.get(key)?.get()).ok()
    }

    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, BTreeMap::len)
    }

    /// Sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&Str<'a>, Str<'a>)> {
        self.0
            .iter()
            .flatten()
            .filter_map(|(key, raw)| Some((key, serde_json::from_str(raw.get()).ok()?)))
    }
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a", expecting = "an object")]
pub struct ObjectJson<'a> {
    pub metadata: MetadataJson<'a>,
    pub spec: Option<SpecJson<'a>>,
    pub status: Option<StatusJson<'a>>,
}

/// The fields that are still read from an object that did not parse.
#[derive(Deserialize)]
#[serde(bound = "'de: 'a", expecting = "an object")]
pub struct IdentifiedJson<'a> {
    pub metadata: IdentityJson<'a>,
    pub spec: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct IdentityJson<'a> {
    pub name: Str<'a>,
    pub namespace: Str<'a>,
    pub uid: Str<'a>,
    pub resource_version: Str<'a>,
    pub labels: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct PoolSpecJson<'a> {
    pub cluster_name: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct MetadataJson<'a> {
    pub name: Str<'a>,
    pub namespace: Str<'a>,
    pub uid: Str<'a>,
    pub resource_version: Str<'a>,
    pub generation: Option<u64>,
    pub creation_timestamp: Str<'a>,
    pub deletion_timestamp: Str<'a>,
    pub labels: StringMap<'a>,
    pub annotations: StringMap<'a>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct SpecJson<'a> {
    #[serde(rename = "clusterID")]
    pub cluster_id: Str<'a>,
    pub platform: Option<PlatformJson<'a>>,
    pub release: Option<ReleaseJson<'a>>,
    pub cluster_name: Str<'a>,
    pub replicas: Option<u32>,
    pub auto_scaling: Option<AutoScaling>,
    pub control_plane_release: Option<ReleaseJson<'a>>,
    pub channel: Str<'a>,
    pub fips: Str<'a>,
    pub networking: Option<NetworkingJson<'a>>,
    pub configuration: Option<ConfigurationJson<'a>>,
    pub arch: Str<'a>,
    pub management: Option<ManagementJson<'a>>,
}

impl SpecJson<'_> {
    /// Whether it has none of the fields that every real spec has.
    pub fn is_empty(&self) -> bool {
        self.platform.is_none()
            && self.release.is_none()
            && self.cluster_id.is_empty()
            && self.cluster_name.is_empty()
    }
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct NetworkingJson<'a> {
    pub network_type: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct ConfigurationJson<'a> {
    pub proxy: Option<ProxyJson<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct ProxyJson<'a> {
    pub http_proxy: Str<'a>,
    pub https_proxy: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct ManagementJson<'a> {
    pub upgrade_type: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", expecting = "an object")]
pub struct ReleaseJson<'a> {
    pub image: Str<'a>,
    pub version: Str<'a>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
pub struct AutoScaling {
    pub min: Option<u32>,
    pub max: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct StatusJson<'a> {
    pub conditions: Option<Vec<ConditionJson<'a>>>,
    /// A string on a pool, and [`Versions`] on a cluster.
    pub version: Option<&'a RawValue>,
    pub control_plane_version: Option<Versions<'a>>,
    pub replicas: Option<u32>,
    pub nodes_info: Option<NodesInfo<'a>>,
    pub auto_node: Option<AutoNodeJson>,
    pub payload_arch: Str<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
pub struct AutoNodeJson {
    pub node_count: Option<u32>,
    pub node_claim_count: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "a condition"
)]
pub struct ConditionJson<'a> {
    pub r#type: Str<'a>,
    pub status: Str<'a>,
    pub reason: Str<'a>,
    pub message: Str<'a>,
    pub last_transition_time: Str<'a>,
    pub observed_generation: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct Versions<'a> {
    pub desired: Option<ReleaseJson<'a>>,
    /// Newest first.
    pub history: Option<Vec<HistoryEntry<'a>>>,
    /// These two are read only for a release that nothing else names.
    pub available_updates: Option<&'a RawValue>,
    pub conditional_updates: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct HistoryEntry<'a> {
    pub state: Str<'a>,
    pub version: Str<'a>,
    pub image: Str<'a>,
    pub started_time: Str<'a>,
    pub completion_time: Str<'a>,
}

impl HistoryEntry<'_> {
    pub fn is_completed(&self) -> bool {
        &*self.state == "Completed"
    }
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct NodesInfo<'a> {
    pub node_versions: Option<Vec<NodeVersionJson<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct NodeVersionJson<'a> {
    pub ocp_version: Str<'a>,
    pub ready_node_count: Option<u32>,
    pub unready_node_count: Option<u32>,
}
