//! The series of each HostedCluster and NodePool.

use super::{
    Family, Writer,
    writer::{Labels, Millis, Number},
};
use crate::{
    index::{Entry, ViewContext},
    model::{Attribute, Condition, Kind, Pool},
};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum ConditionMetrics {
    All,
    /// Those that show a fault, a change or advice, those of unknown type, and a few main ones such as Available
    Abnormal,
    None,
}

/// Exported under `abnormal` whatever their status, as existing alerts and SLOs read them.
const ALWAYS_EXPORTED: [&str; 6] = [
    "Available",
    "Ready",
    "Progressing",
    "Degraded",
    "KubeAPIServerAvailable",
    "ValidAzureKMSConfig",
];

pub struct Context<'a> {
    pub view: ViewContext<'a>,
    pub conditions: ConditionMetrics,
}

/// One object, about to be written to one family.
pub struct ObjectWriter<'a> {
    out: &'a mut Writer,
    entry: &'a Entry,
    context: &'a Context<'a>,
    has_labels: bool,
}

type WriteObject = fn(&mut ObjectWriter);

const BOTH: &[Kind] = &Kind::ALL;
const CLUSTERS: &[Kind] = &[Kind::HostedCluster];
const POOLS: &[Kind] = &[Kind::NodePool];

const TABLE: [(&[Kind], &str, &str, WriteObject); 16] = [
    (
        BOTH,
        "info",
        "Its identity, platform and versions. Kept while its spoke is lost.",
        info,
    ),
    (BOTH, "health", "1 for its current health.", |writer| {
        writer.sample(
            &[("health", writer.context.view.health(writer.entry).as_str())],
            1,
        );
    }),
    (
        BOTH,
        "health_since_timestamp_seconds",
        "When its current health began.",
        |writer| {
            writer.sample(
                &[],
                Millis(writer.context.view.since(writer.entry).millis()),
            );
        },
    ),
    (
        BOTH,
        "cause_info",
        "The condition to look at first, while there is one.",
        cause,
    ),
    (
        BOTH,
        "condition",
        "1 for a condition's current status.",
        conditions,
    ),
    (
        CLUSTERS,
        "available",
        "Whether its control plane serves. Absent while provisioning, deleting or unknown.",
        |writer| {
            writer.value(writer.current().and_then(Entry::serving).map(u64::from));
        },
    ),
    (
        BOTH,
        "incident",
        "1 while it is a member of an open incident.",
        |writer| {
            if let Some(id) = writer.context.view.incident(writer.entry) {
                writer.sample(&[("incident", id)], 1);
            }
        },
    ),
    (
        BOTH,
        "silenced",
        "1 while its alerts are silenced.",
        |writer| writer.flag(writer.entry.silenced),
    ),
    (
        BOTH,
        "paused",
        "1 while its reconciliation is paused.",
        |writer| {
            writer.flag(writer.current().is_some_and(|entry| entry.verdict.paused));
        },
    ),
    (
        BOTH,
        "degraded",
        "1 while it has a fault, whatever its health.",
        |writer| {
            writer.flag(writer.current().is_some_and(|entry| entry.verdict.degraded));
        },
    ),
    (
        BOTH,
        "stuck",
        "1 while an operation has taken longer than --stuck-after.",
        |writer| {
            if let Some(operation) = writer.context.view.stuck(writer.entry) {
                writer.sample(&[("operation", operation.as_str())], 1);
            }
        },
    ),
    (
        CLUSTERS,
        "observed_seconds_total",
        "Time for which this process saw it available or unavailable.",
        |writer| {
            writer.sample(
                &[],
                Millis(
                    writer
                        .entry
                        .availability_time(writer.context.view.observed_time)
                        .observed()
                        .as_millis() as u64,
                ),
            );
        },
    ),
    (
        CLUSTERS,
        "unavailable_seconds_total",
        "Time for which this process saw it unavailable.",
        |writer| {
            writer.sample(
                &[],
                Millis(
                    writer
                        .entry
                        .availability_time(writer.context.view.observed_time)
                        .unavailable()
                        .as_millis() as u64,
                ),
            );
        },
    ),
    (POOLS, "replicas", "Its available nodes.", |writer| {
        writer.value(writer.pool().and_then(|pool| pool.replicas).map(u64::from));
    }),
    (
        POOLS,
        "version_skew",
        "By how many minor releases it is behind its control plane, if it is.",
        |writer| {
            let skew = writer
                .current()
                .and_then(|entry| entry.profile.attributes.get(Attribute::Skew)?.parse().ok());
            writer.value(skew.filter(|&skew| skew > 0));
        },
    ),
    (
        POOLS,
        "desired_replicas",
        "Its desired number of nodes.",
        |writer| {
            writer.value(writer.pool().and_then(|pool| pool.wanted).map(u64::from));
        },
    ),
];

pub fn families() -> Vec<(Kind, Family, WriteObject)> {
    let family = |kind: Kind, name, help| Family {
        name: format!("fleetwatch_{}_{name}", kind.as_str().to_lowercase()).into(),
        help: format!("For each {kind}: {help}").into(),
        histogram: false,
    };
    let rows = TABLE.into_iter();
    rows.flat_map(|(kinds, name, help, write)| {
        kinds
            .iter()
            .map(move |&kind| (kind, family(kind, name, help), write))
    })
    .collect()
}

impl<'a> ObjectWriter<'a> {
    pub fn new(out: &'a mut Writer, entry: &'a Entry, context: &'a Context<'a>) -> Self {
        Self {
            out,
            entry,
            context,
            has_labels: false,
        }
    }

    fn current(&self) -> Option<&'a Entry> {
        self.context.view.current(self.entry)
    }

    fn pool(&self) -> Option<&'a Pool> {
        self.current()?.object.pool()
    }

    #[inline(always)]
    fn sample(&mut self, labels: Labels, value: impl Number) {
        // Most objects have nothing in most families, so their labels are written only when needed.
        if !std::mem::replace(&mut self.has_labels, true) {
            self.identify();
        }
        self.out.sample(labels, value);
    }

    fn identify(&mut self) {
        let spoke = &self.context.view.spoke.name;
        let key = &self.entry.object.key;
        self.out.subject(&[
            ("spoke", spoke),
            ("namespace", &key.namespace),
            ("name", &key.name),
        ]);
    }

    fn value(&mut self, value: Option<u64>) {
        if let Some(value) = value {
            self.sample(&[], value);
        }
    }

    fn flag(&mut self, set: bool) {
        self.value(set.then_some(1));
    }
}

fn info(writer: &mut ObjectWriter) {
    let Entry {
        object,
        id,
        profile,
        ..
    } = writer.entry;
    let identity = object
        .pool()
        .map_or(("id", id.as_str()), |pool| ("hostedcluster", &pool.cluster));
    let mut labels = vec![
        identity,
        ("platform", &object.platform),
        ("version", &object.version),
    ];
    let extra = object
        .metric_labels
        .iter()
        .chain(profile.inherited_metric_labels());
    let target = (
        "target_version",
        profile
            .attributes
            .get(Attribute::TargetVersion)
            .map_or("", |version| version),
    );
    for (name, value) in extra
        .map(|(name, value)| (name.as_str(), value.as_str()))
        .chain([target])
    {
        // A pool's own value wins over its cluster's, and --metric-label may have taken the name target_version.
        if labels.iter().all(|(known, _)| *known != name) {
            labels.push((name, value));
        }
    }
    writer.sample(&labels, 1);
}

fn cause(writer: &mut ObjectWriter) {
    if let Some(root) = writer
        .current()
        .and_then(|entry| entry.verdict.cause.as_ref())
    {
        let owner = root.cause.owner.map_or("", |owner| owner.as_str());
        let code = root.cause.code.as_deref().unwrap_or_default();
        writer.sample(
            &[
                ("type", &root.cause.type_),
                ("reason", &root.short_reason),
                ("code", code),
                ("owner", owner),
            ],
            1,
        );
    }
}

fn conditions(writer: &mut ObjectWriter) {
    let which = writer.context.conditions;
    let Some(entry) = writer.current().filter(|_| which != ConditionMetrics::None) else {
        return;
    };
    let is_abnormal = |at, condition: Condition| {
        entry.verdict.findings.iter().any(|&(found, _)| found == at)
            || ALWAYS_EXPORTED.contains(&condition.type_.as_str())
    };
    for (at, condition) in entry.object.conditions.iter().enumerate() {
        if which == ConditionMetrics::All || is_abnormal(at, condition) {
            writer.sample(
                &[
                    ("type", condition.type_),
                    ("status", condition.status_label()),
                ],
                1,
            );
        }
    }
}
