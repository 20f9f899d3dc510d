//! The reflector's states, and the step from one to the next.
//!
//! ```text
//!   Probing ──▶ Listing ──▶ Watching ◀────────────┐
//!      ▲           ▲           │                  │
//!      │           └── 410 ────┤                  │ the restore check passes
//!      │                       ▼                  │
//!      └───── lost, or ─── BackingOff ───▶ Resuming
//!             a restore
//! ```

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{Stream, future, stream};
use tracing::debug;

use super::{
    Decode, Interruption, ReflectorEvent, Requester,
    backoff::Backoff,
    probe,
    watches::{ResumePoint, Watches},
};
use crate::{
    clock,
    k8s::{Client, ListSemaphore, RequestError, list::PageSize},
    limits,
    model::{Connection, Failure, Moment, Stage},
};

enum ReflectorState {
    /// Cheap requests show whether a list and a watch would work, before a whole list is paid for.
    Probing,
    Listing,
    Watching(Watches),
    Resuming(ResumePoint),
    /// Without a resume point, only a new list can follow.
    BackingOff {
        delay: Duration,
        resume_from: Option<ResumePoint>,
    },
}

type Transition<D> = (Option<ReflectorEvent<<D as Decode>::Item>>, ReflectorState);

pub struct StateMachine<D> {
    decoder: Arc<D>,
    requester: Requester,
    lists: ListSemaphore,
    /// What the consumer makes of our events. A spoke that it has lost is listed again.
    connection: Connection,
    has_listed: bool,
    page_size: PageSize,
    backoff: Backoff,
}

impl<D: Decode> StateMachine<D> {
    pub fn new(decoder: Arc<D>, requester: Requester, lists: ListSemaphore) -> Self {
        let connection = Connection::new(requester.timing.stale_after);
        let backoff = Backoff::new(requester.timing);
        Self {
            decoder,
            requester,
            lists,
            connection,
            has_listed: false,
            page_size: PageSize::default(),
            backoff,
        }
    }

    pub fn events(self) -> impl Stream<Item = ReflectorEvent<D::Item>> {
        stream::unfold(
            (self, ReflectorState::Probing),
            async |(mut machine, mut state)| {
                loop {
                    let event;
                    (event, state) = machine.step(state).await;
                    if let Some(event) = event {
                        machine.track(&event);
                        return Some((event, (machine, state)));
                    }
                }
            },
        )
    }

    /// Makes one transition. The states that are rare are boxed, so that a watching spoke does not carry their size.
    async fn step(&mut self, state: ReflectorState) -> Transition<D> {
        use ReflectorState::*;
        match state {
            Probing => {
                match Box::pin(probe::run(&self.requester, self.backoff.is_flapping())).await {
                    Ok(()) => (None, Listing),
                    Err(interruption) => self.back_off(interruption, None),
                }
            }
            Listing => match Box::pin(self.list()).await {
                Ok((event, watches)) => (Some(event), Watching(watches)),
                Err(interruption) => self.back_off(interruption, None),
            },
            Watching(mut watches) => match watches.next(&*self.decoder).await {
                Ok(_) if self.lose_if_expired() => (None, Listing),
                Ok(event) => (Some(event), Watching(watches)),
                Err(interruption) => {
                    self.backoff
                        .watches_stopped(watches.were_stable(), clock::moment());
                    self.back_off(interruption, Some(watches.into_resume_point()))
                }
            },
            Resuming(from) => match Box::pin(Watches::resume(&self.requester, &from)).await {
                Ok(_) if self.lose_if_expired() => (None, Listing),
                Ok(watches) => (None, Watching(watches)),
                Err(interruption) => self.back_off(interruption, Some(from)),
            },
            BackingOff { delay, resume_from } => {
                self.requester.sleep_or_new_credentials(delay).await;
                self.lose_if_expired();
                (
                    None,
                    resume_from
                        .filter(|_| self.connection.is_live())
                        .map_or(Probing, Resuming),
                )
            }
        }
    }

    async fn list(&mut self) -> Result<(ReflectorEvent<D::Item>, Watches), Interruption> {
        let Requester {
            collections,
            timing,
            ..
        } = &self.requester;
        // Lists grow a connection's buffers, so they get connections of their own, which close afterwards.
        let client = self.requester.new_client().with_page_size(self.page_size);
        let began = clock::moment();
        let objects = AtomicUsize::new(0);
        let text_bytes = AtomicUsize::new(0);
        let list_one = async |client: &Client, collection| {
            let mut items = Vec::new();
            let keep = |json: &str| {
                let (item, _) = self.decoder.decode(collection, json)?;
                let bytes = D::text_bytes(&item);
                items.push(item);
                limits::check_spoke(
                    objects.fetch_add(1, Relaxed) + 1,
                    text_bytes.fetch_add(bytes, Relaxed) + bytes,
                )
            };
            let outcome = client.list(collection, &self.lists, *timing, keep).await?;
            Ok::<_, RequestError>((items, outcome))
        };
        let lists = future::try_join_all(
            collections
                .iter()
                .map(|collection| list_one(&client, collection)),
        )
        .await;
        drop(client);
        self.page_size = PageSize::after(clock::moment().since(began));
        let (items, outcomes): (Vec<_>, Vec<_>) = lists?.into_iter().unzip();
        let contact = outcomes
            .iter()
            .map(|outcome| outcome.started)
            .fold(clock::moment(), Moment::min);
        let resource_versions: Vec<_> = outcomes
            .into_iter()
            .map(|outcome| outcome.resource_version)
            .collect();
        debug!(objects = objects.into_inner(), ?resource_versions, "listed");
        let watches = Watches::after_list(
            &self.requester,
            &ResumePoint {
                resource_versions,
                contact,
            },
        )
        .await?;
        Ok((
            ReflectorEvent::Listed {
                items: items.into_iter().flatten().collect(),
                contact,
            },
            watches,
        ))
    }

    fn back_off(
        &mut self,
        interruption: Interruption,
        resume_from: Option<ResumePoint>,
    ) -> Transition<D> {
        debug!(?interruption, "backing off");
        let is_expired = matches!(interruption, Interruption::Expired);
        if is_expired && resume_from.is_some() && !self.backoff.is_persistent() {
            // The server answers, and the view is getting old, so neither a delay nor a probe is worth its time.
            self.backoff.count_failure();
            return (None, ReflectorState::Listing);
        }
        let resume_from = resume_from.filter(|_| !is_expired);
        let failure = match interruption {
            Interruption::Failed(failure) => Some(failure),
            // These two are ordinary, unless they keep happening.
            _ if !self.backoff.is_persistent() => None,
            Interruption::EndedEarly(failure) => Some(failure),
            Interruption::Expired => Some(Failure::new(
                Stage::Watch,
                "every resourceVersion expires before it can be used (HTTP 410); check the API server's health",
            )),
        };
        // Before the first list, whatever the consumer shows came from another address, or another process.
        let failure = failure.map(|failure| {
            if self.has_listed {
                failure
            } else {
                failure.fatal()
            }
        });
        let delay = self.backoff.next_delay(
            failure.as_ref().and_then(|failure| failure.retry_after),
            clock::moment(),
        );
        (
            failure.map(ReflectorEvent::Failed),
            ReflectorState::BackingOff { delay, resume_from },
        )
    }

    fn track(&mut self, event: &ReflectorEvent<D::Item>) {
        let now = clock::moment();
        self.has_listed |= matches!(event, ReflectorEvent::Listed { .. });
        self.connection.expire(now);
        match *event {
            ReflectorEvent::Listed { contact, .. }
            | ReflectorEvent::Changed { contact, .. }
            | ReflectorEvent::Contact(contact) => self.connection.contact(contact, now),
            ReflectorEvent::Failed(ref failure) => self.connection.fail(failure.clone(), now),
        }
    }

    /// Says whether the spoke has just been lost, because its last contact is too old.
    fn lose_if_expired(&mut self) -> bool {
        let now = clock::moment();
        let is_expired = self.connection.is_expired(now);
        self.connection.expire(now);
        is_expired
    }
}
