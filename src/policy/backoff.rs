//! How long to sleep between tries, spread out so that clients which failed together do not return together.

use super::clock::Ms;
use fastrand::Rng;

crate::words!(Jitter {
    None = "none",
    Equal = "equal",
    Full = "full",
    Decorrelated = "decorrelated",
});

#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub base: Ms,
    pub factor: f64,
    pub max: Ms,
    pub jitter: Jitter,
}

impl Default for Backoff {
    fn default() -> Self {
        Backoff { base: 1000.0, factor: 2.0, max: 30_000.0, jitter: Jitter::Equal }
    }
}

/// A position in a series of delays.
#[derive(Clone, Copy, Debug, Default)]
pub struct Delays {
    previous: Option<Ms>,
}

impl Delays {
    pub fn next(&mut self, backoff: &Backoff, rng: &mut Rng) -> Ms {
        let Backoff { base, factor, max, jitter } = *backoff;
        let chance = rng.f64();
        let step = match jitter {
            Jitter::Decorrelated => base + chance * (self.previous.unwrap_or(base) * 3.0 - base).max(0.0),
            _ => self.previous.map_or(base, |previous| previous * factor),
        }
        .min(max);
        self.previous = Some(step);
        match jitter {
            Jitter::None | Jitter::Decorrelated => step,
            Jitter::Equal => step * (0.5 + chance / 2.0),
            Jitter::Full => step * chance,
        }
    }
}

impl Backoff {
    /// The server's wait plus at most half of it. Jitter never uses up the time `left` for the attempt.
    pub fn pad(&self, wait: Ms, left: Ms, rng: &mut Rng) -> Ms {
        let room = if self.jitter == Jitter::None { 0.0 } else { wait.min(left - wait).max(0.0) };
        wait + rng.f64() * room / 2.0
    }
}
