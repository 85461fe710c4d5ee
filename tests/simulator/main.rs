//! The real state machine, on a virtual clock, against model servers.

#![allow(clippy::indexing_slicing, clippy::unwrap_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;
mod crowds;
mod day;
mod promises;
mod timing;
mod world;
