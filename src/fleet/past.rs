//! A snapshot of an earlier moment.

use std::{sync::Arc, time::Duration};

use tokio::sync::Mutex;

use crate::{
    history::{Error, History, IntervalQuery},
    index::{ObjectFilter, Snapshot},
    model::{Interval, Kind, Time},
};

/// A list takes many requests, so the snapshot that was last asked for is kept this long.
const KEPT_FOR: Duration = Duration::from_secs(15);
const SLICE_OBJECTS: usize = 10_000;

/// Locked while one is built, so that many readers cost no more memory than one.
#[derive(Clone, Default)]
pub struct PastSnapshots(Arc<Mutex<Option<Kept>>>);

/// With whether it is of the whole fleet.
type Kept = (bool, Arc<Snapshot>);

impl PastSnapshots {
    /// With `of_fleet`, it has the spokes of all shards that write to the database.
    ///
    /// `present` gives all that the history does not. The work goes on if the caller gives up, so that a retry finds it done.
    pub async fn at(
        self,
        history: Arc<dyn History>,
        of_fleet: bool,
        time: Time,
        present: Snapshot,
    ) -> Result<Arc<Snapshot>, Error> {
        let build = async move {
            let mut kept = self.0.lock().await;
            if let Some((_, snapshot)) = kept
                .as_ref()
                .filter(|(scope, it)| (*scope, it.now.time) == (of_fleet, time))
            {
                return Ok(snapshot.clone());
            }
            *kept = None;
            let snapshot = kept
                .insert((
                    of_fleet,
                    Arc::new(recall(&*history, of_fleet, time, present).await?),
                ))
                .1
                .clone();
            let kept = self.0.clone();
            tokio::spawn(async move {
                tokio::time::sleep(KEPT_FOR).await;
                kept.lock()
                    .await
                    .take_if(|(_, snapshot)| snapshot.now.time == time);
            });
            Ok(snapshot)
        };
        tokio::spawn(build)
            .await
            .map_err(|panic| Error::Failed(panic.into()))?
    }
}

async fn recall(
    history: &dyn History,
    of_fleet: bool,
    time: Time,
    present: Snapshot,
) -> Result<Snapshot, Error> {
    let range = Interval(time, time + Duration::from_millis(1));
    let mut all = Vec::new();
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
            let slices = match history.database().filter(|_| of_fleet) {
                Some(database) => database.intervals_by_recorder(query.clone(), None).await?,
                None => (0..).zip(history.intervals(query.clone()).await?).collect(),
            };
            query.after = slices
                .values()
                .filter_map(|slice| slice.watermark.clone())
                .min();
            all.extend(
                slices
                    .into_iter()
                    .map(|(store, slice)| (kind, store, slice)),
            );
            if query.after.is_none() {
                break;
            }
        }
    }
    tokio::task::spawn_blocking(move || present.recalled(time, all))
        .await
        .map_err(|panic| Error::Failed(panic.into()))
}
