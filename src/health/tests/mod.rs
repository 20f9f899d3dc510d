mod clusters;
mod codes;
mod periods;
mod pools;
mod properties;
mod rules;

use super::{ClusterContext, Pools, Verdict, Workers, judge};
use crate::testing::{Builder, CATALOGUE, at};

/// The verdict on the last of several versions of one object.
fn seen(versions: &[Builder], pools: impl Into<ClusterContext>) -> Verdict {
    seen_at(versions.iter().zip(1..), pools)
}

/// The same, with the minute at which each version is judged.
fn seen_at<'a>(
    versions: impl IntoIterator<Item = (&'a Builder, u64)>,
    pools: impl Into<ClusterContext>,
) -> Verdict {
    let mut before = None;
    let pools = pools.into();
    for (version, minutes) in versions {
        let object = version.build();
        let earlier = before
            .as_ref()
            .map(|(object, verdict): &(std::sync::Arc<_>, _)| (&**object, verdict));
        let verdict = judge(&object, earlier, pools, &CATALOGUE, at(minutes * 60));
        before = Some((object, verdict));
    }
    before.unwrap().1
}

/// Its health, and then the type of its cause if it has one.
fn summary(verdict: &Verdict) -> String {
    let cause = verdict
        .cause
        .as_ref()
        .map(|blame| format!(" {}", blame.cause.type_));
    format!("{}{}", verdict.health, cause.unwrap_or_default())
}

fn verdict(object: Builder) -> Verdict {
    seen(&[object], Workers::All)
}

fn said(object: Builder) -> String {
    summary(&verdict(object))
}
