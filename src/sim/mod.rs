//! A simulated fleet that speaks Kubernetes' list and watch protocol over loopback.
//!
//! It serves `demo`, the benchmarks, and tests of faults that a real API server cannot be made to
//! show. It shares no code with the daemon, so the two cannot agree on a mistake.

mod fault;
pub(crate) mod life;
mod objects;
mod scenario;
mod server;
mod spoke;
mod store;

use std::{collections::BTreeMap, io, net::SocketAddr, sync::Arc, thread};

use parking_lot::RwLock;
use serde_json::json;
use tokio::sync::oneshot;

pub use fault::{Fault, Target};
pub use objects::{Cluster, ClusterPhase, Platform, Pool, PoolPhase};
pub use scenario::Scenario;
pub use spoke::{Backup, Requests, Spoke};
pub use store::Resource;

type Spokes = Arc<RwLock<BTreeMap<String, Arc<Spoke>>>>;

/// One listener that serves any number of spokes, each under a path prefix, until it is dropped.
///
/// It runs on a thread of its own, so it can be driven with or without an async runtime.
pub struct Simulator {
    address: SocketAddr,
    spokes: Spokes,
    _stop: oneshot::Sender<()>,
}

impl Simulator {
    /// Starts listening on a free loopback port.
    pub fn start() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let listener = {
            let _context = runtime.enter();
            server::bind()?
        };
        let address = listener.local_addr()?;
        let spokes = Spokes::default();
        let serve = server::serve(listener, spokes.clone());
        let (stop, stopped) = oneshot::channel();
        thread::Builder::new().name("sim".into()).spawn(move || {
            runtime.spawn(serve);
            _ = runtime.block_on(stopped);
        })?;
        Ok(Self {
            address,
            spokes,
            _stop: stop,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The spoke of this name, added empty if it is new.
    pub fn spoke(&self, name: &str) -> Arc<Spoke> {
        let mut spokes = self.spokes.write();
        let spoke = spokes.entry(name.to_owned());
        spoke.or_insert_with(|| Arc::new(Spoke::new(name))).clone()
    }

    /// Every spoke, ordered by name.
    pub fn spokes(&self) -> Vec<Arc<Spoke>> {
        self.spokes.read().values().cloned().collect()
    }

    /// Adds `spokes` spokes of `clusters` healthy clusters with two pools each.
    pub fn populate(&self, spokes: usize, clusters: usize, seed: u64) -> Vec<Arc<Spoke>> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let add = |index: usize| {
            let region = objects::COMPASS[index % objects::COMPASS.len()];
            let number = index / objects::COMPASS.len() + 1;
            let spoke = self.spoke(&format!("{region}-{number}"));
            let platform = [Platform::Azure, Platform::Aws][index % 2];
            spoke.populate(clusters, platform, &mut rng);
            spoke
        };
        (0..spokes).map(add).collect()
    }

    /// The `server` of a kubeconfig for this spoke.
    pub fn url(&self, spoke: &str) -> String {
        let name = percent_encoding::utf8_percent_encode(spoke, percent_encoding::NON_ALPHANUMERIC);
        format!("http://{}/spokes/{name}", self.address)
    }

    /// A kubeconfig with a context for each spoke, named after it.
    pub fn kubeconfig(&self) -> String {
        let spokes = self.spokes.read();
        let (clusters, contexts): (Vec<_>, Vec<_>) = spokes
            .keys()
            .map(|name| {
                (
                    json!({"name": name, "cluster": {"server": self.url(name)}}),
                    json!({"name": name, "context": {"cluster": name, "user": "anyone"}}),
                )
            })
            .unzip();
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": clusters,
            "contexts": contexts,
            "users": [{"name": "anyone", "user": {}}],
        })
        .to_string()
    }
}

/// Seconds since the epoch.
fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
