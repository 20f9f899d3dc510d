//! Rollouts, tallied on each shard and summed up here.

use super::{FanOut, LocalShard, MergedResponse, ReadError, request::ShardRequest};
use crate::{
    analysis::rollout::{self, GateInput, Rollout},
    clock,
    document::Coverage,
    index::{
        ObjectFilter, Releases, RolloutQuery, ShardRollouts, Snapshot, SpokeRollouts, Topology,
    },
    model::{RolloutKind, SpokeName, Time, list_at_most, version},
};

/// How many spokes one sentence names.
const NAMES: usize = 10;

impl ShardRequest for RolloutQuery {
    const ROUTE: &str = "rollouts";
    type Body = ShardRollouts;

    async fn execute(
        &self,
        _: &LocalShard,
        snapshot: &Snapshot,
    ) -> Result<ShardRollouts, ReadError> {
        Ok(tokio::task::block_in_place(|| self.run(snapshot)))
    }
}

pub struct FleetRollouts {
    /// Those of the versions that the survey was about.
    pub rollouts: Vec<Rollout>,
    pub others: Vec<Rollout>,
    pub coverage: Coverage,
    /// Each way in which objects of a rollout could be missing, as a sentence.
    pub blind_spots: Vec<String>,
}

impl FleetRollouts {
    pub fn gate_input(&self) -> GateInput<'_> {
        GateInput {
            rollout: self.rollouts.first(),
            others: self.others.iter().collect(),
            blind_spots: self.blind_spots.clone(),
        }
    }
}

impl MergedResponse<ShardRollouts> {
    /// The survey again, if a digest in it or in this response is one whose version another cluster reports.
    pub fn with_releases(&self, query: &RolloutQuery) -> Option<RolloutQuery> {
        let bodies = || self.responses.iter().map(|response| &response.body);
        let targets = bodies()
            .flat_map(|body| &body.spokes)
            .flat_map(|spoke| &spoke.counts_by_version);
        let digests = targets
            .map(|(_, target, _)| target)
            .chain(&query.version)
            .filter(|it| version::is_digest(it));
        let resolved = digests
            .filter_map(|digest| bodies().find_map(|body| body.releases.get_key_value(digest)));
        let releases: Releases = resolved
            .map(|(digest, version)| (digest.clone(), version.clone()))
            .collect();
        let version = query
            .version
            .as_ref()
            .map(|wanted| releases.get(wanted).unwrap_or(wanted).clone());
        (!releases.is_empty()).then(|| RolloutQuery {
            version,
            releases,
            ..query.clone()
        })
    }

    /// Each spoke counts as its preferred holder has it.
    pub fn rollouts(
        mut self,
        query: &RolloutQuery,
        topology: &Topology,
        now: Time,
    ) -> FleetRollouts {
        let mut spokes = Vec::new();
        for at in 0..self.responses.len() {
            let shard = self.responses[at].status.index;
            let held = std::mem::take(&mut self.responses[at].body.spokes);
            spokes.extend(
                held.into_iter()
                    .filter(|it| self.is_preferred(shard, &it.spoke)),
            );
        }
        let mut coverage = self.coverage_of(&query.filter, topology);
        let mut blind_spots: Vec<_> = coverage.missing_data().into_iter().collect();
        blind_spots.extend(
            query
                .filter
                .named_spokes()
                .iter()
                .filter_map(|name| self.absence_of(name)),
        );
        let unreadable = spokes
            .iter()
            .filter(|spoke| spoke.unreadable > 0)
            .take(NAMES);
        blind_spots.extend(
            unreadable.map(|it| format!("spoke {} has objects that cannot be read", it.spoke)),
        );
        if query.kinds == [RolloutKind::Operator] {
            let (required, left_out) = without_operator_version(&spokes, &query.filter, &coverage);
            let not_known = |names: &[SpokeName]| {
                format!(
                    "the operator's version is not known on {}",
                    list_at_most(names, NAMES)
                )
            };
            blind_spots.extend((!required.is_empty()).then(|| not_known(&required)));
            coverage.warnings.extend(
                (!left_out.is_empty()).then(|| format!("not counted: {}", not_known(&left_out))),
            );
        }
        if query.filter.selects_by_outcome() {
            let warning = "a filter on the running version or on health may leave out the very objects that failed";
            coverage.warnings.push(warning.into());
        }
        let all = rollout::sum_up(query, spokes, now);
        if all.iter().any(|it| version::is_digest(&it.version))
            && coverage.complete
            && !self.coverage(None).complete
        {
            blind_spots
                .push("an image's version is not known, and a spoke that may report it has no current data".into());
        }
        let (rollouts, others) = all
            .into_iter()
            .partition(|rollout| query.is_about(&rollout.version));
        FleetRollouts {
            rollouts,
            others,
            coverage,
            blind_spots,
        }
    }
}

impl FanOut {
    pub async fn rollouts(&mut self, query: &RolloutQuery) -> Result<FleetRollouts, ReadError> {
        let reader = self.reader.clone();
        let _permit = self.acquire(&reader.snapshot_fetches).await;
        let mut response = self.send(query).await?;
        let resolved = response.with_releases(query);
        if let Some(query) = &resolved {
            response = self.send(query).await?;
        }
        let query = resolved.as_ref().unwrap_or(query);
        let mut fleet = response.rollouts(query, &self.topology(), clock::now());
        let kinds: Vec<_> = query
            .kinds
            .iter()
            .map(|kind| kind.objects())
            .take(2)
            .collect();
        let is_empty = fleet.rollouts.is_empty() && fleet.others.is_empty();
        fleet
            .coverage
            .warnings
            .extend(self.misspellings(&kinds, &query.filter, is_empty).await?);
        Ok(fleet)
    }
}

/// The live spokes whose operator's version is not known: those that are named or will yet tell it, and the others.
fn without_operator_version(
    spokes: &[SpokeRollouts],
    filter: &ObjectFilter,
    coverage: &Coverage,
) -> (Vec<SpokeName>, Vec<SpokeName>) {
    let named = filter.named_spokes();
    let mut required = Vec::new();
    let mut others = Vec::new();
    for each in spokes
        .iter()
        .filter(|it| !coverage.unknown_spokes.contains(&it.spoke))
    {
        if each.is_operator_unread
            || each
                .counts_by_version
                .iter()
                .any(|(_, version, _)| version.is_empty())
        {
            let is_required = each.is_operator_unread || named.contains(&each.spoke);
            if is_required {
                &mut required
            } else {
                &mut others
            }
            .push(each.spoke.clone());
        }
    }
    (required, others)
}
