//! What every job does, from its start to its end. `sequence` has the whole of it, and the rest are its steps.
//!
//! A feature is joined by the lines here that stand under its `#[cfg]`.

mod admission;
mod attempt;
mod claim;
mod conclude;
pub mod finish;
mod judge;
mod offline;
mod prepare;
mod relay;
mod retry;
mod sequence;
mod stream;
pub mod turn;
mod wholeness;
