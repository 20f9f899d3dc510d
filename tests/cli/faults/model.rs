//! Random changes and faults, with the daemon's view held against every state the server has had.

use std::{
    collections::{BTreeMap, HashSet},
    env,
    sync::Arc,
};

use fastrand::Rng;
use fleetwatch::sim::{Backup, Fault, Resource, Simulator, Spoke, Target};
use serde_json::{Value, json};

use super::{CLUSTERS, POOLS};
use crate::support::{Daemon, eventually_eq, objects};

const SPOKES: usize = 6;
const ROUNDS: usize = 2;
const STEPS: usize = 1000;
const KINDS: [Resource; 2] = [CLUSTERS, POOLS];

/// Objects by name. Each write gives its object a version of its own.
type State = BTreeMap<String, String>;

struct Model {
    spoke: Arc<Spoke>,
    now: [State; 2],
    had: [HashSet<State>; 2],
    backup: (Backup, [State; 2]),
}

impl Model {
    fn new(spoke: Arc<Spoke>) -> Self {
        spoke.set_page_size(3);
        Self {
            now: Default::default(),
            had: [(); 2].map(|()| HashSet::from([State::new()])),
            backup: (spoke.backup(), Default::default()),
            spoke,
        }
    }

    fn step(&mut self, daemon: &Daemon, step: usize, rng: &mut Rng) {
        let kind = rng.usize(..2);
        let name = format!("o{}", rng.u8(..8));
        match rng.u8(..200) {
            0 => self.spoke.disconnect(),
            1 => {
                self.spoke.disconnect();
                self.put(kind, name, step);
                self.spoke.compact();
            }
            2 => self.restore(daemon, step),
            3 => self.spoke.end_watches(),
            4..6 => self.backup = (self.spoke.backup(), self.now.clone()),
            6..8 => {
                let (target, fault) = rng.choice(FAULTS).unwrap();
                self.spoke.inject(target, fault);
            }
            8..24 => self.spoke.heal(),
            24..64 => {
                self.spoke.delete(KINDS[kind], "clusters", &name);
                self.now[kind].remove(&name);
            }
            _ => self.put(kind, name, step),
        }
        self.had[kind].insert(self.now[kind].clone());
    }

    /// Nothing is written until the daemon has noticed. A restore whose resourceVersion overtakes the old one within
    /// `--stale-after` cannot be seen, as docs/faults.md says.
    fn restore(&mut self, daemon: &Daemon, step: usize) {
        // The daemon has then seen a state that the backup lacks.
        self.put(0, "restored-away".into(), step);
        self.had[0].insert(self.now[0].clone());
        self.await_current(daemon);
        self.spoke.restore(&self.backup.0);
        self.spoke.disconnect();
        self.now = self.backup.1.clone();
        self.await_current(daemon);
    }

    fn await_current(&self, daemon: &Daemon) {
        self.spoke.heal();
        eventually_eq(
            || [0, 1].map(|kind| shown(daemon, &self.spoke, kind)),
            self.now.clone().map(Some),
        );
    }

    fn put(&mut self, kind: usize, name: String, step: usize) {
        let version = format!("4.0.{step}");
        let (mut object, field) = match KINDS[kind] {
            CLUSTERS => (
                objects::cluster("clusters", &name),
                "/status/version/history/0/version",
            ),
            _ => (objects::pool("clusters", &name, &name), "/status/version"),
        };
        *object.pointer_mut(field).unwrap() = json!(version);
        self.spoke.put_json(KINDS[kind], object);
        self.now[kind].insert(name, version);
    }
}

const FAULTS: [(Target, Fault); 8] = [
    (Target::Watch, Fault::ErrorEvent(410)),
    (Target::Watch, Fault::Status(410)),
    (Target::Watch, Fault::Empty),
    (Target::Watch, Fault::Truncated),
    (Target::Continue, Fault::Status(410)),
    (Target::List, Fault::Truncated),
    (Target::All, Fault::Status(503)),
    (Target::All, Fault::Hang),
];

/// What the daemon shows of one kind on a spoke, unless it says that it does not know.
fn shown(daemon: &Daemon, spoke: &Spoke, kind: usize) -> Option<State> {
    let list = daemon.json(&format!(
        "/api/v1/{}?spoke={}",
        KINDS[kind].plural,
        spoke.name()
    ));
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let items = list["items"].as_array().unwrap().iter();
    let state = items.map(|item| (text(&item["name"]), text(&item["version"])));
    (list["complete"] == true).then(|| state.collect())
}

#[test]
fn a_spoke_is_lost_or_shows_a_state_it_really_had_and_ends_up_current() {
    let seed = env::var("FLEETWATCH_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let simulator = Simulator::start().unwrap();
    let mut rng = Rng::with_seed(seed);
    let mut models: Vec<_> = simulator
        .populate(SPOKES, 0, seed)
        .into_iter()
        .map(Model::new)
        .collect();
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "3s"]).ready();
    let mut seen = HashSet::new();
    for round in 0..ROUNDS {
        for step in round * STEPS..(round + 1) * STEPS {
            let model = &mut models[rng.usize(..SPOKES)];
            model.step(&daemon, step, &mut rng);
            for (kind, had) in model.had.iter().enumerate() {
                if let Some(state) = shown(&daemon, &model.spoke, kind) {
                    let name = model.spoke.name();
                    assert!(
                        had.contains(&state),
                        "seed {seed}, step {step}: {name} never had {state:?}"
                    );
                    seen.insert(state);
                }
            }
        }
        for model in &models {
            model.spoke.heal();
        }
        for model in &models {
            model.await_current(&daemon);
        }
    }
    assert!(
        seen.len() > STEPS / 10,
        "only {} states were ever shown",
        seen.len()
    );
}
