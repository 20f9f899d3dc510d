//! Fingerprints of events, and the request that checks for duplicates.

use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::{convert_all, same_fields};
use crate::{
    history::{
        Fingerprint, HealthVersions, Serial,
        query::{DuplicateCheck, DuplicateProbe},
    },
    limits,
    model::{SpokeName, Time},
};

#[derive(Serialize, Deserialize)]
struct HealthVersionsV1 {
    version: i64,
    follows: Option<i64>,
}

same_fields!(HealthVersions, HealthVersionsV1 { version, follows });

#[derive(Serialize, Deserialize)]
pub struct FingerprintV1 {
    subject: i64,
    outcome: i64,
    identity: i64,
    watched: bool,
    earliest: Option<Time>,
    #[serde(rename = "turn", default, skip_serializing_if = "Option::is_none")]
    health_versions: Option<HealthVersionsV1>,
}

impl From<Fingerprint> for FingerprintV1 {
    fn from(
        Fingerprint {
            subject,
            outcome,
            identity,
            watched,
            earliest,
            health_versions,
        }: Fingerprint,
    ) -> Self {
        Self {
            subject,
            outcome,
            identity,
            watched,
            earliest,
            health_versions: health_versions.map(Into::into),
        }
    }
}

impl From<FingerprintV1> for Fingerprint {
    fn from(
        FingerprintV1 {
            subject,
            outcome,
            identity,
            watched,
            earliest,
            health_versions,
        }: FingerprintV1,
    ) -> Self {
        Self {
            subject,
            outcome,
            identity,
            watched,
            earliest,
            health_versions: health_versions.map(Into::into),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct DuplicateProbeV1 {
    #[serde(rename = "mark")]
    fingerprint: FingerprintV1,
    before: Serial,
    gap_in: Option<SpokeName>,
}

impl From<DuplicateProbe> for DuplicateProbeV1 {
    fn from(
        DuplicateProbe {
            fingerprint,
            before,
            gap_in,
        }: DuplicateProbe,
    ) -> Self {
        Self {
            fingerprint: fingerprint.into(),
            before,
            gap_in,
        }
    }
}

impl From<DuplicateProbeV1> for DuplicateProbe {
    fn from(
        DuplicateProbeV1 {
            fingerprint,
            before,
            gap_in,
        }: DuplicateProbeV1,
    ) -> Self {
        Self {
            fingerprint: fingerprint.into(),
            before,
            gap_in,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct DuplicateCheckV1(#[serde(deserialize_with = "within_limit")] Vec<DuplicateProbeV1>);

/// The response has no `more`, so too many probes are refused and not cut short.
fn within_limit<'de, D: Deserializer<'de>>(field: D) -> Result<Vec<DuplicateProbeV1>, D::Error> {
    let probes = Vec::deserialize(field)?;
    if probes.len() > limits::PEER_ITEMS {
        return Err(D::Error::custom(format!(
            "there are more probes than the limit of {}",
            limits::PEER_ITEMS
        )));
    }
    Ok(probes)
}

impl From<DuplicateCheck> for DuplicateCheckV1 {
    fn from(DuplicateCheck(probes): DuplicateCheck) -> Self {
        Self(convert_all(probes))
    }
}

impl From<DuplicateCheckV1> for DuplicateCheck {
    fn from(DuplicateCheckV1(probes): DuplicateCheckV1) -> Self {
        Self(convert_all(probes))
    }
}
