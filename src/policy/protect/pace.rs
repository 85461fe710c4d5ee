//! Spaces calls out in time. One number is enough: the instant at which the next may go.

use crate::policy::clock::{LONG_AGO, Ms};

/// Timers fire late. A call that waited may make up this much, or high rates would never be reached.
pub const TIMER_SLACK: Ms = 8.0;

#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub interval: Ms,
    pub burst: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    next_at: Ms,
}

impl Default for Pace {
    fn default() -> Self {
        Pace { next_at: LONG_AGO }
    }
}

impl Pace {
    /// When a call may go that has `ahead` others before it.
    pub fn ready_at(&self, now: Ms, rate: Rate, ahead: usize, slack: Ms) -> Ms {
        self.next_at.max(now - (rate.burst - 1.0) * rate.interval - slack) + ahead as f64 * rate.interval
    }

    pub fn take(&mut self, now: Ms, rate: Rate, slack: Ms) {
        self.next_at = self.ready_at(now, rate, 1, slack);
    }
}
