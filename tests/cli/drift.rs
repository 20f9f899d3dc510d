//! The docs, rules, dashboards and chart name only what the binary has.

use std::{collections::BTreeSet, fs, path::Path};

use fleetwatch::sim::Simulator;
use walkdir::WalkDir;

use crate::support::{Daemon, finish, fleetwatch};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// The flags on a line that runs one of these are that program's own.
const OTHER_PROGRAMS: &[&str] = &[
    "buildah",
    "cargo",
    "clusteradm",
    "curl",
    "docker",
    "git",
    "helm",
    "just",
    "kubectl",
    "opm",
    "pg_dump",
    "pg_restore",
    "podman",
    "promtool",
    "scripts",
];

/// The path and text of each file that users read or install.
fn published() -> Vec<(String, String)> {
    let entries = [
        "README.md",
        "ARCHITECTURE.md",
        "CHANGELOG.md",
        "CONTRIBUTING.md",
        "SECURITY.md",
        "charts",
        "docs",
        "olm",
    ]
    .map(|name| Path::new(ROOT).join(name))
    .into_iter()
    .filter(|path| path.exists())
    .flat_map(WalkDir::new);
    let text = |path: &Path| Some((path.display().to_string(), fs::read_to_string(path).ok()?));
    entries
        .filter_map(|entry| text(entry.unwrap().path()))
        .collect()
}

fn words<'a>(text: &'a str, joiners: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !joiners.contains(c))
}

/// Exported and recorded names. One that ends in `_` is a prefix, as in `fleetwatch_spoke_*`.
fn metrics_in(text: &str) -> impl Iterator<Item = &str> {
    let is_ours = |word: &&str| {
        word.starts_with("fleetwatch_")
            || word.contains(":fleetwatch_")
            || word.starts_with("hostedClusterAPI_")
            || word.starts_with("process_")
    };
    words(text, "_:")
        .map(|word| word.trim_matches(':'))
        .filter(is_ours)
}

fn flags_in(text: &str) -> BTreeSet<String> {
    let joined = text.replace("\\\n", " ");
    let commands = joined.split(['\n', '`', '|', ';']);
    let ours =
        commands.filter(|part| !words(part, "-_").any(|word| OTHER_PROGRAMS.contains(&word)));
    let is_flag = |word: &&str| {
        word.strip_prefix("--")
            .is_some_and(|name| name.starts_with(char::is_alphabetic))
    };
    ours.flat_map(|part| words(part, "-"))
        .filter(is_flag)
        .map(str::to_owned)
        .collect()
}

/// The flags of a command and of all beneath it.
fn flags_of(command: &[&str]) -> BTreeSet<String> {
    let help = finish(fleetwatch(command).arg("--help"), "").success();
    let defining = help
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with('-'));
    let first_flag = |line| words(line, "-").find(|word| word.starts_with("--"));
    let mut flags: BTreeSet<_> = defining.filter_map(first_flag).map(str::to_owned).collect();
    let aliases = help
        .split("[alias")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once(']')?.0));
    flags.extend(aliases.flat_map(flags_in));
    let listing = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    for line in listing.take_while(|line| !line.is_empty()) {
        let name = line[2..].split(' ').next().unwrap();
        if !["", "help"].contains(&name) {
            flags.extend(flags_of(&[command, &[name]].concat()));
        }
    }
    flags
}

/// The name and type of each metric family of a daemon.
fn families() -> Vec<(String, String)> {
    let simulator = Simulator::start().unwrap();
    simulator.spoke("east");
    let scrape = Daemon::simulated(&simulator, &[])
        .get("/metrics")
        .ok()
        .text();
    let families = scrape
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    families
        .map(|(name, kind)| (name.into(), kind.into()))
        .collect()
}

fn exported() -> BTreeSet<String> {
    let series = |(name, kind): (String, String)| {
        let suffixes = if kind == "histogram" {
            &["", "_bucket", "_sum", "_count"][..]
        } else {
            &[""]
        };
        suffixes
            .iter()
            .map(|suffix| format!("{name}{suffix}"))
            .collect::<Vec<_>>()
    };
    families().into_iter().flat_map(series).collect()
}

/// The full names in the first column of the tables that are headed `series` or `ending`.
fn documented(page: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for block in page.split("\n\n") {
        let mut cells = block
            .lines()
            .filter_map(|row| row.strip_prefix('|')?.split('|').next())
            .map(str::trim);
        let heading = cells.next();
        for cell in cells {
            let kinds: &[&str] = match heading {
                Some("series") => &[""],
                Some("ending") if cell.ends_with("(clusters)") => &["hostedcluster_"],
                Some("ending") if cell.ends_with("(pools)") => &["nodepool_"],
                Some("ending") => &["hostedcluster_", "nodepool_"],
                _ => &[],
            };
            for name in cell.split('`').skip(1).step_by(2) {
                names.extend(kinds.iter().map(|kind| format!("fleetwatch_{kind}{name}")));
            }
        }
    }
    names
}

#[track_caller]
fn assert_none(files: &[(String, String)], unknown: impl Fn(&str) -> BTreeSet<String>) {
    let found = files.iter().map(|(path, text)| (path, unknown(text)));
    let found: Vec<_> = found.filter(|(_, names)| !names.is_empty()).collect();
    assert!(found.is_empty(), "these do not exist: {found:?}");
}

#[test]
fn every_metric_that_is_named_is_exported_or_recorded() {
    let files = published();
    let lines = files.iter().flat_map(|(_, text)| text.lines());
    let recorded = lines.filter_map(|line| line.trim().strip_prefix("- record: "));
    let known: Vec<_> = exported()
        .into_iter()
        .chain(recorded.map(str::to_owned))
        .collect();
    let exists = |name: &str| {
        known
            .iter()
            .any(|known| known == name || name.ends_with('_') && known.starts_with(name))
            || name.starts_with("process_") && !cfg!(target_os = "linux")
    };
    assert_none(&files, |text| {
        metrics_in(text)
            .filter(|name| !exists(name))
            .map(str::to_owned)
            .collect()
    });
}

#[test]
fn the_metrics_page_lists_exactly_the_exported_series() {
    let documented =
        documented(&fs::read_to_string(Path::new(ROOT).join("docs/metrics.md")).unwrap());
    let exported = families()
        .into_iter()
        .map(|(name, _)| name)
        .filter(|name| !name.starts_with("process_"))
        .collect();
    let unknown = &documented - &exported;
    let undocumented = &exported - &documented;
    assert!(
        unknown.is_empty(),
        "docs/metrics.md lists these, which are not exported: {unknown:?}"
    );
    assert!(
        undocumented.is_empty(),
        "docs/metrics.md lacks these: {undocumented:?}"
    );
}

#[test]
fn every_flag_that_is_named_exists() {
    let known = flags_of(&[]);
    assert_none(&published(), |text| &flags_in(text) - &known);
}

#[test]
fn every_link_in_the_docs_leads_somewhere() {
    let anchor = |heading: &str| {
        heading
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for (path, text) in published().iter().filter(|(path, _)| path.ends_with(".md")) {
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                path.into()
            } else {
                Path::new(path).with_file_name(file)
            };
            assert!(target.exists(), "{path} links to {link}");
            if !section.is_empty() {
                let page = fs::read_to_string(target).unwrap();
                let mut headings = page.lines().filter(|line| line.starts_with('#'));
                assert!(
                    headings.any(|line| anchor(line.trim_start_matches('#')) == section),
                    "{path} links to {link}"
                );
            }
        }
    }
}

#[test]
fn names_are_found_wherever_they_are_written() {
    let query = "rate(fleetwatch_a_total{b=\"c\"}[5m]) or spoke:fleetwatch_d:max";
    assert_eq!(
        metrics_in(query).collect::<Vec<_>>(),
        ["fleetwatch_a_total", "spoke:fleetwatch_d:max"]
    );
    let text = "`--a`, not `helm --b`\nfleetwatch run \\\n --c-d=1 | kubectl \\\n --e\n| --- |";
    assert_eq!(
        flags_in(text).into_iter().collect::<Vec<_>>(),
        ["--a", "--c-d"]
    );
}

#[test]
fn every_alert_is_documented_and_both_fires_and_stays_quiet_in_a_test() {
    let read = |path: &str| fs::read_to_string(Path::new(ROOT).join(path)).unwrap();
    let rules = read("charts/fleetwatch/rules/fleetwatch.yaml");
    let runbook = read("docs/runbook.md");
    let tests = fs::read_dir(Path::new(ROOT).join("tests/rules")).unwrap();
    let tests: String = tests
        .map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap())
        .collect();
    let alerts: Vec<_> = rules
        .split("- alert: ")
        .skip(1)
        .filter_map(|a| a.split_once('\n'))
        .collect();

    let sections: Vec<_> = runbook
        .lines()
        .filter_map(|line| line.strip_prefix("## "))
        .collect();
    assert_eq!(
        alerts.iter().map(|(name, _)| *name).collect::<Vec<_>>(),
        sections
    );
    for (name, rule) in alerts {
        let link = format!("runbook_url: docs/runbook.md#{}\n", name.to_lowercase());
        assert!(rule.contains(&link), "{name} does not link to its section");
        assert!(
            read("docs/alerts.md").contains(&format!("| {name} |")),
            "{name} is not listed"
        );
        assert!(
            tests.contains(&format!("{name}\n        exp_alerts:")),
            "{name} never fires"
        );
        assert!(
            tests.contains(&format!("alertname: {name}}}")),
            "{name} is never quiet"
        );
    }
}

/// A copy would drift from the chart's file, so each entry has to be a link.
#[test]
fn the_dashboards_folder_has_a_link_to_each_of_the_charts_dashboards_and_nothing_else() {
    let entries = |folder| {
        fs::read_dir(Path::new(ROOT).join(folder))
            .unwrap()
            .map(Result::unwrap)
    };
    let links =
        entries("dashboards").map(|entry| (entry.file_name(), fs::read_link(entry.path()).ok()));
    let expected = entries("charts/fleetwatch/dashboards").map(|entry| {
        (
            entry.file_name(),
            Some(Path::new("../charts/fleetwatch/dashboards").join(entry.file_name())),
        )
    });
    assert_eq!(
        links.into_iter().collect::<BTreeSet<_>>(),
        expected.into_iter().collect::<BTreeSet<_>>()
    );
}
