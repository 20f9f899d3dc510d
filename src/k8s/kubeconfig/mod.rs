//! Kubeconfigs, by client-go's rules for loading and merging. No error quotes a credential.
//!
//! kube's parser refuses a whole file for one broken entry, and for a repeated key, both of which must cost no other spoke.

mod entry;
mod files;
#[cfg(test)]
mod tests;
mod warnings;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use entry::{Context, Entry};
pub use files::{current_endpoint, names, read, usual_paths};
use kube::config::{AuthInfo, Cluster};
use serde_json::Value;

use super::Endpoint;
use crate::input;

/// An entry that cannot be used is kept with the reason, so that it costs only the contexts that use it.
#[derive(Default)]
pub struct Kubeconfig {
    current_context: Option<String>,
    clusters: Vec<Entry<Cluster>>,
    users: Vec<Entry<AuthInfo>>,
    contexts: Vec<Entry<Context>>,
}

impl Kubeconfig {
    pub fn parse(text: &str) -> Result<Self> {
        let (documents, duplicate_key) = input::documents_with_duplicate_keys(text)?;
        ensure!(
            documents.first().is_none_or(Value::is_object),
            "it is not a kubeconfig"
        );
        let mut merged = Self::default();
        for (index, document) in documents.iter().enumerate() {
            let mut warnings: Vec<_> = warnings::of_document(document, index).collect();
            warnings.extend(duplicate_key.map(|line| {
                format!("the kubeconfig has a duplicate key at line {line}, and only its last value counts; remove one")
            }));
            merged
                .merge(Self::from_document(document, &warnings).context("it is not a kubeconfig")?);
        }
        Ok(merged)
    }

    fn from_document(document: &Value, warnings: &[String]) -> Result<Self> {
        let current_context = match &document["current-context"] {
            Value::Null => None,
            Value::String(name) => Some(name.clone()).filter(|name| !name.is_empty()),
            _ => bail!("current-context is not text; quote it"),
        };
        Ok(Self {
            current_context,
            clusters: entry::list(document, "cluster", warnings)?,
            users: entry::list(document, "user", warnings)?,
            contexts: entry::list(document, "context", warnings)?,
        })
    }

    /// The first to define a name wins, with its whole entry.
    fn merge(&mut self, later: Self) {
        self.current_context = self.current_context.take().or(later.current_context);
        entry::merge(&mut self.clusters, later.clusters);
        entry::merge(&mut self.users, later.users);
        entry::merge(&mut self.contexts, later.contexts);
    }

    pub fn is_empty(&self) -> bool {
        self.current_context.is_none()
            && self.clusters.is_empty()
            && self.users.is_empty()
            && self.contexts.is_empty()
    }

    /// The name of a context that has none is empty.
    pub fn contexts(&self) -> impl ExactSizeIterator<Item = &str> {
        self.contexts.iter().map(|context| context.name.as_str())
    }

    /// The current context, or the only one.
    pub fn current(&self) -> Result<&str> {
        match (&self.current_context, &self.contexts[..]) {
            (Some(name), all) => {
                ensure!(
                    entry::find(all, name).is_some(),
                    "its current-context {name:?} is not in `contexts`"
                );
                Ok(name)
            }
            (None, [only]) => Ok(&only.name),
            (None, _) => {
                bail!("it has no current-context; set one with `kubectl config use-context`")
            }
        }
    }

    pub fn endpoint(&self, context: &str) -> Result<Endpoint> {
        let endpoint = self.resolve(context)?;
        endpoint
            .validate()
            .map_err(|failure| anyhow!(failure.message))?;
        Ok(endpoint)
    }

    /// The cluster and the user that a context names.
    pub fn resolve(&self, context: &str) -> Result<Endpoint> {
        let context = entry::find(&self.contexts, context).context("it is not in `contexts`")?;
        let Context {
            cluster: cluster_name,
            user: user_name,
        } = context.value()?;
        let cluster =
            entry::find(&self.clusters, &cluster_name).with_context(|| {
                match cluster_name.as_str() {
                    "" => "it names no cluster".into(),
                    name => format!("its cluster {name:?} is not in `clusters`"),
                }
            })?;
        let user = entry::find(&self.users, &user_name);
        let mut endpoint = Endpoint {
            cluster: cluster.value()?,
            user: user.map(Entry::value).transpose()?.unwrap_or_default(),
            user_file: user.and_then(|user| user.file.clone()),
            warnings: Vec::new(),
        };
        // kubectl would ask for a password. Going on anonymously would show the mistake as a puzzling 403.
        ensure!(
            user_name.is_empty()
                || user.is_some_and(|user| user.has_body)
                || endpoint.is_plain_http(),
            "its user {user_name:?} is not in `users`, or has no `user`"
        );
        let of_entries = [&context.warnings, &cluster.warnings]
            .into_iter()
            .chain(user.map(|user| &user.warnings));
        endpoint.warnings = of_entries
            .flatten()
            .cloned()
            .chain(warnings::of_endpoint(&endpoint))
            .collect();
        endpoint.warnings.sort();
        endpoint.warnings.dedup();
        Ok(endpoint)
    }
}
