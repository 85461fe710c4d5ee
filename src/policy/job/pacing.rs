//! When a job next asks about itself, by a look-up or a poll.

use crate::policy::base::{Backoff, Delays, Instant};
use crate::policy::http::Finding;
use fastrand::Rng;
use std::time::Duration;

/// A `backoff` of zero must not turn asking into a busy loop.
const SHORTEST_REST: Duration = Duration::from_millis(10);
/// How long before the deadline the last question goes.
const LAST_CALL: Duration = Duration::from_secs(1);
/// With no deadline, this many answers in a row that tell nothing end the job.
const MOST_FRUITLESS: u32 = 30;

#[derive(Default)]
pub struct Pacing {
    last: Option<Finding>,
    fruitless: u32,
    delays: Delays,
    made_last_call: bool,
}

impl Pacing {
    pub fn note(&mut self, finding: Option<Finding>) {
        self.last = finding;
        self.fruitless =
            if finding == Some(Finding::Processing) { 0 } else { self.fruitless.saturating_add(1) };
    }

    /// The server is answering again. There is still only one last call.
    pub fn start_afresh(&mut self) {
        *self = Pacing { made_last_call: self.made_last_call, ..Pacing::default() };
    }

    pub fn said_absent(&self) -> bool {
        self.last == Some(Finding::Absent)
    }

    pub fn last_told_nothing(&self) -> bool {
        self.fruitless > 0
    }

    pub fn leads_nowhere(&self) -> bool {
        self.fruitless >= MOST_FRUITLESS
    }

    pub fn next_delay(&mut self, backoff: &Backoff, rng: &mut Rng) -> Duration {
        self.delays.next(backoff, rng).max(SHORTEST_REST)
    }

    /// Rather than sleep through the deadline, ask once more shortly before it.
    pub fn before_deadline(&mut self, at: Instant, now: Instant, deadline: Instant) -> Instant {
        let last_call = deadline - LAST_CALL.min(deadline.since(now) / 2);
        if at > last_call && !std::mem::replace(&mut self.made_last_call, true) { last_call } else { at }
    }
}
