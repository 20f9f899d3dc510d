//! Talking to an API server: kubeconfigs, credentials, list and watch.

pub mod client;
mod collection;
mod config;
pub mod credentials;
mod diagnose;
mod endpoint;
pub mod kubeconfig;
pub mod list;
mod mirror;
mod plugin;
mod probe;
mod reflector;
mod session;
mod timing;
mod watch;

pub use collection::{Collection, is_namespace};
pub use endpoint::Endpoint;
pub use list::ListSemaphore;
pub use mirror::{Mirror, Verb};
pub use reflector::Follower;
pub use session::Session;
pub use timing::Timing;
