//! What an object is, as opposed to how it is: its attributes and labels, with those that a pool inherits.

use crate::model::{Attribute, Attributes, InternedString, Labels, Object, version};

/// It is kept in the entry, so that a filter or a grouping need not read the object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Profile {
    pub attributes: Attributes,
    labels: Labels,
    /// For a pool, its cluster's.
    inherited_labels: Labels,
    inherited_metric_labels: Labels,
}

impl Profile {
    /// `cluster` is a pool's cluster, if that exists.
    pub fn new(object: &Object, cluster: Option<&Object>) -> Self {
        let skew = cluster.and_then(|cluster| version::skew(&cluster.version, &object.version));
        // A pool's status does not say which version a digest is. Its cluster's does, if it asks for the same image.
        let same_release = cluster.filter(|cluster| {
            object.release_digest.is_some() && cluster.release_digest == object.release_digest
        });
        let target =
            same_release.and_then(|cluster| cluster.attributes.get(Attribute::TargetVersion));
        let target = target
            .filter(|&target| Some(target) != object.release_digest.as_ref())
            .map(|target| (Attribute::TargetVersion, target.clone()));
        let derived = [
            (Attribute::Platform, object.platform.clone()),
            (Attribute::Version, object.version.clone()),
            (
                Attribute::Minor,
                version::minor(&object.version).unwrap_or_default().into(),
            ),
            // These two count only where the spec does not tell.
            (Attribute::TargetVersion, object.desired_version.clone()),
            (Attribute::TargetVersion, object.version.clone()),
        ];
        let inherited = cluster.into_iter().flat_map(|cluster| {
            let attributes = cluster
                .attributes
                .iter()
                .filter(|(attribute, _)| !attribute.is_version());
            attributes.chain([(Attribute::Platform, cluster.platform.clone())])
        });
        let skew = skew.map(|skew| (Attribute::Skew, skew.to_string().into()));
        Self {
            attributes: target
                .into_iter()
                .chain(object.attributes.iter())
                .chain(derived)
                .chain(skew)
                .chain(inherited)
                .collect(),
            labels: object.labels.clone(),
            inherited_labels: cluster
                .map(|cluster| cluster.labels.clone())
                .unwrap_or_default(),
            inherited_metric_labels: cluster
                .map(|cluster| cluster.metric_labels.clone())
                .unwrap_or_default(),
        }
    }

    /// All that a cluster's pools take from it. They must be judged again when this changes.
    pub(super) fn inheritance(cluster: &Object) -> impl PartialEq + '_ {
        let Object {
            silenced,
            platform,
            version,
            release_digest,
            attributes,
            labels,
            metric_labels,
            ..
        } = cluster;
        (
            cluster.id(),
            silenced,
            platform,
            version,
            release_digest,
            attributes,
            labels,
            metric_labels,
        )
    }

    pub fn label(&self, name: &InternedString) -> Option<&InternedString> {
        self.labels
            .get(name)
            .or_else(|| self.inherited_labels.get(name))
    }

    /// Each label once.
    pub fn labels(&self) -> impl Iterator<Item = &(InternedString, InternedString)> {
        self.labels.iter().chain(
            self.inherited_labels
                .iter()
                .filter(|(name, _)| self.labels.get(name).is_none()),
        )
    }

    /// The values of `--metric-label` on a pool's cluster. Its built-in metric labels are in no `labels`, and stay its own.
    pub fn inherited_metric_labels(
        &self,
    ) -> impl Iterator<Item = &(InternedString, InternedString)> {
        self.inherited_metric_labels
            .iter()
            .filter(|(name, _)| self.inherited_labels.get(name).is_some())
    }
}
