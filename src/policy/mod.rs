//! Every decision, with no I/O and no JS types. Time and randomness are arguments.

#![forbid(unsafe_code)]

pub mod backoff;
pub mod bounded_map;
pub mod carry;
pub mod classify;
pub mod clock;
pub mod credentials;
pub mod headers;
pub mod method;
pub mod multipart;
pub mod options;
pub mod parent;
pub mod protect;
pub mod reply;
pub mod sdk;
pub mod stable_hash;
pub mod status;
pub mod value;
pub mod vocabulary;
pub mod wait;

#[cfg(feature = "edge")]
pub mod edge;
#[cfg(feature = "queue")]
pub mod queue;
