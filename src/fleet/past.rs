//! A snapshot of an earlier moment.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use tracing::Instrument;

use super::{
    Held, LocalShard, ReadError,
    budget::{Reservation, Share},
    cache::Cache,
    request::ShardRequest,
};
use crate::{
    history::{IntervalQuery, Writers},
    index::{ObjectFilter, Recall, Snapshot},
    limits::{self, MIB},
    model::{Interval, Kind, Time},
};

const SLICE_OBJECTS: usize = 5000;
/// About how much a slice takes while it is read.
const SLICE_BYTES: usize = 8 * MIB;
/// About how much an object takes in a snapshot.
const OBJECT_BYTES: usize = 800;
/// The same for its spokes and its topology.
const SPOKES_BYTES: usize = MIB / 2;

/// Asks only that the snapshot of the request's moment be built.
#[derive(Clone, Serialize, Deserialize)]
pub struct PreparePast;

impl ShardRequest for PreparePast {
    const ROUTE: &str = "prepare";
    type Body = ();

    async fn execute(&self, _: &LocalShard, _: &Snapshot) -> Result<(), ReadError> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PastMoment {
    pub time: Time,
    /// It has the spokes of all shards that share the history.
    pub of_fleet: bool,
}

/// A list takes many requests, so each moment's snapshot is built once, and cached.
pub struct PastSnapshots<S = Snapshot> {
    share: Share,
    slots: Cache<PastMoment, Slot<S>>,
}

struct Slot<S> {
    snapshot: OnceCell<Arc<Held<S>>>,
    /// A reader has got memory for it.
    has_begun: AtomicBool,
}

impl<S> Default for Slot<S> {
    fn default() -> Self {
        Self {
            snapshot: OnceCell::new(),
            has_begun: AtomicBool::new(false),
        }
    }
}

impl PastSnapshots {
    pub async fn at(
        self: &Arc<Self>,
        shard: &LocalShard,
        moment: PastMoment,
        patience: Option<Duration>,
    ) -> Result<Arc<Held<Snapshot>>, ReadError> {
        let shard = shard.clone();
        let estimate = SLICE_BYTES + snapshot_bytes(&shard.state.snapshot());
        let build = move |reservation| recall(shard.clone(), moment, reservation);
        self.get_or_build(moment, estimate, patience, build).await
    }
}

impl<S: Send + Sync + 'static> PastSnapshots<S> {
    pub fn new(share: &Share) -> Self {
        Self {
            share: share.clone(),
            slots: Cache::new(share.clone()),
        }
    }

    /// The reader does the work, so it stops when the reader leaves. Other readers of the same moment wait for it.
    ///
    /// A peer can wait only for so long, which is its `patience`. It is then told to ask again, and only in that case
    /// does work that has begun go on without a reader.
    pub async fn get_or_build<F>(
        self: &Arc<Self>,
        moment: PastMoment,
        estimate: usize,
        patience: Option<Duration>,
        build: impl Fn(Reservation) -> F + Send + Sync + 'static,
    ) -> Result<Arc<Held<S>>, ReadError>
    where
        F: Future<Output = Result<Held<S>, ReadError>> + Send + 'static,
    {
        let slot = self.slots.get_or_default(moment);
        let mut reading = Box::pin(self.clone().fill(moment, slot.clone(), estimate, build));
        let Some(patience) = patience else {
            return reading.await;
        };
        match tokio::time::timeout(patience, &mut reading).await {
            Ok(result) => result,
            Err(_) if slot.has_begun.load(Ordering::Relaxed) => {
                tokio::spawn(reading.in_current_span());
                Err(ReadError::StillReading)
            }
            Err(_) => Err(ReadError::Busy),
        }
    }

    async fn fill<F>(
        self: Arc<Self>,
        moment: PastMoment,
        slot: Arc<Slot<S>>,
        estimate: usize,
        build: impl Fn(Reservation) -> F,
    ) -> Result<Arc<Held<S>>, ReadError>
    where
        F: Future<Output = Result<Held<S>, ReadError>>,
    {
        let arrived = tokio::time::Instant::now();
        let attempt = |reservation| {
            slot.has_begun.store(true, Ordering::Relaxed);
            build(reservation)
        };
        let snapshot = slot.snapshot.get_or_try_init(|| async {
            // The readers before this one have waited in vain on its behalf.
            if arrived.elapsed() >= limits::READ_WAIT {
                return Err(ReadError::Busy);
            }
            self.share.run(estimate, attempt).await.map(Arc::new)
        });
        let snapshot = snapshot.await?.clone();
        self.slots.keep(moment, slot);
        Ok(snapshot)
    }
}

#[tracing::instrument(level = "debug", skip(shard, reservation))]
async fn recall(
    shard: LocalShard,
    moment: PastMoment,
    mut reservation: Reservation,
) -> Result<Held<Snapshot>, ReadError> {
    let PastMoment { time, of_fleet } = moment;
    let history = &shard.history;
    let range = Interval(time, time + Duration::from_millis(1));
    let mut recall = Recall::default();
    let writers = if of_fleet { Writers::All } else { Writers::Own };
    for kind in Kind::ALL {
        let filter = ObjectFilter::default();
        let mut query = IntervalQuery {
            kind,
            range,
            filter,
            with_attributes: true,
            after: None,
            limit: SLICE_OBJECTS,
        };
        loop {
            let slices = history.intervals(query.clone(), writers).await?;
            query.after = slices
                .values()
                .filter_map(|slice| slice.watermark.clone())
                .min();
            (recall, reservation) = tokio::task::spawn_blocking(move || {
                for (store, slice) in slices {
                    recall.add(kind, store, slice);
                }
                (recall, reservation)
            })
            .await?;
            reservation
                .grow_to(SLICE_BYTES + recall.objects() * OBJECT_BYTES)
                .await?;
            if query.after.is_none() {
                break;
            }
        }
    }
    let incidents = shard.state.incidents().incident_store;
    let present = Snapshot {
        incidents: incidents.as_of(time).open_incidents(),
        ..shard.state.snapshot()
    };
    let snapshot = recall.finish(time, &present);
    let bytes = snapshot_bytes(&snapshot);
    reservation.hold(snapshot, bytes).await
}

fn snapshot_bytes(snapshot: &Snapshot) -> usize {
    let views = snapshot
        .spokes
        .iter()
        .filter_map(|spoke| spoke.view.as_ref());
    SPOKES_BYTES + views.map(|view| view.len()).sum::<usize>() * OBJECT_BYTES
}
