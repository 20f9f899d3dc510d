//! The benchmark of docs/incidents.md. `FLEETWATCH_TEST_FLEETS` says how many fleets, and `FLEETWATCH_TEST_SEED` the first.

use std::{env, fmt};

use fastrand::Rng;

use super::{
    random_fleet::{self, Fault},
    *,
};

/// The least size of the faults and the incidents in each row.
const SIZES: [usize; 5] = [3, 5, 10, 30, 100];

#[derive(Clone, Copy, Default)]
struct Share {
    right: usize,
    all: usize,
}

impl Share {
    fn count(&mut self, is_right: bool) {
        *self = Self {
            right: self.right + usize::from(is_right),
            all: self.all + 1,
        };
    }

    fn of(shares: &[Self]) -> Self {
        Self {
            right: shares.iter().map(|share| share.right).sum(),
            all: shares.iter().map(|share| share.all).sum(),
        }
    }

    fn percent(self) -> f64 {
        100.0 * self.right as f64 / self.all as f64
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1}% of {}", self.percent(), self.all)
    }
}

/// The cause is the fault's, and the clusters that the factor selects overlap the exposed ones by 90% of their union.
fn is_right(fleet: &Fleet, incident: &Incident, fault: &Fault) -> bool {
    let selected = fleet.select(&incident.membership.factor);
    let common = selected
        .iter()
        .filter(|index| fault.exposed.binary_search(index).is_ok())
        .count();
    incident.membership.cause.reason == fault.cause.to_string().as_str()
        && common * 10 >= (selected.len() + fault.exposed.len() - common) * 9
}

#[test]
fn faults_are_named_by_their_factors_and_quiet_fleets_have_no_incident() {
    let setting =
        |name, default: u64| env::var(name).map_or(default, |value| value.parse().expect(name));
    let first = setting("FLEETWATCH_TEST_SEED", 0);
    let row = |size: usize| SIZES.iter().rposition(|&least| size >= least);
    let mut recall = [Share::default(); SIZES.len()];
    let mut precision = [Share::default(); SIZES.len()];
    let mut alarmed = Share::default();
    for seed in first..first + setting("FLEETWATCH_TEST_FLEETS", 100) {
        let mut rng = Rng::with_seed(seed);
        let mut fleet = random_fleet::fleet(&mut rng);
        fleet.analyse();
        alarmed.count(!fleet.incident_store.incidents.is_empty());
        for incident in fleet.incident_store.open() {
            eprintln!("seed {seed}, with no fault: {}", incident.summary());
        }

        let faults: Vec<_> = (0..rng.usize(1..=3))
            .map(|_| random_fleet::add_fault(&mut fleet, &mut rng))
            .collect();
        fleet.detector = Default::default();
        fleet.incident_store = Default::default();
        fleet.analyse();
        for (fault, row) in faults
            .iter()
            .filter_map(|fault| Some((fault, row(fault.victims)?)))
        {
            let is_found = fleet
                .incident_store
                .open()
                .any(|incident| is_right(&fleet, incident, fault));
            recall[row].count(is_found);
            if !is_found {
                let of_cause = fleet.incident_store.open().filter(|incident| {
                    incident.membership.cause.reason == fault.cause.to_string().as_str()
                });
                let Fault {
                    factor,
                    victims,
                    exposed,
                    ..
                } = fault;
                let found: Vec<_> = of_cause.map(Incident::summary).collect();
                eprintln!(
                    "seed {seed}: missed {victims} of {} with {factor}, and found {found:?}",
                    exposed.len()
                );
            }
        }
        for (incident, row) in fleet
            .incident_store
            .open()
            .filter_map(|incident| Some((incident, row(incident.current.count() as usize)?)))
        {
            let is_right = faults.iter().any(|fault| is_right(&fleet, incident, fault));
            precision[row].count(is_right);
            if !is_right {
                let faults: Vec<_> = faults
                    .iter()
                    .map(|fault| {
                        format!(
                            "{} of {} with {} by {}",
                            fault.victims,
                            fault.exposed.len(),
                            fault.factor,
                            fault.cause
                        )
                    })
                    .collect();
                eprintln!(
                    "seed {seed}: wrongly found {:?} by {} for {faults:?}",
                    incident.summary(),
                    incident.membership.cause.reason
                );
            }
        }
    }
    for (index, least) in SIZES.iter().enumerate() {
        println!(
            "| from {least} | {} | {} |",
            recall[index], precision[index]
        );
    }
    let recall = Share::of(&recall[1..]);
    let precision = Share::of(&precision[1..]);
    println!(
        "| 5 or more | {recall} | {precision} |\nFleets with an incident and no fault: {alarmed}"
    );
    assert!(recall.percent() >= 90.0 && precision.percent() >= 90.0 && alarmed.percent() <= 1.0);
}
