mod budget;
mod groups;
mod paging;
mod past;
mod ranking;
mod reports;
mod rollouts;

use crate::{
    model::{Source, SpokeState},
    shard::{Index, ReplicaStatus, ShardStatus},
};

/// A shard that knows and holds these spokes, each live or lost.
pub fn status<'a>(index: Index, spokes: impl IntoIterator<Item = (&'a str, bool)>) -> ShardStatus {
    let mut status = ShardStatus {
        index,
        totals: Some(3),
        discovered: true,
        ..ShardStatus::default()
    };
    for (name, is_live) in spokes {
        let state = if is_live {
            SpokeState::Live
        } else {
            SpokeState::Lost
        };
        let replica = ReplicaStatus {
            state,
            listed: true,
            leaving: false,
            exporting: false,
            partial: false,
            lost_since: None,
        };
        status.known.insert(name.into(), Source::Kubeconfig);
        status.held.insert(name.into(), replica);
    }
    status
}
