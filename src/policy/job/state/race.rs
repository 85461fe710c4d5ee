//! A hedged job has two attempts under way. The steps work on one at a time, and the other waits here.

use super::{phase::Phase, place::BreakerPass, timers::Timers};
use crate::policy::clock::Instant;
use crate::policy::job::protocol::AttemptId;
use crate::policy::protect::endpoints::Target;

#[derive(Default)]
pub struct Race {
    pub chance: HedgeChance,
    pub rival: Option<Box<Rival>>,
    /// Until the job's first content comes.
    pub start: Option<Start>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum HedgeChance {
    #[default]
    Open,
    /// The attempt with this number could not be hedged when it was due. A later one may be.
    Missed(u32),
    /// The attempt with this number is the hedge.
    Taken(u32),
}

/// All that a job keeps for one attempt.
pub struct Rival {
    pub phase: Phase,
    pub timers: Timers,
    pub breaker: Option<BreakerPass>,
    pub owned: Option<AttemptId>,
    pub target: Option<Target>,
}

/// A job's first attempt.
#[derive(Clone, Copy)]
pub struct Start {
    pub at: Instant,
    /// The key of the jobs that it is timed with.
    pub peers: u64,
}
