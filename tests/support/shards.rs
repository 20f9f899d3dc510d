//! Daemons that know each other as peers.

use std::{collections::BTreeMap, net::SocketAddr, process::Command};

use super::{Daemon, Http, Metrics, Scratch, eventually_eq, fleetwatch, free_ports};

/// How to start each shard of one fleet.
pub struct Shards {
    /// With `{index}` in it.
    address: String,
    kubeconfig: String,
    flags: Vec<String>,
    pub files: Scratch,
}

impl Shards {
    pub fn new(kubeconfig: &str, flags: &[&str]) -> Self {
        let address = format!("127.0.0.1:{}", free_ports());
        let flags = flags.iter().map(|&flag| flag.into()).collect();
        Self {
            address,
            kubeconfig: kubeconfig.into(),
            flags,
            files: Scratch::new(),
        }
    }

    pub fn address(&self, index: usize) -> SocketAddr {
        self.address
            .replace("{index}", &index.to_string())
            .parse()
            .unwrap()
    }

    /// The command for the shard at this index's address. It has no `--index` yet.
    pub fn command(&self, index: usize, kubeconfig: &str) -> Command {
        let path = self.files.write(&format!("kubeconfig-{index}"), kubeconfig);
        let mut command = fleetwatch(&["run", "--spoke-kubeconfig", &path]);
        command.args([
            format!("--listen={}", self.address(index)),
            format!("--peer-url=http://{}", self.address),
        ]);
        command
            .args(&self.flags)
            .env("POD_NAME", format!("fleetwatch-{index}"));
        command
    }

    /// A ready shard that takes its index from its pod's name.
    pub fn pod(&self, index: usize) -> Daemon {
        Daemon::spawn(&mut self.command(index, &self.kubeconfig)).ready()
    }

    /// A ready shard with fixed totals.
    pub fn start(&self, index: usize, totals: usize) -> Daemon {
        self.start_with(index, totals, &self.kubeconfig)
    }

    pub fn start_with(&self, index: usize, totals: usize, kubeconfig: &str) -> Daemon {
        let place = [format!("--index={index}"), format!("--totals={totals}")];
        Daemon::spawn(self.command(index, kubeconfig).args(place)).ready()
    }

    /// Waits until each of so many spokes has one exporter, and every one of these shards sees all the others.
    #[track_caller]
    pub fn settle(&self, shards: &[Daemon], spokes: usize) {
        let addresses: Vec<_> = shards.iter().map(|shard| shard.address).collect();
        for shard in shards {
            eventually_eq(
                || shard.metrics().sum("peer_up", &[]),
                (shards.len() - 1) as f64,
            );
            eventually_eq(
                || {
                    shard
                        .metrics()
                        .select("spoke_holder_up", &[])
                        .iter()
                        .all(|up| up.value == 1.0)
                },
                true,
            );
        }
        eventually_eq(
            || {
                exporters(&addresses)
                    .values()
                    .map(Vec::len)
                    .collect::<Vec<_>>()
            },
            vec![1; spokes],
        );
    }
}

/// For each spoke, the positions of the addresses that export current series of its clusters. Some may be down.
pub fn exporters(addresses: &[SocketAddr]) -> BTreeMap<String, Vec<usize>> {
    let http = Http::new();
    let mut exporters = BTreeMap::<_, Vec<_>>::new();
    for (position, address) in addresses.iter().enumerate() {
        let Ok(reply) = http.send("GET", &format!("http://{address}/metrics"), "") else {
            continue;
        };
        let metrics = Metrics::parse(&reply.text());
        let mut spokes: Vec<_> = metrics
            .select("hostedcluster_available", &[])
            .iter()
            .map(|s| s.label("spoke"))
            .collect();
        spokes.dedup();
        for spoke in spokes {
            exporters
                .entry(spoke.to_owned())
                .or_default()
                .push(position);
        }
    }
    exporters
}
