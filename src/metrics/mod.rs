//! From a snapshot to the exposition, a chunk at a time.
//!
//! Series are a function of the state, so none can outlive its object. They are written directly: the `prometheus`
//! crate would keep each on the heap, and can take two label sets for one.

mod aro_hcp;
mod incidents;
mod objects;
mod rollouts;
mod shard;
mod spokes;
mod writer;

use bytes::Bytes;
use futures::Stream;
pub use objects::ConditionMetrics;
use tokio::task::yield_now;
pub use writer::ExpositionFormat;
use writer::{Family, Writer};

use crate::{
    fleet::ShardMetrics,
    index::{RolloutQuery, View, ViewContext},
    model::{Kind, RolloutKind},
};

/// How much of a response is written at a time, give or take one object.
const CHUNK_BYTES: usize = 48 * 1024;
/// About half a millisecond of work.
const OBJECTS_PER_YIELD: usize = 512;

/// Lets the other requests on this thread run. It counts objects and not bytes, as most objects have no series in most
/// families. Yielding flushes the gzip encoder, so it is not done more often.
#[derive(Default)]
struct Turn {
    objects: usize,
}

impl Turn {
    fn is_over_after(&mut self, objects: usize) -> bool {
        self.objects += objects;
        let is_over = self.objects >= OBJECTS_PER_YIELD;
        if is_over {
            self.objects = 0;
        }
        is_over
    }
}

/// Which of the optional series to export.
#[derive(Clone, Copy)]
pub struct MetricOptions {
    pub conditions: ConditionMetrics,
    pub aro_hcp: bool,
}

pub fn exposition(
    ShardMetrics {
        snapshot,
        incidents,
        is_history_up,
    }: ShardMetrics,
    tasks: u64,
    MetricOptions {
        conditions,
        aro_hcp,
    }: MetricOptions,
    format: ExpositionFormat,
) -> impl Stream<Item = Bytes> {
    async_stream::stream! {
        let mut out = Writer::new(format, CHUNK_BYTES + CHUNK_BYTES / 4);
        let mut turn = Turn::default();
        let exported = || snapshot.spokes.iter().filter(|spoke| spoke.exporting);
        shard::write(&mut out, &snapshot, is_history_up, tasks);
        incidents::write(&mut out, &incidents);
        for (family, write) in spokes::FAMILIES {
            out.begin(family);
            for spoke in exported() {
                out.subject(&[("spoke", &spoke.name)]);
                write(&mut out, spoke);
                if out.len() >= CHUNK_BYTES {
                    yield out.take();
                }
            }
        }
        out.begin(&spokes::CAPACITY);
        for (spoke, capacity) in exported().filter_map(|spoke| Some((spoke, snapshot.topology.spoke_capacity?))) {
            out.sample(&[("spoke", &spoke.name)], u64::from(capacity));
        }
        let query = RolloutQuery::new(&RolloutKind::ALL, snapshot.incidents.clone());
        let mut counts = Vec::new();
        for spoke in exported() {
            counts.push(rollouts::SpokeCounts::from(query.on_spoke(ViewContext::new(&snapshot, spoke))));
            if turn.is_over_after(spoke.view.as_deref().map_or(0, View::len)) {
                yield_now().await;
            }
        }
        for (family, counted) in rollouts::FAMILIES {
            out.begin(family);
            for (spoke, counts) in exported().zip(&counts) {
                counts.write(&mut out, &spoke.name, *counted);
                if out.len() >= CHUNK_BYTES {
                    yield out.take();
                }
            }
        }
        drop(counts);
        for (kind, family, write) in objects::families() {
            out.begin(&family);
            for spoke in exported() {
                let context = objects::Context { view: ViewContext::new(&snapshot, spoke), conditions };
                for entry in spoke.view.iter().flat_map(|view| view.entries[kind].values()) {
                    write(&mut objects::ObjectWriter::new(&mut out, entry, &context));
                    if out.len() >= CHUNK_BYTES {
                        yield out.take();
                    }
                    if turn.is_over_after(1) {
                        yield_now().await;
                    }
                }
            }
        }
        for (family, type_) in aro_hcp::FAMILIES.iter().filter(|_| aro_hcp) {
            out.begin(family);
            for spoke in exported() {
                for entry in spoke.view.iter().flat_map(|view| view.entries[Kind::HostedCluster].values()) {
                    aro_hcp::write(&mut out, ViewContext::new(&snapshot, spoke), entry, type_);
                    if out.len() >= CHUNK_BYTES {
                        yield out.take();
                    }
                    if turn.is_over_after(1) {
                        yield_now().await;
                    }
                }
            }
        }
        out.end();
        yield out.take();
    }
}
