//! Finds and merges kubeconfig files as kubectl does.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Kubeconfig;
use crate::{input, k8s::Endpoint, limits};

/// The first file to define a name wins, and paths are relative to their own file.
pub fn read(paths: &[PathBuf]) -> Result<Kubeconfig> {
    let mut merged = Kubeconfig::default();
    for path in paths {
        merged.merge(read_one(path).with_context(|| format!("cannot read {}", path.display()))?);
    }
    ensure!(
        !merged.is_empty(),
        "there is no context in {}: it is empty, or is not a kubeconfig",
        names(paths)
    );
    ensure!(
        !merged.contexts.is_empty(),
        "there is no context in {}",
        names(paths)
    );
    Ok(merged)
}

fn read_one(path: &Path) -> Result<Kubeconfig> {
    let mut kubeconfig = Kubeconfig::parse(&input::read(path, limits::CONFIG_BYTES)?)?;
    anchor(&mut kubeconfig, &std::path::absolute(path)?);
    Ok(kubeconfig)
}

/// The files that kubectl would read.
pub fn usual_paths() -> Vec<PathBuf> {
    let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
    let usual = || {
        std::env::home_dir()
            .map(|home| home.join(".kube/config"))
            .into_iter()
            .collect()
    };
    let mut paths: Vec<_> =
        listed.map_or_else(usual, |list| std::env::split_paths(&list).collect());
    paths.retain(|path| path.is_file());
    paths
}

pub fn names(paths: &[PathBuf]) -> String {
    paths
        .iter()
        .map(|path| path.display().to_string())
        .collect::<Vec<_>>()
        .join(":")
}

pub fn current_endpoint(path: &Path) -> Result<Endpoint> {
    let kubeconfig = read(&[path.to_owned()])?;
    kubeconfig.endpoint(kubeconfig.current()?)
}

fn anchor(kubeconfig: &mut Kubeconfig, file: &Path) {
    let clusters = kubeconfig
        .clusters
        .iter_mut()
        .filter_map(|entry| entry.decoded.as_mut().ok());
    let mut paths: Vec<_> = clusters
        .filter_map(|cluster| cluster.certificate_authority.as_mut())
        .collect();
    for entry in &mut kubeconfig.users {
        entry.file = Some(file.to_owned());
        let Ok(user) = &mut entry.decoded else {
            continue;
        };
        // A bare command is looked for on PATH.
        let command = user
            .exec
            .as_mut()
            .and_then(|exec| exec.command.as_mut())
            .filter(|command| command.contains('/'));
        paths.extend(
            [
                user.client_certificate.as_mut(),
                user.client_key.as_mut(),
                user.token_file.as_mut(),
                command,
            ]
            .into_iter()
            .flatten(),
        );
    }
    for path in paths {
        *path = file
            .parent()
            .unwrap_or(file)
            .join(&path)
            .to_string_lossy()
            .into_owned();
    }
}
