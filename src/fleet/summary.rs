//! The summary of the fleet, or of the part that a filter selects.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    FanOut, MergedResponse, ReadError,
    incidents::published,
    spokes::{ListSpokes, SpokeSummary},
};
use crate::{
    document::{CauseGroup, FleetDoc, IncidentDoc, SilencedCounts, SourceDoc, SpokeCounts},
    index::{CauseKey, ObjectFilter, Topology},
    model::{Counts, Health, Kind, SpokeName, SpokeState},
};

pub async fn read(fan_out: &mut FanOut, filter: ObjectFilter) -> Result<FleetDoc, ReadError> {
    let mut incidents = published::latest(&fan_out.reader.local.state)
        .await
        .incident_store;
    if let Some(at) = fan_out.at {
        incidents = incidents.as_of(at).into();
    }
    // Spokes are left out here, so a filter for spokes alone need not be sent.
    let spokes_alone = ObjectFilter {
        spokes: filter.spokes.clone(),
        ..ObjectFilter::default()
    };
    let request = ListSpokes {
        filter: (filter != spokes_alone).then(|| filter.clone()),
    };
    let mut summary = fan_out
        .send(&request)
        .await?
        .summary(&filter, &fan_out.topology());
    summary.incidents = IncidentDoc::ranked(incidents.open());
    let is_empty = summary.hosted_clusters.total() + summary.node_pools.total() == 0;
    let misspelt = fan_out.misspellings(&Kind::ALL, &filter, is_empty).await?;
    summary.coverage.warnings.extend(misspelt);
    Ok(summary)
}

impl MergedResponse<Vec<SpokeSummary>> {
    fn summary(&self, filter: &ObjectFilter, topology: &Topology) -> FleetDoc {
        let includes =
            |name: &SpokeName| filter.includes_spoke(name, topology.spoke_labels.get(name));
        let mut spokes = SpokeCounts::default();
        for (_, spoke) in self.spokes().iter().filter(|(name, _)| includes(name)) {
            match spoke
                .holder
                .map_or(SpokeState::Lost, |(_, replica)| replica.state)
            {
                SpokeState::Connecting => spokes.connecting += 1,
                SpokeState::Live => spokes.live += 1,
                SpokeState::Lost => spokes.lost += 1,
            }
        }
        let summaries: Vec<_> = self
            .summaries()
            .filter(|summary| includes(&summary.spoke.name))
            .collect();
        let mut hosted_clusters = Counts::default();
        let mut node_pools = Counts::default();
        let mut silenced = SilencedCounts::default();
        for summary in &summaries {
            hosted_clusters += summary.spoke.hosted_clusters.unwrap_or_default();
            node_pools += summary.spoke.node_pools.unwrap_or_default();
            silenced.hosted_clusters += summary.silenced[Kind::HostedCluster];
            silenced.node_pools += summary.silenced[Kind::NodePool];
        }
        FleetDoc {
            coverage: self.coverage_of(filter, topology),
            totals: self.totals(),
            incidents: Vec::new(),
            spokes,
            hosted_clusters,
            node_pools,
            silenced,
            causes: cause_groups(&summaries),
            sources: topology.sources.iter().map(SourceDoc::from).collect(),
        }
    }
}

/// Worst first, so that many installs or upgrades cannot hide one outage.
fn cause_groups(summaries: &[&SpokeSummary]) -> Vec<CauseGroup> {
    let mut groups = BTreeMap::new();
    for SpokeSummary { spoke, causes, .. } in summaries {
        for &(
            CauseKey {
                kind,
                ref type_,
                ref reason,
                is_fault,
                health,
                silenced,
            },
            count,
        ) in causes
        {
            let group = groups
                .entry((kind, type_, reason, is_fault))
                .or_insert_with(|| CauseGroup {
                    kind,
                    type_: type_.clone(),
                    reason: reason.clone(),
                    fault: is_fault,
                    count: 0,
                    health: Counts::default(),
                    silenced: 0,
                    spokes: Vec::new(),
                });
            group.count += count;
            group.health[health] += count;
            group.silenced += if silenced { count } else { 0 };
            if group.spokes.last() != Some(&spoke.name) {
                group.spokes.push(spoke.name.clone());
            }
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    for group in &mut groups {
        group.spokes.sort();
    }
    groups.sort_by_key(|group| {
        let worst = Health::WORST_FIRST
            .iter()
            .position(|&health| group.health[health] > 0);
        (
            !group.fault,
            group.silenced == group.count,
            worst,
            Reverse(group.count),
        )
    });
    groups
}
