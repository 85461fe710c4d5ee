//! A job is one state machine: an [`Event`] goes in, and [`Action`]s come out.
//!
//! - `protocol` has the events and actions.
//! - `state` has the parts of a job, and `shared` what the jobs of a client have in common.
//! - `turn` gives an event to the step for the job's phase, and `steps` has one file for each stretch of its life.

pub mod protocol;
pub(super) mod shared;
pub(super) mod state;
mod steps;
mod turn;

pub use protocol::{Action, AttemptId, Event, News, Parcel};
pub(super) use turn::{Job, Turn};
