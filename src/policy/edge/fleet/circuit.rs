//! An origin's breaker, fed by reports that come late or never.

use super::{Gate, Pause};
use crate::policy::clock::Ms;
use crate::policy::protect::breaker::{Breaker, BreakerRule, BreakerState, Health};
use crate::policy::protect::fleet_link::Report;
use crate::policy::table::{Evictable, Table};

/// A probe's result comes with its isolate's next call, and there may be none. After this long another probe goes.
const PROBE_LEASE: Ms = 5000.0;
/// An older result says little about the origin as it is.
const STALE_AFTER: Ms = 60_000.0;

#[derive(Default)]
pub struct Circuit {
    key: u32,
    breaker: Breaker,
    /// When it last opened or closed.
    changed_at: Ms,
    probe_until: Ms,
}

impl Evictable for Circuit {
    const PER_BUCKET: usize = 8;

    fn worth(&self) -> Option<u8> {
        Some(u8::from(self.breaker.state() != BreakerState::Closed))
    }
}

impl Circuit {
    pub fn of(table: &mut Table<Circuit>, key: u32) -> Option<&mut Circuit> {
        let circuit = table.entry(key.into())?;
        circuit.key = key;
        Some(circuit)
    }

    /// When to come back, if no call may go.
    pub fn shut_until(&mut self, rule: BreakerRule, now: Ms) -> Option<Ms> {
        if self.breaker.state() == BreakerState::HalfOpen && now >= self.probe_until {
            self.report(Health::Unclear, rule, now);
        }
        (!self.breaker.admits(now)).then(|| self.breaker.open_until(now).unwrap_or(now))
    }

    /// Lets in a call that will go `at` that time. A probe's ticket is the time of its grant.
    pub fn enter(&mut self, now: Ms, at: Ms) -> f64 {
        self.breaker.enter();
        self.probe_until = at + PROBE_LEASE;
        if self.breaker.state() == BreakerState::HalfOpen { now } else { 0.0 }
    }

    /// Returns whether the breaker opened or closed.
    pub fn hear(&mut self, report: &Report, rule: BreakerRule, now: Ms) -> bool {
        let before = self.breaker.state();
        let counts = match before {
            BreakerState::Closed => report.sent_at >= self.changed_at,
            BreakerState::HalfOpen => {
                report.ticket > 0.0 && report.ticket >= self.changed_at && !report.is_retry
            }
            BreakerState::Open => false,
        };
        if counts && now - report.ended_at < STALE_AFTER {
            self.report(report.health, rule, now);
        }
        let changed = self.breaker.state() != before;
        if changed {
            self.changed_at = now;
        }
        changed
    }

    /// A breaker that is not closed comes back open, though its pause may be over.
    pub fn pause(&self) -> Option<Pause> {
        let until = self.breaker.open_until(0.0).unwrap_or(0.0);
        (self.breaker.state() != BreakerState::Closed).then_some(Pause {
            gate: Gate::Circuit,
            key: self.key,
            until,
        })
    }

    pub fn reopen(&mut self, until: Ms, now: Ms) {
        self.report(Health::Down, BreakerRule { failures: 1, successes: 1, open_for: until - now }, now);
    }

    fn report(&mut self, health: Health, rule: BreakerRule, now: Ms) {
        let round = self.breaker.enter();
        self.breaker.report(round, health, rule, now);
    }
}
