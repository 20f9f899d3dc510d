//! What the `cli` and `e2e` tests share. Everything here blocks, so tests are plain `#[test]`s,
//! and whatever is started stops when it is dropped.

// Each test binary uses only a part.
#![allow(dead_code, unused_imports)]

mod alertmanager;
mod apiserver;
mod build;
mod clock;
mod crds;
mod daemon;
pub mod fixture;
mod http;
mod metrics;
mod namespace_spokes;
pub mod objects;
mod pki;
mod postgres;
mod process;
mod prometheus;
mod relay;
mod shards;
mod shared;
pub mod terminal;
pub mod upgrades;
mod wait;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use tokio::runtime::Runtime;

pub use self::{
    alertmanager::Alertmanager,
    apiserver::{ApiServer, kubeconfig},
    build::Build,
    clock::FakeClock,
    daemon::{Daemon, fleetwatch},
    http::{Http, Reply, get},
    metrics::{Metrics, Sample},
    namespace_spokes::NamespaceSpokes,
    pki::{Authority, Identity, crypto_provider},
    postgres::{Postgres, SmallDisk},
    process::{Finished, Process, finish, free_port, free_ports, tool},
    prometheus::Prometheus,
    relay::{Mode, Relay},
    shards::{Shards, exporters},
    shared::Shared,
    wait::{eventually, eventually_eq, eventually_some, throughout},
};

/// Runs the HTTP client and the relays.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// A directory that is removed when it is dropped.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The path of an entry, as text for a command line.
    pub fn join(&self, name: &str) -> String {
        self.path().join(name).to_str().unwrap().to_owned()
    }

    /// Writes a file in one step, so that no reader sees half of it, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.join(name);
        let partial = self.join(".partial");
        fs::create_dir_all(PathBuf::from(&path).parent().unwrap()).unwrap();
        fs::write(&partial, content).unwrap();
        fs::rename(partial, &path).unwrap();
        path
    }
}
