//! The core of `resilient-fetch`. [`policy`] makes every decision; `web` carries values across the wasm boundary.

#![no_std]

extern crate alloc;

pub mod policy;
#[cfg(target_arch = "wasm32")]
mod web;
