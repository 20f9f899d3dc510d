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

use std::sync::Arc;

use bytes::Bytes;
use futures::Stream;
pub use objects::ConditionMetrics;
pub use writer::ExpositionFormat;
use writer::{Family, Writer};

use crate::{
    analysis::Ledger,
    index::{RolloutSurvey, Snapshot, ViewContext},
    model::{Kind, RolloutKind},
};

/// How much of a response is written at a time, give or take one object.
const CHUNK_BYTES: usize = 48 * 1024;
/// Yielding flushes the gzip encoder and can wake another thread, so it is not done for every chunk.
const CHUNKS_PER_YIELD: usize = 4;

/// Which of the optional series to export.
#[derive(Clone, Copy)]
pub struct MetricOptions {
    pub conditions: ConditionMetrics,
    pub aro_hcp: bool,
}

pub fn exposition(
    snapshot: Snapshot,
    ledger: Arc<Ledger>,
    history_up: bool,
    tasks: u64,
    MetricOptions { conditions, aro_hcp }: MetricOptions,
    format: ExpositionFormat,
) -> impl Stream<Item = Bytes> {
    async_stream::stream! {
        let mut out = Writer::new(format, CHUNK_BYTES + CHUNK_BYTES / 4);
        let mut chunks = 0;
        let exported = || snapshot.spokes.iter().filter(|spoke| spoke.exporting);
        shard::write(&mut out, &snapshot, history_up, tasks);
        incidents::write(&mut out, &ledger);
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
        let (survey, mut counts) = (RolloutSurvey::new(&RolloutKind::ALL, snapshot.incidents.clone()), Vec::new());
        for spoke in exported() {
            counts.push(rollouts::SpokeCounts::from(survey.on_spoke(ViewContext::new(&snapshot, spoke))));
            tokio::task::consume_budget().await;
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
                let context = objects::Context { context: ViewContext::new(&snapshot, spoke), conditions };
                for entry in spoke.view.iter().flat_map(|view| view.entries[kind].values()) {
                    write(&mut objects::ObjectWriter::new(&mut out, entry, &context));
                    if out.len() >= CHUNK_BYTES {
                        yield out.take();
                        // The gzip encoder takes many chunks in one poll, and other requests share this thread.
                        chunks += 1;
                        if chunks % CHUNKS_PER_YIELD == 0 {
                            tokio::task::yield_now().await;
                        }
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
                        tokio::task::yield_now().await;
                    }
                }
            }
        }
        out.end();
        yield out.take();
    }
}
