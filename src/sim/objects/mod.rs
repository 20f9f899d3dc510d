//! Objects of real size, kept as a few hundred bytes of state and written out on demand.

mod cluster;
mod cluster_conditions;
mod conditions;
mod pool;
mod pool_conditions;
mod template;
mod text;
mod workloads;

use serde_json::Value;

pub(super) use cluster::COMPASS;
pub use cluster::Cluster;
pub use cluster_conditions::ClusterPhase;
pub use pool::Pool;
pub use pool_conditions::PoolPhase;
pub(super) use text::{OcpRelease, time, uuid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Aws,
    Azure,
}

pub(super) enum SimObject {
    Cluster(Cluster),
    Pool(Pool),
    Json(Value),
}

impl SimObject {
    pub fn as_cluster(&self) -> Option<&Cluster> {
        match self {
            Self::Cluster(cluster) => Some(cluster),
            _ => None,
        }
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        match self {
            Self::Cluster(cluster) => cluster.labels().find(|l| l.0 == key).map(|l| l.1),
            Self::Pool(_) => None,
            Self::Json(object) => object["metadata"]["labels"][key].as_str(),
        }
    }

    /// Appends the object as compact JSON with sorted keys.
    pub fn render(&self, version: Option<u64>, out: &mut String) {
        match self {
            Self::Cluster(cluster) => cluster.render(version, out),
            Self::Pool(pool) => pool.render(version, out),
            Self::Json(object) => {
                let mut object = object.clone();
                if let Some(version) = version {
                    object["metadata"]["resourceVersion"] = version.to_string().into();
                }
                object.sort_all_objects();
                out.push_str(&object.to_string());
            }
        }
    }

    /// The object without a resourceVersion.
    pub fn to_json(&self) -> Value {
        let mut out = String::new();
        self.render(None, &mut out);
        serde_json::from_str(&out).expect("objects render as JSON")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that an object is written as a server would, and returns its size and conditions.
    fn measure(object: SimObject) -> (usize, usize) {
        let mut text = String::new();
        object.render(Some(7), &mut text);
        let mut parsed: Value = serde_json::from_str(&text).unwrap();
        parsed.sort_all_objects();
        assert_eq!(parsed.to_string(), text);
        assert_eq!(parsed["metadata"]["resourceVersion"], "7");
        let conditions = parsed["status"]["conditions"].as_array().unwrap();
        (text.len(), conditions.len())
    }

    #[test]
    fn objects_are_sorted_json_of_real_size_in_every_phase() {
        let mut rng = fastrand::Rng::with_seed(1);
        for platform in [Platform::Aws, Platform::Azure] {
            let mut cluster = Cluster::random(platform, &mut rng, 1_800_000_000);
            let [mut pool, _] = cluster.pools();
            for phase in ClusterPhase::ALL {
                cluster.enter(phase, 1_800_000_000);
                let (size, conditions) = measure(SimObject::Cluster(cluster.clone()));
                assert!(
                    (15_500..18_500).contains(&size),
                    "{platform:?} {phase:?}: {size}"
                );
                assert_eq!(conditions, 30);
            }
            for phase in PoolPhase::ALL {
                pool.enter(phase, 1_800_000_000);
                let (size, conditions) = measure(SimObject::Pool(pool.clone()));
                assert!(
                    (5_400..7_200).contains(&size),
                    "{platform:?} {phase:?}: {size}"
                );
                assert_eq!(conditions, 18);
            }
        }
    }
}
