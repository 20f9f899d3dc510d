//! The `fleetwatch` binary.

use std::{
    env,
    net::SocketAddr,
    ops::{Deref, DerefMut},
    process::Command,
};

use fleetwatch::sim::Simulator;
use serde_json::Value;

use super::{Http, Metrics, Process, Reply, Scratch, eventually_eq};

/// A command for the binary that cannot find the developer's own clusters, proxies or settings.
pub fn fleetwatch(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fleetwatch"));
    let kept = ["PATH", "TMPDIR", "LLVM_PROFILE_FILE"];
    let kept = env::vars_os().filter(|(name, _)| kept.iter().any(|kept| name == kept));
    command
        .args(args)
        .env_clear()
        .envs(kept)
        .env("HOME", "/nonexistent");
    command
}

/// A daemon that is listening. It derefs to its [`Process`], for logs and signals.
pub struct Daemon {
    process: Process,
    pub address: SocketAddr,
    /// Replace these two to talk to a daemon that wants TLS or a token.
    pub http: Http,
    pub scheme: &'static str,
    files: Option<Scratch>,
}

impl Daemon {
    /// `fleetwatch run` with these flags, on a free port unless they name one.
    pub fn run(flags: &[&str]) -> Self {
        Self::spawn(fleetwatch(&["run"]).args(flags))
    }

    /// `fleetwatch run` on the spokes of a kubeconfig with this content.
    pub fn watching(kubeconfig: &str, flags: &[&str]) -> Self {
        let files = Scratch::new();
        let path = files.write("kubeconfig", kubeconfig);
        let mut daemon = Self::run(&[&["--spoke-kubeconfig", &path], flags].concat());
        daemon.files = Some(files);
        daemon
    }

    /// `fleetwatch run` on the spokes that the simulator has now.
    pub fn simulated(simulator: &Simulator, flags: &[&str]) -> Self {
        Self::watching(&simulator.kubeconfig(), flags)
    }

    /// Any command that serves, on a free port unless it names one.
    pub fn spawn(command: &mut Command) -> Self {
        let named = |arg: &std::ffi::OsStr| arg.to_string_lossy().starts_with("--listen");
        let set = command
            .get_envs()
            .any(|(name, _)| name == "FLEETWATCH_LISTEN");
        if !set && !command.get_args().any(named) {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        let mut process = Process::spawn(command);
        let address = process.wait_for("it listens", |process| listening_on(&process.logs()));
        Self {
            process,
            address,
            http: Http::new(),
            scheme: "http",
            files: None,
        }
    }

    /// The same daemon, once `/readyz` says so.
    #[track_caller]
    pub fn ready(mut self) -> Self {
        let url = self.url("/readyz");
        self.process
            .wait_for("it is ready", |_| self.http.is_ok(&url).then_some(()));
        self
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", self.scheme, self.address)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.http.get(&self.url(path))
    }

    /// The body of a request that must succeed.
    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        self.get(path).ok().json()
    }

    /// The `items` of one page of a list.
    #[track_caller]
    pub fn items(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.json(path)["items"].take()).unwrap()
    }

    /// One text field of each of those items.
    #[track_caller]
    pub fn column(&self, path: &str, field: &str) -> Vec<String> {
        let text = |item: &Value| item[field].as_str().unwrap_or_default().to_owned();
        self.items(path).iter().map(text).collect()
    }

    #[track_caller]
    pub fn metrics(&self) -> Metrics {
        Metrics::parse(&self.get("/metrics").ok().text())
    }

    /// A spoke as the API shows it, or null.
    pub fn spoke(&self, name: &str) -> Value {
        let mut spokes = self.items("/api/v1/spokes").into_iter();
        spokes
            .find(|spoke| spoke["name"] == name)
            .unwrap_or_default()
    }

    /// A cluster, by `spoke/namespace/name`, or the problem document that the API has for it.
    pub fn cluster(&self, path: &str) -> Value {
        self.get(&format!("/api/v1/hostedclusters/{path}")).json()
    }

    #[track_caller]
    pub fn await_live(&self, spoke: &str) {
        eventually_eq(|| self.spoke(spoke)["state"].take(), "live");
    }

    /// Waits until a spoke is lost at this stage, and returns the error's message.
    #[track_caller]
    pub fn await_lost(&self, spoke: &str, stage: &str) -> String {
        let mut seen = Value::Null;
        let mut look = || {
            seen = self.spoke(spoke);
            [seen["state"].clone(), seen["error"]["stage"].clone()]
        };
        eventually_eq(&mut look, ["lost", stage]);
        seen["error"]["message"].as_str().unwrap().to_owned()
    }

    /// Waits until the cluster at `spoke/namespace/name` has this health.
    #[track_caller]
    pub fn await_health(&self, path: &str, health: &str) {
        eventually_eq(|| self.cluster(path)["health"].take(), health);
    }
}

/// The address in the `listening` line, in either log format.
fn listening_on(logs: &str) -> Option<SocketAddr> {
    let mut lines = logs
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'));
    let line = lines.find(|line| line.contains("listening") && line.contains("address"))?;
    line.split([' ', '"', '=', '\n'])
        .find_map(|word| word.parse().ok())
}

impl Deref for Daemon {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Daemon {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
