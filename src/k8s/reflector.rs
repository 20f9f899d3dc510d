//! The list-and-watch loop.
//!
//! A session is: load the credentials, probe, list everything, then watch everything. Any failure ends the whole
//! session. Resuming after a break would be cheaper, but the server may have been restored from a backup meanwhile.

use std::{convert::Infallible, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::{FutureExt, future};
use parking_lot::Mutex;
use tokio::{
    sync::watch::Receiver,
    time::{Instant, sleep},
};

use super::{
    Collection, Endpoint, ListSemaphore, Mirror, Timing,
    client::{Client, Stop},
    credentials::Credentials,
    list::{ListPermit, too_heavy},
    probe::{always_expired, probe},
    watch::{Event, Watch},
};
use crate::{
    clock::now,
    limits,
    model::{Failure, Stage, Time},
};

/// How long a probe's watch has to stay open, as a rule.
const GLANCE: Duration = Duration::from_millis(100);
const FALSE_DAWNS: u32 = 4;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

pub struct Follower<M> {
    pub mirror: M,
    pub collections: Vec<Collection>,
    pub timing: Timing,
    pub workers: ListSemaphore,
}

/// What one session leaves for the next.
#[derive(Default)]
struct Record {
    credentials: Option<Arc<Credentials>>,
    failures: u32,
    watching_since: Option<Instant>,
    broken_since: Option<Instant>,
    /// How often in a row the watches have opened, only to be refused or cut before they had settled.
    false_dawns: u32,
}

impl Record {
    fn broken_for(&self) -> Option<Duration> {
        self.broken_since.map(|since| since.elapsed())
    }

    /// Notes that the watches have stopped, and says whether they had been running well.
    fn stop_watching(&mut self, timing: Timing) -> bool {
        let settled = self.watching_since.take().is_some_and(|since| since.elapsed() >= timing.settled());
        if settled {
            (self.failures, self.false_dawns, self.broken_since) = (0, 0, Some(Instant::now()));
        }
        settled
    }
}

impl<M: Mirror> Follower<M> {
    /// Runs until it is dropped. A new endpoint takes effect at once.
    pub async fn run(&self, mut endpoints: Receiver<Arc<Endpoint>>) -> Infallible {
        let mut record = Record::default();
        loop {
            let endpoint = endpoints.borrow_and_update().clone();
            tokio::select! {
                () = self.attempt(endpoint, &mut record) => {}
                Ok(()) = endpoints.changed() => record = Record::default(),
            }
        }
    }

    /// One session, and the pause after it.
    async fn attempt(&self, endpoint: Arc<Endpoint>, record: &mut Record) {
        let ended = AssertUnwindSafe(self.session(endpoint, record)).catch_unwind().await;
        record.stop_watching(self.timing);
        let failure = match ended {
            Ok(Ok(())) => return,
            Ok(Err(failure)) => failure,
            Err(_) => {
                Failure::new(Stage::Watch, "the watch task panicked and is being restarted; please report this").fatal()
            }
        };
        // A plugin is slow and may be metered, so it is asked again only if its credential is in doubt.
        record
            .credentials
            .take_if(|kept| !kept.came_from_plugin() || matches!(failure.stage, Stage::Auth | Stage::Tls));
        let asked = failure.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
        self.mirror.fail(failure);
        sleep(asked + self.timing.pause(record.failures, record.broken_for())).await;
        record.failures += 1;
    }

    /// Ends without a failure when the credentials have been rotated.
    async fn session(&self, endpoint: Arc<Endpoint>, record: &mut Record) -> Result<(), Failure> {
        let kept = record.credentials.take().filter(|kept| kept.are_for(&endpoint));
        let credentials = match kept {
            Some(kept) if kept.are_current(&endpoint).await => kept,
            _ if endpoint.user.exec.is_some() => {
                let renewed = self.workers.turn().await.wait_for(Credentials::load(endpoint)).await;
                renewed.map(Arc::new).or_else(|failure| kept.ok_or(failure))?
            }
            _ => Arc::new(Credentials::load(endpoint).await?),
        };
        record.credentials = Some(credentials.clone());
        self.mirror.credential_expires(credentials.expiry);
        self.mirror.credentials_loaded(&credentials);
        // Each list would revive a spoke whose watches never last, so they must then prove themselves first.
        let dwell =
            if self.timing.thorough || record.false_dawns >= FALSE_DAWNS { self.timing.settled() } else { GLANCE };
        // A version that was listed a moment ago may expire once, by bad luck.
        let tries = if record.failures == 0 { 2 } else { 1 };
        let deadline = self.timing.answer(record.broken_for());
        probe(&Client::new(&credentials)?, &self.collections, tries, dwell, deadline).await?;
        let mut relists = 0;
        loop {
            let Err(stop) = tokio::select! {
                ended = Box::pin(self.list_and_watch(&credentials, record)) => ended,
                next = credentials.successors() => {
                    record.credentials = Some(Arc::new(next));
                    return Ok(());
                }
            };
            let (opened, settled) = (record.watching_since.is_some(), record.stop_watching(self.timing));
            record.false_dawns += u32::from(opened && !settled);
            relists = if settled { 0 } else { relists + 1 };
            match stop {
                Stop::Failed(failure) => return Err(failure),
                Stop::Expired if relists == 0 => {}
                // A server that keeps answering 410 is backed off from like any other that fails.
                Stop::Expired if relists < 3 => {
                    sleep(self.timing.pause(record.failures, record.broken_for())).await;
                    record.failures += 1;
                }
                Stop::Expired => return Err(always_expired()),
            }
        }
    }

    async fn list_and_watch(&self, credentials: &Credentials, record: &mut Record) -> Result<Infallible, Stop> {
        let mut turn = self.workers.turn().await;
        let as_of = now();
        let (items, versions) = self.list(credentials, &mut turn).await?;
        let client = Client::new(credentials)?;
        let grace = self.timing.answer(record.broken_for());
        // The first watches are short if the list was slow, so that fresh proof comes before the view is too old.
        let seconds = || if now().since(as_of) > self.timing.stale_after / 3 { 1 } else { self.timing.watch_seconds() };
        let opening = (self.collections.iter().zip(&versions))
            .map(|(collection, version)| client.watch(collection, version, seconds(), grace));
        let watches = turn.wait_for(future::try_join_all(opening)).await?;
        self.mirror.replace(items, as_of)?;
        drop(turn);
        record.watching_since = Some(Instant::now());

        let proofs = Mutex::new(vec![as_of; watches.len()]);
        let tails = watches.into_iter().zip(versions).zip(&self.collections).enumerate();
        let tails = tails.map(|(index, ((watch, version), collection))| {
            let proofs = &proofs;
            // A spoke is only as current as the most silent of its watches.
            let prove = move |at| {
                let mut proofs = proofs.lock();
                proofs[index] = at;
                self.mirror.contact(proofs.iter().copied().min().unwrap_or(at));
            };
            Box::pin(self.tail(&client, collection, watch, version, prove))
        });
        future::select_all(tails).await.0
    }

    async fn list(
        &self,
        credentials: &Credentials,
        turn: &mut ListPermit,
    ) -> Result<(Vec<M::Item>, Vec<String>), Stop> {
        // Lists grow a connection's buffers, so they get connections of their own, which close afterwards.
        let client = Client::new(credentials)?;
        let (mut items, mut versions, mut weight) = (Vec::new(), Vec::new(), 0);
        for collection in &self.collections {
            let keep = |json: &str| {
                weight += M::weight(items.push_mut(self.mirror.decode(collection, json)?.0));
                if weight > limits::SPOKE_TEXT_BYTES { Err(too_heavy()) } else { Ok(()) }
            };
            versions.push(client.list(collection, turn, keep).await?);
        }
        Ok((items, versions))
    }

    /// Follows one collection through one watch after another.
    async fn tail<'a>(
        &self,
        client: &'a Client,
        collection: &Collection,
        mut watch: Watch<'a>,
        mut version: String,
        prove: impl Fn(Time),
    ) -> Result<Infallible, Stop> {
        let grace = self.timing.answer(Some(Duration::ZERO));
        let mut check_at = Instant::now() + self.timing.rewind_check();
        let mut false_starts = 0;
        loop {
            let opened_at = version.clone();
            while let Some(event) = watch.next().await? {
                version = match event {
                    Event::Bookmark(version) => version,
                    Event::Object(verb, json) => {
                        let (item, version) = self.mirror.decode(collection, json)?;
                        self.mirror.apply(verb, item, &version)?;
                        version
                    }
                };
                prove(watch.proof());
            }
            let mut seconds = self.timing.watch_seconds();
            if watch.ran_its_course() {
                prove(watch.proof());
                false_starts = 0;
            } else {
                // An early end proves nothing, as anything in between can cause it. A short watch soon will.
                seconds = 1;
                false_starts = if version == opened_at { false_starts + 1 } else { 0 };
                if false_starts > 2 {
                    return Err(watch.ended_at_once().into());
                }
                sleep(self.timing.pause(0, None).saturating_sub(watch.age())).await;
                // It is also how a server says goodbye before a restore, which shows only until its versions catch up.
                check_at = Instant::now();
            }
            if Instant::now() >= check_at {
                check_at = Instant::now() + self.timing.rewind_check();
                if went_backwards(&version, &Box::pin(client.version(collection, grace)).await?) {
                    return Err(Stop::Expired);
                }
            }
            watch = client.watch(collection, &version, seconds, grace).await?;
        }
    }
}

/// A watch from a version in the server's future is accepted and stays silent, so only a list can show a restore.
fn went_backwards(ours: &str, servers: &str) -> bool {
    matches!((ours.parse::<u128>(), servers.parse::<u128>()), (Ok(ours), Ok(servers)) if servers < ours)
}

#[cfg(test)]
mod tests {
    use tokio::sync::{mpsc, watch};

    use super::*;
    use crate::{k8s::Verb, model::Severity};

    /// Panics as soon as a session begins, and reports each failure.
    struct Faulty(mpsc::UnboundedSender<Failure>);

    impl Mirror for Faulty {
        type Item = ();

        fn decode(&self, _: &Collection, _: &str) -> Result<((), String), Failure> {
            Ok(((), String::new()))
        }

        fn replace(&self, _: Vec<()>, _: Time) -> Result<(), Failure> {
            Ok(())
        }

        fn apply(&self, _: Verb, (): (), _: &str) -> Result<(), Failure> {
            Ok(())
        }

        fn contact(&self, _: Time) {}

        fn fail(&self, failure: Failure) {
            self.0.send(failure).unwrap();
        }

        fn credential_expires(&self, _: Option<Time>) {
            panic!("a bug");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_panic_loses_the_spoke_at_once_and_the_session_starts_again() {
        let (sender, mut failures) = mpsc::unbounded_channel();
        let timing = Timing::new(Duration::from_secs(30));
        let follower =
            Follower { mirror: Faulty(sender), collections: Vec::new(), timing, workers: ListSemaphore::new(1) };
        let mut endpoint = Endpoint::default();
        endpoint.cluster.server = Some("http://127.0.0.1:1".into());
        tokio::spawn(async move { follower.run(watch::channel(Arc::new(endpoint)).1).await });
        for _ in 0..2 {
            let failure = failures.recv().await.unwrap();
            assert!(failure.message.contains("panicked") && failure.severity == Severity::Final, "{failure}");
        }
    }
}
