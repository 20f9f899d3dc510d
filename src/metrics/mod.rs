//! From a snapshot to the exposition, a chunk at a time.
//!
//! Series are a function of the state, so none can outlive its object. They are written directly: the `prometheus`
//! crate would keep each on the heap, and can take two label sets for one.

mod objects;
mod shard;
mod spokes;
mod writer;

use bytes::Bytes;
use futures::Stream;
pub use objects::ConditionMetrics;
pub use writer::ExpositionFormat;
use writer::{Family, Writer};

use crate::index::{Snapshot, ViewContext};

/// How much of a response is written at a time, give or take one object.
const CHUNK_BYTES: usize = 48 * 1024;
/// Yielding flushes the gzip encoder and can wake another thread, so it is not done for every chunk.
const CHUNKS_PER_YIELD: usize = 4;

pub fn exposition(
    snapshot: Snapshot,
    history_up: bool,
    tasks: u64,
    conditions: ConditionMetrics,
    format: ExpositionFormat,
) -> impl Stream<Item = Bytes> {
    async_stream::stream! {
        let mut out = Writer::new(format, CHUNK_BYTES + CHUNK_BYTES / 4);
        let mut chunks = 0;
        let exported = || snapshot.spokes.iter().filter(|spoke| spoke.exporting);
        shard::write(&mut out, &snapshot, history_up, tasks);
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
        out.end();
        yield out.take();
    }
}
