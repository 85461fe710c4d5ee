//! The wasm boundary. Each Cargo feature is one module, and `pkg-template` is the other side.

mod convert;
mod typed;

#[cfg(feature = "kernel")]
mod client;
#[cfg(feature = "edge")]
mod edge;
#[cfg(feature = "queue")]
mod queue;
#[cfg(feature = "reply")]
mod reply;

/// Smaller and faster than std's dlmalloc.
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();
