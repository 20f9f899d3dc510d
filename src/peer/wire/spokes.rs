//! The request for spokes, and its response.

use serde::{Deserialize, Serialize};

use super::{BodyV1, convert_all, filter::ObjectFilterV1};
use crate::{
    document::SpokeDoc,
    index::CauseKey,
    model::{Counts, Health, InternedString, Kind, PerKind, Stage},
    peer::spokes::{ListSpokes, SpokeSummary},
};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListSpokesV1 {
    #[serde(skip_serializing_if = "Option::is_none")]
    filter: Option<ObjectFilterV1>,
}

impl From<ListSpokes> for ListSpokesV1 {
    fn from(ListSpokes { filter }: ListSpokes) -> Self {
        Self {
            filter: filter.map(Into::into),
        }
    }
}

impl From<ListSpokesV1> for ListSpokes {
    fn from(ListSpokesV1 { filter }: ListSpokesV1) -> Self {
        Self {
            filter: filter.map(Into::into),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SpokeSummaryV1 {
    spoke: SpokeDoc,
    /// Each kind, type and reason once, with its count.
    causes: Vec<(Kind, InternedString, InternedString, u64)>,
    /// The same objects: an index into `causes`, whether it is a fault, the health, whether silenced, and the count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    cause_details: Vec<(usize, bool, Health, bool, u64)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    silenced: Vec<(Kind, Counts)>,
    /// The stage of the spoke's error, if the first release cannot parse it. The error itself then says `watch`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stage: Option<InternedString>,
}

impl From<SpokeSummary> for SpokeSummaryV1 {
    fn from(
        SpokeSummary {
            mut spoke,
            silenced,
            causes: details,
        }: SpokeSummary,
    ) -> Self {
        let error = spoke
            .error
            .as_mut()
            .filter(|error| error.stage == Stage::Operator);
        let stage = error.map(|error| {
            std::mem::replace(&mut error.stage, Stage::Watch)
                .as_str()
                .into()
        });
        let mut causes = Vec::new();
        let mut cause_details = Vec::new();
        for same in details.chunk_by(|(a, _), (b, _)| {
            (a.kind, &a.type_, &a.reason) == (b.kind, &b.type_, &b.reason)
        }) {
            cause_details
                .extend(same.iter().map(|(it, count)| {
                    (causes.len(), it.is_fault, it.health, it.silenced, *count)
                }));
            let CauseKey {
                kind,
                type_,
                reason,
                ..
            } = same[0].0.clone();
            causes.push((
                kind,
                type_,
                reason,
                same.iter().map(|(_, count)| count).sum(),
            ));
        }
        let silenced = Kind::ALL
            .into_iter()
            .map(|kind| (kind, silenced[kind]))
            .filter(|(_, it)| it.total() > 0)
            .collect();
        Self {
            spoke,
            causes,
            cause_details,
            silenced,
            stage,
        }
    }
}

impl From<SpokeSummaryV1> for SpokeSummary {
    fn from(
        SpokeSummaryV1 {
            mut spoke,
            causes,
            mut cause_details,
            silenced: by_kind,
            stage,
        }: SpokeSummaryV1,
    ) -> Self {
        // A stage from a later release stays `watch`.
        if let Some((error, stage)) = spoke
            .error
            .as_mut()
            .zip(stage.and_then(|stage| stage.parse().ok()))
        {
            error.stage = stage;
        }
        if cause_details.is_empty() {
            // The first release does not say what a cause does to its objects, so each may be a fault.
            cause_details.extend(
                causes
                    .iter()
                    .enumerate()
                    .map(|(at, cause)| (at, true, Health::Unknown, false, cause.3)),
            );
        }
        let causes =
            cause_details
                .into_iter()
                .filter_map(|(at, is_fault, health, silenced, count)| {
                    let (kind, type_, reason, _) = causes.get(at)?.clone();
                    Some((
                        CauseKey {
                            kind,
                            type_,
                            reason,
                            is_fault,
                            health,
                            silenced,
                        },
                        count,
                    ))
                });
        let mut silenced = PerKind::default();
        by_kind
            .into_iter()
            .for_each(|(kind, counts)| silenced[kind] = counts);
        Self {
            spoke,
            silenced,
            causes: causes.collect(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct SpokeSummariesV1(Vec<SpokeSummaryV1>);

impl From<Vec<SpokeSummary>> for SpokeSummariesV1 {
    fn from(summaries: Vec<SpokeSummary>) -> Self {
        Self(convert_all(summaries))
    }
}

impl From<SpokeSummariesV1> for Vec<SpokeSummary> {
    fn from(SpokeSummariesV1(summaries): SpokeSummariesV1) -> Self {
        convert_all(summaries)
    }
}

impl BodyV1 for SpokeSummariesV1 {}
