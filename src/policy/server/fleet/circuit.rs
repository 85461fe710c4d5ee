//! An origin's breaker, fed by reports that come late or never.

use crate::policy::base::bounded_map::{Evictable, Worth};
use crate::policy::base::clock::Instant;
use crate::policy::limits::breaker::{Breaker, BreakerRule, BreakerState, Health};
use crate::policy::limits::fleet_link::Report;
use std::time::Duration;

/// A probe's result comes with its isolate's next call, and there may be none. After this long another probe goes.
const PROBE_LEASE: Duration = Duration::from_secs(5);
/// An older result says little about the origin as it is.
const STALE_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Circuit {
    breaker: Breaker,
    /// When it last opened or closed.
    changed_at: Instant,
}

impl Evictable for Circuit {
    const CAPACITY: usize = 1024;

    fn worth(&self) -> Worth {
        if self.breaker.state() == BreakerState::Closed { Worth::Low } else { Worth::High }
    }
}

impl Circuit {
    /// When to come back, if no call may go.
    pub fn shut_until(&self, now: Instant) -> Option<Instant> {
        (!self.breaker.admits(now)).then(|| self.breaker.open_until(now).unwrap_or(now))
    }

    /// Lets in a call that will go `at` that time. A probe's ticket is the time of its grant.
    pub fn enter(&mut self, now: Instant, at: Instant) -> f64 {
        self.breaker.enter(at + PROBE_LEASE);
        if self.breaker.state() == BreakerState::HalfOpen { now.as_millis() } else { 0.0 }
    }

    /// Returns whether the breaker opened or closed.
    pub fn hear(&mut self, report: &Report, rule: BreakerRule, now: Instant) -> bool {
        let before = self.breaker.state();
        let counts = match before {
            BreakerState::Closed => now - report.sent_ago >= self.changed_at,
            BreakerState::HalfOpen => {
                report.ticket > 0.0 && report.ticket >= self.changed_at.as_millis() && !report.is_retry
            }
            BreakerState::Open => false,
        };
        if counts && report.ended_ago < STALE_AFTER {
            self.report(report.health, rule, now);
        }
        let changed = self.breaker.state() != before;
        if changed {
            self.changed_at = now;
        }
        changed
    }

    /// A breaker that is not closed comes back open, though its pause may be over.
    pub fn paused_until(&self) -> Option<Instant> {
        let until = self.breaker.open_until(Instant::ZERO).unwrap_or(Instant::ZERO);
        (self.breaker.state() != BreakerState::Closed).then_some(until)
    }

    pub fn reopen(&mut self, until: Instant, now: Instant) {
        self.report(Health::Down, BreakerRule { failures: 1, successes: 1, open_for: until.since(now) }, now);
    }

    fn report(&mut self, health: Health, rule: BreakerRule, now: Instant) {
        let round = self.breaker.enter(now);
        self.breaker.report(round, health, rule, now);
    }
}
