//! Decodes one ManifestWork into the objects that it reports.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    ObjectId,
    entries::{FeedbackEntries, FeedbackEntry, NO_FEEDBACK},
    manifests::{Manifest, WorkSpec},
    status::{self, RebuiltStatus},
};
use crate::{
    model::{Detail, InternedString, Key, Kind, LabelSelector, Object, Time},
    source::decode::Decoder,
};

pub struct Work {
    pub uid: InternedString,
    /// With its namespace, as messages name it.
    pub name: String,
    pub reports: BTreeMap<ObjectId, ObjectReport>,
    /// Why `reports` may lack some of the objects in the work.
    pub incomplete: Option<String>,
}

/// What one work reports about one object.
#[derive(Clone)]
pub struct ObjectReport {
    /// It has the work's UID, unless its manifest gives one.
    pub object: Arc<Object>,
    /// False without a manifest, and with the stub that a read-only work carries.
    pub has_spec: bool,
    pub selected: bool,
}

pub struct WorkDecoder {
    pub decoder: Arc<Decoder>,
    pub namespaces: Vec<String>,
    pub selector: LabelSelector,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct WorkJson<'a> {
    metadata: WorkMetadata,
    spec: Option<&'a RawValue>,
    status: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkMetadata {
    namespace: String,
    name: String,
    uid: InternedString,
    resource_version: String,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
}

impl WorkDecoder {
    /// A work and its resourceVersion.
    pub fn read(&self, json: &str) -> Option<(Work, String)> {
        let WorkJson {
            metadata,
            spec,
            status,
        } = serde_json::from_str(json).ok()?;
        let name = format!("ManifestWork {}/{}", metadata.namespace, metadata.name);
        let spec = WorkSpec::read(spec);
        let manifests = spec.manifests();
        let FeedbackEntries { found, error } =
            FeedbackEntries::read(status.map_or("null", RawValue::get));
        let pairs = pair(found, &manifests, error.as_deref().unwrap_or(NO_FEEDBACK));
        let clusters: Vec<_> = pairs
            .iter()
            .map(|(entry, _)| entry.id.clone())
            .filter(|(kind, _)| *kind == Kind::HostedCluster)
            .collect();

        let mut reports = BTreeMap::new();
        for (entry, manifest) in pairs
            .into_iter()
            .filter(|(entry, _)| self.is_in_scope(&entry.id))
        {
            let FeedbackEntry {
                id,
                applied,
                values,
                ..
            } = entry;
            let body = manifest.map_or(&Value::Null, |manifest| &manifest.body);
            let mut object = self.object(
                &id,
                body,
                values.and_then(|values| status::rebuild(id.0, values)),
            );
            object.unreadable = object
                .unreadable
                .map(|reason| format!("{name}: {reason}").into());
            object.uid = object.uid.present().unwrap_or_else(|| metadata.uid.clone());
            // A pool may be added to a work that is years old.
            object.created = object.created.or(metadata.creation_timestamp.max(applied));
            object.deleted = object
                .deleted
                .or(metadata.deletion_timestamp.filter(|_| !spec.orphans(&id)));
            if let (Detail::Pool(pool), [(_, only)]) = (&mut object.detail, &clusters[..])
                && (pool.cluster.is_empty() || manifest.is_some_and(|manifest| manifest.id != id))
                && only.namespace == id.1.namespace
            {
                pool.cluster = only.name.clone();
            }
            let selected = id.0 == Kind::NodePool || self.selects(body);
            reports.insert(
                id,
                ObjectReport {
                    object: Arc::new(object),
                    has_spec: has_spec(body),
                    selected,
                },
            );
        }
        let incomplete = error.filter(|reason| manifests.is_empty() || reason != NO_FEEDBACK);
        Some((
            Work {
                uid: metadata.uid,
                name,
                reports,
                incomplete,
            },
            metadata.resource_version,
        ))
    }

    fn is_in_scope(&self, (_, key): &ObjectId) -> bool {
        !key.name.is_empty()
            && (self.namespaces.is_empty()
                || self
                    .namespaces
                    .iter()
                    .any(|namespace| *namespace == *key.namespace))
    }

    fn selects(&self, manifest: &Value) -> bool {
        let labels = BTreeMap::<InternedString, InternedString>::deserialize(
            &manifest["metadata"]["labels"],
        )
        .unwrap_or_default();
        self.selector.matches(|key| labels.get(key))
    }

    /// Decodes what the spoke's own API server would have sent, then unsets the counts that feedback omits.
    fn object(
        &self,
        (kind, key): &ObjectId,
        manifest: &Value,
        status: Result<RebuiltStatus, String>,
    ) -> Object {
        let status_error = status
            .as_ref()
            .err()
            .map(|reason| InternedString::from(reason.as_str()));
        let status = status.unwrap_or_default();
        let mut metadata = manifest["metadata"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        metadata.extend([
            ("namespace".into(), json!(key.namespace)),
            ("name".into(), json!(key.name)),
        ]);
        // A manifest's generation is not that of the object on the spoke.
        metadata.remove("generation");
        let json = json!({"metadata": metadata, "spec": manifest["spec"], "status": status.json});
        let mut object = match self.decoder.decode(*kind, &json.to_string()) {
            Ok((object, _)) => object,
            Err(reason) => Object {
                unreadable: Some(reason.into()),
                ..Object::bare(*kind, key.clone())
            },
        };
        object.unreadable = status_error.or(object.unreadable);
        object.version = status.version.unwrap_or(object.version);
        if let Detail::Pool(pool) = &mut object.detail {
            pool.replicas
                .take_if(|_| !status.whole && status.json["replicas"].is_null());
            let follows_replicas = !manifest["spec"]["autoScaling"].is_null();
            pool.wanted
                .take_if(|_| !has_spec(manifest) || (follows_replicas && pool.replicas.is_none()));
        }
        object
    }
}

fn has_spec(manifest: &Value) -> bool {
    manifest["spec"]
        .as_object()
        .is_some_and(|spec| !spec.is_empty())
}

/// Each entry with its manifest, then an entry with the error `reason` for each manifest that has no feedback.
fn pair<'a>(
    entries: Vec<FeedbackEntry>,
    manifests: &'a [Manifest],
    reason: &str,
) -> Vec<(FeedbackEntry, Option<&'a Manifest>)> {
    let by_id: BTreeMap<_, _> = manifests
        .iter()
        .map(|manifest| (&manifest.id, manifest))
        .collect();
    let mut unreported = by_id.clone();
    let named: BTreeSet<_> = entries
        .iter()
        .filter_map(|entry| unreported.remove_entry(&entry.id))
        .map(|(id, _)| id)
        .collect();
    let mut pairs = Vec::new();
    for entry in entries {
        let by_ordinal = |ordinal| {
            let fits = |manifest: &&Manifest| {
                manifest.ordinal as u64 == ordinal && manifest.id.0 == entry.id.0
            };
            manifests
                .iter()
                .filter(fits)
                .find(|manifest| !named.contains(&manifest.id))
        };
        let without_namespace = (
            entry.id.0,
            Key {
                namespace: InternedString::default(),
                name: entry.id.1.name.clone(),
            },
        );
        let by_name = by_id
            .get(&entry.id)
            .or_else(|| by_id.get(&without_namespace));
        let manifest = by_name.copied().or_else(|| by_ordinal(entry.ordinal?));
        if let Some(manifest) = manifest {
            unreported.remove(&manifest.id);
        }
        pairs.push((entry, manifest));
    }
    let without_feedback = |id: &ObjectId| FeedbackEntry {
        id: id.clone(),
        ordinal: None,
        applied: None,
        values: Err(reason.into()),
    };
    pairs.extend(
        unreported
            .into_iter()
            .map(|(id, manifest)| (without_feedback(id), Some(manifest))),
    );
    pairs
}
