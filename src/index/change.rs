//! What the index reports to the history and the log.

use std::sync::Arc;

use super::{Entry, View};
use crate::model::{Connection, SpokeName, SpokeState, Time};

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
    Object { before: Option<Arc<Entry>>, after: Option<Arc<Entry>> },
    /// The spoke changed state, or is still lost for a new reason.
    Connection { from: SpokeState, connection: Connection },
    /// A list is about to replace the view, so whatever came and went since the last contact was missed.
    Relisted,
    /// The spoke is live, and this view has missed no change up to `at`.
    Contact { at: Time, view: Arc<View> },
    /// This shard holds the spoke no longer. Nothing follows.
    Released,
}
