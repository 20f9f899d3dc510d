//! A build of fleetwatch: the one under test, or the last release.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use fleetwatch::sim::Simulator;

use super::{Daemon, Scratch, fleetwatch};

#[derive(Clone)]
pub struct Build {
    binary: PathBuf,
    /// The root of the source tree that it was built from.
    pub source: PathBuf,
}

impl Build {
    pub fn current() -> Self {
        Self {
            binary: env!("CARGO_BIN_EXE_fleetwatch").into(),
            source: env!("CARGO_MANIFEST_DIR").into(),
        }
    }

    /// Builds the last release, unless `scripts/build-released` has done so before.
    pub fn released() -> Self {
        static BUILD: LazyLock<Build> = LazyLock::new(|| {
            let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/build-released");
            // Build scripts watch the variables that cargo sets for a test, and would run again.
            let own =
                |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
            let inherited = env::vars_os().filter(|(name, _)| !own(&name.to_string_lossy()));
            let output = Command::new(script)
                .env_clear()
                .envs(inherited)
                .stderr(Stdio::inherit())
                .output()
                .unwrap();
            assert!(output.status.success(), "{script} failed");
            Build::in_folder(Path::new(
                String::from_utf8(output.stdout).unwrap().trim_end(),
            ))
        });
        BUILD.clone()
    }

    /// The build in a folder that `scripts/build-released` printed.
    pub fn in_folder(folder: &Path) -> Self {
        Self {
            binary: folder.join("fleetwatch"),
            source: folder.join("source"),
        }
    }

    /// As [`fleetwatch`], for this build.
    pub fn command(&self, args: &[&str]) -> Command {
        let current = fleetwatch(args);
        let mut command = Command::new(&self.binary);
        command.args(args).env_clear().envs(
            current
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        command
    }

    /// A ready daemon on the simulator's spokes. Its kubeconfig is kept in `files`.
    pub fn run(&self, simulator: &Simulator, files: &Scratch, flags: &[&str]) -> Daemon {
        let kubeconfig = files.write("kubeconfig", simulator.kubeconfig());
        Daemon::spawn(
            self.command(&["run", "--spoke-kubeconfig", &kubeconfig])
                .args(flags),
        )
        .ready()
    }
}
