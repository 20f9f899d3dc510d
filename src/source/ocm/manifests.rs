//! The HostedClusters and NodePools that a work delivers. Its other manifests, Secrets among them, are not read.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{HYPERSHIFT, ObjectId, WORK};
use crate::{limits, model::Key};

/// Deeper than feedback is followed, so that objects nested too deeply can still be named. A work is four JSON levels.
const MAX_DEPTH: usize = limits::OBJECT_DEPTH / 4;

pub struct Manifest {
    pub id: ObjectId,
    /// Its index among the manifests of the work that holds it.
    pub ordinal: usize,
    pub body: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", rename_all = "camelCase")]
pub struct WorkSpec<'a> {
    workload: WorkManifests<'a>,
    delete_option: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct WorkManifests<'a> {
    manifests: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a", rename_all = "camelCase")]
struct ManifestHeader<'a> {
    api_version: String,
    kind: String,
    metadata: ManifestMetadata,
    spec: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ManifestMetadata {
    name: String,
    namespace: Option<String>,
}

impl<'a> WorkSpec<'a> {
    pub fn read(raw: Option<&'a RawValue>) -> Self {
        raw.and_then(|raw| serde_json::from_str(raw.get()).ok())
            .unwrap_or_default()
    }

    /// Includes the manifests of nested works.
    pub fn manifests(&self) -> Vec<Manifest> {
        let mut found = Vec::new();
        self.collect(0, &mut found);
        found
    }

    fn collect(&self, depth: usize, found: &mut Vec<Manifest>) {
        for (ordinal, raw) in self.workload.manifests.iter().enumerate() {
            let Ok(ManifestHeader {
                api_version,
                kind,
                metadata,
                spec,
            }) = serde_json::from_str(raw.get())
            else {
                continue;
            };
            if kind == WORK && depth < MAX_DEPTH {
                WorkSpec::read(spec).collect(depth + 1, found);
            } else if let (Ok(kind), Some((HYPERSHIFT, _))) =
                (kind.parse(), api_version.split_once('/'))
            {
                let key = Key {
                    namespace: metadata.namespace.unwrap_or_default().into(),
                    name: metadata.name.into(),
                };
                let body = serde_json::from_str(raw.get()).unwrap_or_default();
                found.push(Manifest {
                    id: (kind, key),
                    ordinal,
                    body,
                });
            }
        }
    }

    /// Whether deleting the work leaves this object on the spoke.
    pub fn orphans(&self, (kind, key): &ObjectId) -> bool {
        let resource = kind.as_str().to_lowercase() + "s";
        let mut rules = self.delete_option["selectivelyOrphans"]["orphaningRules"]
            .as_array()
            .into_iter()
            .flatten();
        match self.delete_option["propagationPolicy"].as_str() {
            Some("Orphan") => true,
            Some("SelectivelyOrphan") => rules.any(|rule| {
                rule["resource"] == resource
                    && rule["namespace"] == *key.namespace
                    && rule["name"] == *key.name
            }),
            _ => false,
        }
    }
}
