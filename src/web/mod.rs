//! The wasm boundary. Every call is synchronous: the driver pushes its arguments, calls an export, and collects what
//! that wrote. No JS object or promise is ever held here, so a call that Workers abandon pins nothing.

mod allocator;
#[cfg(not(feature = "unpack"))]
mod global;
#[cfg(not(feature = "unpack"))]
mod input;
#[cfg(not(feature = "unpack"))]
mod output;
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
#[cfg(feature = "reply")]
mod reply;
#[cfg(feature = "client")]
mod sdk;
#[cfg(feature = "client")]
mod stats;

/// Nothing is meant to panic. A trap reaches the driver as an exception, where a message would cost `core::fmt`.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}
