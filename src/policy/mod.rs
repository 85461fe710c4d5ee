//! Every decision, with no I/O and no JS types. Time and randomness are arguments.

#![forbid(unsafe_code)]

pub mod backoff;
pub mod classify;
pub mod client;
pub mod clock;
pub mod job;
pub mod options;
pub mod parent;
pub mod plan;
pub mod protect;
pub mod reply;
pub mod sdk;
pub mod status;
pub mod stream;
pub mod table;
pub mod text;
pub mod value;
pub mod vocabulary;
pub mod wait;

#[cfg(feature = "edge")]
pub mod edge;
#[cfg(feature = "queue")]
pub mod queue;
