//! Tests of the binary that need no other program.

#[path = "../support/mod.rs"]
mod support;

mod api;
mod architecture;
mod auth;
mod bootstrap;
mod budget;
mod connections;
mod control_planes;
mod demo;
mod drift;
mod explain;
mod faults;
mod fixtures;
mod handover;
mod history;
mod incidents;
mod limits;
mod logging;
mod motion;
mod peer_protocol;
mod peers;
mod rollouts;
mod selecting;
mod sharding;
mod terminal;
mod usage;
