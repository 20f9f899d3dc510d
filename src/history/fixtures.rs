//! Changes and writes for tests that do not care where they come from.

use std::{ops::Range, sync::Arc, time::Duration};

use super::{
    ChangeKind, Event, Serial,
    event::{EventRecord, Fingerprint},
    journal::Write,
    query::{EventFilter, EventQuery, Order},
};
use crate::{
    index::{Change, ChangeDetail, Origin, SpokeIndex, View, Visibility},
    model::{Kind, Time},
    testing::{Builder, CATALOGUE, at, cluster, moment},
};

pub const SPOKE: &str = "east-1";

/// Healthy clusters, named `c0`, `c1` and so on.
pub fn view(clusters: Range<usize>) -> Arc<View> {
    view_of(clusters, |cluster| cluster)
}

pub fn view_of(clusters: Range<usize>, change: impl Fn(Builder) -> Builder) -> Arc<View> {
    let mut spoke = SpokeIndex::new(
        SPOKE.into(),
        Visibility::default(),
        Duration::from_secs(30),
        CATALOGUE.clone(),
    );
    spoke.replace(
        clusters
            .map(|number| change(cluster(&format!("c{number}"))).build())
            .collect(),
        moment(0),
        moment(0),
    );
    spoke.snapshot().view.clone().unwrap()
}

pub fn contact(view: &Arc<View>, time: Time) -> Change {
    let what = ChangeDetail::Contact {
        at: time,
        view: view.clone(),
    };
    Change {
        time,
        spoke: SPOKE.into(),
        what,
        origin: Origin::Spoke,
        last_contact: None,
    }
}

/// The first cluster of `view` appears, which is one event.
pub fn created(view: &Arc<View>, time: Time) -> Change {
    let after = view.entries[Kind::HostedCluster].values().next().cloned();
    let what = ChangeDetail::Object {
        before: None,
        after,
    };
    Change {
        what,
        origin: Origin::Watch("1".into()),
        ..contact(view, time)
    }
}

/// One event for each second.
pub fn events(seconds: Range<u64>, message_bytes: usize) -> Vec<Write> {
    let write = |second| {
        let name = Some(format!("c{}", second % 3).into()).filter(|_| second % 2 == 0);
        let message = Some("m".repeat(message_bytes).into());
        let event = Event {
            name,
            message,
            ..Event::new(ChangeKind::Created, at(second), Some(SPOKE.into()))
        };
        let fingerprint = Fingerprint::new(&event, "", None, None);
        let cluster = event.name.clone();
        let record = EventRecord::new(Serial::at(at(second)).next(), fingerprint, event);
        Write::Event(Box::new(EventRecord { cluster, ..record }))
    };
    seconds.map(write).collect()
}

pub fn all_events() -> EventQuery {
    EventQuery {
        filter: EventFilter::default(),
        also: None,
        order: Order::Oldest,
        after: None,
        limit: usize::MAX,
    }
}
