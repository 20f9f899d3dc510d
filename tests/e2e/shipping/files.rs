//! The checksums, the binary's archive, the krew manifest, the OLM bundle and the SBOM.

use std::{collections::BTreeSet, fs, process::Command};

use regex::bytes::Regex;
use serde_json::{Value, json};

use super::{
    ARCHITECTURE, ARCHIVE, IMAGE, RELEASE, REPOSITORY, ROOT, VERSION, artifact, items, native,
    read_yaml, sha256, text, unpack,
};
use crate::support::{finish, tool};

#[test]
fn every_file_is_documented_and_has_a_checksum_that_verifies() {
    let verified = finish(
        tool("sha256sum")
            .args(["--check", "SHA256SUMS"])
            .current_dir(&*RELEASE),
        "",
    )
    .success();
    let verified = verified
        .lines()
        .map(|line| line.strip_suffix(": OK").unwrap())
        .chain(["SHA256SUMS"]);
    let files = fs::read_dir(&*RELEASE)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let files: BTreeSet<_> = files.collect();
    assert_eq!(verified.map(str::to_owned).collect::<BTreeSet<_>>(), files);

    let page = fs::read_to_string(format!("{ROOT}/docs/releasing.md")).unwrap();
    let (_, table) = page.split_once("\n| file |").unwrap();
    let rows = table
        .lines()
        .skip(2)
        .map_while(|row| row.strip_prefix("| `")?.split_once('`'));
    let documented = rows.map(|(name, _)| {
        name.replace("VERSION", VERSION)
            .replace("ARCH", ARCHITECTURE)
    });
    assert_eq!(documented.into_iter().collect::<BTreeSet<_>>(), files);
}

#[test]
fn the_archive_holds_the_binary_with_its_licences_and_completions() {
    let run =
        |args: &[&str]| finish(Command::new(ARCHIVE.join("fleetwatch")).args(args), "").success();
    let read = |name: &str| fs::read_to_string(ARCHIVE.join(name)).unwrap();
    assert_eq!(run(&["--version"]), format!("fleetwatch {VERSION}\n"));
    assert_eq!(
        read("LICENSE"),
        fs::read_to_string(format!("{ROOT}/LICENSE")).unwrap()
    );
    let others = read("THIRD-PARTY-LICENSES");
    assert!(others.contains("======== tokio 1.") && others.contains("Tokio Contributors"));

    for (shell, file) in [("zsh", "_fleetwatch"), ("fish", "fleetwatch.fish")] {
        assert_eq!(
            read(&format!("completions/{file}")),
            run(&["completions", shell])
        );
    }
    let press_tab = "source completions/fleetwatch.bash; COMP_WORDS=(fleetwatch inc) COMP_CWORD=1
        _fleetwatch fleetwatch inc fleetwatch; echo ${COMPREPLY[@]}";
    assert_eq!(
        finish(
            tool("bash").args(["-c", press_tab]).current_dir(&*ARCHIVE),
            ""
        )
        .success(),
        "incidents\n"
    );
}

/// The rules are those of krew's `validate-krew-manifest` and of its installer.
#[test]
fn the_krew_manifest_keeps_krews_rules_and_matches_the_archive() {
    let manifest = read_yaml(RELEASE.join("fleetwatch.yaml"));
    assert_eq!(
        manifest["apiVersion"],
        "krew.googlecontainertools.github.com/v1alpha2"
    );
    assert_eq!(
        [&manifest["kind"], &manifest["metadata"]["name"]],
        ["Plugin", "fleetwatch"]
    );
    let spec = &manifest["spec"];
    assert_eq!(spec["version"], format!("v{VERSION}"));
    assert_eq!(text(&spec["shortDescription"]).lines().count(), 1);

    let [platform] = items(&spec["platforms"]).collect::<Vec<_>>()[..] else {
        panic!("{spec}")
    };
    assert_eq!(
        platform["selector"],
        json!({"matchLabels": {"os": "linux", "arch": ARCHITECTURE}})
    );
    let name = format!("fleetwatch-{VERSION}-linux-{ARCHITECTURE}.tar.gz");
    assert_eq!(
        platform["uri"],
        format!("{}/releases/download/v{VERSION}/{name}", *REPOSITORY)
    );
    assert_eq!(platform["sha256"], sha256(RELEASE.join(&name)));

    let listing = finish(tool("tar").args(["-tvf", &native("tar.gz")]), "").success();
    assert!(
        listing.lines().all(|entry| entry.starts_with(['-', 'd'])),
        "krew refuses links:\n{listing}"
    );
    let installed: Vec<_> = items(&platform["files"])
        .map(|file| {
            assert!(
                ARCHIVE.join(text(&file["from"])).is_file() && file["to"] == ".",
                "{file}"
            );
            text(&file["from"])
        })
        .collect();
    assert!(
        installed.contains(&text(&platform["bin"])) && installed.contains(&"LICENSE"),
        "{installed:?}"
    );
}

/// `chart::olm` tests what a bundle does.
#[test]
fn the_olm_bundle_runs_the_released_image() {
    let files = unpack(&artifact("-olm-bundle.tar.gz"));
    let bundle = format!("fleetwatch-{VERSION}-olm-bundle");
    let csv = read_yaml(files.join(&format!(
        "{bundle}/manifests/fleetwatch.v{VERSION}.clusterserviceversion.yaml"
    )));
    let deployments = items(&csv["spec"]["install"]["spec"]["deployments"]);
    let images = deployments.map(|deployment| {
        text(&deployment["spec"]["template"]["spec"]["containers"][0]["image"]).to_owned()
    });
    assert_eq!(
        images.into_iter().collect::<BTreeSet<_>>(),
        [format!("{}:{VERSION}", *IMAGE)].into()
    );
    assert!(files.path().join(bundle).join("Containerfile").is_file());
}

/// What CycloneDX's own strict validator has against a document, or `null`.
fn objections(sbom: &Value) -> String {
    let script = "const {JsonStrictValidator} = require('@cyclonedx/cyclonedx-library').Validation;
        const text = fs.readFileSync(0, 'utf8');
        new JsonStrictValidator(JSON.parse(text).specVersion).validate(text).then(it => console.log(JSON.stringify(it)))";
    let mut node = tool("node");
    node.args(["-e", script])
        .env("NODE_PATH", format!("{ROOT}/.tools/npm/node_modules"));
    let outcome = finish(&mut node, sbom.to_string());
    assert_eq!(
        outcome.code,
        Some(0),
        "scripts/tools installs the validator: {outcome:?}"
    );
    outcome.stdout.trim().to_owned()
}

#[test]
fn the_sbom_is_valid_and_lists_the_crates_that_are_linked() {
    let sbom: Value = serde_json::from_slice(&fs::read(native("cdx.json")).unwrap()).unwrap();
    assert_eq!(objections(&sbom), "null");
    assert!(objections(&json!({"specVersion": sbom["specVersion"]})).contains("bomFormat"));

    let subject = &sbom["metadata"]["component"];
    assert_eq!(
        subject["hashes"][0]["content"],
        sha256(ARCHIVE.join("fleetwatch"))
    );
    let components: Vec<_> = items(&sbom["components"]).collect();
    let references: BTreeSet<_> = components
        .iter()
        .chain([&subject])
        .map(|component| text(&component["bom-ref"]))
        .collect();
    let needed: BTreeSet<_> = items(&sbom["dependencies"])
        .flat_map(|dependency| items(&dependency["dependsOn"]))
        .map(text)
        .collect();
    assert!(needed.is_subset(&references), "{:?}", &needed - &references);
    let crates: Vec<_> = components
        .iter()
        .filter(|component| text(&component["purl"]).starts_with("pkg:cargo/"))
        .collect();
    for component in &crates {
        assert!(
            needed.contains(text(&component["bom-ref"])),
            "nothing depends on {component}"
        );
        assert!(
            component["licenses"][0]["expression"].is_string()
                && component["hashes"][0]["content"].is_string(),
            "{component}"
        );
    }

    // A crate that can panic leaves the paths of its files in the binary.
    let binary = fs::read(ARCHIVE.join("fleetwatch")).unwrap();
    let path = Regex::new(r"(?-u)/registry/src/[\w.-]+/([\w.+-]+)/src/").unwrap();
    let linked = path
        .captures_iter(&binary)
        .map(|found| String::from_utf8_lossy(&found[1]).into_owned());
    let linked: BTreeSet<_> = linked.collect();
    let listed: BTreeSet<_> = crates
        .iter()
        .map(|component| {
            format!(
                "{}-{}",
                text(&component["name"]),
                text(&component["version"])
            )
        })
        .collect();
    assert!(linked.len() > 50, "{linked:?}");
    assert!(
        linked.is_subset(&listed),
        "the SBOM lacks {:?}",
        &linked - &listed
    );

    let has = |name: &str| components.iter().any(|component| component["name"] == name);
    assert!(
        ["libc6", "libgcc-s1", "ca-certificates"]
            .into_iter()
            .all(has)
    );
    for unlinked in ["proptest", "rcgen", "cc", "serde_derive", "windows-sys"] {
        assert!(!has(unlinked), "{unlinked}");
    }
}
