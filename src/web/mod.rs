//! The wasm boundary. Every call is synchronous: the driver pushes its arguments, calls an export, and collects what
//! that wrote. No JS object or promise is ever held here, so a call that Workers abandon pins nothing.

mod input;
mod output;
mod runtime;

#[cfg(feature = "client")]
mod actions;
#[cfg(feature = "client")]
mod client;
#[cfg(feature = "edge")]
mod edge;
#[cfg(feature = "client")]
mod events;
#[cfg(feature = "queue")]
mod queue;
#[cfg(feature = "client")]
mod replies;
#[cfg(feature = "client")]
mod stats;
