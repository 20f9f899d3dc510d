//! One object in full, with its chain of causes.

use super::{
    output::{self, Cell, Tone, plain},
    tables::{self, maybe},
};
use crate::{
    document::{ComponentDoc, ConditionDoc, ControlPlaneDoc, DetailDoc, FailingPodDoc, ObjectDoc},
    health::Finding,
    health::control_plane::PodProblem,
};

pub fn describe(detail: DetailDoc) -> String {
    let DetailDoc { object, conditions, last_known_conditions, node_pools, control_plane } = &detail;
    let sections = [
        ("Causes, likeliest first", causes(conditions)),
        ("Last known causes, not current", causes(last_known_conditions.as_deref().unwrap_or_default())),
        ("Control plane", maybe(control_plane.as_ref().and_then(Option::as_ref).map(plane))),
        ("Node pools", maybe(node_pools.as_deref().filter(|pools| !pools.is_empty()).map(pools))),
    ];
    let present = sections.iter().filter(|(_, body)| !body.is_empty());
    present.fold(facts(object), |text, (title, body)| format!("{text}\n{title}:\n{}", indented(body, 2)))
}

fn facts(object: &ObjectDoc) -> String {
    let Cell(tone, health) = tables::health(object);
    let stale =
        object.last_known_health.map(|last| format!("its spoke is not live; at the last contact it was {last}"));
    let facts = [
        ("Name", Cell::from(&object.name)),
        ("Namespace", Cell::from(&object.namespace)),
        ("Spoke", maybe(object.spoke.as_ref()).into()),
        ("Cluster", maybe(object.pool.as_ref().map(|pool| &pool.hosted_cluster)).into()),
        ("Cluster id", maybe(object.id.as_ref()).into()),
        ("Platform", maybe(object.platform.as_ref()).into()),
        ("Version", tables::version(object).into()),
        ("Nodes", tables::nodes(object).into()),
        ("By version", rollout(object).into()),
        ("Health", Cell(tone, format!("{health} for {}, since {}", tables::age(object.since), object.since))),
        ("Stale", Cell(Tone::Warning, maybe(stale))),
        ("Cause", maybe(object.cause.as_ref().map(|_| tables::cause(object).1)).into()),
        ("Message", maybe(object.cause.as_ref().map(|cause| output::clipped(&cause.message))).into()),
        ("Who mends", maybe(object.cause.as_ref().and_then(|cause| cause.owner)).into()),
    ];
    let known = facts.iter().filter(|(_, Cell(_, text))| !text.is_empty());
    known.map(|(term, Cell(tone, text))| format!("{:<12} {}\n", format!("{term}:"), tone.paint(text))).collect()
}

fn rollout(object: &ObjectDoc) -> String {
    let versions = object.pool.iter().flat_map(|pool| &pool.node_versions);
    let parts =
        versions.map(|each| format!("{} {}/{}", each.version, each.ready, each.ready.saturating_add(each.unready)));
    parts.collect::<Vec<_>>().join(", ")
}

fn causes(conditions: &[ConditionDoc]) -> String {
    let line = |condition: &ConditionDoc| {
        let ConditionDoc { type_, status, reason, message, last_transition_time, shows } = condition;
        let (tone, word) = match (*shows)? {
            Finding::Fault => (Tone::Bad, "fault"),
            Finding::Change => (Tone::Busy, "change"),
            Finding::Advice => (Tone::Warning, "advice"),
            Finding::Unlisted => (Tone::Plain, "unlisted"),
        };
        let since = maybe(last_transition_time.map(|time| format!(", for {}", tables::age(time))));
        let head = plain(&format!("{type_}={status} {reason}"));
        Some(format!("{head} ({}{since})\n{}", tone.paint(word), quoted(message)))
    };
    conditions.iter().filter_map(line).collect()
}

fn plane(plane: &ControlPlaneDoc) -> String {
    let mut text = plain(&format!("In {}, checked {} ago", plane.namespace, tables::age(plane.checked_at))) + "\n";
    match &plane.error {
        Some(error) => text += &(Tone::Warning.paint(&format!("It cannot be read in full; {error}")) + "\n"),
        None if plane.components.is_empty() => text += "No component is failing or rolling out\n",
        None => {}
    }
    text + &plane.components.iter().map(component).collect::<String>()
}

fn component(component: &ComponentDoc) -> String {
    let ComponentDoc { kind, name, reason, message, pods, .. } = component;
    let flags = [
        (!component.available, Tone::Bad, "unavailable"),
        (component.degraded, Tone::Warning, "degraded"),
        (component.progressing, Tone::Busy, "progressing"),
    ];
    let flags = flags.into_iter().filter(|(set, ..)| *set).map(|(_, tone, word)| tone.paint(word));
    let ready = component.replicas.map(|wanted| format!("{}/{wanted} ready", component.ready_replicas.unwrap_or(0)));
    let state = flags.chain(ready).collect::<Vec<_>>().join(", ");
    let pods: String = pods.iter().map(pod).collect();
    format!("{} ({state})\n{}{}", plain(&format!("{kind}/{name} {reason}")), quoted(message), indented(&pods, 2))
}

fn pod(FailingPodDoc { name, container, problem, reason, message, restarts }: &FailingPodDoc) -> String {
    let problem = match problem {
        PodProblem::OomKilled => "was OOM-killed",
        PodProblem::CrashLoop => "crash-loops",
        PodProblem::ImagePull => "cannot pull its image",
        PodProblem::CannotStart => "cannot start",
        PodProblem::Unschedulable => "cannot be scheduled",
        PodProblem::Failed => "has failed",
        PodProblem::NotReady => "is not ready",
    };
    let container = maybe(container.as_ref().map(|container| format!(" container {container}")));
    let reason = maybe(reason.present().map(|reason| format!(": {reason}")));
    let restarts = maybe((*restarts > 0).then(|| format!(" (restarts: {restarts})")));
    format!("{}\n{}", plain(&format!("Pod/{name}{container} {problem}{reason}{restarts}")), quoted(message))
}

fn pools(pools: &[ObjectDoc]) -> String {
    let rows = pools.iter().map(|pool| {
        let [nodes, version, rollout] = [tables::nodes(pool), tables::version(pool), rollout(pool)].map(Cell::from);
        [Cell::from(&pool.name), tables::health(pool), nodes, version, rollout, tables::cause(pool)]
    });
    output::table(["NAME", "HEALTH", "NODES", "VERSION", "BY VERSION", "CAUSE"], rows)
}

/// A message in full, behind a bar so that none of its lines can pass for ours.
fn quoted(message: &str) -> String {
    message.trim().lines().map(|line| format!("  | {}\n", plain(line))).collect()
}

fn indented(text: &str, by: usize) -> String {
    text.lines().map(|line| format!("{:by$}{line}\n", "")).collect()
}
