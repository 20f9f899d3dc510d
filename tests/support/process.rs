//! Child processes: found, started, signalled, and killed when dropped.

use std::{
    collections::BTreeSet,
    env, fs,
    io::{Seek, Write},
    net::TcpListener,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
};

use parking_lot::Mutex;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::eventually_some;

/// A command for a program in `KUBEBUILDER_ASSETS`, in `.tools` or on `PATH`. Fails if it is missing.
pub fn tool(name: &str) -> Command {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = (env::var_os("KUBEBUILDER_ASSETS")
        .map(PathBuf::from)
        .into_iter())
    .chain([concat!(env!("CARGO_MANIFEST_DIR"), "/.tools/bin").into()])
    .chain(env::split_paths(&path))
    .map(|directory| directory.join(name))
    .find(|program| program.is_file());
    Command::new(
        found.unwrap_or_else(|| panic!("{name} is missing: run scripts/tools to install it")),
    )
}

/// A loopback port that stays free: it is below the range from which the kernel picks ports.
pub fn free_port() -> u16 {
    let mut candidates = std::iter::repeat_with(|| fastrand::u16(11_000..32_000));
    candidates.find(|&port| claim(port)).unwrap()
}

fn claim(port: u16) -> bool {
    static TAKEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    TAKEN.lock().insert(port) && TcpListener::bind(("127.0.0.1", port)).is_ok()
}

/// A port with `{index}` for its last digit, free for shards 0 to 3.
pub fn free_ports() -> String {
    let usable = |tens: &u16| (0..4).all(|index| claim(tens * 10 + index));
    let mut candidates = std::iter::repeat_with(|| fastrand::u16(1_100..3_200));
    format!("{}{{index}}", candidates.find(usable).unwrap())
}

/// A running program. If the test fails, the end of its output is shown.
pub struct Process {
    name: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self::with_input(command, Stdio::null())
    }

    fn with_input(command: &mut Command, stdin: Stdio) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let name = command.get_program().display().to_string();
        let child = (command.stdin(stdin))
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Self {
            name,
            child,
            stdout,
            stderr,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    /// What it has written to stderr.
    pub fn logs(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    /// Sends a signal by name, such as `TERM`, `STOP` or `CONT`.
    pub fn signal(&self, signal: &str) {
        let kill = format!("kill -s {signal} {}", self.pid());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits until it ends by itself.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually_some(&format!("{} exits", self.name), || {
            self.child.try_wait().unwrap()
        })
    }

    /// Waits until `attempt` gives a value, and fails at once if the program ends first.
    #[track_caller]
    pub fn wait_for<T>(&mut self, what: &str, mut attempt: impl FnMut(&Self) -> Option<T>) -> T {
        eventually_some(what, || {
            assert!(self.is_running(), "{} ended before {what}", self.name);
            attempt(self)
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let logs = self.logs();
            let lines: Vec<_> = logs.lines().collect();
            let tail = lines[lines.len().saturating_sub(25)..].join("\n");
            eprintln!("--- {} ({})\n{tail}", self.name, self.pid());
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Its stdout, if it exited with 0.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Runs a command to its end, with this on its stdin.
#[track_caller]
pub fn finish(command: &mut Command, stdin: impl AsRef<[u8]>) -> Finished {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(stdin.as_ref()).unwrap();
    input.rewind().unwrap();
    let mut process = Process::with_input(command, input.into());
    Finished {
        code: process.wait().code(),
        stdout: process.stdout(),
        stderr: process.logs(),
    }
}
