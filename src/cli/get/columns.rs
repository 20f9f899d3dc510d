//! The columns that are plain fields: those of `-o wide` and `-o csv`. Each is a JSON pointer.

use crate::cli::filters::ResourceType;

pub fn wide(resource: ResourceType) -> &'static [(&'static str, &'static str)] {
    match resource {
        ResourceType::Hostedclusters => &[
            ("OWNER", "/cause/owner"),
            ("INCIDENT", "/incident"),
            ("PLATFORM", "/platform"),
            ("REGION", "/attributes/region"),
            ("SIZE", "/attributes/size"),
            ("CHANNEL", "/attributes/channel"),
            ("ID", "/id"),
        ],
        ResourceType::Nodepools => &[
            ("OWNER", "/cause/owner"),
            ("INCIDENT", "/incident"),
            ("PLATFORM", "/platform"),
            ("REGION", "/attributes/region"),
            ("INSTANCE-TYPE", "/attributes/instanceType"),
            ("ARCH", "/attributes/arch"),
            ("SKEW", "/attributes/skew"),
        ],
        ResourceType::Spokes => &[
            ("SOURCE", "/source"),
            ("OPERATOR-VERSION", "/operator/version"),
        ],
    }
}

/// Each column is named as its key or field is. Clusters and pools have the same columns, so they can share a file.
pub fn csv(resource: ResourceType) -> Vec<(&'static str, String)> {
    let under = |parent: &'static str, fields: &'static str| {
        fields
            .split(' ')
            .map(move |name| (name, format!("{parent}/{name}")))
    };
    if resource == ResourceType::Spokes {
        let renamed = [
            ("operator", "/operator/state"),
            ("operatorVersion", "/operator/version"),
        ];
        let fields = under("", "name source shard state lastContact capacity")
            .chain(under("/error", "stage message"));
        return fields
            .chain(renamed.map(|(name, pointer)| (name, pointer.into())))
            .collect();
    }
    under(
        "",
        "kind spoke namespace name id hostedCluster health since stuck silenced stale incident version targetVersion platform",
    )
    .chain(under("/attributes", "region subscription size channel arch networkType endpointAccess proxy fips"))
    .chain(under("/attributes", "operatorVersion instanceType upgradeType skew"))
    .chain(under("", "replicas desiredReplicas"))
    .chain([("cause", "/cause/type".into())])
    .chain(under("/cause", "reason code owner message"))
    .collect()
}
