//! Pages of lists whose order changes between two requests.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::{
    analysis::{
        Incident, IncidentStore,
        rollout::{FailureShare, Rollout},
    },
    document::Coverage,
    fleet::{IncidentState, IncidentsQuery, Paging, rollouts::FleetRollouts},
    index::RolloutCounts,
    model::{Health, RolloutKind},
    testing::at,
};

fn incidents(open: u64, resolved: u64) -> IncidentStore {
    let json = include_str!("../../analysis/tests/incident.json");
    let template: Incident = serde_json::from_str(json).unwrap();
    let incident = |number: u64| Incident {
        id: format!("incident-{number}").into(),
        former_ids: Vec::new(),
        until: (number >= open).then(|| at(number)),
        is_lingering: number + 2 >= open + resolved && number >= open,
        is_critical: number.is_multiple_of(3),
        ..template.clone()
    };
    IncidentStore {
        incidents: (0..open + resolved).map(incident).collect(),
    }
}

/// The first id of each incident of each page. `change` runs between the pages.
fn page_through(
    store: &mut IncidentStore,
    limit: usize,
    mut change: impl FnMut(&mut Incident),
) -> Vec<String> {
    let query = IncidentsQuery {
        state: Some(IncidentState::All),
        since: None,
    };
    let mut paging = Paging {
        limit: Some(limit),
        token: None,
    };
    let mut ids = Vec::new();
    loop {
        let (items, next) = query.page(store, &paging, at(0)).unwrap();
        ids.extend(
            items
                .iter()
                .map(|item| item.id.trim_start_matches("new-").to_owned()),
        );
        let Some(token) = next else { return ids };
        assert!(items.len() == limit && token.len() < 4096, "{token}");
        paging.token = Some(token);
        for incident in &mut store.incidents {
            change(incident);
        }
    }
}

#[test]
fn the_pages_of_incidents_that_do_not_change_are_the_whole_list() {
    let mut store = incidents(20, 30);
    let whole = page_through(&mut store, 1000, |_| {});
    assert_eq!(whole.len(), 50);
    for limit in [1, 7, 20, 49] {
        assert_eq!(page_through(&mut store, limit, |_| {}), whole);
    }
}

#[test]
fn each_incident_comes_once_while_they_grow_resolve_reopen_and_are_renamed() {
    let mut rng = Rng::with_seed(1);
    // The last has more open ones than a token names.
    for (open, resolved, limit) in [(10, 10, 1), (30, 50, 7), (600, 0, 50)] {
        let mut store = incidents(open, resolved);
        let mut second = 1000;
        let change = |incident: &mut Incident| {
            if !incident.is_open() && !incident.is_lingering {
                return;
            }
            second += 1;
            match rng.u8(..8) {
                0 => {
                    incident.until = Some(at(second));
                    incident.is_lingering = rng.bool();
                }
                1 => incident.until = None,
                2 => incident.is_critical = true,
                3 => {
                    incident.former_ids.push(incident.id.clone());
                    incident.id = format!("new-{}", incident.id).into();
                }
                _ => {
                    incident.current.spokes.entry("east".into()).or_default()
                        [Health::Unavailable] = rng.u64(..100);
                }
            }
        };
        let ids = page_through(&mut store, limit, change);
        assert_eq!(ids.len() as u64, open + resolved);
        assert_eq!(ids.iter().collect::<BTreeSet<_>>().len(), ids.len());
    }
}

#[test]
fn each_rollout_comes_once_while_others_become_active_or_end() {
    let mut rng = Rng::with_seed(1);
    let now = at(1_000_000);
    let mut paging = Paging::default();
    let mut versions = Vec::new();
    loop {
        let rollout = |patch| Rollout {
            kind: RolloutKind::HostedCluster,
            version: format!("4.19.{patch}").into(),
            by: Vec::new(),
            totals: RolloutCounts {
                last_start: rng.bool().then_some(now),
                ..RolloutCounts::default()
            },
            spokes: 1,
            untouched: FailureShare::default(),
            incidents: Default::default(),
            now,
        };
        let mut rollouts: Vec<_> = (0..20).rev().map(rollout).collect();
        rollouts.sort_by_key(|rollout| !rollout.is_active());
        let found = FleetRollouts {
            rollouts,
            others: Vec::new(),
            coverage: Coverage::complete(),
            blind_spots: Vec::new(),
        };
        let page = found.page(&[], paging.position().unwrap(), 3);
        versions.extend(page.items.into_iter().map(|item| item.target_version));
        paging.token = page.next;
        if paging.token.is_none() {
            break;
        }
    }
    assert_eq!(versions.len(), 20);
    assert_eq!(versions.iter().collect::<BTreeSet<_>>().len(), 20);
}
