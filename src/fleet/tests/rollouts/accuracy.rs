//! The benchmark of docs/rollouts.md. `FLEETWATCH_TEST_ROLLOUTS` says how many, `FLEETWATCH_TEST_SEED` the first, and
//! `FLEETWATCH_TEST_MAX_FAILED` another limit than the default.

use std::env;

use fastrand::Rng;

use super::{
    waves::{Defect, HORIZON, Status, WAVE_SPREAD, World},
    *,
};

/// How often each gate is asked.
const TICK: u64 = MINUTE;
/// The pipeline's `--wait`.
const WAIT: u64 = HORIZON / 3;
/// What the simple gate allows for an upgrade, of which the slowest takes 45 minutes.
const IN_TIME: u64 = HOUR;
/// A release that breaks this share of the clusters must be stopped in its first wave.
const SERIOUS: f64 = 0.2;

#[derive(Clone, Copy)]
struct Outcome {
    defect: Option<Defect>,
    broken: f64,
    /// The last one, which is neither `go` nor `stop` if a wave ran out of time.
    decision: Decision,
    /// The wave that it was of, from 0.
    wave: usize,
    /// The share of the fleet that had the release by then.
    exposed: f64,
}

/// Rolls the release out wave by wave. `ask` gets the world, the time and the size of the waves so far.
fn roll_out(mut world: World, mut ask: impl FnMut(&World, u64, usize) -> Decision) -> Outcome {
    let size = world.members.len();
    let mut now = NOW;
    let mut decision = Decision::Go;
    let mut wave = 0;
    for (number, targeted) in [(size / 20).max(50), size / 4, size]
        .into_iter()
        .enumerate()
    {
        for member in &mut world.members[..targeted] {
            member.wave_start.get_or_insert(now);
        }
        let written = now + WAVE_SPREAD;
        let deadline = now + WAIT;
        decision = Decision::Wait;
        wave = number;
        while !matches!(decision, Decision::Go | Decision::Stop) && now < deadline {
            now += TICK;
            // The pipeline asks once it has written the whole wave. Before that, one failure is a large share.
            decision = Some(ask(&world, now, targeted))
                .filter(|_| now >= written)
                .unwrap_or(Decision::Wait);
        }
        if decision != Decision::Go {
            break;
        }
    }
    let exposed = world
        .members
        .iter()
        .filter(|member| member.status(now).started.is_some())
        .count();
    Outcome {
        defect: world.defect,
        broken: world.broken,
        decision,
        wave,
        exposed: exposed as f64 / size as f64,
    }
}

fn is_lost(world: &World, spoke: usize, now: u64) -> bool {
    world.lost[spoke].iter().any(|span| span.contains(&now))
}

/// The product's indexes, analysis and gate, with the defaults and the waves' size as `--min-clusters`.
fn with_fleetwatch(world: World) -> Outcome {
    let mut seen: Vec<_> = world
        .members
        .iter()
        .map(|member| member.status(NOW))
        .collect();
    let mut objects = vec![Vec::new(); world.lost.len()];
    for (member, status) in world.members.iter().zip(&seen) {
        objects[member.spoke].push(member.object(status));
    }
    let mut fleet = Fleet::of_objects(objects, NOW);
    let max_failed = env::var("FLEETWATCH_TEST_MAX_FAILED")
        .map_or(MaxFailed::DEFAULT, |limit| limit.parse().unwrap());
    roll_out(world, |world, now, targeted| {
        let mut updates: Vec<_> = world.lost.iter().map(|_| Vec::new()).collect();
        for (member, seen) in world
            .members
            .iter()
            .zip(&mut seen)
            .filter(|(member, _)| !is_lost(world, member.spoke, now))
        {
            let status = member.status(now);
            updates[member.spoke]
                .extend((status != *seen).then(|| Update::Put(member.object(&status))));
            *seen = status;
        }
        fleet.now = now;
        for (number, updates) in updates.into_iter().enumerate() {
            if is_lost(world, number, now) {
                fleet.lose(number);
            } else {
                let spoke = &mut fleet.spokes[number];
                spoke.apply(updates, "1", moment(now));
                spoke.contact(moment(now), moment(now));
                spoke.recheck(moment(now));
                spoke.take_changes();
            }
        }
        fleet.analyse();
        let (decision, reasons) = fleet.ask(&Gate {
            max_failed,
            min_objects: targeted as u64,
            ..gate(NEW)
        });
        if decision == Decision::Stop && world.defect.is_none() {
            eprintln!("a good release gets a stop: {reasons:#?}");
        }
        decision
    })
}

/// It asks only whether the version was reached in time, and allows the same 5%. A lost spoke's clusters stay as last seen.
fn with_a_deadline(world: World) -> Outcome {
    let mut seen = vec![Status::default(); world.members.len()];
    roll_out(world, |world, now, targeted| {
        let mut late = 0;
        let mut pending = 0;
        for (member, seen) in world.members[..targeted].iter().zip(&mut seen) {
            if seen.completed.is_none() && !is_lost(world, member.spoke, now) {
                *seen = member.status(now);
            }
            let due = member.status(now).started.map(|started| started + IN_TIME);
            late += u64::from(seen.completed.is_none() && due.is_some_and(|due| due <= now));
            pending += u64::from(seen.completed.is_none() && due.is_none_or(|due| due > now));
        }
        if late > MaxFailed::DEFAULT.of(targeted as u64) {
            Decision::Stop
        } else if pending > 0 {
            Decision::Wait
        } else {
            Decision::Go
        }
    })
}

type Test = fn(&Outcome) -> bool;

/// How many of the outcomes that pass the first test pass the second.
fn share(outcomes: &[Outcome], among: impl Fn(&Outcome) -> bool, is_right: Test) -> (f64, String) {
    let among: Vec<_> = outcomes.iter().filter(|outcome| among(outcome)).collect();
    let percent = 100.0 * among.iter().filter(|outcome| is_right(outcome)).count() as f64
        / among.len() as f64;
    (percent, format!("{percent:.1}% of {}", among.len()))
}

#[test]
fn bad_releases_are_stopped_in_their_first_wave_and_good_ones_go_on() {
    let setting =
        |name, default: u64| env::var(name).map_or(default, |value| value.parse().expect(name));
    let first = setting("FLEETWATCH_TEST_SEED", 0);
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    let is_serious: Test =
        |outcome| outcome.broken >= SERIOUS && outcome.defect != Some(Defect::Late);
    let is_stopped: Test = |outcome| outcome.decision == Decision::Stop;
    let is_stopped_first: Test = |outcome| (outcome.decision, outcome.wave) == (Decision::Stop, 0);
    for seed in first..first + setting("FLEETWATCH_TEST_ROLLOUTS", 8) {
        let world = || World::random(&mut Rng::with_seed(seed));
        let outcome @ Outcome {
            defect,
            broken,
            decision,
            wave,
            ..
        } = with_fleetwatch(world());
        if (defect.is_none() && decision != Decision::Go)
            || (is_serious(&outcome) && !is_stopped_first(&outcome))
        {
            eprintln!(
                "seed {seed}: the defect {defect:?} breaks {broken:.2}, and wave {wave} ended in {decision}"
            );
        }
        ours.push(outcome);
        theirs.push(with_a_deadline(world()));
    }

    let row = |what: &str, among: &dyn Fn(&Outcome) -> bool, is_right: Test| {
        let [ours, theirs] = [&ours, &theirs].map(|outcomes| share(outcomes, among, is_right));
        println!("| {what} | {} | {} |", ours.1, theirs.1);
        ours.0
    };
    let precision = row("Stops that were of a bad release", &is_stopped, |outcome| {
        outcome.defect.is_some()
    });
    row(
        "Good releases that were stopped",
        &|outcome| outcome.defect.is_none(),
        is_stopped,
    );
    row(
        "Good releases that ran out of time",
        &|outcome| outcome.defect.is_none(),
        |outcome| !matches!(outcome.decision, Decision::Go | Decision::Stop),
    );
    let recall = row(
        "Serious ones stopped in the first wave",
        &is_serious,
        is_stopped_first,
    );
    for defect in [Defect::During, Defect::After, Defect::WithAttribute] {
        row(
            &format!("{defect:?}"),
            &|outcome| is_serious(outcome) && outcome.defect == Some(defect),
            is_stopped_first,
        );
    }
    let is_mild: Test =
        |outcome| (0.05..SERIOUS).contains(&outcome.broken) && outcome.defect != Some(Defect::Late);
    let is_late: Test = |outcome| outcome.broken >= SERIOUS && outcome.defect == Some(Defect::Late);
    for (what, among) in [("Mild", is_mild), ("Late", is_late)] {
        row(
            &format!("{what} ones stopped in the first wave"),
            &among,
            is_stopped_first,
        );
        row(&format!("{what} ones stopped at all"), &among, is_stopped);
    }
    for (what, among) in [
        ("serious", is_serious),
        ("mild", is_mild),
        ("late", is_late),
    ] {
        let exposed = [&ours, &theirs].map(|outcomes| {
            let shares: Vec<_> = outcomes
                .iter()
                .filter(|outcome| among(outcome))
                .map(|outcome| outcome.exposed)
                .collect();
            100.0 * shares.iter().sum::<f64>() / shares.len() as f64
        });
        println!(
            "| Mean share of the fleet that got a {what} one | {:.1}% | {:.1}% |",
            exposed[0], exposed[1]
        );
    }
    assert!(precision >= 80.0 && recall >= 95.0);
}
