//! Reads a kubeconfig, more strictly than kube does and without ever quoting it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::config::{Kubeconfig, NamedContext};

use super::Endpoint;
use crate::{input, limits};

pub fn parse(text: &str) -> Result<Kubeconfig> {
    let documents = input::documents(text)?;
    ensure!(!documents.is_empty(), "it is empty");
    documents.into_iter().try_fold(Kubeconfig::default(), |merged, document| {
        ensure!(document.is_object(), "it is not a kubeconfig");
        let next = serde_path_to_error::deserialize(document)
            .map_err(|error| anyhow!("it is not a kubeconfig: {} is incomplete or of the wrong type", error.path()))?;
        merged.merge(next).map_err(|_| anyhow!("it holds documents of different kinds"))
    })
}

/// Reads and merges files as kubectl does: the first to name something wins, and paths are relative to their file.
pub fn read(paths: &[PathBuf]) -> Result<Kubeconfig> {
    let mut merged = Kubeconfig::default();
    for path in paths {
        let text = input::read(path, limits::CONFIG_BYTES).map_err(anyhow::Error::from);
        if paths.len() > 1 && text.as_ref().is_ok_and(|text| text.trim().is_empty()) {
            continue;
        }
        let mut next = text.and_then(|text| parse(&text)).with_context(|| format!("cannot read {}", path.display()))?;
        anchor(&mut next, std::path::absolute(path)?.parent().unwrap_or(Path::new("/")));
        merged = merged.merge(next).map_err(|_| anyhow!("{} is not a kubeconfig", path.display()))?;
    }
    ensure!(!merged.contexts.is_empty(), "there is no context in {}", names(paths));
    ensure!(
        merged.contexts.iter().all(|context| !context.name.is_empty()),
        "a context in {} has no name",
        names(paths)
    );
    Ok(merged)
}

/// The files that kubectl would read.
pub fn usual_paths() -> Vec<PathBuf> {
    let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
    let usual = || std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect();
    let mut paths: Vec<_> = listed.map_or_else(usual, |list| std::env::split_paths(&list).collect());
    paths.retain(|path| path.is_file());
    paths
}

pub fn names(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(":")
}

fn anchor(kubeconfig: &mut Kubeconfig, directory: &Path) {
    let clusters = kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut());
    let mut paths: Vec<_> = clusters.filter_map(|cluster| cluster.certificate_authority.as_mut()).collect();
    for user in kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        // A bare command is looked for on PATH.
        let command = user.exec.as_mut().and_then(|exec| exec.command.as_mut()).filter(|command| command.contains('/'));
        paths.extend(
            [user.client_certificate.as_mut(), user.client_key.as_mut(), user.token_file.as_mut(), command]
                .into_iter()
                .flatten(),
        );
    }
    for path in paths.into_iter().filter(|path| !path.is_empty()) {
        *path = directory.join(&path).to_string_lossy().into_owned();
    }
}

pub fn endpoint(kubeconfig: &Kubeconfig, context: &NamedContext) -> Result<Endpoint> {
    let endpoint = resolve(kubeconfig, context)?;
    endpoint.validate().map_err(|failure| anyhow!(failure.message))?;
    Ok(endpoint)
}

/// The cluster and the user that a context names.
pub fn resolve(kubeconfig: &Kubeconfig, context: &NamedContext) -> Result<Endpoint> {
    let context = context.context.as_ref().context("it names no cluster")?;
    let cluster =
        kubeconfig.clusters.iter().find(|named| named.name == context.cluster).and_then(|named| named.cluster.clone());
    let cluster = cluster.with_context(|| format!("its cluster {:?} is not in `clusters`", context.cluster))?;
    let user = match context.user.as_deref().filter(|user| !user.is_empty()) {
        // kube would go on anonymously, and the mistake would show as a puzzling 403.
        Some(user) => (kubeconfig.auth_infos.iter().find(|named| named.name == user))
            .and_then(|named| named.auth_info.clone())
            .with_context(|| format!("its user {user:?} is not in `users`"))?,
        None => Default::default(),
    };
    Ok(Endpoint { cluster, user })
}

/// The current context, or the only one.
pub fn current(kubeconfig: &Kubeconfig) -> Result<&NamedContext> {
    match (kubeconfig.current_context.as_deref().filter(|name| !name.is_empty()), &kubeconfig.contexts[..]) {
        (Some(name), all) => all
            .iter()
            .find(|context| context.name == name)
            .with_context(|| format!("its current-context {name:?} is not in `contexts`")),
        (None, [only]) => Ok(only),
        (None, _) => bail!("it has no current-context; set one with `kubectl config use-context`"),
    }
}

pub fn current_endpoint(path: &Path) -> Result<Endpoint> {
    let kubeconfig = read(&[path.to_owned()])?;
    endpoint(&kubeconfig, current(&kubeconfig)?)
}
