//! The recovery queue. A [`Record`] is one stored job, and each [`Step`] of its life is applied to it. The
//! driver stores the result only if the record has not changed meanwhile, so tabs cannot undo each other's steps.
//! A [`Queue`] is one tab's view: its [`Schedule`] says which job to work on next, and it follows the rounds under way.
//!
//! A job is sent in rounds. A round is an ordinary call of the client's, made while holding the job's lock.
//! Instants here are on the wall clock, since they must outlive the process.

mod agenda;
mod intake;
mod life;
mod outcome;
mod record;
mod request;
mod round;
mod schedule;
mod settings;
mod stored;
mod tab;
mod view;

pub use intake::{Admission, NewJob};
pub use life::{Context, Refusal};
pub use outcome::{Ending, Report, RequestKind, RoundPlan};
pub use record::{Order, Record, RoundOptions, Stage};
pub use request::{StoredOptions, check_request};
pub use round::{Progress, RoundId, RoundStatus};
pub use schedule::{Errand, JobNumber, Release, Schedule, Task};
pub use settings::{Limits, Settings};
pub use stored::{Change, StoredJob, Unreadable};
pub use tab::{Applied, Decision, Outlook, Queue, Step, Wake};
pub use view::{Connection, JobStatus};
