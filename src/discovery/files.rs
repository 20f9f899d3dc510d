//! Spokes from kubeconfig files and directories, followed as they change.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use globset::{Glob, GlobSet};

use super::{
    SpokeSpec,
    kubeconfig_source::{KubeconfigSource, Naming, define, redefine, spec},
};
use crate::{
    k8s::{Endpoint, kubeconfig},
    model::Failure,
    usage::Invocation,
};

/// One `--spoke-kubeconfig`.
#[derive(Clone, Debug)]
pub struct Location {
    name: Option<String>,
    path: PathBuf,
}

impl FromStr for Location {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=').filter(|_| !Path::new(text).exists()) {
            Some(("", _) | (_, "")) => Err("write PATH or NAME=PATH"),
            Some((name, path)) => Ok(Self {
                name: Some(name.into()),
                path: path.into(),
            }),
            None => Ok(Self {
                name: None,
                path: text.into(),
            }),
        }
    }
}

/// What a source defined when it was last read.
#[derive(Default)]
struct LoadedKubeconfig {
    fingerprint: Option<Vec<[i64; 4]>>,
    spokes: Vec<SpokeSpec>,
    /// It was not there at the last scan. One more is allowed, as editors replace a file in two steps.
    was_missing: bool,
}

#[derive(Default)]
pub struct Files {
    sources: Vec<KubeconfigSource>,
    directories: Vec<PathBuf>,
    contexts: Option<GlobSet>,
    in_cluster: Option<SpokeSpec>,
    loaded: BTreeMap<KubeconfigSource, LoadedKubeconfig>,
}

impl Files {
    /// With no location: kubectl's current context, or else the pod's own cluster.
    pub fn new(locations: &[Location], contexts: &[Glob]) -> Result<Self> {
        let contexts = (!contexts.is_empty())
            .then(|| GlobSet::new(contexts))
            .transpose()?;
        let mut files = Self {
            contexts,
            ..Self::default()
        };
        for Location { name, path } in locations {
            let metadata = fs::metadata(path);
            let metadata = metadata.with_context(|| {
                format!(
                    "--spoke-kubeconfig must be a file or a directory: {}",
                    path.display()
                )
            })?;
            if metadata.is_dir() {
                ensure!(
                    name.is_none(),
                    "{} is a directory, so its files name the spokes; leave out NAME=",
                    path.display()
                );
                files.directories.push(path.clone());
            } else {
                ensure!(
                    metadata.is_file(),
                    "{} is not a regular file, so it cannot be followed; save it to one",
                    path.display()
                );
                files.sources.push(KubeconfigSource {
                    paths: vec![path.clone()],
                    naming: name.clone().map_or(Naming::ByContext, Naming::Given),
                });
            }
        }
        if locations.is_empty() {
            files.use_default()?;
        }
        Ok(files)
    }

    fn use_default(&mut self) -> Result<()> {
        let paths = kubeconfig::usual_paths();
        if paths.is_empty() {
            let Some(endpoint) = Endpoint::in_cluster() else {
                bail!(
                    "no kubeconfig was found, and this is not a pod; pass --spoke-kubeconfig, or try `{} demo`",
                    Invocation::current().typed()
                );
            };
            self.in_cluster = Some(spec("local", "the pod's own cluster", Ok(endpoint)));
            return Ok(());
        }
        if self.contexts.is_none() {
            // Fixed now, so that `kubectl config use-context` does not move a running daemon.
            let merged = kubeconfig::read(&paths)?;
            let current = merged
                .current()
                .with_context(|| kubeconfig::names(&paths))?;
            self.contexts = Some(GlobSet::new([Glob::new(&globset::escape(current))?])?);
        }
        self.sources.push(KubeconfigSource {
            paths,
            naming: Naming::ByContext,
        });
        Ok(())
    }

    /// Fails if a file that was named outright cannot be read, or if `--context` leaves nothing.
    pub fn validate(&self) -> Result<()> {
        let mut found = 0;
        for source in &self.sources {
            found += define(source, self.contexts.as_ref())?.len();
        }
        ensure!(
            found > 0 || self.sources.is_empty() || !self.directories.is_empty(),
            "no context matches --context; change or drop it"
        );
        Ok(())
    }

    /// Every spoke that is defined now, and what is wrong with a location itself.
    pub fn scan(&mut self) -> (Vec<SpokeSpec>, Option<Failure>) {
        let mut failure = None;
        let mut note = |path: &Path, error| {
            failure = Some(Failure::config(format!(
                "cannot read {}: {error}",
                path.display()
            )));
        };
        let mut sources = self.sources.clone();
        sources.retain(|source| match &source.paths[..] {
            [path]
                if fs::symlink_metadata(path)
                    .is_err_and(|error| error.kind() == io::ErrorKind::NotFound) =>
            {
                note(path, io::ErrorKind::NotFound.into());
                false
            }
            _ => true,
        });
        for directory in &self.directories {
            match files_in(directory) {
                Ok(paths) => sources.extend(paths.into_iter().map(|path| KubeconfigSource {
                    paths: vec![path],
                    naming: Naming::ByFile,
                })),
                // That says nothing of its spokes, so they keep running.
                Err(error) => {
                    sources.extend(
                        self.loaded
                            .keys()
                            .filter(|source| {
                                source
                                    .paths
                                    .iter()
                                    .all(|path| path.parent() == Some(directory))
                            })
                            .cloned(),
                    );
                    note(directory, error);
                }
            }
        }
        sources.sort();
        self.loaded.retain(|source, loaded| {
            let missing = sources.binary_search(source).is_err();
            !(std::mem::replace(&mut loaded.was_missing, missing) && missing)
        });
        for source in sources {
            let fingerprint = fingerprint(&source.paths);
            let loaded = self.loaded.entry(source.clone()).or_default();
            if fingerprint.is_none() || fingerprint != loaded.fingerprint {
                loaded.spokes = redefine(
                    &source,
                    define(&source, self.contexts.as_ref()),
                    &loaded.spokes,
                );
                loaded.fingerprint = fingerprint;
            }
        }
        let defined = self.loaded.values().flat_map(|loaded| &loaded.spokes);
        (
            self.in_cluster.iter().chain(defined).cloned().collect(),
            failure,
        )
    }
}

fn files_in(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        // A dangling link stays in, to be reported. A pipe would block the reader.
        let readable = fs::metadata(entry.path())
            .ok()
            .is_none_or(|metadata| metadata.is_file());
        if readable && !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}

/// Changes whenever the files do. `None` while a write is so recent that another could share its timestamp.
fn fingerprint(paths: &[PathBuf]) -> Option<Vec<[i64; 4]>> {
    let of = |path| {
        let file = fs::metadata(path).ok()?;
        let fresh = file
            .modified()
            .ok()?
            .elapsed()
            .is_ok_and(|age| age < Duration::from_secs(2));
        (!fresh).then(|| {
            [
                file.ino().cast_signed(),
                file.size().cast_signed(),
                file.ctime(),
                file.ctime_nsec(),
            ]
        })
    };
    paths.iter().map(of).collect()
}
