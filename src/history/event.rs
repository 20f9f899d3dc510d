//! An event, its position among all events, and the fingerprint by which copies recognise it.

use std::{fmt, ops::Deref, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    model::{InternedString, Kind, SpokeName, Time, string_enum},
    shard::Index,
};

string_enum! {
    /// What an event is about.
    ChangeKind {
        Condition = "condition",
        Health = "health",
        Created = "created",
        Deleted = "deleted",
        Spoke = "spoke",
        Gap = "gap",
    }
}

/// One change. What does not apply to it is null.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    /// An opaque cursor, for `Last-Event-ID`.
    pub id: String,
    /// When fleetwatch learnt of it.
    pub time: Time,
    pub spoke: Option<SpokeName>,
    pub kind: Option<Kind>,
    pub namespace: Option<InternedString>,
    pub name: Option<InternedString>,
    pub change: ChangeKind,
    /// The condition, or the cause of the new health.
    #[serde(rename = "type")]
    pub type_: Option<InternedString>,
    /// A status, a health or a spoke's state; for a gap, a time.
    pub from: Option<InternedString>,
    pub to: Option<InternedString>,
    /// For a lost spoke, the stage that failed.
    pub reason: Option<InternedString>,
    pub message: Option<InternedString>,
    /// The condition's own time, by its cluster's clock. A new reason alone does not move it.
    #[serde(rename = "lastTransitionTime")]
    pub last_transition_time: Option<Time>,
    /// For an object: a list found the change after a gap, so it happened at some time in that gap and not at `time`.
    pub relisted: Option<bool>,
}

impl Event {
    pub fn new(change: ChangeKind, time: Time, spoke: Option<SpokeName>) -> Self {
        Self {
            id: String::new(),
            time,
            spoke,
            kind: None,
            namespace: None,
            name: None,
            change,
            type_: None,
            from: None,
            to: None,
            reason: None,
            message: None,
            last_transition_time: None,
            relisted: None,
        }
    }

    /// A gap that ends with the event itself. Any other gap tells of changes that were seen and dropped.
    pub fn is_gap_before_list(&self) -> bool {
        self.change == ChangeKind::Gap && self.to.as_deref() == Some(&self.time.to_string())
    }

    /// The size of the text that can be long.
    pub(super) fn text_bytes(&self) -> usize {
        let texts = [
            &self.type_,
            &self.from,
            &self.to,
            &self.reason,
            &self.message,
        ];
        texts.into_iter().flatten().map(|text| text.len()).sum()
    }

    /// This event as a gap between two times.
    pub fn spanning(
        self,
        from: Option<Time>,
        to: Option<Time>,
        message: impl Into<InternedString>,
    ) -> Self {
        let text = |time: Time| time.to_string().into();
        Self {
            from: from.map(text),
            to: to.map(text),
            message: Some(message.into()),
            ..self
        }
    }
}

/// Orders one shard's events: the millisecond, and below it a count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Serial(pub i64);

impl Serial {
    pub(super) const PER_MILLISECOND: i64 = 1 << 20;
    pub const MAX: Self = Self(i64::MAX);

    /// Just before every event of this millisecond.
    pub fn at(time: Time) -> Self {
        Self(
            i64::try_from(time.millis())
                .unwrap_or(i64::MAX)
                .saturating_mul(Self::PER_MILLISECOND),
        )
    }

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    pub fn time(self) -> Time {
        Time::from_millis((self.0 / Self::PER_MILLISECOND).try_into().unwrap_or(0))
    }
}

/// A position among the events of all shards, so any shard can carry on from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cursor {
    pub serial: Serial,
    pub shard: Index,
    /// The [`Fingerprint::identity`] of the event there, if there is one.
    pub identity: i64,
}

impl Cursor {
    pub fn of(writer: Index, record: &EventRecord) -> Self {
        Self {
            serial: record.serial,
            shard: writer,
            identity: record.fingerprint.identity,
        }
    }
}

impl From<Serial> for Cursor {
    fn from(serial: Serial) -> Self {
        Self {
            serial,
            ..Self::default()
        }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:016x}-{:x}-{:x}",
            self.serial.0, self.shard, self.identity
        )
    }
}

impl FromStr for Cursor {
    type Err = ();

    /// A fourth part only makes the id of a stream's own gap unique.
    fn from_str(text: &str) -> Result<Self, ()> {
        let mut parts = text
            .split('-')
            .map(|part| i64::from_str_radix(part, 16).ok());
        let mut part = || parts.next().flatten().ok_or(());
        Ok(Self {
            serial: Serial(part()?),
            shard: part()?.try_into().map_err(drop)?,
            identity: part()?,
        })
    }
}

/// What two copies' records of one event have in common. Their times differ.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// What changed: one condition of one object, say.
    pub subject: i64,
    /// What it changed to.
    pub outcome: i64,
    /// Both of those, and the resourceVersion that caused it.
    pub identity: i64,
    /// A watch delivered it, so there was such a version.
    pub watched: bool,
    /// It happened after this, which is mostly the spoke's last proof of contact.
    pub earliest: Option<Time>,
    pub health_versions: Option<HealthVersions>,
}

/// Where a change of a cluster's health lies among resourceVersions. When a cluster and its pool change together,
/// copies differ in which of the two they receive first, and so in the version that caused it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HealthVersions {
    pub version: i64,
    /// The version of the change of health before it, if this copy's watches delivered that.
    pub follows: Option<i64>,
}

impl Fingerprint {
    pub fn new(event: &Event, uid: &str, version: Option<&str>, earliest: Option<Time>) -> Self {
        fn text(text: &Option<impl Deref<Target = str>>) -> &str {
            text.as_deref().unwrap_or_default()
        }
        // Copies that saw different steps on the way disagree on `from`, and on the cause of a health.
        let (type_, to, reason) = match event.change {
            ChangeKind::Condition => (text(&event.type_), text(&event.to), text(&event.reason)),
            ChangeKind::Health | ChangeKind::Spoke => ("", text(&event.to), ""),
            ChangeKind::Created | ChangeKind::Deleted | ChangeKind::Gap => ("", "", ""),
        };
        let kind = event.kind.map_or("", Kind::as_str);
        let spoke = text(&event.spoke);
        let namespace = text(&event.namespace);
        let name = text(&event.name);
        let subject = hash(
            0,
            &[
                spoke,
                kind,
                namespace,
                name,
                uid,
                event.change.as_str(),
                type_,
            ],
        );
        let outcome = hash(subject, &[to, reason]);
        let identity = hash(outcome, &[version.unwrap_or_default()]);
        Self {
            subject,
            outcome,
            identity,
            watched: version.is_some(),
            earliest,
            health_versions: None,
        }
    }
}

/// FNV-1a, less its sign bit. Hashes are stored and exchanged, so this can never change.
pub(super) fn hash(seed: i64, parts: &[&str]) -> i64 {
    let bytes = parts.iter().flat_map(|part| part.bytes().chain([0xff]));
    let start = seed ^ 0xcbf2_9ce4_8422_2325_u64.cast_signed();
    bytes.fold(start, |hash, byte| {
        (hash ^ i64::from(byte)).wrapping_mul(0x100_0000_01b3)
    }) & i64::MAX
}

/// An event as one shard recorded it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EventRecord {
    pub serial: Serial,
    pub fingerprint: Fingerprint,
    pub event: Event,
    /// The cluster that the event is about, or whose pool it is about.
    pub cluster: Option<InternedString>,
    /// It is from the first list of its spoke since the shard took the spoke on.
    pub first_list: bool,
    /// It waited so long to be written that streams may have gone on without it.
    pub late: bool,
}

impl EventRecord {
    pub fn new(serial: Serial, fingerprint: Fingerprint, event: Event) -> Self {
        Self {
            serial,
            fingerprint,
            event,
            cluster: None,
            first_list: false,
            late: false,
        }
    }

    /// Another copy's record of this event is after this serial. A resourceVersion matches exactly, so it gets a margin.
    pub(super) fn duplicates_after(&self) -> Serial {
        let Some(earliest) = self.fingerprint.earliest else {
            return Serial::default();
        };
        Serial::at(if self.event.is_gap_before_list() {
            // A gap that ended at about the start of this gap is an earlier gap, not a duplicate.
            earliest + self.event.time.since(earliest) / 2
        } else if self.fingerprint.watched {
            earliest - Duration::from_mins(1)
        } else {
            earliest
        })
    }

    /// For a record that only tells of a time in which its shard did not watch, the start of that time.
    pub(super) fn unwatched_since(&self) -> Option<Time> {
        let event = &self.event;
        if self.first_list
            && event.change == ChangeKind::Spoke
            && event.to.as_deref() == Some("live")
        {
            return Some(event.time - Duration::from_millis(1));
        }
        self.fingerprint
            .earliest
            .filter(|_| event.is_gap_before_list() || event.relisted == Some(true))
    }
}
