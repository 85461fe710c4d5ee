//! What a job may do beyond sending and retrying. Each is a Cargo feature with private state.
//!
//! A feature uses `job`, and never the kernel or another feature.

#[cfg(feature = "failover")]
pub mod failover;
#[cfg(feature = "fleet")]
pub mod fleet;
#[cfg(feature = "hedge")]
pub mod hedge;
#[cfg(feature = "lookup")]
pub mod lookup;
#[cfg(feature = "meter")]
pub mod meter;
#[cfg(feature = "poll")]
pub mod poll;
#[cfg(feature = "refresh")]
pub mod refresh;
#[cfg(feature = "resume")]
pub mod resume;
#[cfg(feature = "sdk")]
pub mod sdk;
#[cfg(feature = "single-flight")]
pub mod single_flight;
