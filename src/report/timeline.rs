//! Merges what several copies recorded of one object into one timeline, which covers the whole range exactly once.

use std::{collections::BTreeMap, time::Duration};

use super::{ObjectName, ReportSlice, Span, SpanState};
use crate::model::{Interval, Time};

/// How much later than another copy a working one sees the same change.
const COPY_LAG: Duration = Duration::from_secs(1);

/// A part of a timeline.
#[derive(Clone, Copy, Debug)]
pub struct Piece<'a> {
    pub interval: Interval,
    /// Whether any copy watched the spoke. If none did, `state` is only the last or the next that is known.
    pub is_observed: bool,
    /// `None` while the object did not exist.
    pub state: Option<&'a SpanState>,
}

/// When one store watched an object's spoke, and what it has of the object.
struct CopyRecord<'a> {
    observed: &'a [Interval],
    spans: &'a [Span],
}

/// Calls `visit` with each object's timeline, in order, and returns the name after which the list goes on.
///
/// A slice that has more may lack anything beyond its watermark, so the earliest watermark is the limit.
pub fn merge_slices(
    slices: &[ReportSlice],
    range: Interval,
    mut visit: impl FnMut(&ObjectName, &[Piece]),
) -> Option<ObjectName> {
    let watermark = slices
        .iter()
        .filter_map(|slice| slice.watermark.as_ref())
        .min();
    let mut objects = BTreeMap::<_, Vec<&[Span]>>::new();
    for (at, slice) in slices.iter().enumerate() {
        for (name, spans) in slice
            .objects
            .iter()
            .take_while(|(name, _)| watermark.is_none_or(|last| name <= last))
        {
            objects
                .entry(name)
                .or_insert_with(|| vec![&[]; slices.len()])[at] = spans;
        }
    }
    for (name, spans) in objects {
        let observed = slices
            .iter()
            .map(|slice| slice.observed.get(&name.0).map_or(&[][..], Vec::as_slice));
        visit(
            name,
            &timeline(
                &observed
                    .zip(spans)
                    .map(|(observed, spans)| CopyRecord { observed, spans })
                    .collect::<Vec<_>>(),
                range,
            ),
        );
    }
    watermark.cloned()
}

fn timeline<'a>(copies: &[CopyRecord<'a>], range: Interval) -> Vec<Piece<'a>> {
    let spans = || copies.iter().flat_map(|copy| copy.spans);
    let intervals = copies
        .iter()
        .flat_map(|copy| copy.observed)
        .chain(spans().map(|span| &span.interval));
    let ends = intervals
        .chain([&range])
        .flat_map(|&Interval(start, end)| [start, end]);
    let mut cuts: Vec<_> = ends
        .chain(spans().filter_map(|span| span.created))
        .filter(|cut| (range.0..=range.1).contains(cut))
        .collect();
    cuts.sort_unstable();
    cuts.dedup();

    let mut pieces = Vec::<Piece>::new();
    for interval in cuts.windows(2).map(|pair| Interval(pair[0], pair[1])) {
        let span_of =
            |copy: &CopyRecord<'a>| Interval::find(copy.spans, interval.0, |span| span.interval);
        let mut watching = copies
            .iter()
            .filter(|copy| {
                Interval::find(copy.observed, interval.0, |&observed| observed).is_some()
            })
            .peekable();
        let is_observed = watching.peek().is_some();
        let state = if is_observed {
            watching
                .filter_map(|copy| {
                    Some(outage_on_its_way(copy, copies, interval.0).unwrap_or(span_of(copy)?))
                })
                .max_by_key(|span| precedence(span))
                .map(|span| &span.state)
        } else {
            // A copy that lost the spoke earlier goes on believing in what another copy saw changed or deleted.
            let last_watched = |copy: &CopyRecord| {
                copy.observed[..copy
                    .observed
                    .partition_point(|observed| observed.1 <= interval.0)]
                    .last()
                    .map(|observed| observed.1)
            };
            let latest = copies.iter().filter_map(last_watched).max();
            let best_informed = copies.iter().filter(|copy| last_watched(copy) == latest);
            let believed = best_informed
                .filter_map(span_of)
                .max_by_key(|span| span.interval.0);
            // A shard that hands a spoke over ends its intervals, although the objects go on.
            let carried = || pieces.last().filter(|last| !last.is_observed)?.state;
            believed
                .map(|span| &span.state)
                .or_else(carried)
                .or_else(|| created_by(copies, interval.0))
        };
        match pieces.last_mut() {
            Some(last) if (last.is_observed, last.state) == (is_observed, state) => {
                last.interval.1 = interval.1;
            }
            _ => pieces.push(Piece {
                interval,
                is_observed,
                state,
            }),
        }
    }
    pieces
}

/// Where copies disagree, the object was unavailable. Otherwise the more recent news counts.
fn precedence(span: &Span) -> impl Ord {
    let status = &span.state.status;
    (
        status.available.map(|available| !available),
        status.silenced.is_some(),
        span.interval.0,
    )
}

/// The outage that `copy` is about to see, if another copy saw it begin by `time` and has stopped watching since.
/// Otherwise a shard that died in that moment would make two outages of one.
fn outage_on_its_way<'a>(
    copy: &CopyRecord<'a>,
    copies: &[CopyRecord<'a>],
    time: Time,
) -> Option<&'a Span> {
    if copies.len() == 1 {
        return None;
    }
    let is_outage = |span: &&Span| span.state.status.available == Some(false);
    let (seen, to_come) = copy
        .spans
        .split_at(copy.spans.partition_point(|span| span.interval.0 <= time));
    let next = to_come.first().filter(is_outage)?;
    let earliest = seen.last()?.interval.0.max(next.interval.0 - COPY_LAG);
    let saw_it_begin = |other: &CopyRecord| {
        let begun = &other.spans[..other.spans.partition_point(|span| span.interval.0 <= time)];
        begun
            .last()
            .filter(is_outage)
            .is_some_and(|span| span.interval.0 > earliest)
    };
    copies.iter().any(saw_it_begin).then_some(next)
}

/// The next state that is known, if the object had been created by `time`.
fn created_by<'a>(copies: &[CopyRecord<'a>], time: Time) -> Option<&'a SpanState> {
    let later = copies.iter().filter_map(|copy| {
        copy.spans
            .get(copy.spans.partition_point(|span| span.interval.0 <= time))
    });
    let next = later.min_by_key(|span| span.interval.0)?;
    next.created
        .is_none_or(|created| created <= time)
        .then_some(&next.state)
}
