//! Neither host clock can be trusted alone: the wall clock jumps, and the steady one stops while a device sleeps.

/// Milliseconds: a span, or an instant on the steady clock.
pub type Ms = f64;

pub const NEVER: Ms = f64::INFINITY;
pub const LONG_AGO: Ms = f64::NEG_INFINITY;

/// The latest instant that a JS `Date` can hold.
const LAST_EPOCH_MS: Ms = 8.64e15;

#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// `performance.now()`. Waits use it alone, so that no jump makes a retry early.
    pub steady: Ms,
    /// `Date.now()`.
    pub wall: Ms,
}

impl Now {
    /// A steady instant in whole epoch milliseconds, rounded up.
    pub fn epoch_of(self, instant: Ms) -> Ms {
        round_up((self.wall + (instant - self.steady)).min(LAST_EPOCH_MS))
    }

    /// How far the wall clock is ahead. Growth means that the device slept or that the clock was set forward.
    pub fn skew(self) -> Ms {
        self.wall - self.steady
    }
}

pub fn round_up(ms: Ms) -> Ms {
    (ms + 0.999) as u64 as Ms
}
