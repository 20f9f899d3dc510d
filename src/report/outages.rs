//! Finds the times for which a cluster was unavailable, each with all its causes.

use std::{cmp::Reverse, time::Duration};

use super::{Group, ObjectName, Piece, SpanState};
use crate::{
    index::recorded::RecordedCause,
    model::{Health, InternedString, Interval, Time, string_enum},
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
    /// The longest first. Format 1 recorded no cause.
    pub causes: Vec<(Option<RecordedCause>, Duration)>,
    /// When it began by the cluster's own timestamp, which shows whether it went on through a gap.
    since: Option<Time>,
}

impl Outage {
    fn goes_on_in(&self, piece: &Piece, state: &SpanState, splits_by_group: bool) -> bool {
        let is_same = self.id == state.id
            && state
                .group
                .as_ref()
                .is_some_and(|it| !splits_by_group || *it == self.group);
        is_same && (self.interval.1 == piece.interval.0 || self.since == state.since)
    }

    fn extend(&mut self, interval: Interval, state: &SpanState) {
        let length = interval.length();
        let status = &state.status;
        (self.interval.1, self.since) = (interval.1, state.since);
        self.downtime += length;
        if let Some(is_silenced) = status.silenced {
            *self.silenced.get_or_insert_default() +=
                if is_silenced { length } else { Duration::ZERO };
        }
        self.incident = self.incident.take().or_else(|| state.incident.clone());
        match self
            .causes
            .iter_mut()
            .find(|(cause, _)| *cause == status.cause)
        {
            Some((_, time)) => *time += length,
            None => self.causes.push((status.cause.clone(), length)),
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
    for piece in pieces.iter().filter(|piece| piece.is_observed) {
        let down = piece
            .state
            .filter(|state| state.status.available == Some(false));
        if let Some(mut ended) = current.take_if(|outage| {
            down.is_none_or(|state| !outage.goes_on_in(piece, state, splits_by_group))
        }) {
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
                causes: Vec::new(),
                since: None,
            });
            outage.extend(piece.interval, state);
        }
    }
    all.extend(current);
    all.iter_mut()
        .for_each(|outage| outage.causes.sort_by_key(|&(_, time)| Reverse(time)));
    all
}
