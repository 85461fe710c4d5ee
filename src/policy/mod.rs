//! Every decision, with no I/O and no JS types. Time and randomness are arguments.
//!
//! Each folder uses only those above it.

#![forbid(unsafe_code)]

pub mod base;

pub mod http;

pub mod limits;

pub mod call;

#[cfg(feature = "kernel")]
pub mod job;

#[cfg(feature = "kernel")]
pub mod features;

#[cfg(feature = "kernel")]
pub mod kernel;

#[cfg(feature = "kernel")]
pub mod client;

#[cfg(feature = "queue")]
pub mod queue;

#[cfg(feature = "edge")]
pub mod server;
