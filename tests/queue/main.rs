//! The recovery queue's policy, on a virtual clock.

#![cfg(all(feature = "client", feature = "queue"))]
#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
mod crashes;
mod intake;
mod logins;
mod one_job;
mod origin;
mod precedence;
mod records;
mod requests;
mod rounds;
mod schedule;
mod stored;
mod world;
