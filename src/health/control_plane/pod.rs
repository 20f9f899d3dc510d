//! What is wrong with a pod, by the kubelet's and the scheduler's own reasons.

use std::time::Duration;

use super::{
    FailingPod, PodProblem, truncate,
    wire::{Container, Pod, Terminated},
};
use crate::model::{InternedString, Time};

/// The kubelet also resets a container's back-off after this long.
const RECENT: Duration = Duration::from_mins(10);

const PULL_FAILURES: [&str; 7] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
];

pub struct Symptom {
    pub pod: FailingPod,
    /// A minor symptom may explain a failing workload, but does not make a workload fail.
    pub minor: bool,
}

/// A problem, its reason and its message.
type ProblemDetail = (PodProblem, String, String);

pub fn symptoms(pod: &Pod, now: Time) -> Vec<Symptom> {
    let status = &pod.status;
    if pod.metadata.deletion_timestamp.is_some() || status.phase == "Succeeded" {
        return Vec::new();
    }
    let symptom =
        |container: Option<&Container>, (problem, reason, message): ProblemDetail, minor| Symptom {
            pod: FailingPod {
                name: pod.metadata.name.as_str().into(),
                container: container.map(|container| container.name.as_str().into()),
                node: InternedString::from(&*pod.spec.node_name).present(),
                image: container
                    .and_then(|container| InternedString::from(image(pod, container)).present()),
                problem,
                reason: truncate(&reason),
                message: truncate(&message),
                restarts: container.map_or(0, |container| container.restart_count),
            },
            minor,
        };
    // A gated pod is held back on purpose.
    if let Some(detail) = status
        .conditions
        .with("PodScheduled", "False")
        .filter(|detail| detail.reason != "SchedulingGated")
    {
        return vec![symptom(
            None,
            (
                PodProblem::Unschedulable,
                detail.reason.clone(),
                detail.message.clone(),
            ),
            false,
        )];
    }
    let ended = status.phase == "Failed";
    let pod_failure = || {
        symptom(
            None,
            (
                PodProblem::Failed,
                status.reason.clone(),
                status.message.clone(),
            ),
            false,
        )
    };
    // An eviction or a deadline says more than the exits that it caused.
    if ended && !status.reason.is_empty() {
        return vec![pod_failure()];
    }
    let containers = || {
        status
            .init_container_statuses
            .iter()
            .chain(&status.container_statuses)
    };
    let failing = containers().filter_map(|each| {
        container_problem(each, now).map(|(detail, old)| symptom(Some(each), detail, old))
    });
    let mut symptoms: Vec<_> = failing.collect();
    if symptoms.is_empty() && ended {
        symptoms.push(pod_failure());
    } else if let Some(unready) = status
        .conditions
        .with("Ready", "False")
        .filter(|_| symptoms.is_empty())
    {
        let first = containers().find(|each| !each.ready && each.state.terminated.is_none());
        let reason = first
            .and_then(|first| first.state.waiting.as_ref())
            .map_or(&unready.reason, |detail| &detail.reason);
        symptoms.push(symptom(
            first,
            (
                PodProblem::NotReady,
                reason.clone(),
                unready.message.clone(),
            ),
            true,
        ));
    }
    symptoms
}

/// As the spec names it. The status has the runtime's name for it, which differs between nodes.
fn image<'a>(pod: &'a Pod, container: &'a Container) -> &'a str {
    let mut specs = pod.spec.init_containers.iter().chain(&pod.spec.containers);
    specs
        .find(|spec| spec.name == container.name)
        .map_or(&container.image, |spec| &spec.image)
}

/// A container's problem, and whether it ended more than [`RECENT`] ago.
fn container_problem(container: &Container, now: Time) -> Option<(ProblemDetail, bool)> {
    let last = container.last_state.terminated.as_ref();
    if let Some(waiting) = &container.state.waiting {
        let detail = |problem| (problem, waiting.reason.clone(), waiting.message.clone());
        let detail = match (waiting.reason.as_str(), last) {
            ("CrashLoopBackOff", Some(exit)) if exit.is_oom() => exit.detail(PodProblem::OomKilled),
            ("CrashLoopBackOff", Some(exit)) => (
                PodProblem::CrashLoop,
                waiting.reason.clone(),
                format!("{}; {}", waiting.message, exit.describe()),
            ),
            ("CrashLoopBackOff", None) => detail(PodProblem::CrashLoop),
            (reason, _) if PULL_FAILURES.contains(&reason) => detail(PodProblem::ImagePull),
            (reason, _) if reason.ends_with("Error") => detail(PodProblem::CannotStart),
            _ => return None,
        };
        return Some((detail, false));
    }
    // Between two back-offs, a crash loop is seen as a container that has just exited or just started.
    match (&container.state.terminated, last) {
        (Some(exit), _) if exit.exit_code == 0 => None,
        (Some(exit), _) if exit.is_oom() => Some((exit.detail(PodProblem::OomKilled), false)),
        (Some(exit), _) if container.restart_count > 0 => {
            Some((exit.detail(PodProblem::CrashLoop), false))
        }
        (Some(exit), _) => Some((exit.detail(PodProblem::Failed), false)),
        (None, Some(exit)) if exit.is_oom() => {
            Some((exit.detail(PodProblem::OomKilled), !exit.is_recent(now)))
        }
        (None, Some(exit))
            if !container.ready && container.restart_count > 1 && exit.is_recent(now) =>
        {
            Some((exit.detail(PodProblem::CrashLoop), false))
        }
        (None, _) => None,
    }
}

impl Terminated {
    fn is_oom(&self) -> bool {
        self.reason == "OOMKilled"
    }

    fn is_recent(&self, now: Time) -> bool {
        self.finished_at.is_none_or(|at| now.since(at) < RECENT)
    }

    fn detail(&self, problem: PodProblem) -> ProblemDetail {
        (problem, self.reason.clone(), self.describe())
    }

    fn describe(&self) -> String {
        let when = self
            .finished_at
            .map(|at| format!(" at {at}"))
            .unwrap_or_default();
        let colon = if self.message.is_empty() { "" } else { ": " };
        format!(
            "exited with code {}{when}{colon}{}",
            self.exit_code, self.message
        )
    }
}
