//! The recovery queue's policy, on a virtual clock.

#![cfg(feature = "queue")]
#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
mod crashes;
mod origin;
mod records;
mod rounds;
mod schedule;
mod stored;
mod world;
