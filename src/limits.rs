//! Every stated limit. Each is well above real sizes; docs/limits.md lists them.

use std::time::Duration;

use crate::model::{Failure, Stage};

pub const MIB: usize = 1 << 20;

/// One object or watch event. etcd refuses objects above 1.5 MiB.
pub const OBJECT_BYTES: usize = 8 * MIB;
/// How deeply an object's JSON may nest.
pub const OBJECT_DEPTH: usize = 128;
/// How many ManifestWorks may lie between a work on the hub and the object whose status it reports.
pub const WORK_DEPTH: usize = 4;
/// The labels that are kept of one object, and the bytes of one label's key and value. Kubernetes allows 380 bytes.
pub const LABELS: usize = 128;
pub const LABEL_BYTES: usize = 512;
/// The keys of one grouping.
pub const GROUP_KEYS: usize = 8;
/// The resolved incidents that are kept.
pub const RESOLVED_INCIDENTS: usize = 1000;
/// The objects in each state that a rollout names.
pub const NAMED_UPGRADES: usize = 100;
/// The three shares of the memory for reads: groups and rollouts; reports and earlier moments; responses to peers.
pub const GROUPING_READ_BYTES: usize = 32 * MIB;
pub const HISTORY_READ_BYTES: usize = 128 * MIB;
pub const PEER_READ_BYTES: usize = 32 * MIB;
/// How many reads may wait for each share, and for how long.
pub const WAITING_READS: usize = 64;
pub const READ_WAIT: Duration = Duration::from_secs(15);
/// The rows that one report holds, before paging.
pub const REPORT_ROWS: usize = 500_000;
/// One page of a list, unpacked. It is read as it arrives.
pub const PAGE_BYTES: usize = 1024 * MIB;
/// The headers of an API server's response. It is the size of a connection's read buffer, and a spoke has three.
pub const HEADER_BYTES: usize = 16 * 1024;
/// HostedClusters and NodePools together, on one spoke.
pub const SPOKE_OBJECTS: usize = 100_000;
/// The text of their conditions.
pub const SPOKE_TEXT_BYTES: usize = 256 * MIB;
/// A kubeconfig, a rules file, a certificate or a token file.
pub const CONFIG_BYTES: usize = 32 * MIB;
/// One input of `explain`.
pub const EXPLAIN_BYTES: usize = 512 * MIB;
/// What a credential plugin prints.
pub const PLUGIN_BYTES: usize = MIB;
/// What is kept of one control plane: its worst components, each one's worst pods, and the start of each message.
pub const COMPONENTS: usize = 100;
pub const COMPONENT_PODS: usize = 10;
pub const WORKLOAD_MESSAGE_BYTES: usize = 2048;
/// A request's path and query.
pub const URI_BYTES: usize = 8 * 1024;
/// Connections from clients. A low limit on open files lowers this and the next.
pub const CONNECTIONS: usize = 4096;
/// Requests in flight, for each group of routes.
pub const REQUESTS: usize = 256;
/// With more requests of a group in flight, a response is not compressed: each gzip encoder takes about 350 KB.
pub const COMPRESSED_REQUESTS: usize = 32;
/// Items in one page of the API. A greater `limit` gets this many and a `continue`.
pub const PAGE_ITEMS: usize = 10_000;
/// Items in one response to a peer.
pub const PEER_ITEMS: usize = 1000;
/// A peer's reply.
pub const REPLY_BYTES: usize = 512 * MIB;
/// Changes that wait for the writer, beside one for each object. Any more are dropped, and a `gap` event says so.
pub const HISTORY_QUEUE_BYTES: usize = 32 * MIB;
/// Reads of the history that run at once.
pub const HISTORY_READERS: usize = 4;
/// The history in memory, beside each object's current interval.
pub const HISTORY_MEMORY_BYTES: u64 = 14 << 20;

/// Fails if one spoke has more objects, or more text in their conditions, than the limits allow.
pub fn check_spoke(objects: usize, text_bytes: usize) -> Result<(), Failure> {
    let message = if objects > SPOKE_OBJECTS {
        format!(
            "there are more objects than the limit of {SPOKE_OBJECTS}; narrow them with --namespace"
        )
    } else if text_bytes > SPOKE_TEXT_BYTES {
        format!(
            "its conditions hold more text than the limit of {} MiB",
            SPOKE_TEXT_BYTES / MIB
        )
    } else {
        return Ok(());
    };
    Err(Failure::new(Stage::Watch, message).fatal())
}
