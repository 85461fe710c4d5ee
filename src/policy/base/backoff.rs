//! How long to sleep between tries, spread out so that clients which failed together do not return together.

use super::scale;
use fastrand::Rng;
use std::time::Duration;

crate::words!(Jitter { None, Equal, Full, Decorrelated });

#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub base: Duration,
    pub factor: f64,
    pub max: Duration,
    pub jitter: Jitter,
}

impl Default for Backoff {
    fn default() -> Self {
        Backoff {
            base: Duration::from_secs(1),
            factor: 2.0,
            max: Duration::from_secs(30),
            jitter: Jitter::Equal,
        }
    }
}

/// A position in a series of delays.
#[derive(Clone, Copy, Debug, Default)]
pub struct Delays {
    previous: Option<Duration>,
}

impl Delays {
    pub fn next(&mut self, backoff: &Backoff, rng: &mut Rng) -> Duration {
        let Backoff { base, factor, max, jitter } = *backoff;
        let chance = rng.f64();
        let step = match jitter {
            Jitter::Decorrelated => {
                let spread = self.previous.unwrap_or(base).saturating_mul(3).saturating_sub(base);
                base.saturating_add(scale(spread, chance))
            }
            _ => self.previous.map_or(base, |previous| scale(previous, factor)),
        }
        .min(max);
        self.previous = Some(step);
        match jitter {
            Jitter::None | Jitter::Decorrelated => step,
            Jitter::Equal => scale(step, 0.5 + chance / 2.0),
            Jitter::Full => scale(step, chance),
        }
    }
}

impl Backoff {
    /// The server's wait plus at most half of it. Jitter never uses up the time `left` for the attempt.
    pub fn pad(&self, wait: Duration, left: Duration, rng: &mut Rng) -> Duration {
        let room =
            if self.jitter == Jitter::None { Duration::ZERO } else { wait.min(left.saturating_sub(wait)) };
        wait.saturating_add(scale(room, rng.f64() / 2.0))
    }
}
