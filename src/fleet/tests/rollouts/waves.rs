//! Seeded fleets, and what happens to each cluster as a release goes through them in waves.

use std::ops::Range;

use fastrand::Rng;

use super::*;
use crate::model::{Attribute, Detail, InternedString, Key, VersionHistory};

/// Noise and outages are drawn for this long.
pub const HORIZON: u64 = 24 * HOUR;
/// How long a pipeline takes to write the specs of one wave.
pub const WAVE_SPREAD: u64 = 10 * MINUTE;
/// The conditions of each kind of fault. The last has a grace period.
const SYMPTOMS: [&[(&str, &str, &str)]; 4] = [
    &[
        ("EtcdAvailable", "False", "EtcdWaitingForQuorum"),
        ("Available", "False", "WaitingForAvailable"),
    ],
    &[(
        "ClusterVersionSucceeding",
        "False",
        "ClusterOperatorDegraded",
    )],
    &[(
        "DataPlaneConnectionAvailable",
        "False",
        "KonnectivityAgentPodsNotFound",
    )],
    &[("Degraded", "True", "UnavailableReplicas")],
];

/// How a bad release shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Defect {
    /// A fault in mid-upgrade. With half of these releases the upgrade then never ends.
    During,
    /// A fault that begins, on average, 2 to 20 minutes after the upgrade has ended.
    After,
    /// Either of those, only in clusters that have one attribute.
    WithAttribute,
    /// A fault that begins one to three hours after the upgrade, which is beyond the soak time.
    Late,
}

#[derive(Clone, Default)]
struct Fate {
    /// The symptom, and how long after the start of the upgrade it begins.
    fault: Option<(usize, u64)>,
    never_completes: bool,
    is_refused: bool,
}

pub struct Member {
    pub spoke: usize,
    object: Object,
    /// When its wave began.
    pub wave_start: Option<u64>,
    delay: u64,
    duration: u64,
    fate: Fate,
    /// Faults that have nothing to do with the release.
    noise: Vec<(usize, Range<u64>)>,
}

/// All that can change of a cluster.
#[derive(Clone, Default, PartialEq)]
pub struct Status {
    pub started: Option<u64>,
    pub completed: Option<u64>,
    is_refused: bool,
    faults: Vec<(usize, u64)>,
}

pub struct World {
    /// In the order in which they get the release.
    pub members: Vec<Member>,
    /// For each spoke, when it cannot be reached.
    pub lost: Vec<Vec<Range<u64>>>,
    pub defect: Option<Defect>,
    /// The share of the fleet that the release would break.
    pub broken: f64,
}

fn exponential(rng: &mut Rng, mean: u64) -> u64 {
    (-(1.0 - rng.f64()).ln() * mean as f64) as u64
}

/// Faults of this mean length, which a cluster has for this share of its time.
fn faults(rng: &mut Rng, share: f64, mean: u64) -> Vec<(usize, Range<u64>)> {
    let mut all = Vec::new();
    let mut at = NOW - 4 * mean;
    loop {
        at += exponential(rng, (mean as f64 / share) as u64);
        if at > NOW + HORIZON {
            return all;
        }
        all.push((rng.usize(..SYMPTOMS.len()), at..at + exponential(rng, mean)));
    }
}

impl World {
    pub fn random(rng: &mut Rng) -> Self {
        let size = (300.0 * 10_f64.powf(rng.f64())) as usize;
        let capacity = rng.usize(30..80);
        let lasting = 0.01 + 0.02 * rng.f64();
        let brief = 0.001 + 0.009 * rng.f64();
        let shares = [
            (Attribute::Proxy, 0.3),
            (Attribute::Fips, 0.15),
            (Attribute::EndpointAccess, 0.5),
        ];
        let template = untouched("template").build();
        let mut members: Vec<_> = (0..size)
            .map(|at| {
                let spoke = at / capacity;
                let customer = (rng.f64().powi(3) * size as f64 / 6.0) as usize;
                let flags = shares.map(|(attribute, share)| {
                    (
                        attribute,
                        InternedString::from((rng.f64() < share).to_string()),
                    )
                });
                let object = Object {
                    key: Key {
                        namespace: "clusters".into(),
                        name: format!("c{at}").into(),
                    },
                    version: format!("4.19.{}", rng.u8(5..8)).into(),
                    attributes: flags
                        .into_iter()
                        .chain([(Attribute::Region, (spoke % 4).to_string().into())])
                        .collect(),
                    labels: [("customer".into(), customer.to_string().into())]
                        .into_iter()
                        .collect(),
                    ..Object::clone(&template)
                };
                // One upgrade in 200 is refused or stalls for reasons of its own.
                let is_unlucky = rng.f64() < 0.005;
                let is_refused = rng.bool();
                let fate = Fate {
                    fault: None,
                    never_completes: is_unlucky,
                    is_refused: is_unlucky && is_refused,
                };
                let noise = [
                    faults(rng, lasting, 12 * HOUR),
                    faults(rng, brief, 15 * MINUTE),
                ]
                .concat();
                let delay = rng.u64(..WAVE_SPREAD);
                let duration = 15 * MINUTE + rng.u64(..15 * MINUTE) + rng.u64(..15 * MINUTE);
                Member {
                    spoke,
                    object,
                    wave_start: None,
                    delay,
                    duration,
                    fate,
                    noise,
                }
            })
            .collect();

        // Every two hours a spoke is lost, or loses the etcd of most of its clusters within five minutes.
        let mut lost = vec![Vec::new(); size.div_ceil(capacity)];
        let mut at = NOW;
        while at < NOW + HORIZON {
            at += exponential(rng, 2 * HOUR);
            let spoke = rng.usize(..lost.len());
            let end = at + rng.u64(10 * MINUTE..HOUR);
            let share = 0.5 + rng.f64() / 2.0;
            if rng.bool() {
                lost[spoke].push(at..end);
                continue;
            }
            for member in members.iter_mut().filter(|member| member.spoke == spoke) {
                member
                    .noise
                    .extend((rng.f64() < share).then(|| (0, at + rng.u64(..5 * MINUTE)..end)));
            }
        }
        rng.shuffle(&mut members);

        let defects = [Defect::During, Defect::After, Defect::WithAttribute];
        let defect = match rng.u8(..100) {
            bad @ ..36 => Some(defects[usize::from(bad % 3)]),
            36..40 => Some(Defect::Late),
            _ => None,
        };
        let broken = defect.map_or(0, |defect| {
            add_defect(&mut members, defect, shares[rng.usize(..3)].0, rng)
        });
        Self {
            members,
            lost,
            defect,
            broken: broken as f64 / size as f64,
        }
    }
}

/// Dooms 5% to 90% of the clusters that are exposed, and says how many that is.
fn add_defect(
    members: &mut [Member],
    defect: Defect,
    attribute: Attribute,
    rng: &mut Rng,
) -> usize {
    let rate = 0.05 + 0.85 * rng.f64();
    let symptom = rng.usize(..SYMPTOMS.len());
    let mean_delay = rng.u64(2 * MINUTE..20 * MINUTE);
    let is_during = defect == Defect::During || (defect == Defect::WithAttribute && rng.bool());
    let never_completes = is_during && rng.bool();
    let mut broken = 0;
    let is_exposed = |member: &&mut Member| {
        defect != Defect::WithAttribute
            || member.object.attributes.get(attribute) == Some(&"true".into())
    };
    for member in members.iter_mut().filter(is_exposed) {
        if rng.f64() < rate {
            let after = match defect {
                _ if is_during => rng.u64(..member.duration),
                Defect::Late => member.duration + rng.u64(HOUR..3 * HOUR),
                _ => member.duration + exponential(rng, mean_delay),
            };
            member.fate = Fate {
                fault: Some((symptom, after)),
                never_completes,
                is_refused: false,
            };
            broken += 1;
        }
    }
    broken
}

impl Member {
    pub fn status(&self, now: u64) -> Status {
        let started = self
            .wave_start
            .map(|start| start + self.delay)
            .filter(|&start| start <= now);
        // An upgrade does not end while the cluster's etcd is briefly down.
        let completed = started.filter(|_| !self.fate.never_completes).map(|start| {
            let outages = self
                .noise
                .iter()
                .filter(|(symptom, span)| *symptom == 0 && span.end - span.start <= HOUR);
            outages.fold(start + self.duration, |end, (_, span)| {
                if span.contains(&end) { span.end } else { end }
            })
        });
        let own = started
            .zip(self.fate.fault)
            .map(|(start, (symptom, after))| (symptom, start + after..u64::MAX));
        let faults = self
            .noise
            .iter()
            .cloned()
            .chain(own)
            .filter(|(_, span)| span.contains(&now));
        Status {
            started,
            completed: completed.filter(|&end| end <= now),
            is_refused: started.is_some() && self.fate.is_refused,
            faults: faults
                .map(|(symptom, span)| (symptom, span.start))
                .collect(),
        }
    }

    pub fn object(&self, status: &Status) -> Arc<Object> {
        let mut object = self.object.clone();
        let old = object.version.clone();
        let target = status
            .started
            .map_or(object.version.clone(), |_| NEW.into());
        object.attributes = object
            .attributes
            .iter()
            .chain([(Attribute::TargetVersion, target)])
            .collect();
        let Detail::Cluster(cluster) = &mut object.detail else {
            unreachable!()
        };
        let history = cluster.rollout.as_mut().unwrap();
        history.version = old.clone();
        if let Some(started) = status.started.filter(|_| !status.is_refused) {
            let started = Some(at(started));
            let completed = status.completed.map(at);
            let partial = completed.is_none();
            *history = VersionHistory {
                version: NEW.into(),
                partial,
                started,
                completed,
                first_attempt: None,
                ever_completed: true,
                previous_version: Some(old.clone()),
            };
            object.version = if partial { old } else { NEW.into() };
        }
        let usual = object.conditions.iter().map(|condition| {
            (
                condition.type_.as_str(),
                (
                    [
                        condition.type_,
                        condition.status,
                        condition.reason,
                        condition.message,
                    ]
                    .map(|text| text.as_str()),
                    condition.changed,
                ),
            )
        });
        let mut conditions: BTreeMap<_, _> = usual.collect();
        let refusal = status
            .started
            .filter(|_| status.is_refused)
            .map(|since| (("Progressing", "False", "Blocked"), since));
        let mut faults = status.faults.clone();
        // Of two faults with one condition, the condition keeps the time of the first.
        faults.sort_by_key(|&(_, since)| std::cmp::Reverse(since));
        let abnormal = faults.iter().flat_map(|&(symptom, since)| {
            SYMPTOMS[symptom]
                .iter()
                .map(move |&condition| (condition, since))
        });
        for ((type_, status, reason), since) in abnormal.chain(refusal) {
            conditions.insert(type_, ([type_, status, reason, ""], Some(at(since))));
        }
        object.conditions = conditions.into_values().collect();
        Arc::new(object)
    }
}
