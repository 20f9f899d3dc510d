//! Whole lives on every platform, replayed write by write.

use std::{sync::Arc, time::Duration};

use crate::{
    index::{Entry, SpokeIndex, StuckAfter, Visibility},
    model::{Health, Kind, Operation},
    sim::life::{LifePlan, LifeStep, Nodes, PROVIDERS},
    testing::{Builder, CATALOGUE, at, moment},
};

const START: i64 = 1_767_225_600;

fn plans() -> impl Iterator<Item = LifePlan<'static>> {
    let plan = |provider, in_place| LifePlan {
        provider,
        in_place,
        namespace: "clusters",
        name: "oak",
        start: START,
        pace: 40,
        rest: 5000,
    };
    PROVIDERS
        .into_iter()
        .flat_map(move |provider| [false, true].map(|in_place| plan(provider, in_place)))
}

fn second(step: &LifeStep) -> u64 {
    (step.at - START) as u64
}

fn new_index() -> SpokeIndex {
    let mut index = SpokeIndex::new(
        "east".into(),
        Visibility::default(),
        Duration::from_hours(9000),
        CATALOGUE.clone(),
    );
    index.set_exporting(true, moment(0));
    index
}

fn play(index: &mut SpokeIndex, step: &LifeStep) {
    let objects = [&step.cluster, &step.pool]
        .into_iter()
        .flatten()
        .map(|json| Builder(json.clone()).build());
    let now = moment(second(step));
    index.recheck(now);
    index.replace(objects.collect(), now, now);
}

fn entries(index: &SpokeIndex) -> Vec<Arc<Entry>> {
    let view = index.snapshot().view.clone().unwrap();
    Kind::ALL
        .iter()
        .flat_map(|&kind| view.entries[kind].values().cloned())
        .collect()
}

/// The causes of the objects that are degraded, unavailable or stuck at this second.
fn reported(index: &mut SpokeIndex, second: u64) -> Vec<String> {
    index.recheck(moment(second));
    let is_reported = |entry: &Arc<Entry>| {
        let is_down = matches!(entry.verdict.health, Health::Unavailable | Health::Unknown);
        is_down
            || entry.verdict.degraded
            || entry.stuck(&StuckAfter::default(), at(second)).is_some()
    };
    entries(index)
        .into_iter()
        .filter(is_reported)
        .map(|entry| format!("{:?}", entry.verdict.cause))
        .collect()
}

fn is_installed(step: &LifeStep) -> bool {
    step.cluster
        .as_ref()
        .is_some_and(|cluster| cluster["status"]["version"]["history"][0]["state"] == "Completed")
}

fn describe(plan: &LifePlan, number: usize, step: &LifeStep) -> String {
    format!(
        "{}, in place: {}, step {number} ({})",
        plan.provider.name, plan.in_place, step.chapter
    )
}

#[test]
fn an_ordinary_life_shows_no_fault_and_records_each_operation_once() {
    for plan in plans() {
        let mut index = new_index();
        for (number, step) in plan.steps().iter().enumerate() {
            play(&mut index, step);
            assert_eq!(
                reported(&mut index, second(step)),
                [""; 0],
                "{}",
                describe(&plan, number, step)
            );
        }
        let counters = index.snapshot().counters.clone();
        let counts = counters
            .durations
            .iter()
            .map(|(&key, times)| (key, times.count));
        let recorded: Vec<_> = counts.filter(|(_, count)| *count > 0).collect();
        let kinds = &Kind::ALL[..if plan.provider.nodes == Nodes::Karpenter {
            1
        } else {
            2
        }];
        let once: Vec<_> = kinds
            .iter()
            .flat_map(|&kind| Operation::ALL.map(|operation| ((kind, operation), 1)))
            .collect();
        assert_eq!(
            recorded, once,
            "{}, in place: {}",
            plan.provider.name, plan.in_place
        );
    }
}

#[test]
fn a_daemon_that_starts_at_any_step_sees_no_fault_either() {
    for plan in plans() {
        for (number, step) in plan.steps().iter().enumerate() {
            let mut index = new_index();
            play(&mut index, step);
            assert_eq!(
                reported(&mut index, second(step)),
                [""; 0],
                "{}",
                describe(&plan, number, step)
            );
        }
    }
}

#[test]
fn a_life_that_halts_is_reported_by_the_end_of_its_period_unless_it_is_at_rest() {
    let mut wrong = Vec::new();
    for plan in plans() {
        let steps = plan.steps();
        let mut followed = new_index();
        for (number, step) in steps.iter().enumerate() {
            play(&mut followed, step);
            // A restart keeps all that a verdict remembers, so it gives a copy to halt.
            let mut halted = new_index();
            halted.restore(
                super::last_known(&followed, second(step)),
                moment(second(step)),
            );
            play(&mut halted, step);
            let minutes = match (step.chapter, plan.provider.platform) {
                _ if step.at_rest => 24 * 60,
                ("upgrade", _) => 180,
                ("delete", _) | (_, "PowerVS") => 60,
                (_, "Agent" | "None") => 90,
                // Only the pool's own rollout is left, which has no period but that of --stuck-after.
                ("install", _) if is_installed(step) => 45,
                _ => 30,
            };
            let causes = reported(&mut halted, second(step) + minutes * 60);
            if causes.is_empty() != step.at_rest {
                wrong.push(format!("{}: {causes:?}", describe(&plan, number, step)));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
