//! Spaces calls out in time. One number is enough: the instant at which the next may go.

use crate::policy::base::{Instant, from_millis};
use std::time::Duration;

/// Timers fire late. A call that waited may make up this much, or high rates would never be reached.
pub const TIMER_SLACK: Duration = Duration::from_millis(8);

#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub interval: Duration,
    pub burst: u32,
}

impl Rate {
    pub fn per_second(calls: f64) -> Rate {
        Rate { interval: from_millis(1000.0 / calls), burst: 1 }
    }

    /// The time that this many calls take up.
    pub fn time_for(self, calls: usize) -> Duration {
        self.interval.saturating_mul(calls.try_into().unwrap_or(u32::MAX))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    next_at: Instant,
}

impl Default for Pace {
    fn default() -> Self {
        Pace { next_at: Instant::LONG_AGO }
    }
}

impl Pace {
    /// When a call may go that has `ahead` others before it.
    pub fn ready_at(&self, now: Instant, rate: Rate, ahead: usize, slack: Duration) -> Instant {
        let saved_up = rate.time_for(rate.burst.saturating_sub(1) as usize);
        self.next_at.max(now - saved_up - slack) + rate.time_for(ahead)
    }

    pub fn take(&mut self, now: Instant, rate: Rate, slack: Duration) {
        self.next_at = self.ready_at(now, rate, 1, slack);
    }
}
