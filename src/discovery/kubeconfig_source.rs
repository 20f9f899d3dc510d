//! The spokes that one kubeconfig defines, and what they are called.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use globset::GlobSet;

use super::{Route, SpokeSpec};
use crate::{
    k8s::{Endpoint, kubeconfig},
    model::{Failure, Source},
};

/// One kubeconfig. It has several paths only when it comes from a KUBECONFIG list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KubeconfigSource {
    pub paths: Vec<PathBuf>,
    pub naming: Naming,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    ByContext,
    /// `NAME=`, which holds if one context is picked.
    Given(String),
    /// A file in a directory, which names its spoke if it has one context.
    ByFile,
}

pub fn define(source: &KubeconfigSource, contexts: Option<&GlobSet>) -> Result<Vec<SpokeSpec>> {
    let kubeconfig = kubeconfig::read(&source.paths)?;
    let picked: Vec<_> = kubeconfig
        .contexts()
        .filter(|name| contexts.is_none_or(|globs| globs.is_match(name)))
        .collect();
    let name = match &source.naming {
        Naming::Given(name) if picked.len() == 1 => Some(name.clone()),
        Naming::ByFile if kubeconfig.contexts().len() == 1 => Some(file_name(source)),
        _ => None,
    };
    let specs = picked.into_iter().map(|context| {
        let origin = format!(
            "context {context:?} in {}",
            kubeconfig::names(&source.paths)
        );
        let own_name = || {
            if context.is_empty() {
                file_name(source)
            } else {
                context.into()
            }
        };
        spec(
            &name.clone().unwrap_or_else(own_name),
            &origin,
            kubeconfig.endpoint(context).context(origin.clone()),
        )
    });
    Ok(specs.collect())
}

fn file_name(source: &KubeconfigSource) -> String {
    let name = source
        .paths
        .first()
        .and_then(|path| path.file_name())
        .unwrap_or_default()
        .to_string_lossy();
    let endings = [".yaml", ".yml", ".json", ".conf", ".kubeconfig"];
    endings
        .iter()
        .find_map(|ending| name.strip_suffix(ending))
        .unwrap_or(&name)
        .to_owned()
}

pub fn spec(name: &str, origin: &str, endpoint: Result<Endpoint>) -> SpokeSpec {
    let error = endpoint
        .as_ref()
        .err()
        .map(|error| Failure::config(format!("{error:#}")));
    let route = endpoint.ok().map(|endpoint| Route::Direct {
        endpoint: Arc::new(endpoint),
        namespaces: Vec::new(),
    });
    SpokeSpec {
        name: name.into(),
        source: Source::Kubeconfig,
        origin: origin.into(),
        created: None,
        labels: Default::default(),
        route,
        error,
        stale_reason: None,
    }
}

/// A file that has turned bad may be half-written, so what it defined before keeps running.
pub fn redefine(
    source: &KubeconfigSource,
    defined: Result<Vec<SpokeSpec>>,
    before: &[SpokeSpec],
) -> Vec<SpokeSpec> {
    let working: BTreeMap<_, _> = before
        .iter()
        .filter(|spec| spec.route.is_some())
        .map(|spec| (&spec.name, spec))
        .collect();
    let (mut spokes, error) = match defined {
        Ok(spokes) => {
            let known = |spec: &SpokeSpec| {
                working.contains_key(&spec.name) || spokes.iter().all(|spec| spec.route.is_none())
            };
            let error = spokes
                .iter()
                .filter(|spec| spec.error.is_some() && known(spec))
                .find_map(|spec| spec.error.clone());
            (spokes, error)
        }
        Err(error) if working.is_empty() => {
            let name = if let Naming::Given(name) = &source.naming {
                name.clone()
            } else {
                file_name(source)
            };
            return vec![spec(&name, &kubeconfig::names(&source.paths), Err(error))];
        }
        Err(error) => (Vec::new(), Some(Failure::config(format!("{error:#}")))),
    };
    let Some(error) = error else { return spokes };
    for (name, old) in working {
        match spokes.iter_mut().find(|spec| spec.name == *name) {
            Some(spec) => spec.route = spec.route.take().or_else(|| old.route.clone()),
            None => spokes.push(SpokeSpec {
                error: Some(error.clone()),
                ..old.clone()
            }),
        }
    }
    spokes
}
