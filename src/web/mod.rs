//! The wasm boundary. Every call is synchronous: the driver pushes its arguments, calls an export, and collects what
//! that wrote. No JS object or promise is ever held here, so a call that Workers abandon pins nothing.

#[cfg(not(feature = "unpack"))]
mod global;
#[cfg(not(feature = "unpack"))]
mod input;
#[cfg(not(feature = "unpack"))]
mod output;
mod runtime;
#[cfg(feature = "unpack")]
mod unpack;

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
