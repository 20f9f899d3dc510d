//! Finds the times for which a cluster was unavailable, each with all its causes.

use std::{cmp::Reverse, time::Duration};

use internment::ArcIntern;

use super::{Group, ObjectName, Piece, SpanState};
use crate::{
    index::recorded::RecordedCause,
    model::{Health, InternedString, Interval, string_enum},
};

string_enum! {
    /// How an outage was seen to end.
    OutageEnd {
        Recovered = "recovered",
        Deleted = "deleted",
    }
}

#[derive(Clone, Debug)]
pub struct Outage {
    pub name: ObjectName,
    pub id: InternedString,
    pub group: Group,
    /// From when it was first to when it was last seen down, within the range.
    pub interval: Interval,
    /// The part of that which was observed.
    pub downtime: Duration,
    /// `None` if format 1 recorded all of it.
    pub silenced: Option<Duration>,
    pub ended_by: Option<OutageEnd>,
    pub incident: Option<InternedString>,
    /// The longest first. Format 1 recorded no cause. A report holds many outages, and few causes.
    pub causes: Vec<(Option<ArcIntern<RecordedCause>>, Duration)>,
}

/// The sums of some outages.
#[derive(Default)]
pub struct OutageSums {
    pub outages: usize,
    pub clusters: usize,
    pub downtime: Duration,
    pub silenced: Duration,
    pub longest: Duration,
}

impl OutageSums {
    /// Adds all the outages of one cluster.
    pub fn add_cluster(&mut self, outages: &[Outage]) {
        self.outages += outages.len();
        self.clusters += usize::from(!outages.is_empty());
        for outage in outages {
            self.downtime += outage.downtime;
            self.silenced += outage.silenced.unwrap_or_default();
            self.longest = self.longest.max(outage.downtime);
        }
    }
}

impl Outage {
    fn is_of(&self, state: &SpanState, splits_by_group: bool) -> bool {
        let group = state.group.as_ref();
        self.id == state.id && group.is_some_and(|group| !splits_by_group || *group == self.group)
    }

    fn extend(&mut self, interval: Interval, state: &SpanState) {
        let length = interval.length();
        let status = &state.status;
        self.interval.1 = interval.1;
        self.downtime += length;
        if let Some(is_silenced) = status.silenced {
            *self.silenced.get_or_insert_default() +=
                if is_silenced { length } else { Duration::ZERO };
        }
        self.incident = self.incident.take().or_else(|| state.incident.clone());
        let cause = status.cause.clone().map(ArcIntern::new);
        match self.causes.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, time)) => *time += length,
            None => self.causes.push((cause, length)),
        }
    }

    /// `next` is what was observed right after it.
    fn end(&self, next: Option<&SpanState>) -> Option<OutageEnd> {
        match next
            .filter(|next| next.id == self.id)
            .map(|next| (next.status.available, next.status.health))
        {
            None | Some((_, Some(Health::Deleting | Health::Provisioning))) => {
                Some(OutageEnd::Deleted)
            }
            Some((Some(true), _)) => Some(OutageEnd::Recovered),
            Some(_) => None,
        }
    }
}

/// A time that nobody observed does not end an outage if the cluster is still down after it, and has been since the same time.
pub fn outages(name: &ObjectName, pieces: &[Piece], splits_by_group: bool) -> Vec<Outage> {
    let mut all = Vec::new();
    let mut current = None::<Outage>;
    // When the current outage began by the cluster's own timestamp, which shows whether it went on through a gap.
    let mut since = None;
    for piece in pieces.iter().filter(|piece| piece.is_observed) {
        let down = piece
            .state
            .filter(|state| state.status.available == Some(false));
        let goes_on = |outage: &Outage| {
            down.is_some_and(|state| {
                outage.is_of(state, splits_by_group)
                    && (outage.interval.1 == piece.interval.0 || since == state.since)
            })
        };
        if let Some(mut ended) = current.take_if(|outage| !goes_on(outage)) {
            ended.ended_by = ended
                .end(piece.state)
                .filter(|_| ended.interval.1 == piece.interval.0);
            all.push(ended);
        }
        if let Some((state, group)) = down.and_then(|state| Some((state, state.group.as_ref()?))) {
            let outage = current.get_or_insert_with(|| Outage {
                name: name.clone(),
                id: state.id.clone(),
                group: group.clone(),
                interval: piece.interval,
                downtime: Duration::ZERO,
                silenced: None,
                ended_by: None,
                incident: None,
                causes: Vec::with_capacity(1),
            });
            outage.extend(piece.interval, state);
            since = state.since;
        }
    }
    all.extend(current);
    for outage in &mut all {
        outage.causes.sort_by_key(|&(_, time)| Reverse(time));
    }
    all
}
