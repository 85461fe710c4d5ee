//! Every decision, with no I/O and no JS types. Time and randomness are arguments.

#![forbid(unsafe_code)]

pub mod backoff;
pub mod bounded_map;
pub mod carry;
pub mod classify;
pub mod clock;
pub mod coding;
pub mod credentials;
pub mod headers;
pub mod key_map;
pub mod method;
pub mod multipart;
pub mod options;
pub mod parent;
pub mod probe;
pub mod protect;
pub mod reply;
pub mod sdk;
pub mod stable_hash;
pub mod status;
pub mod substring;
pub mod url;
pub mod value;
pub mod vocabulary;
pub mod wait;

#[cfg(feature = "kernel")]
pub mod audience;
#[cfg(any(feature = "kernel", feature = "edge"))]
pub mod body;
#[cfg(feature = "kernel")]
pub mod client;
#[cfg(feature = "kernel")]
pub mod destination;
#[cfg(any(feature = "kernel", feature = "edge"))]
pub mod dialect;
#[cfg(feature = "kernel")]
pub mod features;
#[cfg(feature = "kernel")]
pub mod finding;
#[cfg(any(feature = "kernel", feature = "edge"))]
pub mod host;
#[cfg(feature = "kernel")]
pub mod identity;
#[cfg(feature = "kernel")]
pub mod job;
#[cfg(feature = "kernel")]
pub mod kernel;
#[cfg(feature = "kernel")]
pub mod location;
#[cfg(feature = "kernel")]
pub mod observation;
#[cfg(feature = "kernel")]
pub mod outgoing;
#[cfg(feature = "kernel")]
pub mod plan;
#[cfg(feature = "kernel")]
pub mod stats;
#[cfg(any(feature = "kernel", feature = "edge"))]
pub mod stream;
#[cfg(feature = "kernel")]
pub mod time_limits;
#[cfg(feature = "kernel")]
pub mod trail;
#[cfg(feature = "kernel")]
pub mod transport;

#[cfg(feature = "edge")]
pub mod edge;
#[cfg(feature = "queue")]
pub mod queue;
