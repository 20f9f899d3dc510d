//! A wrong system clock for one process, from libfaketime. Its monotonic clock stays real.

use std::{fs, path::PathBuf, process::Command};

use super::Scratch;

pub struct FakeClock(Scratch);

impl FakeClock {
    pub fn ahead_by(seconds: i64) -> Self {
        let clock = Self(Scratch::new());
        clock.set_ahead_by(seconds);
        clock
    }

    /// Steps the clock of a process that is running.
    pub fn set_ahead_by(&self, seconds: i64) {
        self.0.write("offset", format!("{seconds:+}\n"));
    }

    pub fn apply_to(&self, command: &mut Command) {
        command
            .env("LD_PRELOAD", library())
            .env("FAKETIME_TIMESTAMP_FILE", self.0.join("offset"))
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    }
}

/// Debian keeps it in a directory for each architecture.
fn library() -> PathBuf {
    let architectures = fs::read_dir("/usr/lib")
        .unwrap()
        .map(|entry| entry.unwrap().path());
    architectures
        .chain(["/usr/lib", "/usr/lib64", "/usr/local/lib"].map(PathBuf::from))
        .map(|directory| directory.join("faketime/libfaketimeMT.so.1"))
        .find(|library| library.is_file())
        .expect("libfaketime is missing: run scripts/tools to install it")
}
