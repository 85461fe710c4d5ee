//! A cool-down for calls that are each given a time and never heard from again.
//!
//! A time cannot be taken back, so the line is booked at a pace that the server is known to take. What the cool-down
//! allows beyond that goes to new calls, at once. It is told of a call only when that call's time has come.

use super::Gate;
use crate::policy::base::bounded_map::{Evictable, Worth};
use crate::policy::base::clock::Instant;
use crate::policy::base::vocabulary::Reason;
use crate::policy::limits::breaker::Health;
use crate::policy::limits::cooldown::{Applicant, Cooldown, Refusal};
use crate::policy::limits::fleet_link::Report;
use crate::policy::limits::pace::{Pace, Rate};
use std::collections::VecDeque;
use std::time::Duration;

/// How many calls a report can still be matched to.
const MOST_UNHEARD: usize = 4096;

#[derive(Default)]
pub struct Lane {
    cooldown: Cooldown,
    /// The times given out that have not come yet, in order.
    booked: VecDeque<Instant>,
    /// The calls that have gone and not been reported, in order.
    unheard: VecDeque<Gone>,
    /// The fleet's rate once more, so that the calls held here do not leave in a bunch.
    pace: Pace,
}

#[derive(Clone, Copy)]
struct Gone {
    at: Instant,
    serial: u64,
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
        let at = self.free_time(now).max(earliest);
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
        let known = if report.is_retry { None } else { self.take_nearest(sent_at) };
        let serial = known.unwrap_or_else(|| self.cooldown.note_sent(now));
        if report.refused {
            let reason = if report.health == Health::Down { Reason::Overloaded } else { Reason::RateLimited };
            if let Some(wait) = report.hold {
                self.cooldown.note_wait(ended_at, wait);
            }
            let refusal = Refusal {
                serial,
                job: serial,
                is_retry: report.is_retry,
                within: None,
                sent_at,
                wait: report.hold,
                reason,
            };
            self.cooldown.note_refused(now, refusal);
        } else if report.health == Health::Up {
            self.cooldown.note_accepted(now, serial, report.is_retry, self.booked.len());
            if let Some(wait) = report.hold {
                self.cooldown.note_exhausted(ended_at, wait);
            }
        }
    }

    /// Its hold, as it is saved.
    pub fn pause(&self, now: Instant) -> (Gate, Instant) {
        match self.cooldown.unproved_until() {
            until if until > now => (Gate::Allowance, until),
            _ => (Gate::Lane, self.cooldown.hold_until()),
        }
    }

    /// As a client does, it lets one call try a used-up allowance before that fails any unsent.
    pub fn test_exhaustion(&mut self, now: Instant, can_wait_until: impl Fn(Instant) -> bool) {
        if !can_wait_until(self.cooldown.exhausted_until()) {
            self.cooldown.test_exhaustion(now);
        }
    }

    pub fn reason(&self) -> Reason {
        self.cooldown.reason
    }

    pub fn waiting(&self) -> usize {
        self.booked.len()
    }

    pub fn restore(&mut self, gate: Gate, until: Instant, now: Instant) {
        self.cooldown.note_exhausted(now, until.since(now));
        if gate == Gate::Lane {
            self.cooldown.prove_exhaustion();
        }
    }

    fn free_time(&self, now: Instant) -> Instant {
        let next = self.cooldown.ready_at(now, Applicant::NEXT).max(now);
        if !self.cooldown.governs(now, false) {
            return next;
        }
        let (fast, safe) = (self.cooldown.per_second(), Rate::per_second(self.cooldown.safe_per_second()));
        // The cool-down's pace has room for it beside the calls that are booked.
        if let Some(rate) = fast.map(Rate::per_second)
            && self.booked.front().is_none_or(|first| *first > next)
            && next < now + rate.interval
            && self.has_room(next, rate)
        {
            return next;
        }
        self.booked.back().map_or(next, |last| next.max(*last + safe.interval))
    }

    fn has_room(&self, at: Instant, rate: Rate) -> bool {
        const LOOKAHEAD: usize = 2;
        self.booked.get(LOOKAHEAD).is_none_or(|later| *later >= at + rate.time_for(LOOKAHEAD))
    }

    fn catch_up(&mut self, now: Instant) {
        while let Some(at) = self.booked.front().copied().filter(|at| *at <= now) {
            self.booked.pop_front();
            self.cooldown.refresh(at, self.booked.len());
            if self.unheard.len() == MOST_UNHEARD {
                self.unheard.pop_front();
            }
            self.unheard.push_back(Gone { at, serial: self.cooldown.note_sent(at) });
        }
        self.cooldown.refresh(now, self.booked.len());
    }

    /// A report does not name its call, so it is taken for the one that went nearest to its time.
    fn take_nearest(&mut self, sent_at: Instant) -> Option<u64> {
        let after = self.unheard.partition_point(|gone| gone.at < sent_at);
        let distance = |index: &usize| {
            self.unheard
                .get(*index)
                .map_or(Duration::MAX, |gone| gone.at.since(sent_at).max(sent_at.since(gone.at)))
        };
        let nearest = [after, after.saturating_sub(1)].into_iter().min_by_key(distance)?;
        self.unheard.remove(nearest).map(|gone| gone.serial)
    }
}
