//! When everything fails, retries multiply the load. Each one must be paid for by recent calls.

use crate::policy::clock::Instant;
use std::time::Duration;

/// What a quiet client always has, so that a page with few calls gets its retries.
const RESERVE: f64 = 20.0;
const RESERVE_REFILL_PER_SECOND: f64 = 1.0;
const EARNED_PER_CALL: f64 = 0.2;
/// A call whose first attempt fails gives most of that back: in a full outage, retries help nobody.
const FORFEITED_PER_FAILURE: f64 = 0.15;
/// Savings above the reserve halve in this time.
const MEMORY: Duration = Duration::from_secs(10);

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
        self.add(now, EARNED_PER_CALL);
    }

    pub fn forfeit(&mut self, now: Instant) {
        self.add(now, -FORFEITED_PER_FAILURE);
    }

    /// Pays for one retry, if it can.
    pub fn withdraw(&mut self, now: Instant) -> bool {
        self.add(now, 0.0);
        let affordable = self.balance >= 1.0;
        self.balance -= f64::from(u8::from(affordable));
        affordable
    }

    fn add(&mut self, now: Instant, amount: f64) {
        let elapsed = now.since(self.updated_at).as_secs_f64();
        let aged = if self.balance > RESERVE {
            RESERVE + (self.balance - RESERVE) / (1.0 + elapsed / MEMORY.as_secs_f64())
        } else {
            (self.balance + elapsed * RESERVE_REFILL_PER_SECOND).min(RESERVE)
        };
        (self.balance, self.updated_at) = ((aged + amount).max(-1.0), now);
    }
}
