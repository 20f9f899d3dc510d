//! A build of fleetwatch: the one under test, or a release to record.

use std::{env, path::PathBuf, process::Command};

use super::fleetwatch;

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

    /// The release in `FLEETWATCH_TEST_RECORD`, a folder that has its binary `fleetwatch` and its tree `source`.
    pub fn to_record() -> Option<Self> {
        let folder = PathBuf::from(env::var_os("FLEETWATCH_TEST_RECORD")?);
        Some(Self {
            binary: folder.join("fleetwatch"),
            source: folder.join("source"),
        })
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
}
