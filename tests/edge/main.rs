//! The policy behind `resilient-fetch/server` and `resilient-fetch/workers`, on a virtual clock.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;
mod consumer;
mod fleet;
mod forward;
mod handler;
mod headers;
mod ledger;
mod once;
mod resumable;
mod statements;
mod transaction;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}
