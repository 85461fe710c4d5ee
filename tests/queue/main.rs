//! The recovery queue's policy, on a virtual clock.

#![cfg(feature = "queue")]
#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
mod intake;
mod logins;
mod one_job;
mod records;
mod requests;
mod rounds;
mod schedule;
mod stored;
