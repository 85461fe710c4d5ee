//! The recovery queue. A [`Record`] is one stored job, and each [`Step`] of its life is applied to it. The
//! driver stores the result only if the record has not changed meanwhile, so tabs cannot undo each other's steps.
//! A [`Queue`] is one tab's view: its [`Schedule`] says which job to work on next, and it follows the rounds under way.
//!
//! A job is sent in rounds. A round is an ordinary call of the client's, made while holding the job's lock. Each of its
//! requests first passes the gate, where the record is stored. Between requests the round rests.
//!
//! Instants here are on the wall clock, since they must outlive the process.

mod history;
mod instance;
mod intake;
mod lifecycle;
mod precedence;
mod priority_queue;
mod protocol;
mod record;
mod request;
mod round;
mod round_plan;
mod round_steps;
mod schedule;
mod settings;
mod slots;
mod status;
mod stored;

pub use history::{KeptAttempts, NextSend};
pub use instance::Queue;
pub use intake::{Admission, ExistingJob, NewJob};
pub use lifecycle::Refusal;
pub use precedence::Address;
pub use protocol::{Applied, Decision, DrainResult, Found, Noted, Step, Wake};
pub use record::{Order, Record, RoundOptions, Stage};
pub use request::{StoredOptions, check_request, keeps_header};
pub use round::{Progress, Reaction, RoundId, RoundStatus};
pub use round_plan::{Overrides, RoundPlan};
pub use round_steps::RequestKind;
pub use schedule::{JobNumber, Purpose, Release, Schedule, Task};
pub use settings::{Limits, Settings};
pub use status::{Connection, JobStatus};
pub use stored::{Change, StoredJob, Unreadable};
