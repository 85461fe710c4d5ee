//! What a job has done and learned. When calls share a job, this is what one hands to the next.

use super::evidence::Evidence;
use super::routing::Routing;
use crate::policy::backoff::Delays;
use crate::policy::carry::Carry;
use crate::policy::clock::Instant;
use crate::policy::poll::Operation;
use crate::policy::protect::endpoints::Target;
use crate::policy::status::Cause;

/// What the last failure means for another attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outlook {
    #[default]
    Open,
    /// It is to go where it has failed before, so the retry budget must pay.
    Unpaid,
    /// It met a 401 and is to go once more, whichever call leads the job by then.
    Renewable,
    /// A `generate` has used up its repeats of attempts that may be billed.
    TooCostly,
    Hopeless,
}

/// Whether attempts carry their headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Numbering {
    #[default]
    AsPlanned,
    /// They may be why a read failed.
    Withheld,
}

#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// Those of a stored job's earlier rounds count.
    pub attempts: u32,
    /// Where the last attempt went; `None` until this call, or one that it shares with, has made one.
    pub last_target: Option<Target>,
    pub possibly_billed: u32,
    pub evidence: Evidence,
    pub cause: Cause,
    /// When the server said that it could be asked again.
    pub retry_at: Option<Instant>,
    pub outlook: Outlook,
    pub routing: Routing,
    pub delays: Delays,
    pub numbering: Numbering,
    /// The job at the server, once it is being polled.
    pub operation: Option<Box<Operation>>,
}

impl Progress {
    pub fn has_tried(&self) -> bool {
        self.last_target.is_some()
    }

    /// Takes what a leader that has gone spent, and the waits that it was given.
    pub fn catch_up(&mut self, leader: Progress) {
        self.attempts = self.attempts.max(leader.attempts);
        self.possibly_billed = self.possibly_billed.max(leader.possibly_billed);
        (self.retry_at, self.routing, self.delays) = (leader.retry_at, leader.routing, leader.delays);
    }

    pub fn carry(&self) -> Carry {
        Carry {
            attempts: self.attempts,
            possibly_billed: self.possibly_billed,
            doubtful: self.evidence.doubt().is_some(),
            accepted: self.evidence.is_accepted(),
            target: self.evidence.pinned(),
            overruled: false,
        }
    }
}
