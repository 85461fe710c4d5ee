//! The recovery queue. A [`Record`] is one stored job, and every step of its life is an [`Event`] applied to it. The
//! driver stores the result only if the record has not changed meanwhile, so tabs cannot undo each other's steps.
//! A [`Schedule`] is one queue's view of the records, and says which to work on next.
//!
//! A job is sent in rounds. A round is an ordinary call of the client's, made while holding the job's lock.
//! Times here are epoch milliseconds, since they must outlive the process.

mod agenda;
mod intake;
mod life;
mod record;
mod round;
mod schedule;
mod settings;
mod view;

pub use intake::{Earlier, Meeting, check_request};
pub use life::{Event, Moment, Ruling};
pub use record::{FORMAT_VERSION, Record, Stage, Terms, Unreadable, read_cause};
pub use round::{Ending, Report, RoundPlan};
pub use schedule::{Release, Schedule, Task};
pub use settings::Settings;
