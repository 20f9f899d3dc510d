//! fleetwatch says what is wrong with a fleet of OpenShift hosted control planes, and why.
//!
//! Its interface is the command line, the HTTP API and the metrics. The library offers only [`main`], the whole program.
//!
//! ARCHITECTURE.md maps the modules.

mod access;
mod analysis;
mod api;
mod auth;
mod cli;
mod clock;
mod controller;

mod daemon;
mod discovery;
mod document;
mod fleet;
mod health;
mod history;
mod http_client;
mod index;
mod input;
mod json;
mod k8s;
mod limits;
mod logging;
mod metrics;
mod model;
mod peer;
mod reload;
mod report;
mod runtime;
mod saved;
mod shard;
#[doc(hidden)]
pub mod sim;
mod source;
mod state;
mod supervise;
#[cfg(test)]
mod testing;
mod tls;
mod usage;
mod web;

/// Runs the command that this process's arguments name.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
