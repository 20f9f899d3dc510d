//! Watches: every change after a version, until the timeout.

use std::{io, sync::Arc, time::Duration};

use axum::{body::Body, response::Response};
use tokio::time::{Instant, timeout_at};

use super::{
    query::ListOptions,
    reply::{self, CHUNK},
};
use crate::sim::{
    Fault, Resource, Spoke, Target,
    spoke::SpokeStore,
    store::{LoggedWrite, VersionedObject},
};

const DEFAULT_TIMEOUT_SECONDS: u64 = 1800;

pub fn answer(spoke: &Spoke, resource: Resource, query: ListOptions) -> Response {
    let seconds = query.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
    let deadline = Instant::now() + Duration::from_secs(seconds.min(u32::MAX.into()));
    let mut state = spoke.state.subscribe();
    let SpokeStore {
        breaks, farewells, ..
    } = *state.borrow();
    let mut watch = WatchSession {
        resource,
        breaks,
        farewells,
        version: query.version,
        query,
    };
    reply::json(Body::from_stream(async_stream::stream! {
        loop {
            let step = watch.step(&state.borrow_and_update());
            match step {
                WatchStep::Send(changes) => {
                    let mut out = String::new();
                    for change in &changes {
                        watch.render(change, &mut out);
                        if out.len() >= CHUNK {
                            yield Ok(std::mem::take(&mut out));
                        }
                    }
                    if !out.is_empty() {
                        yield Ok(out);
                    }
                }
                WatchStep::Fail(code, message) => break yield Ok(reply::error_event(code, &message)),
                WatchStep::Break => break yield Err(io::Error::from(io::ErrorKind::ConnectionReset)),
                WatchStep::Hang => std::future::pending().await,
                WatchStep::End => break,
            }
            let changed = matches!(timeout_at(deadline, state.changed()).await, Ok(Ok(())));
            if !changed || Instant::now() >= deadline {
                break;
            }
        }
    }))
}

struct WatchSession {
    resource: Resource,
    query: ListOptions,
    breaks: u64,
    farewells: u64,
    /// What the client has seen; `None` until it has been sent the objects that exist.
    version: Option<u64>,
}

enum WatchStep {
    Send(Vec<LoggedWrite>),
    Fail(u16, String),
    Break,
    Hang,
    End,
}

impl WatchSession {
    fn step(&mut self, state: &SpokeStore) -> WatchStep {
        match state.fault(Target::Watch) {
            Some(Fault::Hang) => return WatchStep::Hang,
            _ if state.breaks != self.breaks => return WatchStep::Break,
            _ if state.farewells != self.farewells => return WatchStep::End,
            None | Some(Fault::Truncated) => {}
            // The next watch gets the fault.
            Some(_) => return WatchStep::End,
        }
        let Some(table) = state.table(self.resource) else {
            return WatchStep::End;
        };
        let changes = match self.version {
            None => table
                .objects
                .iter()
                .map(|(key, stored)| LoggedWrite {
                    version: stored.version,
                    key: key.clone(),
                    before: None,
                    after: Some(stored.clone()),
                })
                .collect::<Vec<_>>(),
            Some(version) => match table.since(version) {
                Some(changes) => changes.cloned().collect(),
                None => return WatchStep::Fail(410, format!("too old resourceVersion: {version}")),
            },
        };
        // A watch from a future resourceVersion stays silent until the spoke reaches that version.
        self.version = self.version.max(Some(state.version));
        WatchStep::Send(changes)
    }

    /// An object that enters or leaves the selection is added or deleted.
    fn render(&self, change: &LoggedWrite, out: &mut String) {
        let selected =
            |stored: &&Arc<VersionedObject>| self.query.selects(&change.key, &stored.object);
        let before = change.before.as_ref().filter(selected);
        let (kind, stored) = match (before, change.after.as_ref().filter(selected)) {
            (None, Some(after)) => ("ADDED", after),
            (Some(_), Some(after)) => ("MODIFIED", after),
            (Some(before), None) => ("DELETED", before),
            (None, None) => return,
        };
        out.extend([r#"{"type":""#, kind, r#"","object":"#]);
        stored.object.render(Some(change.version), out);
        out.push_str("}\n");
    }
}
