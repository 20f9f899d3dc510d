//! Decodes an object's JSON into the few fields that fleetwatch keeps.

mod attributes;
mod generation;
mod labels;
mod managed_fields;
mod metric_label;
mod platform;
mod release;
#[cfg(test)]
mod tests;
mod wire;

pub use metric_label::MetricLabel;
use release::version_in;
use wire::{MetadataJson, SpecJson, StatusJson, Str, StringMap, Versions};

use crate::{
    json, limits,
    model::{
        AutoNode, Cluster, Detail, InternedString, Key, Kind, NodeVersion, Object, Pool, Time,
    },
};

#[derive(Debug, Default)]
pub struct Decoder {
    pub labels: Vec<MetricLabel>,
}

impl Decoder {
    /// An object and its resourceVersion. An object that has a name but does not parse is returned as unreadable.
    pub fn decode(&self, kind: Kind, json: &str) -> Result<(Object, String), String> {
        let (object, version) = self
            .decode_fully(kind, json)
            .or_else(|error| unreadable(kind, json, error))?;
        if object.key.name.is_empty() {
            return Err("it has no metadata.name".into());
        }
        Ok((object, version))
    }

    fn decode_fully(&self, kind: Kind, json: &str) -> Result<(Object, String), String> {
        let stripped = managed_fields::strip(json);
        if json::nests_deeper_than(stripped.as_bytes(), limits::OBJECT_DEPTH) {
            return Err(format!(
                "it nests deeper than the limit of {} levels",
                limits::OBJECT_DEPTH
            ));
        }
        let wire::ObjectJson {
            metadata,
            spec,
            status,
        } = serde_json::from_str(&stripped).map_err(|_| describe_error(json))?;
        let spec = spec.unwrap_or_default();
        let status = status.unwrap_or_default();
        let deleted = Time::parse(&metadata.deletion_timestamp);
        if deleted.is_none() && !metadata.deletion_timestamp.is_empty() {
            return Err("metadata.deletionTimestamp is not a time".into());
        }
        let conditions = status.conditions.iter().flatten().map(|condition| {
            let parts = [
                &*condition.r#type,
                &condition.status,
                &condition.reason,
                &condition.message,
            ];
            (parts, Time::parse(&condition.last_transition_time))
        });
        let (detail, version, desired) = match kind {
            Kind::HostedCluster => cluster(&metadata, &spec, &status),
            Kind::NodePool => pool(&metadata, &spec, &status, json),
        }
        .map_err(|_| "status.version has the wrong shape")?;
        let mut metric_labels = labels::requested(&self.labels, &metadata);
        let (labels, dropped_labels) = labels::selectable(&metadata.labels, &metric_labels);
        metric_labels.extend(labels::built_in(&self.labels, kind, &metadata, &spec));
        let object = Object {
            key: Key {
                namespace: text(&metadata.namespace),
                name: text(&metadata.name),
            },
            uid: text(&metadata.uid),
            created: Time::parse(&metadata.creation_timestamp),
            deleted,
            platform: spec
                .platform
                .as_ref()
                .map(|platform| text(&platform.r#type))
                .unwrap_or_default(),
            version,
            desired_version: desired
                .or_else(|| version_in(&spec.release.as_ref()?.image))
                .unwrap_or_default(),
            release_digest: release::digest(&spec),
            silenced: labels::is_silenced(&metadata.labels),
            attributes: attributes::attributes(kind, &metadata, &spec, &status),
            labels,
            dropped_labels,
            metric_labels: metric_labels.into_iter().collect(),
            conditions: conditions.collect(),
            unreadable: None,
            unobserved: generation::unobserved(kind, &metadata, &status, json),
            detail,
        };
        Ok((object, metadata.resource_version.to_string()))
    }
}

fn text(text: &Str) -> InternedString {
    InternedString::from(&**text)
}

/// What differs by kind: the detail, the version, and the desired version if the status gives one.
type KindFields = serde_json::Result<(Detail, InternedString, Option<InternedString>)>;

fn cluster(metadata: &MetadataJson, spec: &SpecJson, status: &StatusJson) -> KindFields {
    let cluster_version: Option<Versions> = status
        .version
        .map(|raw| serde_json::from_str(raw.get()))
        .transpose()?;
    let preferred = || status.control_plane_version.iter().chain(&cluster_version);
    let history = preferred().flat_map(|versions| versions.history.iter().flatten());
    let version = history
        .filter(|entry| entry.is_completed())
        .find_map(|entry| text(&entry.version).present());
    let desired =
        preferred().find_map(|versions| text(&versions.desired.as_ref()?.version).present());
    let cluster = Cluster {
        id: text(&spec.cluster_id),
        has_been_available: metadata
            .annotations
            .get("hypershift.openshift.io/HasBeenAvailable")
            .is_some(),
        rollout: cluster_version.as_ref().and_then(release::history),
        control_plane_rollout: status
            .control_plane_version
            .as_ref()
            .and_then(release::history),
        has_control_plane_release: spec.control_plane_release.is_some(),
        auto_node: status
            .auto_node
            .as_ref()
            .map_or_else(AutoNode::default, |counts| AutoNode {
                nodes: counts.node_count.unwrap_or(0),
                claims: counts.node_claim_count.unwrap_or(0),
            }),
        operator_scaled_down: (metadata
            .annotations
            .get("hypershift.openshift.io/debug-deployments"))
        .is_some_and(|names| {
            names
                .split(',')
                .any(|name| name.trim() == "control-plane-operator")
        }),
    };
    Ok((
        Detail::Cluster(cluster),
        version.unwrap_or_default(),
        desired,
    ))
}

fn pool(metadata: &MetadataJson, spec: &SpecJson, status: &StatusJson, json: &str) -> KindFields {
    let version: Option<Str> = status
        .version
        .map(|raw| serde_json::from_str(raw.get()))
        .transpose()?;
    let replicas = status.replicas.unwrap_or(0);
    let wanted = match &spec.auto_scaling {
        Some(bounds) => replicas
            .min(bounds.max.unwrap_or(u32::MAX))
            .max(bounds.min.unwrap_or(0)),
        None => spec.replicas.unwrap_or(0),
    };
    let mut node_versions: Vec<NodeVersion> = Vec::new();
    // The operator splits a version further by kubelet.
    for nodes in status
        .nodes_info
        .iter()
        .flat_map(|info| info.node_versions.iter().flatten())
    {
        let ready = nodes.ready_node_count.unwrap_or(0);
        let unready = nodes.unready_node_count.unwrap_or(0);
        match node_versions
            .iter_mut()
            .find(|known| known.version == *nodes.ocp_version)
        {
            Some(known) => {
                known.ready = known.ready.saturating_add(ready);
                known.unready = known.unready.saturating_add(unready);
            }
            None => node_versions.push(NodeVersion {
                version: text(&nodes.ocp_version),
                ready,
                unready,
            }),
        }
    }
    let is_at_rest = status
        .conditions
        .iter()
        .flatten()
        .all(|condition| match &*condition.status {
            "True" => !condition.r#type.starts_with("Updating"),
            _ => !["Ready", "All", "Valid"]
                .iter()
                .any(|prefix| condition.r#type.starts_with(prefix)),
        });
    let pool = Pool {
        generation: metadata.generation,
        spec_written: (!is_at_rest)
            .then(|| managed_fields::spec_written(json))
            .flatten(),
        cluster: text(&spec.cluster_name),
        has_status: status.replicas.is_some()
            || version.is_some()
            || status
                .conditions
                .as_ref()
                .is_some_and(|all| !all.is_empty()),
        autoscaled: spec.auto_scaling.is_some(),
        user_provisioned: spec.platform.as_ref().is_some_and(|platform| {
            &*platform.r#type == "None"
                || platform
                    .ibmcloud
                    .as_ref()
                    .is_some_and(|ibm| &*ibm.provider_type == "UPI")
        }),
        replicas: Some(replicas),
        wanted: Some(wanted),
        node_versions: node_versions.into(),
    };
    Ok((
        Detail::Pool(pool),
        version.as_ref().map(text).unwrap_or_default(),
        None,
    ))
}

/// Parses again, slowly, to find the path of the wrong field.
fn describe_error(json: &str) -> String {
    let parsed = serde_path_to_error::deserialize::<_, wire::ObjectJson>(
        &mut serde_json::Deserializer::from_str(json),
    );
    let message = parsed.err().map_or_else(
        || "there is text after its end".into(),
        |error| error.to_string(),
    );
    // The position shifts with every write, and would make each write look like a change.
    message
        .rsplit_once(" at line ")
        .map_or(message.as_str(), |(what, _)| what)
        .chars()
        .take(300)
        .collect()
}

fn unreadable(kind: Kind, json: &str, error: String) -> Result<(Object, String), String> {
    let wire::IdentifiedJson { metadata, spec } =
        serde_json::from_str(json).map_err(|_| error.clone())?;
    let mut object = Object::bare(
        kind,
        Key {
            namespace: text(&metadata.namespace),
            name: text(&metadata.name),
        },
    );
    object.uid = text(&metadata.uid);
    object.unreadable = Some(error.into());
    let labels: StringMap = metadata
        .labels
        .and_then(|raw| serde_json::from_str(raw.get()).ok())
        .unwrap_or_default();
    object.silenced = labels::is_silenced(&labels);
    (object.labels, object.dropped_labels) = labels::selectable(&labels, &[]);
    if let (Detail::Pool(pool), Some(spec)) = (&mut object.detail, spec) {
        pool.cluster = serde_json::from_str(spec.get())
            .map(|spec: wire::PoolSpecJson| text(&spec.cluster_name))
            .unwrap_or_default();
    }
    Ok((object, metadata.resource_version.to_string()))
}
