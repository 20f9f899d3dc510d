//! Rollouts, counted on each shard and summed up here.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use super::{
    Error, FanOut, Fetch, Fleet, Held, LocalShard, MergedResponse, Paging, ReadError, Scope,
    budget::Reservation,
    groups::{counting_bytes, group_bytes},
    incidents::published,
    query::{check_keys, token},
    ranking::{self, Ranked, RankedPosition},
    request::ShardRequest,
};
use crate::{
    analysis::rollout::{self, GateInput, Rollout},
    clock,
    document::{Coverage, Page, RolloutDetailDoc, RolloutDoc},
    index::{
        ObjectFilter, Releases, RolloutDetail, RolloutQuery, ShardRollouts, Snapshot,
        SpokeRollouts, Topology,
    },
    limits,
    model::{
        AttributeKey, InternedString, Kind, Requirement, RolloutKind, SpokeName, Time,
        list_at_most, version,
    },
};

/// How many spokes one sentence names.
const NAMES: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct RolloutsQuery {
    /// By default, a list has every kind that can match, and one rollout is of HostedClusters.
    pub kind: Option<RolloutKind>,
    /// In a list its target versions pick rollouts. The rest picks objects.
    pub filter: ObjectFilter,
    /// Keys by which to count each rollout's objects as well.
    pub by: Vec<AttributeKey>,
    pub soak: Option<Duration>,
}

/// The kind, the version if it is one, and its text.
type RolloutKey = (
    RolloutKind,
    Reverse<Option<semver::Version>>,
    InternedString,
);

impl RolloutsQuery {
    pub(super) async fn list(
        mut self,
        fleet: &Arc<Fleet>,
        paging: &Paging,
    ) -> Result<Held<Page<RolloutDoc>>, Error> {
        let limit = paging.limit()?;
        let position = paging.position()?;
        let targets = self.filter.take_target_versions();
        let kinds = match self.kind {
            Some(kind) => vec![kind],
            None if self.filter.implied_kind(&self.by) == Some(Kind::NodePool) => {
                vec![RolloutKind::NodePool]
            }
            None => RolloutKind::ALL.into(),
        };
        let query = shard_query(fleet, &kinds, self.filter, self.by, self.soak).await?;
        let found = FleetRollouts::read_within_budget(fleet, &query).await?;
        Ok(found.map(|found| found.page(&targets, position, limit)))
    }

    pub(super) async fn detail(
        self,
        fleet: &Arc<Fleet>,
        version: &str,
    ) -> Result<Held<RolloutDetailDoc>, Error> {
        let kind = self.kind.unwrap_or(RolloutKind::HostedCluster);
        let version = wanted_version(version);
        let query = RolloutQuery {
            version: Some(version.clone()),
            detail: RolloutDetail {
                durations: true,
                times: true,
                examples: limits::NAMED_UPGRADES as u64,
            },
            ..shard_query(fleet, &[kind], self.filter, self.by, self.soak).await?
        };
        let found = FleetRollouts::read_within_budget(fleet, &query).await?;
        let absent = format!("there is no {kind} rollout of {version:?}");
        match (found.rollouts.first(), found.coverage.missing_data()) {
            (Some(rollout), _) => {
                let detail = RolloutDetailDoc::new(rollout, found.coverage.clone());
                Ok(found.map(|_| detail))
            }
            (None, None) => Err(Error::NotFound(absent)),
            (None, Some(missing)) => {
                Err(Error::Unavailable(format!("{absent} in sight: {missing}")))
            }
        }
    }
}

/// What to ask each shard, for every version.
pub(super) async fn shard_query(
    fleet: &Fleet,
    kinds: &[RolloutKind],
    filter: ObjectFilter,
    by: Vec<AttributeKey>,
    soak: Option<Duration>,
) -> Result<RolloutQuery, Error> {
    for kind in kinds {
        check_keys(kind.objects(), &filter, &by)?;
    }
    let incidents = published::latest(&fleet.local.state).await.open;
    Ok(RolloutQuery {
        filter: fleet.normalize(filter),
        by,
        soak: soak.unwrap_or(RolloutQuery::DEFAULT_SOAK),
        detail: RolloutDetail {
            durations: true,
            ..RolloutDetail::default()
        },
        ..RolloutQuery::new(kinds, incidents)
    })
}

/// A version without its `v`, or the digest of a whole image reference.
pub(super) fn wanted_version(text: &str) -> InternedString {
    version::without_prefix(text.trim().rsplit('@').next().unwrap_or_default()).into()
}

impl ShardRequest for RolloutQuery {
    const ROUTE: &str = "rollouts";
    type Body = ShardRollouts;

    fn estimate(&self, snapshot: &Snapshot) -> usize {
        counting_bytes(
            snapshot,
            self.kinds.iter().map(|kind| kind.objects()),
            &self.by,
        )
    }

    async fn execute(
        &self,
        _: &LocalShard,
        snapshot: &Snapshot,
    ) -> Result<ShardRollouts, ReadError> {
        Ok(tokio::task::block_in_place(|| self.run(snapshot)))
    }
}

pub struct FleetRollouts {
    /// Those of the versions that the query was about.
    pub rollouts: Vec<Rollout>,
    pub others: Vec<Rollout>,
    pub coverage: Coverage,
    /// Each way in which objects of a rollout could be missing, as a sentence.
    pub blind_spots: Vec<String>,
}

impl FleetRollouts {
    async fn read_within_budget(
        fleet: &Arc<Fleet>,
        query: &RolloutQuery,
    ) -> Result<Held<Self>, ReadError> {
        let fan_out = fleet.fan_out(Scope::Fleet);
        let attempt = |reservation: Reservation| {
            let mut fan_out = fan_out.clone();
            async move {
                let found = Self::read(&mut fan_out, query).await?;
                let groups = found
                    .rollouts
                    .iter()
                    .map(|rollout| rollout.totals.groups.len());
                let bytes = groups.sum::<usize>() * group_bytes(&query.by);
                reservation.hold(found, bytes).await
            }
        };
        fleet
            .local
            .budget
            .groupings
            .run(fan_out.estimate(query), attempt)
            .await
    }

    pub(super) async fn read(
        fan_out: &mut FanOut,
        query: &RolloutQuery,
    ) -> Result<Self, ReadError> {
        let _permit = fan_out.acquire(Fetch::Snapshots).await?;
        let mut response = fan_out.send(query).await?;
        let resolved = response.with_releases(query);
        if let Some(query) = &resolved {
            drop(response);
            response = fan_out.send(query).await?;
        }
        let query = resolved.as_ref().unwrap_or(query);
        let mut found = response.rollouts(query, &fan_out.topology(), clock::now());
        let kinds: Vec<_> = query
            .kinds
            .iter()
            .map(|kind| kind.objects())
            .take(2)
            .collect();
        let is_empty = found.rollouts.is_empty() && found.others.is_empty();
        let misspelt = fan_out
            .misspellings(&kinds, &query.filter, is_empty)
            .await?;
        found.coverage.warnings.extend(misspelt);
        Ok(found)
    }

    /// The rollouts after `position` whose versions meet every one of `targets`.
    pub(super) fn page(
        mut self,
        targets: &[Requirement],
        position: Option<RankedPosition<RolloutKey>>,
        limit: usize,
    ) -> Page<RolloutDoc> {
        self.rollouts.retain(|rollout| {
            let version = version::without_prefix(&rollout.version);
            targets.iter().all(|target| target.matches(version))
        });
        if self.rollouts.is_empty() && position.is_none() {
            let warning = |target| format!("no rollout has {target}; check the spelling");
            self.coverage.warnings.extend(targets.iter().map(warning));
        }
        let ranked = self.rollouts.into_iter().map(|rollout| {
            let version = rollout.version.clone();
            Ranked {
                id: ranking::identify((rollout.kind.as_str(), version.as_str())),
                key: (rollout.kind, Reverse(version.parse().ok()), version),
                may_move: rollout.is_active(),
                item: rollout,
            }
        });
        let (rollouts, next) = ranking::page(ranked.collect(), position, limit);
        Page {
            items: rollouts
                .into_iter()
                .map(|rollout| RolloutDoc::from(&rollout))
                .collect(),
            next: next.as_ref().map(token),
            coverage: self.coverage,
        }
    }

    pub fn gate_input(&self) -> GateInput<'_> {
        GateInput {
            rollout: self.rollouts.first(),
            others: self.others.iter().collect(),
            blind_spots: self.blind_spots.clone(),
        }
    }
}

impl MergedResponse<ShardRollouts> {
    /// The query again, if a digest in it or in this response is one whose version another cluster reports.
    pub fn with_releases(&self, query: &RolloutQuery) -> Option<RolloutQuery> {
        let bodies = || self.responses.iter().map(|response| &response.body);
        let targets = bodies()
            .flat_map(|body| &body.spokes)
            .flat_map(|spoke| &spoke.counts_by_version);
        let digests = targets
            .map(|(_, target, _)| target)
            .chain(&query.version)
            .filter(|target| version::is_digest(target));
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
                    .filter(|counts| self.is_preferred(shard, &counts.spoke)),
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
            unreadable
                .map(|counts| format!("spoke {} has objects that cannot be read", counts.spoke)),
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
        if all
            .iter()
            .any(|rollout| version::is_digest(&rollout.version))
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

/// The live spokes whose operator's version is not known: those that are named or will yet tell it, and the others.
fn without_operator_version(
    spokes: &[SpokeRollouts],
    filter: &ObjectFilter,
    coverage: &Coverage,
) -> (Vec<SpokeName>, Vec<SpokeName>) {
    let named = filter.named_spokes();
    let mut required = Vec::new();
    let mut others = Vec::new();
    for counts in spokes {
        if coverage.unknown_spokes.contains(&counts.spoke) {
            continue;
        }
        let mut versions = counts
            .counts_by_version
            .iter()
            .map(|(_, version, _)| version);
        let lacks_version = versions.any(|version| version.is_empty());
        if counts.is_operator_unread || (lacks_version && named.contains(&counts.spoke)) {
            required.push(counts.spoke.clone());
        } else if lacks_version {
            others.push(counts.spoke.clone());
        }
    }
    (required, others)
}
