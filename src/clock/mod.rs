//! The agreed time: the monotonic clock plus an offset, which a vote among all known clocks decides.
//!
//! Everything is dated by it, so one wrong clock dates nothing, and shards date the same event alike.
//! Pure modules are passed the time instead.

mod agreement;
mod peers;
#[cfg(test)]
mod tests;
mod vote;

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicBool, AtomicI64, Ordering},
    },
    time::{Duration, Instant},
};

use jiff::{
    SignedDuration, Timestamp,
    fmt::friendly::{Direction, SpanPrinter},
};
use parking_lot::Mutex;
use rustls::{pki_types::UnixTime, time_provider::TimeProvider};

use self::{
    agreement::{Agreement, Change},
    vote::{Millis, Offset, ServerId},
};
pub use self::{
    peers::{Report, Skew},
    vote::Source,
};
use crate::{
    model::{Moment, Time},
    shard::Index,
};

const TICK: Duration = Duration::from_millis(500);

static CLOCK: LazyLock<Clock> = LazyLock::new(Clock::new);

/// What another clock showed at some instant between `asked` and `answered`.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub time: Time,
    pub asked: Instant,
    pub answered: Instant,
}

impl Reading {
    /// A reading whose answer has just arrived.
    pub fn new(time: Time, asked: Instant) -> Self {
        Self {
            time,
            asked,
            answered: Instant::now(),
        }
    }
}

pub fn now() -> Time {
    moment().time
}

/// The monotonic clock is tokio's, so that tests can pause both halves.
pub fn moment() -> Moment {
    let instant = tokio::time::Instant::now().into_std();
    Moment {
        time: CLOCK.time_at(instant, CLOCK.offset.load(Ordering::Relaxed)),
        instant,
    }
}

/// Lets the vote move the agreed time, and starts the thread that watches the system clock.
///
/// Unit tests share one process and never call this, so none can move the time of another.
pub fn start() -> std::io::Result<()> {
    CLOCK.is_started.store(true, Ordering::Relaxed);
    std::thread::Builder::new().name("clock".into()).spawn(|| {
        loop {
            std::thread::sleep(TICK);
            CLOCK.update(|agreement, now| agreement.tick(CLOCK.read_system(), now));
        }
    })?;
    Ok(())
}

/// Counts another clock in the vote. Until a second clock has confirmed ours, a new one may correct it before this returns.
pub fn observe(source: Source, reading: Reading) {
    let offset = CLOCK.offset_of(reading, source.resolution());
    CLOCK.update(|agreement, now| agreement.observe(source, offset, now));
}

/// Counts the clock of the API server at `url`, if its response has a `Date` header.
pub fn observe_response(url: &http::Uri, headers: &http::HeaderMap, asked: Instant) {
    let date = headers.get(http::header::DATE).and_then(|date| {
        let date = httpdate::parse_http_date(date.to_str().ok()?).ok()?;
        Timestamp::try_from(date).ok()
    });
    if let Some(date) = date {
        let server = ServerId::of(url);
        observe(Source::Server(server), Reading::new(date.into(), asked));
    }
}

/// Names this shard, whose index breaks ties.
pub fn set_shard(index: Index) {
    CLOCK.agreement.lock().set_shard(index);
}

/// What this shard answers to a ping.
pub fn report() -> Report {
    CLOCK.agreement.lock().report(CLOCK.elapsed(Instant::now()))
}

/// Counts the clocks in a report that has just arrived.
pub fn observe_peer(peer: Index, report: Report, asked: Instant) {
    CLOCK.update(|agreement, now| agreement.observe_peer(peer, report, CLOCK.elapsed(asked), now));
}

/// Says so while shards that answer pings use different times.
pub fn skew() -> Option<Skew> {
    CLOCK.agreement.lock().skew()
}

/// How far the system clock is ahead of the agreed time.
pub fn system_error() -> SignedDuration {
    let agreed = CLOCK.offset.load(Ordering::Relaxed);
    let system = CLOCK.read_system();
    SignedDuration::from_millis(agreed.clamp(system.min, system.max) - agreed)
}

/// Tells the vote the latest times that the store has recorded.
pub fn not_before(last_record: Time, last_contact: Option<Time>) {
    CLOCK.update(|agreement, now| {
        let offset = |time| millis(time) - now;
        agreement.not_before(offset(last_record), last_contact.map(offset), now)
    });
}

/// The latest time, up to [`now`], that both an API server and a shard or the database have reached.
pub fn confirmed() -> Option<Time> {
    let instant = Instant::now();
    let offset = CLOCK.agreement.lock().reached(CLOCK.elapsed(instant))?;
    Some(CLOCK.time_at(instant, offset).min(now()))
}

/// Never ends without a deadline.
pub async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

/// The time by which certificates are checked: the agreed time once two clocks have confirmed it, else the system's.
///
/// A wrong guess must not make certificates look expired, as that would lock out the servers that could correct it.
#[derive(Debug)]
pub struct CertificateTime;

impl TimeProvider for CertificateTime {
    fn current_time(&self) -> Option<UnixTime> {
        if !CLOCK.agreement.lock().is_confirmed() {
            return Some(UnixTime::now());
        }
        Some(UnixTime::since_unix_epoch(Duration::from_millis(
            now().millis(),
        )))
    }
}

struct Clock {
    /// The zero of the monotonic clock.
    origin: Instant,
    /// A copy of the agreement's offset, which is read without a lock.
    offset: AtomicI64,
    agreement: Mutex<Agreement>,
    is_started: AtomicBool,
}

impl Clock {
    fn new() -> Self {
        // The thread may be descheduled between the two clocks, so take the quickest of a few tries.
        let read = || (Instant::now(), Timestamp::now(), Instant::now());
        let (asked, time, _) = std::iter::repeat_with(read)
            .take(3)
            .min_by_key(|&(asked, _, answered)| answered - asked)
            .expect("there are three");
        let offset = time.as_millisecond();
        // The milliseconds then turn with the system clock's, so no event is dated before its cause.
        let fraction =
            Duration::from_nanos((time.subsec_nanosecond() % 1_000_000).unsigned_abs().into());
        Self {
            origin: asked - fraction,
            offset: offset.into(),
            agreement: Agreement::new(offset).into(),
            is_started: false.into(),
        }
    }

    /// Negative for an instant before the origin.
    fn elapsed(&self, instant: Instant) -> Millis {
        match instant.checked_duration_since(self.origin) {
            Some(after) => after.as_millis() as Millis,
            None => -((self.origin - instant).as_nanos().div_ceil(1_000_000) as Millis),
        }
    }

    fn time_at(&self, instant: Instant, offset: Millis) -> Time {
        Time::from_millis((self.elapsed(instant) + offset).try_into().unwrap_or(0))
    }

    fn offset_of(&self, reading: Reading, resolution: Millis) -> Offset {
        Offset {
            min: millis(reading.time) - self.elapsed(reading.answered),
            max: millis(reading.time) + resolution - self.elapsed(reading.asked),
        }
    }

    fn read_system(&self) -> Offset {
        self.offset_of(system_reading(), 1)
    }

    fn update<C: IntoIterator<Item = Change>>(
        &self,
        step: impl FnOnce(&mut Agreement, Millis) -> C,
    ) {
        let mut agreement = self.agreement.lock();
        let changes = step(&mut agreement, self.elapsed(Instant::now()));
        if !self.is_started.load(Ordering::Relaxed) {
            return;
        }
        for change in changes {
            self.offset.store(agreement.offset(), Ordering::Relaxed);
            log(change);
        }
    }
}

fn system_reading() -> Reading {
    let asked = Instant::now();
    Reading::new(Timestamp::now().into(), asked)
}

fn millis(time: Time) -> Millis {
    Timestamp::from(time).as_millisecond()
}

fn log(change: Change) {
    let printer = SpanPrinter::new().direction(Direction::ForceSign);
    let signed = |millis| printer.duration_to_string(&SignedDuration::from_millis(millis));
    match change {
        Change::SystemStepped { by } => tracing::warn!(by = signed(by), "system clock stepped"),
        Change::Corrected { by, choice } => tracing::warn!(
            by = signed(by),
            follows = %choice.basis,
            votes = choice.votes,
            "agreed time corrected"
        ),
    }
}
