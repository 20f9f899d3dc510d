//! The parts of `spec.platform` that are used. Each type has the fields of a cluster and those of a pool.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::wire::Str;

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct PlatformJson<'a> {
    pub r#type: Str<'a>,
    pub aws: Option<AwsJson<'a>>,
    pub azure: Option<AzureJson<'a>>,
    pub gcp: Option<GcpJson<'a>>,
    pub ibmcloud: Option<IbmCloudJson<'a>>,
    pub openstack: Option<OpenStackJson<'a>>,
    pub powervs: Option<PowerVsJson<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct AwsJson<'a> {
    pub region: Str<'a>,
    pub endpoint_access: Str<'a>,
    pub roles_ref: Option<BTreeMap<Str<'a>, Str<'a>>>,
    pub instance_type: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct AzureJson<'a> {
    pub location: Str<'a>,
    #[serde(rename = "subscriptionID")]
    pub subscription_id: Str<'a>,
    pub topology: Str<'a>,
    pub vm_size: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct GcpJson<'a> {
    pub region: Str<'a>,
    pub project: Str<'a>,
    pub endpoint_access: Str<'a>,
    pub machine_type: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct IbmCloudJson<'a> {
    pub provider_type: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct OpenStackJson<'a> {
    pub flavor: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound = "'de: 'a",
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct PowerVsJson<'a> {
    pub region: Str<'a>,
    #[serde(rename = "accountID")]
    pub account_id: Str<'a>,
    pub system_type: Str<'a>,
}
