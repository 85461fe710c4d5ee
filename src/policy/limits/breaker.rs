//! Stops calling an origin that keeps failing, and lets one probe at a time find out when it is back.

use crate::policy::base::Instant;
use std::time::Duration;

const SHORTEST_LEASE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct BreakerRule {
    pub failures: u32,
    pub successes: u32,
    pub open_for: Duration,
}

impl BreakerRule {
    /// How long a probe that hangs keeps the next one back.
    pub fn lease(self) -> Duration {
        self.open_for.max(SHORTEST_LEASE)
    }
}

crate::words!(BreakerState { Closed, Open, HalfOpen });

/// What an attempt says about its origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Up,
    Down,
    /// An abort or a rate limit says nothing. Nor does a word that only a later release knows.
    #[serde(other)]
    Unclear,
}

pub struct Breaker {
    state: BreakerState,
    /// Counts changes of state, so that a result from before one is ignored.
    round: u32,
    /// Failures in a row while closed; good probes while half open.
    streak: u32,
    open_until: Instant,
    /// Until then, the probe that is out is the only one.
    probing_until: Instant,
}

impl Default for Breaker {
    fn default() -> Self {
        Breaker {
            state: BreakerState::Closed,
            round: 0,
            streak: 0,
            open_until: Instant::ZERO,
            probing_until: Instant::LONG_AGO,
        }
    }
}

impl Breaker {
    pub fn state(&self) -> BreakerState {
        self.state
    }

    /// When the pause ends, if it has not yet.
    pub fn open_until(&self, now: Instant) -> Option<Instant> {
        (self.state == BreakerState::Open && now < self.open_until).then_some(self.open_until)
    }

    pub fn admits(&self, now: Instant) -> bool {
        self.probing_until <= now && self.open_until(now).is_none()
    }

    /// Lets an admitted attempt in. The round that it returns must come back to `report`, however the attempt ends.
    pub fn enter(&mut self, lease_until: Instant) -> u32 {
        if self.state == BreakerState::Open {
            self.change(BreakerState::HalfOpen);
        }
        if self.state == BreakerState::HalfOpen {
            self.probing_until = lease_until;
        }
        self.round
    }

    pub fn report(&mut self, round: u32, health: Health, rule: BreakerRule, now: Instant) {
        if round != self.round || self.state == BreakerState::Open {
            return;
        }
        self.probing_until = Instant::LONG_AGO;
        match (self.state, health) {
            (_, Health::Unclear) => {}
            (BreakerState::Closed, Health::Up) => self.streak = 0,
            (BreakerState::Closed, Health::Down) if self.streak + 1 < rule.failures => self.streak += 1,
            (_, Health::Down) => {
                self.open_until = now + rule.open_for;
                self.change(BreakerState::Open);
            }
            (_, Health::Up) if self.streak + 1 < rule.successes => self.streak += 1,
            (_, Health::Up) => self.change(BreakerState::Closed),
        }
    }

    fn change(&mut self, state: BreakerState) {
        (self.state, self.round, self.streak) = (state, self.round.wrapping_add(1), 0);
    }
}
