//! When everything fails, retries multiply the load. Each one must be paid for by recent calls.

use crate::policy::clock::{LONG_AGO, Ms};

/// What a quiet client always has, so that a page with few calls gets its retries.
const RESERVE: f64 = 20.0;
const RESERVE_REFILL_PER_MS: f64 = 0.001;
const EARNED_PER_CALL: f64 = 0.2;
/// A call whose first attempt fails gives most of that back: in a full outage, retries help nobody.
const FORFEITED_PER_FAILURE: f64 = 0.15;
/// Savings above the reserve halve in this time.
const MEMORY: Ms = 10_000.0;

pub struct Budget {
    balance: f64,
    updated_at: Ms,
}

impl Default for Budget {
    fn default() -> Self {
        Budget { balance: RESERVE, updated_at: LONG_AGO }
    }
}

impl Budget {
    pub fn deposit(&mut self, now: Ms) {
        self.add(now, EARNED_PER_CALL);
    }

    pub fn forfeit(&mut self, now: Ms) {
        self.add(now, -FORFEITED_PER_FAILURE);
    }

    /// Pays for one retry, if it can.
    pub fn withdraw(&mut self, now: Ms) -> bool {
        self.add(now, 0.0);
        let affordable = self.balance >= 1.0;
        self.balance -= f64::from(u8::from(affordable));
        affordable
    }

    fn add(&mut self, now: Ms, amount: f64) {
        let elapsed = (now - self.updated_at).max(0.0);
        let aged = if self.balance > RESERVE {
            RESERVE + (self.balance - RESERVE) / (1.0 + elapsed / MEMORY)
        } else {
            (self.balance + elapsed * RESERVE_REFILL_PER_MS).min(RESERVE)
        };
        (self.balance, self.updated_at) = ((aged + amount).max(-1.0), now);
    }
}
