//! The core of `resilient-fetch`. [`policy`] makes every decision; `web` carries them out in a JavaScript host.

pub mod policy;
#[cfg(target_arch = "wasm32")]
mod web;
