mod clusters;
mod pools;
mod properties;
mod rules;

use super::{Pools, Verdict, Workers, judge};
use crate::testing::{Builder, CATALOGUE, at};

/// The verdict on the last of several versions of one object.
fn seen(versions: &[Builder], pools: impl Into<Pools>) -> Verdict {
    let (mut before, pools) = (None, pools.into());
    for (version, minutes) in versions.iter().zip(1..) {
        let object = version.build();
        let earlier = before.as_ref().map(|(object, verdict): &(std::sync::Arc<_>, _)| (&**object, verdict));
        let verdict = judge(&object, earlier, pools, &CATALOGUE, at(minutes * 60));
        before = Some((object, verdict));
    }
    before.unwrap().1
}

/// Its health, and then the type of its cause if it has one.
fn summary(verdict: &Verdict) -> String {
    let cause = verdict.cause.as_ref().map(|blame| format!(" {}", blame.cause.type_));
    format!("{}{}", verdict.health, cause.unwrap_or_default())
}

fn verdict(object: Builder) -> Verdict {
    seen(&[object], Workers::All)
}

fn said(object: Builder) -> String {
    summary(&verdict(object))
}
