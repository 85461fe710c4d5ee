//! What a step of a job gives back: something that it has learned, or the job's end.

use super::login::Signature;
use super::{Answer, Purpose};
use crate::policy::base::{Instant, StoppedBy};
use std::time::Duration;

/// An `Err` says that the job cannot go on. Its verdict still comes from its evidence.
pub type Step<T> = Result<T, End>;

pub enum Learned {
    /// Only what is now in the job's evidence and outlook.
    Nothing,
    Applied(Success),
    /// The server has the job. `wait` says when to ask about it.
    Accepted {
        wait: Option<Duration>,
    },
    /// A success that counts only once its body has ended.
    Uncommitted,
    /// A 401 that new credentials may mend.
    Unauthorized(Unauthorized),
    /// What was wrong with the request has been mended.
    Mended,
    /// A look-up has found the request applied.
    Found(Option<Answer>),
    /// A look-up has told all that it can.
    LookedUp,
    /// The server does not have the write, which may still be on its way.
    Absent(Rest),
}

/// The time between two look-ups.
#[derive(Clone, Copy)]
pub struct Rest {
    pub servers_wait: Option<Duration>,
    /// When a bare "absent" becomes believable.
    pub settled_at: Instant,
    /// The server has offered to shut the write out.
    pub can_fence: bool,
}

impl Rest {
    pub fn until_asked(servers_wait: Option<Duration>) -> Rest {
        Rest { servers_wait, settled_at: Instant::NEVER, can_fence: false }
    }
}

/// A request that got a 401.
pub struct Unauthorized {
    pub purpose: Purpose,
    pub url: String,
    pub signature: Signature,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Succeeded(Success),
    Stopped(StoppedBy),
    /// The server has the job, and this call does not follow it.
    Accepted,
    /// The verdict waits for the end of a body that the caller reads.
    Uncommitted,
    /// The caller has had enough of a job that goes on for another call.
    Left(StoppedBy),
    /// The job's stream has begun to go to another call.
    StreamIsTaken,
    /// The request cannot be made as it was given.
    Mistake,
    /// The driver has lost track of what it was doing.
    Fault,
}

/// How a success is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Success {
    Answered,
    /// By a look-up or a poll.
    Found,
    /// The same, with a response that `poll.read` gave.
    Read,
    /// By an earlier call, or by one that this call shares.
    Remembered,
}

impl End {
    /// For a call that was waiting for another with its id.
    pub fn as_leaving(self) -> End {
        End::Left(if let End::Stopped(why) = self { why } else { StoppedBy::NotRetryable })
    }
}

impl From<StoppedBy> for End {
    fn from(why: StoppedBy) -> End {
        End::Stopped(why)
    }
}

pub fn stop<T>(why: StoppedBy) -> Step<T> {
    Err(End::Stopped(why))
}
