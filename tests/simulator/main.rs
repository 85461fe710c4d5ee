//! The real state machine, on a virtual clock, against model servers.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::unwrap_used, clippy::panic)]

mod areas;
#[path = "../common/mod.rs"]
mod common;
mod crowds;
mod day;
mod downloads;
mod fence;
mod load;
mod polling;
mod resuming;
mod rules;
mod scenario;
mod subscriptions;
mod timing;
mod tokens;
mod world;
