//! One object in full, with its chain of causes.

use std::fmt::Display;

use super::{
    output::{self, Cell, Tone, escape},
    tables::{self, or_empty},
};
use crate::{
    document::{
        ComponentDoc, ConditionDoc, ControlPlaneDoc, DetailDoc, FailingPodDoc, ObjectDoc, SpokeDoc,
    },
    health::{Finding, control_plane::PodProblem},
};

const IN_SUMMARY: [&str; 6] = [
    "spoke",
    "namespace",
    "platform",
    "version",
    "targetVersion",
    "minor",
];

pub fn describe(detail: DetailDoc) -> String {
    let DetailDoc {
        object,
        conditions,
        last_known_conditions,
        node_pools,
        control_plane,
        ..
    } = &detail;
    let sections = [
        ("Causes, most likely first", causes(conditions)),
        (
            "Last known causes, not current",
            causes(last_known_conditions.as_deref().unwrap_or_default()),
        ),
        (
            "Control plane",
            or_empty(
                control_plane
                    .as_ref()
                    .and_then(Option::as_ref)
                    .map(control_plane_section),
            ),
        ),
        (
            "Node pools",
            or_empty(
                node_pools
                    .as_deref()
                    .filter(|pools| !pools.is_empty())
                    .map(pools),
            ),
        ),
        (
            "Attributes",
            pairs(
                object
                    .attributes
                    .iter()
                    .filter(|(key, _)| !IN_SUMMARY.contains(&key.as_str())),
            ),
        ),
        (
            "Labels",
            pairs(&object.labels)
                + &or_empty(
                    object
                        .dropped_labels
                        .map(|count| format!("and {count} over the limit\n")),
                ),
        ),
    ];
    summary(object) + &titled(&sections)
}

pub fn spoke(spoke: SpokeDoc) -> String {
    let terms = [
        "Name",
        "State",
        "Shard",
        "Clusters",
        "Unavailable",
        "Node pools",
        "Contact",
        "Operator",
        "Error",
    ];
    let more = [
        ("Source", Cell::from(spoke.source)),
        ("Version", or_empty(spoke.operator.version.as_ref()).into()),
    ];
    terms_and_values(terms.into_iter().zip(tables::spoke(&spoke)).chain(more))
        + &titled(&[("Labels", pairs(&spoke.labels))])
}

/// The sections that are not empty.
pub fn titled(sections: &[(&str, String)]) -> String {
    let present = sections.iter().filter(|(_, body)| !body.is_empty());
    present
        .map(|(title, body)| format!("\n{title}:\n{}", indented(body, 2)))
        .collect()
}

/// A line for each value that is not empty.
pub fn terms_and_values<'a>(lines: impl IntoIterator<Item = (&'a str, Cell)>) -> String {
    let known = lines
        .into_iter()
        .filter(|(_, Cell(_, text))| !text.is_empty());
    known
        .map(|(term, Cell(tone, text))| {
            format!("{:<12} {}\n", format!("{term}:"), tone.paint(&text))
        })
        .collect()
}

fn pairs(pairs: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    pairs
        .into_iter()
        .map(|(key, value)| escape(&format!("{key}={value}")) + "\n")
        .collect()
}

fn summary(object: &ObjectDoc) -> String {
    let Cell(tone, health) = tables::health(object);
    let stale = object
        .last_known_health
        .map(|last| format!("its spoke is not live; at the last contact it was {last}"));
    let summary = [
        ("Name", Cell::from(&object.name)),
        ("Namespace", Cell::from(&object.namespace)),
        ("Spoke", or_empty(object.spoke.as_ref()).into()),
        (
            "Cluster",
            or_empty(object.pool.as_ref().map(|pool| &pool.hosted_cluster)).into(),
        ),
        ("Cluster id", or_empty(object.id.as_ref()).into()),
        ("Platform", or_empty(object.platform.as_ref()).into()),
        ("Version", tables::version(object).into()),
        ("Nodes", tables::nodes(object).into()),
        ("By version", rollout(object).into()),
        (
            "Health",
            Cell(
                tone,
                format!(
                    "{health} for {}, since {}",
                    tables::age(object.since),
                    object.since
                ),
            ),
        ),
        (
            "Incident",
            Cell(Tone::Bad, or_empty(object.incident.as_ref())),
        ),
        ("Stale", Cell(Tone::Warning, or_empty(stale))),
        (
            "Cause",
            or_empty(object.cause.as_ref().map(tables::condition)).into(),
        ),
        (
            "Message",
            or_empty(
                object
                    .cause
                    .as_ref()
                    .map(|cause| output::truncate(&cause.message)),
            )
            .into(),
        ),
        (
            "Code",
            or_empty(object.cause.as_ref().and_then(|cause| cause.code.as_ref())).into(),
        ),
        (
            "Who fixes",
            or_empty(object.cause.as_ref().and_then(|cause| cause.owner)).into(),
        ),
    ];
    terms_and_values(summary)
}

fn rollout(object: &ObjectDoc) -> String {
    let versions = object.pool.iter().flat_map(|pool| &pool.node_versions);
    let parts = versions.map(|nodes| {
        let total = nodes.ready.saturating_add(nodes.unready);
        format!("{} {}/{total}", nodes.version, nodes.ready)
    });
    parts.collect::<Vec<_>>().join(", ")
}

fn causes(conditions: &[ConditionDoc]) -> String {
    let line = |condition: &ConditionDoc| {
        let ConditionDoc {
            type_,
            status,
            reason,
            message,
            last_transition_time,
            shows,
        } = condition;
        let (tone, label) = match (*shows)? {
            Finding::Fault => (Tone::Bad, "fault"),
            Finding::Change => (Tone::Busy, "change"),
            Finding::Advice => (Tone::Warning, "advice"),
            Finding::Unlisted => (Tone::Plain, "unlisted"),
        };
        let since =
            or_empty(last_transition_time.map(|time| format!(", for {}", tables::age(time))));
        let head = escape(&format!("{type_}={status} {reason}"));
        Some(format!(
            "{head} ({}{since})\n{}",
            tone.paint(label),
            quoted(message)
        ))
    };
    conditions.iter().filter_map(line).collect()
}

fn control_plane_section(plane: &ControlPlaneDoc) -> String {
    let mut text = escape(&format!(
        "In {}, checked {} ago",
        plane.namespace,
        tables::age(plane.checked_at)
    )) + "\n";
    match &plane.error {
        Some(error) => {
            text += &(Tone::Warning.paint(&format!("It cannot be read in full; {error}")) + "\n");
        }
        None if plane.components.is_empty() => text += "No component is failing or rolling out\n",
        None => {}
    }
    text + &plane.components.iter().map(component).collect::<String>()
}

fn component(component: &ComponentDoc) -> String {
    let ComponentDoc {
        kind,
        name,
        reason,
        message,
        pods,
        ..
    } = component;
    let flags = [
        (!component.available, Tone::Bad, "unavailable"),
        (component.degraded, Tone::Warning, "degraded"),
        (component.progressing, Tone::Busy, "progressing"),
    ];
    let flags = flags
        .into_iter()
        .filter(|(set, ..)| *set)
        .map(|(_, tone, label)| tone.paint(label));
    let ready = component
        .replicas
        .map(|wanted| format!("{}/{wanted} ready", component.ready_replicas.unwrap_or(0)));
    let state = flags.chain(ready).collect::<Vec<_>>().join(", ");
    let pods: String = pods.iter().map(pod).collect();
    format!(
        "{} ({state})\n{}{}",
        escape(&format!("{kind}/{name} {reason}")),
        quoted(message),
        indented(&pods, 2)
    )
}

fn pod(
    FailingPodDoc {
        name,
        container,
        node,
        problem,
        reason,
        message,
        restarts,
        ..
    }: &FailingPodDoc,
) -> String {
    let problem = match problem {
        PodProblem::OomKilled => "was OOM-killed",
        PodProblem::CrashLoop => "crash-loops",
        PodProblem::ImagePull => "cannot pull its image",
        PodProblem::CannotStart => "cannot start",
        PodProblem::Unschedulable => "cannot be scheduled",
        PodProblem::Failed => "has failed",
        PodProblem::NotReady => "is not ready",
    };
    let container = or_empty(
        container
            .as_ref()
            .map(|container| format!(" container {container}")),
    );
    let node = or_empty(node.as_ref().map(|node| format!(", on node {node}")));
    let reason = or_empty(reason.present().map(|reason| format!(": {reason}")));
    let restarts = or_empty((*restarts > 0).then(|| format!(" (restarts: {restarts})")));
    format!(
        "{}\n{}",
        escape(&format!(
            "Pod/{name}{container} {problem}{reason}{restarts}{node}"
        )),
        quoted(message)
    )
}

fn pools(pools: &[ObjectDoc]) -> String {
    let rows = pools.iter().map(|pool| {
        [
            Cell::from(&pool.name),
            tables::health(pool),
            tables::nodes(pool).into(),
            tables::version(pool).into(),
            rollout(pool).into(),
            tables::cause(pool),
        ]
    });
    output::table(
        ["NAME", "HEALTH", "NODES", "VERSION", "BY VERSION", "CAUSE"],
        rows,
    )
}

/// A message in full, behind a bar so that none of its lines can be mistaken for fleetwatch's own output.
fn quoted(message: &str) -> String {
    message
        .trim()
        .lines()
        .map(|line| format!("  | {}\n", escape(line)))
        .collect()
}

fn indented(text: &str, by: usize) -> String {
    text.lines()
        .map(|line| format!("{:by$}{line}\n", ""))
        .collect()
}
