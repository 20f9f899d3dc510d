//! An object's attributes, from the specs of all platforms.

use super::{
    platform::PlatformJson,
    release::target_version,
    text,
    wire::{MetadataJson, SpecJson, StatusJson, Str},
};
use crate::model::{Attribute, Attributes, InternedString, Kind};

const OVN: &str = "OVNKubernetes";
const SIZE_LABEL: &str = "hypershift.openshift.io/hosted-cluster-size";
/// The operator copies this into the label. A ManifestWork holds only the annotation.
const SIZE_OVERRIDE: &str = "hypershift.openshift.io/cluster-size-override";

pub(super) fn attributes(
    kind: Kind,
    metadata: &MetadataJson,
    spec: &SpecJson,
    status: &StatusJson,
) -> Attributes {
    let target =
        target_version(kind, spec, status).map(|version| (Attribute::TargetVersion, version));
    let size = metadata
        .labels
        .get(SIZE_LABEL)
        .or_else(|| metadata.annotations.get(SIZE_OVERRIDE));
    let size = size.map(|size| (Attribute::Size, text(&size)));
    // A cluster says `AMD64` where a pool says `amd64`.
    let payload = (
        Attribute::Arch,
        status.payload_arch.to_ascii_lowercase().into(),
    );
    let from_spec = match kind {
        // Without a spec, as in some OCM feedback, a default would be a guess.
        _ if spec.is_empty() => Vec::new(),
        Kind::HostedCluster => cluster(spec),
        Kind::NodePool => pool(spec),
    };
    let from_spec = from_spec
        .into_iter()
        .map(|(attribute, value)| (attribute, InternedString::from(value)));
    from_spec
        .chain(target)
        .chain(size)
        .chain([payload])
        .collect()
}

/// The defaults are HyperShift's. An API server fills them in, but a manifest in a ManifestWork may lack them.
fn cluster<'a>(spec: &'a SpecJson) -> Vec<(Attribute, &'a str)> {
    let proxy = spec
        .configuration
        .as_ref()
        .and_then(|configuration| configuration.proxy.as_ref());
    let has_proxy =
        proxy.is_some_and(|proxy| !(proxy.http_proxy.is_empty() && proxy.https_proxy.is_empty()));
    let mut values = vec![
        (Attribute::Channel, &*spec.channel),
        (
            Attribute::NetworkType,
            spec.networking
                .as_ref()
                .map_or(OVN, |networking| or(&networking.network_type, OVN)),
        ),
        (Attribute::Proxy, if has_proxy { "true" } else { "false" }),
        (
            Attribute::Fips,
            if spec.fips.eq_ignore_ascii_case("true") {
                "true"
            } else {
                "false"
            },
        ),
    ];
    let Some(PlatformJson {
        aws,
        azure,
        gcp,
        powervs,
        ..
    }) = &spec.platform
    else {
        return values;
    };
    let keys = [
        Attribute::Region,
        Attribute::Subscription,
        Attribute::EndpointAccess,
    ];
    let platforms = [
        aws.as_ref().map(|aws| {
            // As in arn:aws:iam::123456789012:role/name.
            let account = aws
                .roles_ref
                .iter()
                .flatten()
                .find_map(|(_, arn)| arn.split(':').nth(4));
            [
                &*aws.region,
                account.unwrap_or_default(),
                or(&aws.endpoint_access, "Public"),
            ]
        }),
        azure.as_ref().map(|azure| {
            [
                &*azure.location,
                &azure.subscription_id,
                or(&azure.topology, "Public"),
            ]
        }),
        gcp.as_ref().map(|gcp| {
            [
                &*gcp.region,
                &gcp.project,
                or(&gcp.endpoint_access, "Private"),
            ]
        }),
        powervs
            .as_ref()
            .map(|powervs| [&*powervs.region, &powervs.account_id, ""]),
    ];
    values.extend(
        platforms
            .into_iter()
            .flatten()
            .flat_map(|platform| keys.into_iter().zip(platform)),
    );
    values
}

fn pool<'a>(spec: &'a SpecJson) -> Vec<(Attribute, &'a str)> {
    let upgrade_type = spec
        .management
        .as_ref()
        .map_or("", |management| &management.upgrade_type);
    let instance_type = spec.platform.as_ref().and_then(
        |PlatformJson {
             aws,
             azure,
             gcp,
             openstack,
             powervs,
             ..
         }| {
            (aws.as_ref().map(|aws| &aws.instance_type))
                .or(azure.as_ref().map(|azure| &azure.vm_size))
                .or(gcp.as_ref().map(|gcp| &gcp.machine_type))
                .or(openstack.as_ref().map(|openstack| &openstack.flavor))
                .or(powervs.as_ref().map(|powervs| &powervs.system_type))
        },
    );
    vec![
        (Attribute::Arch, or(&spec.arch, "amd64")),
        (Attribute::UpgradeType, upgrade_type),
        (
            Attribute::InstanceType,
            instance_type.map_or("", |name| name),
        ),
    ]
}

fn or<'a>(value: &'a Str, default: &'a str) -> &'a str {
    if value.is_empty() { default } else { value }
}
