//! Tests against real servers. `scripts/tools` installs them; `cargo test --test e2e` runs these.

#[path = "../support/mod.rs"]
mod support;

mod alerts;
mod auth;
mod bootstrap;
mod chart;
mod clocks;
mod control_planes;
mod faults;
mod fixtures;
mod gate;
mod history;
mod hub;
mod kubeconfigs;
mod kubectl;
mod monitoring;
mod operators;
mod postgres;
mod shards;
mod shipping;
mod simulator;
mod watching;
mod web;
