//! A log line for each change of health, and of a spoke's state. The task's span names the spoke.
//!
//! Users' text is logged as string fields, which both formats quote and escape.

use tracing::{info, warn};

use crate::{
    index::{Change, ChangeDetail, Entry},
    model::SpokeState,
};

pub fn change(change: &Change) {
    match &change.what {
        ChangeDetail::Object {
            before: Some(before),
            after: Some(after),
        } if before.verdict.health != after.verdict.health => {
            health(before, after);
        }
        ChangeDetail::Object { .. }
        | ChangeDetail::Relisted
        | ChangeDetail::Contact { .. }
        | ChangeDetail::Released => {}
        ChangeDetail::Connection { connection, .. } => match connection.error() {
            Some(error) => {
                warn!(stage = %error.stage, error = error.message, "spoke is lost");
            }
            None if connection.state == SpokeState::Live => info!("spoke is live"),
            None => {}
        },
    }
}

fn health(before: &Entry, after: &Entry) {
    let blame = after.verdict.cause.as_deref();
    info!(
        kind = %after.object.kind(),
        namespace = after.object.key.namespace.as_str(),
        name = after.object.key.name.as_str(),
        from = %before.verdict.health,
        to = %after.verdict.health,
        cause = blame.map(|blame| blame.cause.type_.as_str()),
        reason = blame.map(|blame| blame.short_reason.as_str()),
        detail = blame.map(|blame| &blame.cause.message[..blame.cause.message.floor_char_boundary(500)]),
        "health changed",
    );
}
