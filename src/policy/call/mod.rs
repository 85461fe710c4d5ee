//! What is settled before a job starts, and the requests that it may make.

pub mod checkpoint;
pub mod options;
pub mod parent;

#[cfg(feature = "kernel")]
pub mod audience;
#[cfg(feature = "kernel")]
pub mod destination;
#[cfg(feature = "kernel")]
pub mod identity;
#[cfg(feature = "kernel")]
pub mod location;
#[cfg(feature = "kernel")]
pub mod observation;
#[cfg(feature = "kernel")]
pub mod outgoing;
#[cfg(feature = "kernel")]
pub mod plan;
pub mod time_limits;
#[cfg(feature = "kernel")]
pub mod trail;
