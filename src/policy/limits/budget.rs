//! When everything fails, retries multiply the load. Each one waits until recent answers have paid for it.

use crate::policy::base::{Instant, from_millis};
use std::time::Duration;

/// This many jobs are no load, and their retries are free.
pub const HANDFUL: usize = 16;
/// What a quiet client always has.
const RESERVE: f64 = 20.0;
const RESERVE_REFILL_PER_SECOND: f64 = 1.0;
/// More than one, so that after an outage the retries that succeed let ever more go.
const EARNED_PER_ANSWER: f64 = 2.0;
/// Savings above the reserve halve in this time.
const MEMORY: Duration = Duration::from_secs(2);

pub struct Budget {
    balance: f64,
    updated_at: Instant,
}

impl Default for Budget {
    fn default() -> Self {
        Budget { balance: RESERVE, updated_at: Instant::LONG_AGO }
    }
}

impl Budget {
    pub fn deposit(&mut self, now: Instant) {
        self.add(now, EARNED_PER_ANSWER);
    }

    pub fn withdraw(&mut self, now: Instant) {
        self.add(now, -1.0);
    }

    /// When a retry with `ahead` others before it is paid for, if no answer pays sooner.
    pub fn ready_at(&self, now: Instant, ahead: usize) -> Instant {
        let lacking = (ahead + 1) as f64 - self.balance_at(now);
        now + from_millis((1000.0 * lacking / RESERVE_REFILL_PER_SECOND).round())
    }

    fn add(&mut self, now: Instant, amount: f64) {
        (self.balance, self.updated_at) = (self.balance_at(now) + amount, now);
    }

    fn balance_at(&self, now: Instant) -> f64 {
        let elapsed = now.since(self.updated_at).as_secs_f64();
        if self.balance > RESERVE {
            RESERVE + (self.balance - RESERVE) / (1.0 + elapsed / MEMORY.as_secs_f64())
        } else {
            (self.balance + elapsed * RESERVE_REFILL_PER_SECOND).min(RESERVE)
        }
    }
}
