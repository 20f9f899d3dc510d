//! What all sources have found, as one list of spokes.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    sync::Arc,
};

use tokio::sync::watch;

use crate::{
    index::SourceStatus,
    k8s::{CredentialSource, Endpoint},
    model::{Failure, InternedString, Labels, Source, SpokeName, SpokeState, Time},
};

/// A spoke as its source defines it.
#[derive(Clone, Debug, PartialEq)]
pub struct SpokeSpec {
    pub name: SpokeName,
    pub source: Source,
    /// The file or object that defines it, as messages name it.
    pub origin: InternedString,
    /// When that object was made.
    pub created: Option<Time>,
    /// That object's labels.
    pub labels: Labels,
    /// `None` if it was never defined well.
    pub route: Option<Route>,
    /// What is wrong with its definition. If it has a route too, that is its last good route.
    pub error: Option<Failure>,
    /// Why its objects are stale even if they can be read, as when its ManagedCluster is unavailable.
    pub stale_reason: Option<Failure>,
}

impl SpokeSpec {
    /// Why the spoke is lost whatever its watches say.
    pub fn lost_reason(&self) -> Option<Failure> {
        if self.route.is_some() {
            self.stale_reason.clone()
        } else {
            self.error.clone().map(Failure::fatal)
        }
    }
}

/// How a spoke's objects are read.
#[derive(Clone, Debug)]
pub enum Route {
    /// From its own API server, in these namespaces if any are named.
    Direct {
        endpoint: Arc<Endpoint>,
        namespaces: Vec<String>,
    },
    /// From the ManifestWorks in its namespace on the hub.
    Feedback { hub: CredentialSource },
}

impl PartialEq for Route {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Direct {
                    endpoint: a,
                    namespaces: in_a,
                },
                Self::Direct {
                    endpoint: b,
                    namespaces: in_b,
                },
            ) => (Arc::ptr_eq(a, b) || a == b) && in_a == in_b,
            (Self::Feedback { hub: a }, Self::Feedback { hub: b }) => a.is_same_source(b),
            _ => false,
        }
    }
}

/// An object on the hub that stands for a cluster, and makes no spoke.
#[derive(Clone, Debug, PartialEq)]
pub struct SkippedObject {
    /// Its kind, namespace and name.
    pub object: InternedString,
    pub reason: String,
}

/// What one source last reported.
#[derive(Clone, Debug, PartialEq)]
struct SourceReport {
    status: SourceStatus,
    spokes: Vec<SpokeSpec>,
    skipped: Vec<SkippedObject>,
}

#[derive(Clone, Debug, Default)]
pub struct DiscoveredSpokes {
    sources: BTreeMap<Source, SourceReport>,
    pub spokes: Arc<BTreeMap<SpokeName, SpokeSpec>>,
    /// One message for each name that two definitions claim.
    pub clashes: Vec<String>,
}

impl DiscoveredSpokes {
    pub fn sources(&self) -> Vec<SourceStatus> {
        self.sources
            .values()
            .map(|report| report.status.clone())
            .collect()
    }

    pub fn skipped(&self) -> Vec<SkippedObject> {
        self.sources
            .values()
            .flat_map(|report| report.skipped.clone())
            .collect()
    }

    /// Whether every source has succeeded or failed once.
    pub fn are_settled(&self) -> bool {
        self.sources
            .values()
            .all(|report| report.status.state != SpokeState::Connecting)
    }

    /// Of two spokes with one name the older keeps it, and the other shows as lost: it is going unwatched.
    fn merge(&mut self) {
        let mut all: Vec<_> = self
            .sources
            .values()
            .flat_map(|report| &report.spokes)
            .collect();
        let is_new = |spec: &SpokeSpec| {
            self.spokes
                .get(&spec.name)
                .is_none_or(|known| known.origin != spec.origin)
        };
        all.sort_by_key(|spec| (spec.created, spec.created.is_none() && is_new(spec)));
        let mut spokes = BTreeMap::new();
        self.clashes.clear();
        for spec in all {
            match spokes.entry(spec.name.clone()) {
                Entry::Vacant(free) => {
                    free.insert(spec.clone());
                }
                Entry::Occupied(mut taken) => {
                    let name = &spec.name;
                    let first = &taken.get().origin;
                    let second = &spec.origin;
                    let clash = format!(
                        "two spokes are named {name:?}: {first} and {second}; rename one, or leave it out"
                    );
                    let name = SpokeName::from(format!("{name} ({second})"));
                    let error = Failure::config(&clash);
                    taken.get_mut().error.get_or_insert(error.clone());
                    spokes.insert(
                        name.clone(),
                        SpokeSpec {
                            name,
                            route: None,
                            error: Some(error),
                            ..spec.clone()
                        },
                    );
                    self.clashes.push(clash);
                }
            }
        }
        self.spokes = Arc::new(spokes);
    }
}

#[derive(Clone)]
pub struct Registry(watch::Sender<DiscoveredSpokes>);

impl Registry {
    pub fn new(
        sources: impl IntoIterator<Item = Source>,
    ) -> (Self, watch::Receiver<DiscoveredSpokes>) {
        let pending = |source| SourceReport {
            status: SourceStatus {
                source,
                state: SpokeState::Connecting,
                listed: false,
                error: None,
            },
            spokes: Vec::new(),
            skipped: Vec::new(),
        };
        let sources = sources
            .into_iter()
            .map(|source| (source, pending(source)))
            .collect();
        let (sender, receiver) = watch::channel(DiscoveredSpokes {
            sources,
            ..DiscoveredSpokes::default()
        });
        (Self(sender), receiver)
    }

    /// Replaces all that `source` has found. `error` is for the source as a whole.
    pub fn publish(&self, source: Source, spokes: Vec<SpokeSpec>, error: Option<Failure>) {
        let state = if error.is_some() {
            SpokeState::Lost
        } else {
            SpokeState::Live
        };
        self.report(
            SourceStatus {
                source,
                state,
                listed: true,
                error,
            },
            spokes,
            Vec::new(),
        );
    }

    /// The same for a source that can be lost, before or after it has listed anything.
    pub fn report(
        &self,
        status: SourceStatus,
        spokes: Vec<SpokeSpec>,
        skipped: Vec<SkippedObject>,
    ) {
        let source = status.source;
        let report = SourceReport {
            status,
            spokes,
            skipped,
        };
        self.0.send_if_modified(|discovered| {
            let before = discovered.sources.get(&source);
            let changed = before != Some(&report);
            if changed {
                if let Some(before) = before {
                    log_status(before.status.error.as_ref(), report.status.error.as_ref());
                    log_objects(before, &report);
                }
                discovered.sources.insert(source, report);
                discovered.merge();
            }
            changed
        });
    }

    /// Ends when nobody reads the spokes any longer.
    pub async fn closed(&self) {
        self.0.closed().await;
    }
}

/// Logs once for each stage that a source fails at, even if the message varies between attempts.
fn log_status(before: Option<&Failure>, error: Option<&Failure>) {
    match error {
        _ if before.map(|before| before.stage) == error.map(|error| error.stage) => {}
        Some(error) => {
            tracing::warn!(stage = %error.stage, error = error.message, "a source of spokes is failing");
        }
        None => tracing::info!("a source of spokes works again"),
    }
}

/// Logs each object once when it is first skipped, and when it stops defining a spoke by leaving the hub's list.
fn log_objects(before: &SourceReport, after: &SourceReport) {
    if after.status.source == Source::Kubeconfig {
        return;
    }
    let logged: BTreeSet<_> = before
        .skipped
        .iter()
        .map(|skipped| (&skipped.object, &skipped.reason))
        .collect();
    for SkippedObject { object, reason } in &after.skipped {
        if !logged.contains(&(object, reason)) {
            tracing::info!(
                object = object.as_str(),
                reason,
                "skipped an object on the hub"
            );
        }
    }
    let origins = after.spokes.iter().map(|spec| &spec.origin);
    let listed: BTreeSet<_> = origins
        .chain(after.skipped.iter().map(|skipped| &skipped.object))
        .collect();
    for spec in before
        .spokes
        .iter()
        .filter(|spec| !listed.contains(&spec.origin))
    {
        let spoke = spec.name.as_str();
        let object = spec.origin.as_str();
        tracing::info!(
            spoke,
            object,
            "an object on the hub was deleted, or no longer matches the selector"
        );
    }
}
