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
pub mod method;
pub mod multipart;
pub mod options;
pub mod parent;
pub mod poll;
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

#[cfg(feature = "client")]
pub mod audience;
#[cfg(any(feature = "client", feature = "edge"))]
pub mod body;
#[cfg(feature = "client")]
pub mod client;
#[cfg(feature = "client")]
pub mod destination;
#[cfg(any(feature = "client", feature = "edge"))]
pub mod dialect;
#[cfg(any(feature = "client", feature = "edge"))]
pub mod host;
#[cfg(feature = "client")]
pub mod identity;
#[cfg(feature = "client")]
pub mod job;
#[cfg(feature = "client")]
pub mod observation;
#[cfg(feature = "client")]
pub mod outgoing;
#[cfg(feature = "client")]
pub mod plan;
#[cfg(feature = "client")]
pub mod resume;
#[cfg(feature = "client")]
pub mod stats;
#[cfg(any(feature = "client", feature = "edge"))]
pub mod stream;
#[cfg(feature = "client")]
pub mod time_limits;
#[cfg(feature = "client")]
pub mod trail;
#[cfg(feature = "client")]
pub mod transport;

#[cfg(feature = "edge")]
pub mod edge;
#[cfg(feature = "queue")]
pub mod queue;
