//! An allowance that refills at a steady rate.

use crate::policy::base::{Instant, as_millis, from_millis};
use crate::policy::http::Unit;
use crate::policy::http::wait::allowance::Reading;

const MINUTE_MS: f64 = 60_000.0;
/// A minute's allowance may say that it needs this long, through rounding.
const ABOUT_A_MINUTE_MS: f64 = 63_000.0;

#[derive(Clone, Copy, Debug)]
pub struct Bucket {
    pub limit: f64,
    pub per_ms: f64,
    /// Below zero, it is a debt.
    level: f64,
    at: Instant,
}

impl Bucket {
    /// It is full.
    pub fn per_minute(limit: f64) -> Bucket {
        Bucket { limit, per_ms: limit / MINUTE_MS, level: limit, at: Instant::LONG_AGO }
    }

    /// No header names the period. It is a minute, unless the reset shows a longer or a shorter one.
    pub fn read(Reading { unit, limit, remaining, reset }: Reading, at: Instant) -> Bucket {
        let (reset, usual) = (as_millis(reset).max(1.0), limit / MINUTE_MS);
        let shown = (limit - remaining) / reset;
        let (per_ms, level) = match reset > ABOUT_A_MINUTE_MS {
            true if remaining == 0.0 && unit != Unit::Requests => {
                (usual, (limit - usual * reset).max(-limit))
            }
            true if shown > 0.0 => (shown, remaining),
            _ => (shown.max(usual), remaining),
        };
        Bucket { limit, per_ms, level, at }
    }

    /// When it was last read, or taken from.
    pub fn as_of(&self) -> Instant {
        self.at
    }

    pub fn level(&self, now: Instant) -> f64 {
        self.limit.min(self.level + self.per_ms * as_millis(now.since(self.at)))
    }

    /// More than the whole limit only empties it, since such a figure is likely to be wrong.
    pub fn take(&mut self, now: Instant, amount: f64) {
        let level = self.level(now);
        (self.level, self.at) = (if amount > self.limit { level.min(0.0) } else { level - amount }, now);
    }

    /// When it holds `amount` and `margin`, or is full. No wait makes room for more than the whole limit.
    pub fn ready_at(&self, amount: f64, margin: f64) -> Instant {
        let lacking = self.limit.min(amount + margin) - self.level;
        if amount > self.limit || amount <= 0.0 || lacking <= 0.0 {
            return Instant::LONG_AGO;
        }
        self.at + from_millis(lacking / self.per_ms)
    }
}
