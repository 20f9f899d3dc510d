//! Turns what an API server sends into HostedClusters and NodePools.

mod control_plane;
pub mod decode;
mod direct;
mod ocm;

pub use control_plane::probe_control_planes;
pub use direct::{Direct, WatchScope};
pub use ocm::Feedback;
