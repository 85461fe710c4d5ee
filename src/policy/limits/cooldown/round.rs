//! A stretch of calls at one pace. Each is faster than the last, until too many are refused.

use super::goodput::Measure;
use super::noise::{AUDIBLE, unlikely_count};
use super::refusals::{Refusals, WINDOW};
use crate::policy::base::Instant;
use crate::policy::limits::pace::{Pace, Rate, TIMER_SLACK};
use std::time::Duration;

/// A calm round's share of the goodput.
pub const CALM: f64 = 0.9;
const FIRST_STEP: f64 = 0.02;
const LEAP: f64 = 0.5;
/// Slowing down for noise is slow to undo, so a leap stops only for more refusals than this much would explain.
const NOISE_IN_A_LEAP: f64 = 0.3;
/// Calls a second.
const SLOWEST: f64 = 0.1;
const FASTEST: f64 = 1e6;
/// A slow round need not fill a window: it ends after this long, once it has had a few calls.
const LONG_ENOUGH: Duration = Duration::from_secs(1);
const FEWEST_CALLS: u64 = 4;
/// After this long without calls, a pace is stale.
const IDLE: Duration = Duration::from_secs(2);
/// A pace this many times what is being sent holds nothing back.
const AMPLE: f64 = 4.0;

#[derive(Clone, Copy)]
pub enum Aim {
    /// To find a limit of which little is known. Each round doubles the pace.
    Search,
    /// To come down to a rough measure, such as a search's. If any call is refused, it is measured again.
    Settle(Measure),
    /// To stay under the limit, and see what is refused even there.
    Calm(Measure),
    /// To find out whether the limit has risen. The next round is faster by `step`, which doubles.
    Grow { step: f64 },
}

#[derive(Clone, Copy)]
pub struct Round {
    pub aim: Aim,
    pub per_second: f64,
    /// The last call before this run of rounds. Refusals up to it say nothing of this pace.
    pub pace_began_after: u64,
    began_after: u64,
    began_at: Instant,
    pace: Pace,
}

impl Round {
    pub fn new(now: Instant, sent: u64, aim: Aim, per_second: f64) -> Round {
        Round {
            aim,
            per_second: per_second.clamp(SLOWEST, FASTEST),
            pace_began_after: sent,
            began_after: sent,
            began_at: now,
            pace: Pace::default(),
        }
    }

    /// The limiter has just been found empty, so the first call waits its turn too.
    pub fn slower(&self, now: Instant, sent: u64, goodput: Measure) -> Round {
        let is_rough = goodput.is_rough || matches!(self.aim, Aim::Search);
        let aim = if is_rough { Aim::Settle(goodput) } else { Aim::Calm(goodput) };
        let mut round = Round::new(now, sent, aim, CALM * goodput.per_second);
        round.pace.take(now, round.rate(), Duration::ZERO);
        round
    }

    pub fn ready_at(&self, now: Instant, ahead: usize) -> Instant {
        self.pace.ready_at(now, self.rate(), ahead, TIMER_SLACK)
    }

    pub fn take(&mut self, now: Instant) {
        self.pace.take(now, self.rate(), TIMER_SLACK);
    }

    /// It lasts until its first refusals have had the `lag` that they need to come.
    pub fn is_over(&self, now: Instant, sent: u64, lag: Duration) -> bool {
        let (calls, age) = (sent - self.began_after, now.since(self.began_at));
        age >= lag && calls >= if age >= LONG_ENOUGH { FEWEST_CALLS } else { WINDOW }
    }

    pub fn is_too_fast(&self, refusals: &Refusals, noise: f64) -> bool {
        let latest = refusals.latest_serial();
        let calls = latest.saturating_sub(self.pace_began_after).min(WINDOW);
        matches!(self.aim, Aim::Search | Aim::Grow { .. })
            && refusals.after(latest - calls).count() >= unlikely_count(noise, calls)
    }

    pub fn has_not_settled(&self, refusals: &Refusals) -> bool {
        matches!(self.aim, Aim::Settle(_)) && refusals.latest_serial() > self.began_after
    }

    /// The noise to judge it by.
    pub fn allowing_for(&self, noise: f64, refusals: &Refusals) -> f64 {
        match self.aim {
            Aim::Search => noise.max(refusals.noise_at_most(self.pace_began_after).min(NOISE_IN_A_LEAP)),
            _ if self.is_leaping() && noise > AUDIBLE => noise.max(NOISE_IN_A_LEAP),
            _ => noise,
        }
    }

    pub fn is_leaping(&self) -> bool {
        match self.aim {
            Aim::Search => true,
            Aim::Settle(_) | Aim::Calm(_) => false,
            Aim::Grow { step } => step >= LEAP,
        }
    }

    pub fn is_needless(&self, now: Instant, sent: u64) -> bool {
        let room = self.per_second * now.since(self.began_at).as_secs_f64();
        room >= AMPLE * (sent - self.began_after) as f64
    }

    pub fn is_stale_after(&self, quiet: Duration) -> bool {
        quiet > IDLE + self.rate().interval
    }

    pub fn faster(mut self, now: Instant, sent: u64, noise: f64) -> Round {
        let (aim, per_second) = match self.aim {
            // A pace that was not used has not been tested.
            Aim::Search | Aim::Grow { .. } if self.is_needless(now, sent) => (self.aim, self.per_second),
            Aim::Search => (Aim::Search, 2.0 * self.per_second),
            Aim::Settle(goodput) | Aim::Calm(goodput) => {
                self.pace_began_after = sent;
                // Small steps could not be heard over noise.
                (Aim::Grow { step: FIRST_STEP + noise }, goodput.peak.max(goodput.per_second) / (1.0 - noise))
            }
            Aim::Grow { step } => (Aim::Grow { step: (2.0 * step).min(1.0) }, (1.0 + step) * self.per_second),
        };
        let per_second = per_second.clamp(SLOWEST, FASTEST);
        Round { aim, per_second, began_after: sent, began_at: now, ..self }
    }

    pub fn rate(&self) -> Rate {
        Rate::per_second(self.per_second)
    }
}
