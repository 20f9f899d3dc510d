//! Shards and clocks over simulated time. The true time is the monotonic clock, so a right clock has the offset zero.

use proptest::{collection::vec, prelude::*};
use serde_json::json;

use super::{
    agreement::{Agreement, Change},
    vote::{Millis, Offset, ServerId, Source},
};
use crate::{shard::Index, testing::seeded};

const SECOND: Millis = 1000;
const HOUR: Millis = 3600 * SECOND;
const YEAR: Millis = 365 * 24 * HOUR;

struct Shard {
    agreement: Agreement,
    system: Millis,
    /// The servers that it reads, as positions in [`World::servers`].
    reads: Vec<usize>,
}

#[derive(Default)]
struct World {
    now: Millis,
    shards: Vec<Shard>,
    servers: Vec<Millis>,
    database: Option<Millis>,
    changes: Vec<Change>,
}

impl World {
    /// Every shard reads every server.
    fn new(systems: &[Millis], servers: &[Millis]) -> Self {
        let mut world = Self {
            servers: servers.into(),
            ..Self::default()
        };
        for &system in systems {
            world.add_shard(system, (0..servers.len()).collect());
        }
        world
    }

    fn add_shard(&mut self, system: Millis, reads: Vec<usize>) {
        let mut agreement = Agreement::new(system);
        agreement.set_shard(self.shards.len() as Index);
        self.shards.push(Shard {
            agreement,
            system,
            reads,
        });
    }

    /// Each shard reads all of its clocks once, and no time passes.
    fn observe(&mut self) {
        let now = self.now;
        for Shard {
            agreement, reads, ..
        } in &mut self.shards
        {
            if let Some(database) = self.database {
                self.changes.extend(agreement.observe(
                    Source::Database,
                    Offset::exactly(database),
                    now,
                ));
            }
            for &server in &*reads {
                let min = (now + self.servers[server]).div_euclid(SECOND) * SECOND - now;
                let offset = Offset {
                    min,
                    max: min + SECOND,
                };
                let source = Source::Server(ServerId(server as u32));
                self.changes.extend(agreement.observe(source, offset, now));
            }
        }
        for from in 0..self.shards.len() {
            let report = self.shards[from].agreement.report(now);
            for to in (0..self.shards.len()).filter(|&to| to != from) {
                let agreement = &mut self.shards[to].agreement;
                self.changes.extend(agreement.observe_peer(
                    from as Index,
                    report.clone(),
                    now,
                    now,
                ));
            }
        }
    }

    fn run(&mut self, span: Millis) {
        let end = self.now + span;
        while self.now < end {
            self.now += 530;
            self.observe();
            for shard in &mut self.shards {
                self.changes.extend(
                    shard
                        .agreement
                        .tick(Offset::exactly(shard.system), self.now),
                );
            }
        }
    }

    #[track_caller]
    fn assert_all_use(&self, expected: Millis, within: Millis) {
        for (index, shard) in self.shards.iter().enumerate() {
            let offset = shard.agreement.offset();
            assert!(
                (offset - expected).abs() <= within,
                "shard {index} uses {offset}"
            );
        }
    }

    fn reached(&self) -> Option<Millis> {
        self.shards[0].agreement.reached(self.now)
    }
}

#[test]
fn a_short_step_is_reported_and_moves_nothing() {
    // With no other clock, one that confirms ours, and one that never does.
    for servers in [&[][..], &[0], &[9 * SECOND]] {
        let mut world = World::new(&[0], servers);
        world.run(SECOND);
        world.shards[0].system = HOUR;
        world.run(3 * SECOND);
        world.shards[0].system = 0;
        world.run(60 * SECOND);
        let steps = [HOUR, -HOUR].map(|by| Change::SystemStepped { by });
        assert_eq!(world.changes, steps);
    }
}

#[test]
fn a_lasting_step_of_one_clock_moves_nothing() {
    for step in [-YEAR, -2 * SECOND, 2 * SECOND, YEAR] {
        let mut world = World::new(&[0], &[0]);
        world.run(SECOND);
        world.shards[0].system = step;
        world.run(60 * SECOND);
        world.assert_all_use(0, 0);

        world.shards[0].system = 0;
        world.servers[0] = step;
        world.run(60 * SECOND);
        world.assert_all_use(0, 0);
    }
}

#[test]
fn a_wrong_start_is_corrected_by_the_first_readings() {
    for wrong in [-YEAR, -2 * SECOND, 120 * SECOND, YEAR] {
        let mut world = World::new(&[wrong], &[0, 0]);
        world.observe();
        world.assert_all_use(0, 500);
        world.run(20 * SECOND);
        world.assert_all_use(0, 150);

        let mut world = World::new(&[wrong], &[]);
        world.database = Some(0);
        world.observe();
        world.assert_all_use(0, 0);
    }
}

#[test]
fn a_precise_clock_refines_a_rough_time_without_a_wait() {
    let mut world = World::new(&[HOUR], &[0, 0]);
    world.observe();
    assert_eq!(world.shards[0].agreement.offset(), 500);
    world.add_shard(0, vec![]);
    world.run(1);
    world.assert_all_use(0, 0);
}

#[test]
fn a_store_from_the_future_holds_the_time_only_until_a_second_clock_answers() {
    let mut world = World::new(&[0], &[0]);
    world.shards[0].agreement.not_before(YEAR, Some(YEAR), 0);
    world.assert_all_use(YEAR, 0);
    assert!(!world.shards[0].agreement.is_confirmed());
    world.observe();
    world.assert_all_use(0, 0);
}

#[test]
fn a_machine_that_wakes_from_sleep_catches_up() {
    for servers in [0, 1, 3] {
        let mut world = World::new(&[0], &vec![0; servers]);
        world.run(SECOND);
        world.shards[0].system = HOUR;
        world.servers.fill(HOUR);
        world.run(25 * SECOND);
        world.assert_all_use(0, 0);
        world.run(10 * SECOND);
        world.assert_all_use(HOUR, 0);
    }
}

#[test]
fn a_wrong_clock_is_not_followed_when_the_others_expire() {
    let mut world = World::new(&[YEAR], &[0, 0]);
    world.run(20 * SECOND);
    assert!(world.reached().is_some());
    world.shards[0].reads.clear();
    world.run(HOUR);
    world.assert_all_use(0, 150);
    assert_eq!(world.reached(), None);
}

#[test]
fn only_what_two_independent_clocks_have_passed_is_reached() {
    let mut world = World::new(&[YEAR, YEAR], &[]);
    world.run(SECOND);
    assert_eq!(world.reached(), None);
    world.database = Some(YEAR);
    world.run(SECOND);
    assert_eq!(world.reached(), None);
    world.servers.push(0);
    world.shards[1].reads.push(0);
    world.run(SECOND);
    assert!((-SECOND..=0).contains(&world.reached().unwrap()));
}

#[test]
fn a_node_that_is_behind_does_not_go_before_the_last_record_while_the_spokes_are_slow() {
    for database in [None, Some(0), Some(-YEAR)] {
        let mut world = World::new(&[-YEAR, -YEAR], &[]);
        world.database = database;
        world.observe();
        for shard in &mut world.shards {
            shard.agreement.not_before(-SECOND, Some(-9 * SECOND), 0);
        }
        world.assert_all_use(0, SECOND);
        world.run(90 * SECOND);
        world.assert_all_use(0, SECOND);
    }
}

#[test]
fn records_that_a_wrong_clock_made_alone_do_not_outweigh_a_server() {
    let mut world = World::new(&[YEAR], &[0]);
    world.shards[0]
        .agreement
        .not_before(YEAR - SECOND, Some(-HOUR), 0);
    world.observe();
    world.assert_all_use(0, SECOND);
}

#[test]
fn a_node_that_steps_ahead_gives_way_to_its_one_gateway() {
    // It steps while the gateway answers, or while it does not.
    for quiet_before_step in [0, 400 * SECOND] {
        let mut world = World::new(&[0, 0], &[0]);
        world.run(SECOND);
        let set = |world: &mut World, system, reads: &[usize]| {
            for shard in &mut world.shards {
                shard.system = system;
                shard.reads = reads.into();
            }
        };
        set(&mut world, 0, &[]);
        world.run(quiet_before_step);
        if quiet_before_step == 0 {
            set(&mut world, YEAR, &[0]);
            world.run(5 * SECOND);
            set(&mut world, YEAR, &[]);
            world.run(400 * SECOND);
            world.assert_all_use(0, 0);
        }
        set(&mut world, YEAR, &[]);
        world.run(60 * SECOND);
        set(&mut world, YEAR, &[0]);
        world.run(SECOND);
        world.assert_all_use(0, SECOND);
    }
}

#[test]
fn no_one_clock_sets_the_time_back() {
    // With a server that confirms our clock, and one that is only near it.
    for server in [0, 9 * SECOND] {
        for (system, servers) in [(-YEAR, vec![]), (-YEAR, vec![server]), (0, vec![-YEAR])] {
            let mut world = World::new(&[0], &[server]);
            world.shards[0]
                .agreement
                .not_before(-2 * YEAR, Some(-2 * YEAR), 0);
            world.run(SECOND);
            world.shards[0].reads.truncate(servers.len());
            world.servers = servers;
            world.run(400 * SECOND);
            world.shards[0].system = system;
            world.run(90 * SECOND);
            world.assert_all_use(0, 10 * SECOND);
        }
    }
}

#[test]
fn a_shard_with_no_spokes_votes_with_those_of_its_peers() {
    let mut world = World::new(&[2 * SECOND, 0], &[0]);
    world.shards[0].reads.clear();
    world.observe();
    world.assert_all_use(0, 0);
}

#[test]
fn a_server_that_several_shards_read_has_one_vote() {
    let mut world = World::new(&[0, 5 * SECOND, 10 * SECOND], &[HOUR]);
    world.run(60 * SECOND);
    world.assert_all_use(0, 0);
}

#[test]
fn skew_is_known_until_the_shards_agree() {
    // Shard 0 has settled on its own clock, and the new shard brings a majority.
    let mut world = World::new(&[2 * SECOND], &[2 * SECOND]);
    world.run(SECOND);
    world.servers.extend([0, 0]);
    world.add_shard(0, vec![1, 2]);
    world.run(10 * SECOND);
    for shard in &world.shards {
        let warning = shard.agreement.skew().unwrap().to_string();
        assert!(
            warning.starts_with("the time of shard 0 is 2s ahead of shard 1"),
            "{warning}"
        );
    }
    world.run(25 * SECOND);
    assert!(
        world
            .shards
            .iter()
            .all(|shard| shard.agreement.skew().is_none())
    );
}

#[test]
fn a_slow_ping_is_no_skew() {
    let mut agreement = Agreement::new(0);
    let report = Agreement::new(0).report(0);
    assert_eq!(agreement.observe_peer(1, report, 0, 5 * SECOND), None);
    assert_eq!(agreement.skew(), None);
}

#[test]
fn a_report_with_impossible_numbers_is_ignored() {
    for (min, max) in [(Millis::MIN, Millis::MAX), (HOUR, -HOUR)] {
        let report = json!({"monotonic": 0, "agreed": HOUR, "system": {"min": min, "max": max}, "servers": []});
        let mut agreement = Agreement::new(0);
        agreement.observe_peer(1, serde_json::from_value(report).unwrap(), 0, 0);
        assert_eq!(agreement.skew(), None);
    }
}

proptest! {
    #![proptest_config(seeded())]

    /// Each shard reads other servers, and most of the servers are right.
    #[test]
    fn shards_agree_whatever_their_own_clocks_say(
        systems in vec(prop_oneof![Just(0), -3 * SECOND..3 * SECOND, -YEAR..YEAR], 2..4),
        wrong_server in -HOUR..HOUR,
        right_servers in 4..20usize,
    ) {
        let mut world = World::default();
        world.servers.push(wrong_server);
        world.servers.extend(vec![0; right_servers]);
        for (index, &system) in systems.iter().enumerate() {
            world.add_shard(system, (index..=right_servers).step_by(systems.len()).collect());
        }
        world.run(70 * SECOND);
        world.assert_all_use(0, 700);
        world.assert_all_use(world.shards[0].agreement.offset(), 300);
    }
}
