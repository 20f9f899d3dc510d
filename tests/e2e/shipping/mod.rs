//! What `scripts/release` makes, each file used as a user would use it.

mod command;
mod dns;
mod files;
mod image;
mod node;
mod plugin;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use serde_json::Value;

use crate::support::{Finished, Scratch, finish, tool};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const VERSION: &str = env!("CARGO_PKG_VERSION");
const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") {
    "arm64"
} else {
    "amd64"
};
static REPOSITORY: LazyLock<String> = LazyLock::new(|| {
    env::var("FLEETWATCH_TEST_REPOSITORY")
        .unwrap_or("https://git.example.com/team/fleetwatch".into())
});
static IMAGE: LazyLock<String> = LazyLock::new(|| {
    env::var("FLEETWATCH_TEST_IMAGE").unwrap_or("registry.example.com/team/fleetwatch".into())
});
/// Names a directory that `scripts/release` has already filled, for that repository and that image.
const RELEASE_VARIABLE: &str = "FLEETWATCH_TEST_RELEASE";

/// The directory of a release. It is made once, of the binary under test.
static RELEASE: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(directory) = env::var_os(RELEASE_VARIABLE) {
        return fs::canonicalize(directory).unwrap();
    }
    let directory = concat!(env!("CARGO_TARGET_TMPDIR"), "/release");
    _ = fs::remove_dir_all(directory);
    // Without its symbols, a debug binary is much quicker to compress.
    let files = Scratch::new();
    let binary = files.join("fleetwatch");
    finish(
        tool("strip").args([env!("CARGO_BIN_EXE_fleetwatch"), "-o", &binary]),
        "",
    )
    .success();
    release(
        ROOT,
        &["--allow-dirty", "--binary", &binary, "--output", directory],
    )
    .success();
    directory.into()
});

/// Runs a checkout's release command. The flags override the usual repository and image.
fn release(checkout: impl AsRef<Path>, flags: &[&str]) -> Finished {
    let mut command = Command::new(checkout.as_ref().join("scripts/release"));
    finish_slowly(
        command
            .args(["--repository", &REPOSITORY, "--image", &IMAGE])
            .args(flags),
    )
}

/// As `finish`, with no deadline.
fn finish_slowly(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Finished {
        code: output.status.code(),
        stdout,
        stderr,
    }
}

/// The path of a released file, by what follows `fleetwatch-VERSION` in its name.
fn artifact(ending: &str) -> String {
    format!("{}/fleetwatch-{VERSION}{ending}", RELEASE.display())
}

/// The same for a file of this machine's architecture.
fn native(extension: &str) -> String {
    artifact(&format!("-linux-{ARCHITECTURE}.{extension}"))
}

fn unpack(archive: &str) -> Scratch {
    let content = Scratch::new();
    finish(
        tool("tar").args(["-xf", archive, "-C"]).arg(content.path()),
        "",
    )
    .success();
    content
}

/// The binary's archive, unpacked once.
static ARCHIVE: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = concat!(env!("CARGO_TARGET_TMPDIR"), "/release-archive");
    _ = fs::remove_dir_all(directory);
    fs::create_dir(directory).unwrap();
    finish(
        tool("tar").args(["-xf", &native("tar.gz"), "-C", directory]),
        "",
    )
    .success();
    directory.into()
});

fn read_yaml(path: impl AsRef<Path>) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

fn sha256(path: impl AsRef<Path>) -> String {
    finish(tool("sha256sum").arg(path.as_ref()), "").success()[..64].to_owned()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The items of a list that may be absent.
fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
