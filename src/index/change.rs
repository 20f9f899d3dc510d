//! What the index reports to the history and the log.

use std::sync::Arc;

use super::{Entry, View};
use crate::model::{Connection, Kind, SpokeName, SpokeState, Time};

/// Something that happened on a spoke, dated by its arrival.
#[derive(Clone, Debug)]
pub struct Change {
    pub time: Time,
    pub spoke: SpokeName,
    pub what: ChangeDetail,
    pub origin: Origin,
    /// It happened after this, which is the last proof of contact unless its origin is [`Origin::Elapsed`].
    pub last_contact: Option<Time>,
}

/// What a change says of the time for which its spoke was observed. The metrics and the history both count by it.
#[derive(Clone, Copy, Debug)]
pub enum Proof {
    /// An observed interval begins now, or goes on up to this time.
    Contact(Time),
    /// An interval that has begun goes on up to now, which is sooner than the next contact will show.
    ClusterChanged,
    /// The interval ended at its last proof.
    Interrupted,
}

impl Change {
    pub fn proof(&self) -> Option<Proof> {
        match &self.what {
            ChangeDetail::Contact { at, .. } => Some(Proof::Contact(*at)),
            ChangeDetail::Connection { connection, .. } => {
                (!connection.is_live()).then_some(Proof::Interrupted)
            }
            ChangeDetail::Relisted | ChangeDetail::Released => Some(Proof::Interrupted),
            ChangeDetail::Object { before, after } => {
                let is_cluster =
                    after.as_ref().or(before.as_ref())?.object.kind() == Kind::HostedCluster;
                let is_fresh = match self.origin {
                    Origin::Watch(_) => true,
                    // A timer proves nothing. Only a Lease that was just read changes whether a cluster serves.
                    Origin::Elapsed => before.as_ref()?.serving() != after.as_ref()?.serving(),
                    Origin::FirstList | Origin::Relist | Origin::Spoke => false,
                };
                (is_cluster && is_fresh).then_some(Proof::ClusterChanged)
            }
        }
    }
}

/// How a change came to be known.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// There was nothing to compare with, so the object is new to us and has not changed.
    FirstList,
    /// A later list differs from the view.
    Relist,
    /// A watch event with this resourceVersion, which is the same for every copy.
    Watch(Arc<str>),
    /// A grace period ended, or an operator stopped or resumed. No object changed.
    Elapsed,
    /// It is about the spoke itself.
    Spoke,
}

#[derive(Clone, Debug)]
pub enum ChangeDetail {
    /// An object came, changed or went. `before` and `after` are never of different UIDs.
    Object {
        before: Option<Arc<Entry>>,
        after: Option<Arc<Entry>>,
    },
    /// The spoke changed state, or is still lost for a new reason.
    Connection {
        from: SpokeState,
        connection: Connection,
    },
    /// A list is about to replace the view, so whatever came and went since the last contact was missed.
    Relisted,
    /// The spoke is live, and this view has missed no change up to `at`.
    Contact { at: Time, view: Arc<View> },
    /// This shard holds the spoke no longer. Nothing follows.
    Released,
}
