//! Which of a spoke's objects are watched.

use std::fmt;

use super::direct::kind_of;
use crate::{
    access,
    k8s::Collection,
    model::{Failure, Kind},
};

/// `--namespace` and `--selector`.
#[derive(Clone, Debug, Default)]
pub struct WatchScope {
    pub namespaces: Vec<String>,
    pub selector: Option<String>,
}

impl WatchScope {
    /// This scope, for a spoke whose credential reaches only the `allowed` namespaces. Empty means all.
    pub fn within(&self, allowed: &[String]) -> Result<Self, Failure> {
        let mut namespaces = if allowed.is_empty() {
            &self.namespaces
        } else {
            allowed
        }
        .to_vec();
        namespaces
            .retain(|namespace| self.namespaces.is_empty() || self.namespaces.contains(namespace));
        if namespaces.is_empty() && !allowed.is_empty() {
            return Err(Failure::config(
                "its `namespaces` and --namespace have none in common; widen either",
            ));
        }
        Ok(Self {
            namespaces,
            selector: self.selector.clone(),
        })
    }

    /// The selector is for clusters alone: pools follow their cluster, whatever their own labels.
    pub fn collections(&self) -> Vec<Collection> {
        let all = access::SPOKE
            .into_iter()
            .flat_map(|access| Collection::each(access, &self.namespaces));
        let labels = |collection: &Collection| {
            self.selector
                .clone()
                .filter(|_| kind_of(collection) == Kind::HostedCluster)
        };
        all.map(|collection| Collection {
            labels: labels(&collection),
            ..collection
        })
        .collect()
    }
}

/// Shards compare this text, so it must not change between releases.
impl fmt::Display for WatchScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for namespace in &self.namespaces {
            write!(f, "namespace={namespace};")?;
        }
        if let Some(selector) = &self.selector {
            write!(f, "selector={selector};")?;
        }
        Ok(())
    }
}
