//! The policy behind `resilient-fetch/workers`, on a virtual clock.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod consumer;
mod fleet;
mod headers;
mod ledger;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}
