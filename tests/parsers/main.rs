//! Seeded property tests of the backoff and of everything that parses what a server sent.

#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

mod backoff;
mod bodies;
#[path = "../common/mod.rs"]
mod common;
mod polls;
mod streams;
mod urls;
mod waits;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
