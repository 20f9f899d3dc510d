//! Talking to an API server: kubeconfigs, credentials, list and watch. Nothing here knows about HyperShift.
//!
//! Requests go through kube's client. Each piece that stands in for one of kube's says why, and `tests.rs` shows it.

mod checked;
mod client;
mod collection;
mod config;
mod connector;
mod credentials;
mod diagnose;
mod endpoint;
pub mod kubeconfig;
mod list;
mod page;
mod proxy;
mod reflector;
mod session;
#[cfg(test)]
mod tests;
mod timing;
mod tls;
mod watch;

pub use client::{Client, RequestError};
pub use collection::{ApiResource, Collection, is_namespace};
pub use credentials::{CredentialSource, PluginSemaphore};
pub use endpoint::Endpoint;
pub use list::ListSemaphore;
pub use reflector::{Decode, Reflector, ReflectorEvent};
pub use session::Session;
pub use timing::Timing;
pub use watch::WatchAction;
