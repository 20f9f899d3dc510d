//! Seeded fleets whose attributes are correlated as real ones are, and faults in them.

use fastrand::Rng;

use super::*;

const CAUSES: usize = 6;
const BACKGROUND_RATE: f64 = 0.02;
/// What a fault can follow. A key that is here twice is twice as likely.
const FAULT_KEYS: [&str; 16] = [
    "spoke",
    "spoke",
    "spoke",
    "targetVersion",
    "targetVersion",
    "targetVersion",
    "minor",
    "region",
    "label:customer",
    "label:customer",
    "subscription",
    "operatorVersion",
    "proxy",
    "fips",
    "size",
    "arch",
];
/// The halves of a pair, which a quarter of the faults follow.
const PAIR_KEYS: [&[&str]; 2] = [
    &["targetVersion", "minor", "region"],
    &["proxy", "fips", "size", "arch", "endpointAccess"],
];

pub struct Fault {
    pub factor: Factor,
    pub cause: usize,
    pub exposed: Vec<usize>,
    pub victims: usize,
}

/// A number below `count`. Low ones are the most common.
fn skewed(rng: &mut Rng, count: usize) -> usize {
    ((count as f64 + 1.0).powf(rng.f64()) as usize - 1).min(count - 1)
}

/// From 200 to 20,000 clusters, uniform in the logarithm, of which 2% fail for no common reason.
pub fn fleet(rng: &mut Rng) -> Fleet {
    let size = (200.0 * 100_f64.powf(rng.f64())) as usize;
    let mut fleet = Fleet::new(size);
    let regions = rng.usize(2..10);
    let customers: Vec<_> = (0..size)
        .map(|_| (rng.f64().powi(3) * size as f64 / 6.0) as usize)
        .collect();
    fleet.set("label:customer", |index| customers[index]);
    fleet.set("namespace", |index| index);
    fleet.set("platform", |_| 0);
    fleet.set("subscription", |index| {
        customers[index] * 3 + skewed(rng, 3)
    });

    // Four in five of a customer's clusters follow its habit.
    let mut by_habit = |key: &str, draw: &dyn Fn(&mut Rng) -> usize| {
        let habits: Vec<_> = (0..=size / 6).map(|_| draw(rng)).collect();
        fleet.set(key, |index| {
            if rng.f64() < 0.8 {
                habits[customers[index]]
            } else {
                draw(rng)
            }
        });
    };
    for (key, values) in [
        ("region", regions),
        ("minor", 4),
        ("size", 3),
        ("channel", 3),
        ("endpointAccess", 3),
    ] {
        by_habit(key, &|rng| skewed(rng, values));
    }
    for (key, share) in [
        ("proxy", 0.2),
        ("fips", 0.1),
        ("arch", 0.15),
        ("label:environment", 0.4),
    ] {
        by_habit(key, &|rng| usize::from(rng.f64() < share));
    }

    let mut derive = |key: &str, from: &str, value: &mut dyn FnMut(usize) -> usize| {
        let source = fleet.columns[&from.parse().unwrap()].values.clone();
        fleet.set(key, |index| value(source[index]));
    };
    // The spokes of a region fill one after another, and get a new operator region by region.
    let capacity = rng.usize(30..80);
    let mut placed = vec![0; regions];
    derive("spoke", "region", &mut |region| {
        placed[region] += 1;
        region * 1000 + placed[region] / capacity
    });
    derive("operatorVersion", "spoke", &mut |spoke| {
        usize::from(spoke / 1000 == 1 || spoke % 5 == 4)
    });
    derive("version", "minor", &mut |minor| {
        minor * 100 + 8 - skewed(rng, 6)
    });
    derive("targetVersion", "version", &mut |version| {
        if rng.f64() < 0.1 {
            version / 100 * 100 + 9
        } else {
            version
        }
    });

    // In a quarter of the fleets the background has one cause, which makes it the hardest to tell from a fault.
    let causes = if rng.f64() < 0.25 { 1 } else { CAUSES };
    for index in 0..size {
        if rng.f64() < BACKGROUND_RATE {
            let age = HOUR.mul_f64(-12.0 * (1.0 - rng.f64()).ln());
            fleet
                .failing
                .insert(index, (skewed(rng, causes), fleet.now - age));
        }
    }
    fleet
}

/// A fault that hits 10% to 90% of the exposed, who are at most half of the fleet. It begins within a minute, half an hour or a day.
pub fn add_fault(fleet: &mut Fleet, rng: &mut Rng) -> Fault {
    let (factor, exposed) = loop {
        let keys = if rng.f64() < 0.25 {
            PAIR_KEYS.to_vec()
        } else {
            vec![&FAULT_KEYS[..]]
        };
        let example = rng.usize(..fleet.size);
        let keys = keys.into_iter().map(|keys| keys[rng.usize(..keys.len())]);
        let factor: Factor = keys
            .map(|key| {
                (
                    key.parse().unwrap(),
                    fleet.value(key, example).to_string().into(),
                )
            })
            .collect();
        let exposed = fleet.select(&factor);
        if (3..=fleet.size / 2).contains(&exposed.len()) {
            break (factor, exposed);
        }
    };
    let cause = skewed(rng, CAUSES);
    let rate = 0.1 + 0.8 * rng.f64();
    let span = [MINUTE, MINUTE * 30, HOUR * 24][rng.usize(..3)];
    let mut victims = 0;
    for &index in &exposed {
        // A cluster shows one cause, so a fault does not strike one that fails already.
        if rng.f64() < rate && !fleet.failing.contains_key(&index) {
            fleet
                .failing
                .insert(index, (cause, fleet.now - span.mul_f64(rng.f64())));
            victims += 1;
        }
    }
    Fault {
        factor,
        cause,
        exposed,
        victims,
    }
}
