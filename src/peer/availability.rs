//! The first release's request for availability. It is served to such shards, and sent while one is in the fleet.

use std::collections::BTreeMap;

use super::{
    LocalShard, ReadError,
    request::{BaselineFilters, PeerRequest},
    wire,
};
use crate::{
    index::{ObjectFilter, Snapshot, recorded::RecordedStatus},
    model::{InternedString, Interval, Kind, SpokeName},
    report::{ObjectName, ReportQuery, ReportSlice, Span, SpanState, Topic},
};

/// Asks for the intervals of the first `limit` matching clusters after a position.
#[derive(Clone)]
pub struct AvailabilityQuery {
    pub window: Interval,
    pub spoke: Option<SpokeName>,
    pub namespace: Option<InternedString>,
    pub name: Option<InternedString>,
    pub after: Option<ObjectName>,
    pub limit: usize,
}

/// What one store has. A cluster's intervals count only where its spoke was observed.
#[derive(Debug)]
pub struct AvailabilitySlice {
    pub observed: BTreeMap<SpokeName, Vec<Interval>>,
    pub clusters: Vec<(ObjectName, ClusterIntervals)>,
    pub more: bool,
}

#[derive(Debug)]
pub struct ClusterIntervals {
    pub id: InternedString,
    pub up: Vec<Interval>,
    pub down: Vec<Interval>,
}

impl PeerRequest for AvailabilityQuery {
    const ROUTE: &str = "uptime";
    const BASELINE_FILTERS: Option<BaselineFilters> = Some(BaselineFilters {
        pointer: "",
        fields: &["window", "spoke", "namespace", "name", "after", "limit"],
    });
    /// One slice for each of the shard's stores.
    type Body = Vec<AvailabilitySlice>;
    type RequestV1 = wire::AvailabilityQueryV1;
    type BodyV1 = wire::AvailabilitySlicesV1;

    async fn execute(
        &self,
        shard: &LocalShard,
        snapshot: &Snapshot,
    ) -> Result<Self::Body, ReadError> {
        Ok(self
            .report_query()
            .execute(shard, snapshot)
            .await?
            .into_iter()
            .map(Into::into)
            .collect())
    }
}

impl AvailabilityQuery {
    /// `None` if the query asks for more than this request can.
    pub fn standing_in_for(query: &ReportQuery) -> Option<Self> {
        let ReportQuery {
            topic,
            range,
            filter,
            by,
            after,
            limit,
            ..
        } = query.clone();
        let spoke = filter.spokes.first().cloned();
        let namespace = filter.namespace.clone();
        let name = filter.name.clone();
        let request = Self {
            window: range,
            spoke,
            namespace,
            name,
            after,
            limit,
        };
        (topic == Topic::Availability && by.is_empty() && request.report_query().filter == filter)
            .then_some(request)
    }

    fn report_query(&self) -> ReportQuery {
        let Self {
            window,
            spoke,
            namespace,
            name,
            after,
            limit,
        } = self.clone();
        let filter = ObjectFilter {
            spokes: spoke.into_iter().collect(),
            namespace,
            name,
            ..ObjectFilter::default()
        };
        ReportQuery {
            topic: Topic::Availability,
            kind: Kind::HostedCluster,
            range: window,
            filter,
            by: Vec::new(),
            after,
            limit,
        }
    }
}

impl From<ReportSlice> for AvailabilitySlice {
    fn from(
        ReportSlice {
            observed,
            objects,
            watermark,
            ..
        }: ReportSlice,
    ) -> Self {
        let intervals = |spans: Vec<Span>| {
            let with = |available| {
                spans
                    .iter()
                    .filter(|it| it.state.status.available == Some(available))
                    .map(|it| it.interval)
                    .collect()
            };
            ClusterIntervals {
                id: spans
                    .last()
                    .map(|span| span.state.id.clone())
                    .unwrap_or_default(),
                up: with(true),
                down: with(false),
            }
        };
        let clusters = objects
            .into_iter()
            .map(|(name, spans)| (name, intervals(spans)))
            .collect();
        Self {
            observed,
            clusters,
            more: watermark.is_some(),
        }
    }
}

impl AvailabilitySlice {
    /// It does not say when a cluster existed, so each is taken to have existed for the whole window.
    pub fn into_report_slice(self, window: Interval) -> ReportSlice {
        let spans = |ClusterIntervals { id, up, down }| {
            let span = |interval, available| {
                let group = Some(Vec::new());
                let status = RecordedStatus {
                    available,
                    ..RecordedStatus::default()
                };
                Span {
                    interval,
                    created: None,
                    state: SpanState {
                        group,
                        id: id.clone(),
                        status,
                        ..SpanState::default()
                    },
                }
            };
            let mut known: Vec<_> = up
                .into_iter()
                .map(|it| (it, true))
                .chain(down.into_iter().map(|it| (it, false)))
                .collect();
            known.sort_unstable();
            let mut spans = Vec::new();
            let mut reached = window.0;
            for (interval, available) in known {
                spans.extend([
                    span(Interval(reached, interval.0), None),
                    span(interval, Some(available)),
                ]);
                reached = interval.1.max(reached);
            }
            spans.push(span(Interval(reached, window.1), None));
            spans.retain(|span| !span.interval.is_empty());
            spans
        };
        // It does not say where its history begins either. The time before its first interval is at least as unknown.
        let begins = self
            .observed
            .values()
            .flatten()
            .map(|interval| interval.0)
            .min();
        let watermark = self
            .clusters
            .last()
            .filter(|_| self.more)
            .map(|(name, _)| name.clone());
        let objects = self
            .clusters
            .into_iter()
            .map(|(name, intervals)| (name, spans(intervals)))
            .collect();
        ReportSlice {
            begins,
            unrecorded_until: None,
            observed: self.observed,
            objects,
            watermark,
        }
    }
}
