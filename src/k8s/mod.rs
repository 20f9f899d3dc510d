//! Talking to an API server: kubeconfigs, credentials, list and watch. Nothing here knows about HyperShift.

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
mod timing;
mod tls;
mod transport;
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
