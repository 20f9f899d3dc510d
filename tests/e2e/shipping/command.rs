//! What the release's scripts refuse, and how architectures are combined.

use std::{fs, path::Path, process::Command};

use super::{
    ARCHITECTURE, RELEASE, ROOT, VERSION, items, native, read_yaml, release, sha256, text,
};
use crate::support::{Scratch, finish, tool};

/// A repository that holds the scripts, uncommitted.
fn checkout() -> Scratch {
    let checkout = Scratch::new();
    finish(
        tool("cp")
            .args(["-R", &format!("{ROOT}/scripts")])
            .arg(checkout.path()),
        "",
    )
    .success();
    std::os::unix::fs::symlink(format!("{ROOT}/.tools"), checkout.join(".tools")).unwrap();
    finish(tool("git").arg("init").arg(checkout.path()), "").success();
    checkout
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let files = Scratch::new();
    let output = files.join("output");
    let used = files.join("used");
    let not_executable = files.write("used/file", "");
    let other_program = tool("git").get_program().to_str().unwrap().to_owned();
    for (flags, code, cause) in [
        (
            &["--image", "registry.example.com/fleetwatch:1.0"][..],
            2,
            "with no tag",
        ),
        (
            &["--image=registry.example.com/Team/fleetwatch"],
            2,
            "lower-case",
        ),
        (&["--image", "team/fleetwatch"], 2, "must be a registry"),
        (
            &["--repository", "git@git.example.com:team/fleetwatch.git"],
            2,
            "an https URL",
        ),
        (
            &[
                "--repository",
                "https://user:secret@git.example.com/fleetwatch",
            ],
            2,
            "no credentials",
        ),
        (&["--image"], 2, "--image needs a value"),
        (&["--push"], 2, "'--push'"),
        (&["--output", &used], 2, "used is not an empty directory"),
        (
            &["--binary", &not_executable],
            2,
            "file is not an executable",
        ),
        (
            &["--binary", &other_program],
            1,
            &format!("is not fleetwatch {VERSION}"),
        ),
        (&["--combine", &used], 1, "used holds no fleetwatch-"),
    ] {
        let refusal = release(
            ROOT,
            &[&["--allow-dirty", "--output", &output], flags].concat(),
        );
        assert!(
            refusal.code == Some(code) && refusal.stderr.contains(cause),
            "{flags:?}: {refusal:?}"
        );
        assert!(!Path::new(&output).exists());
    }

    let refusal = release(checkout().path(), &[]);
    assert!(
        refusal.code == Some(1) && refusal.stderr.contains("uncommitted changes"),
        "{refusal:?}"
    );
}

#[test]
fn a_tag_needs_its_version_and_its_section_of_the_changelog() {
    let checkout = checkout();
    checkout.write(
        "Cargo.toml",
        "[package]\nversion = \"1.2.0\"\n\n[dependencies.a]\nversion = \"3\"\n",
    );
    let notes = |tag: &str, changelog: &str| {
        checkout.write("CHANGELOG.md", changelog);
        finish(
            Command::new(checkout.join("scripts/packaging/notes")).arg(tag),
            "",
        )
    };
    let changelog = "# Changelog\n## 1.2.0 (2026-03-04)\n### New\nThis.\n## 1.1.0\nThat.\n";
    assert_eq!(notes("v1.2.0", changelog).success(), "### New\nThis.\n");
    for (tag, changelog, cause) in [
        ("v1.1.0", changelog, "Cargo.toml has version 1.2.0"),
        ("v1.2.0", "## 1.1.0\nThat.\n", "## 1.2.0"),
        (
            "v1.2.0",
            "## Unreleased\nMore.\n## 1.2.0\nThis.\n",
            "## Unreleased",
        ),
    ] {
        let refusal = notes(tag, changelog);
        assert!(
            refusal.code == Some(1) && refusal.stderr.contains(cause),
            "{refusal:?}"
        );
    }
}

#[test]
fn a_combined_release_has_every_architecture() {
    let parts = Scratch::new();
    let files = Scratch::new();
    let other = if ARCHITECTURE == "amd64" {
        "arm64"
    } else {
        "amd64"
    };
    for extension in ["tar.gz", "oci.tar", "cdx.json"] {
        let name = |architecture| format!("fleetwatch-{VERSION}-linux-{architecture}.{extension}");
        fs::copy(native(extension), parts.join(&name(ARCHITECTURE))).unwrap();
        parts.write(&name(other), "Combining does not look into a file.");
    }
    release(
        ROOT,
        &[
            "--allow-dirty",
            "--combine",
            &parts.join(""),
            "--output",
            &files.join(""),
        ],
    )
    .success();

    let verified = finish(
        tool("sha256sum")
            .args(["--check", "SHA256SUMS"])
            .current_dir(files.path()),
        "",
    )
    .success();
    assert_eq!(
        verified.lines().count(),
        fs::read_dir(&*RELEASE).unwrap().count() - 1 + 3,
        "{verified}"
    );
    let manifest = read_yaml(files.join("fleetwatch.yaml"));
    let platforms = items(&manifest["spec"]["platforms"]);
    let listed = platforms.map(|platform| {
        (
            text(&platform["selector"]["matchLabels"]["arch"]),
            text(&platform["sha256"]).to_owned(),
        )
    });
    let archive =
        |architecture| parts.join(&format!("fleetwatch-{VERSION}-linux-{architecture}.tar.gz"));
    assert_eq!(
        listed.into_iter().collect::<Vec<_>>(),
        ["amd64", "arm64"].map(|architecture| (architecture, sha256(archive(architecture))))
    );
}
