//! A cool-down for calls that are each given a time and never heard from again.
//!
//! The cool-down speeds up with each call that it releases, so it is told of a call only once that call's time has
//! come. Otherwise a crowd would book its way to a pace that no answer has vouched for.

use crate::policy::bounded_map::{Evictable, Worth};
use crate::policy::clock::Instant;
use crate::policy::protect::breaker::Health;
use crate::policy::protect::cooldown::Cooldown;
use crate::policy::protect::fleet_link::Report;
use crate::policy::protect::pace::{Pace, Rate};
use crate::policy::vocabulary::Reason;
use std::time::Duration;

#[derive(Default)]
pub struct Lane {
    cooldown: Cooldown,
    /// The times given out that have not come yet, in order.
    booked: Vec<Instant>,
    /// The fleet's rate once more, so that the calls held here do not leave in a bunch.
    pace: Pace,
}

impl Evictable for Lane {
    const CAPACITY: usize = 2048;

    fn worth(&self) -> Worth {
        if self.cooldown.is_active() { Worth::High } else { Worth::Low }
    }
}

impl Lane {
    /// When one more call may go, at `earliest` or later.
    pub fn ready_at(&mut self, now: Instant, earliest: Instant, rate: Option<Rate>) -> Instant {
        self.catch_up(now);
        let from = now.max(self.hold_until());
        let ahead = self.booked.len() - self.booked.partition_point(|at| *at < from);
        let at = self.cooldown.ready_at(from, ahead).max(from).max(earliest);
        rate.map_or(at, |rate| self.pace.ready_at(at, rate, 0, Duration::ZERO).max(at))
    }

    pub fn book(&mut self, now: Instant, at: Instant, rate: Option<Rate>) {
        if let Some(rate) = rate {
            self.pace.take(at, rate, Duration::ZERO);
        }
        self.booked.insert(self.booked.partition_point(|other| *other <= at), at);
        self.catch_up(now);
    }

    pub fn hear(&mut self, report: &Report, now: Instant) {
        self.catch_up(now);
        let (sent_at, ended_at) = (now - report.sent_ago, now - report.ended_ago);
        if report.is_retry {
            self.release(sent_at, true);
        }
        if let Some(wait) = report.hold.filter(|wait| ended_at + *wait > now) {
            let reason = if report.health == Health::Down { Reason::Overloaded } else { Reason::RateLimited };
            self.cooldown.hold(ended_at, wait, sent_at, report.refused, reason);
        }
    }

    pub fn hold_until(&self) -> Instant {
        self.cooldown.hold_until()
    }

    pub fn reason(&self) -> Reason {
        self.cooldown.reason
    }

    pub fn waiting(&self) -> usize {
        self.booked.len()
    }

    pub fn restore(&mut self, until: Instant, now: Instant) {
        self.cooldown.hold(now, until.since(now), now, false, Reason::RateLimited);
    }

    fn catch_up(&mut self, now: Instant) {
        let due: Vec<Instant> = self.booked.drain(..self.booked.partition_point(|at| *at <= now)).collect();
        for at in due {
            self.release(at, at < now || !self.booked.is_empty());
        }
    }

    /// A call that went during a hold says nothing about the pace after it.
    fn release(&mut self, at: Instant, backlog: bool) {
        if at >= self.hold_until() {
            self.cooldown.release(at, backlog);
        }
    }
}
