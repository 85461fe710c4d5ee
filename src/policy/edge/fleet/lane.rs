//! A cool-down for calls that are each given a time and never heard from again.
//!
//! The cool-down speeds up with each call that it releases, so it is told of a call only once that call's time has
//! come. Otherwise a crowd would book its way to a pace that no answer has vouched for.

use super::{Gate, Pause};
use crate::policy::clock::Ms;
use crate::policy::protect::breaker::Health;
use crate::policy::protect::cooldown::Cooldown;
use crate::policy::protect::fleet_link::Report;
use crate::policy::protect::pace::{Pace, Rate};
use crate::policy::table::{Evictable, Table};
use crate::policy::vocabulary::Reason;
use alloc::vec::Vec;

#[derive(Default)]
pub struct Lane {
    key: u32,
    cooldown: Cooldown,
    /// The times given out that have not come yet, in order.
    booked: Vec<Ms>,
    /// The fleet's rate once more, so that the calls held here do not leave in a bunch.
    pace: Pace,
}

impl Evictable for Lane {
    const PER_BUCKET: usize = 16;

    fn worth(&self) -> Option<u8> {
        Some(u8::from(self.cooldown.is_active()))
    }
}

impl Lane {
    pub fn of(table: &mut Table<Lane>, key: u32) -> Option<&mut Lane> {
        let lane = table.entry(key.into())?;
        lane.key = key;
        Some(lane)
    }

    /// When one more call may go, at `earliest` or later.
    pub fn ready_at(&mut self, now: Ms, earliest: Ms, rate: Option<Rate>) -> Ms {
        self.catch_up(now);
        let from = now.max(self.hold_until());
        let ahead = self.booked.len() - self.booked.partition_point(|at| *at < from);
        let at = self.cooldown.ready_at(from, ahead).max(from).max(earliest);
        rate.map_or(at, |rate| self.pace.ready_at(at, rate, 0, 0.0).max(at))
    }

    pub fn book(&mut self, now: Ms, at: Ms, rate: Option<Rate>) {
        if let Some(rate) = rate {
            self.pace.take(at, rate, 0.0);
        }
        self.booked.insert(self.booked.partition_point(|other| *other <= at), at);
        self.catch_up(now);
    }

    pub fn hear(&mut self, report: &Report, now: Ms) {
        self.catch_up(now);
        if report.is_retry {
            self.release(report.sent_at, true);
        }
        if let Some(wait) = report.hold.filter(|wait| report.ended_at + wait > now) {
            let reason = if report.health == Health::Down { Reason::Overloaded } else { Reason::RateLimited };
            self.cooldown.hold(report.ended_at, wait, report.sent_at, report.refused, reason);
        }
    }

    pub fn hold_until(&self) -> Ms {
        self.cooldown.hold_until()
    }

    pub fn reason(&self) -> Reason {
        self.cooldown.reason
    }

    pub fn waiting(&self) -> usize {
        self.booked.len()
    }

    pub fn pause(&self) -> Pause {
        Pause { gate: Gate::Lane, key: self.key, until: self.hold_until() }
    }

    pub fn restore(&mut self, until: Ms, now: Ms) {
        self.cooldown.hold(now, until - now, now, false, Reason::RateLimited);
    }

    fn catch_up(&mut self, now: Ms) {
        let due: Vec<Ms> = self.booked.drain(..self.booked.partition_point(|at| *at <= now)).collect();
        for at in due {
            self.release(at, at < now || !self.booked.is_empty());
        }
    }

    /// A call that went during a hold says nothing about the pace after it.
    fn release(&mut self, at: Ms, backlog: bool) {
        if at >= self.hold_until() {
            self.cooldown.release(at, backlog);
        }
    }
}
