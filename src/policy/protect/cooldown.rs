//! When a wait ends, a herd would be refused again. This learns the pace that the server takes.
//!
//! A limiter is empty at each refusal, so the calls accepted between two refusals, over the time between them, are
//! its rate. Calls leave at that rate and speed up gently until the next refusal gives a new measurement.

use super::pace::{Pace, Rate, TIMER_SLACK};
use crate::policy::clock::Instant;
use crate::policy::vocabulary::Reason;
use std::time::Duration;

/// A wait holds other calls for at most this long, so that one wild header cannot shut a path for weeks.
const LONGEST_HOLD: Duration = Duration::from_secs(3600);
/// Calls a second to start from when there is only a rough count to go by.
const FIRST_GUESS: f64 = 10.0;
const SLOWEST: f64 = 0.1;
/// Calls a second gained with each release. The pace grows by the same factor each second, whatever its size.
const GROWTH_FROM_GUESS: f64 = 1.0;
const GROWTH_FROM_MEASUREMENT: f64 = 0.25;
/// After this long without calls or holds, what was learned is stale.
const IDLE: Duration = Duration::from_secs(2);
/// A count that has run this long without a refusal starts again.
const LONGEST_COUNT: Duration = Duration::from_secs(10);

pub struct Cooldown {
    hold_until: Instant,
    pub reason: Reason,
    /// Calls a second; zero when calls go freely.
    per_second: f64,
    growth: f64,
    pace: Pace,
    last_sent: Instant,
    count: Count,
}

/// The calls since the last hold.
#[derive(Clone, Copy)]
struct Count {
    /// The refusal before that hold, if the count goes back that far.
    previous_refusal: Option<Instant>,
    since: Instant,
    accepted: f64,
    /// The first refusal after them, and its wait.
    ended: Option<(Instant, Duration)>,
}

impl Count {
    fn starting(since: Instant, previous_refusal: Option<Instant>) -> Count {
        Count { previous_refusal, since, accepted: 0.0, ended: None }
    }
}

impl Default for Cooldown {
    fn default() -> Self {
        Cooldown {
            hold_until: Instant::LONG_AGO,
            reason: Reason::RateLimited,
            per_second: 0.0,
            growth: 0.0,
            pace: Pace::default(),
            last_sent: Instant::LONG_AGO,
            count: Count::starting(Instant::LONG_AGO, None),
        }
    }
}

impl Cooldown {
    pub fn is_active(&self) -> bool {
        self.per_second > 0.0 || self.count.ended.is_some()
    }

    pub fn hold_until(&self) -> Instant {
        self.hold_until
    }

    /// The server asked for `wait`, in answer to a call sent at `sent_at` that it may have `refused`.
    pub fn hold(&mut self, now: Instant, wait: Duration, sent_at: Instant, refused: bool, reason: Reason) {
        let wait = wait.min(LONGEST_HOLD);
        (self.hold_until, self.reason) = (self.hold_until.max(now + wait), reason);
        // A late answer to an earlier round says nothing about the pace of this one.
        if sent_at >= self.count.since || !self.is_active() {
            self.count.ended.get_or_insert((now, wait));
            self.count.accepted -= f64::from(u8::from(refused));
        }
    }

    /// When a call may go that has `ahead` others before it.
    pub fn ready_at(&mut self, now: Instant, ahead: usize) -> Instant {
        if now < self.hold_until {
            return self.hold_until;
        }
        self.learn(now);
        self.rate().map_or(now, |rate| self.pace.ready_at(now, rate, ahead, TIMER_SLACK))
    }

    /// Lets a ready call go. `backlog` says that calls have been waiting.
    pub fn release(&mut self, now: Instant, backlog: bool) {
        if !backlog && now.since(self.last_sent.max(self.hold_until)) > IDLE {
            self.per_second = 0.0;
        }
        let rate = self.rate();
        if now.since(self.count.since) > if rate.is_some() { LONGEST_COUNT } else { IDLE } {
            self.count = Count::starting(now, None);
        }
        if let Some(rate) = rate {
            self.pace.take(now, rate, TIMER_SLACK);
            self.per_second += self.growth;
        }
        self.count.accepted += 1.0;
        self.last_sent = now;
    }

    fn rate(&self) -> Option<Rate> {
        (self.per_second > 0.0).then(|| Rate::per_second(self.per_second))
    }

    /// Runs when a hold ends, by which time the refusals of the calls that were in flight have been counted.
    fn learn(&mut self, now: Instant) {
        let Count { previous_refusal, since, accepted, ended: Some((refused_at, wait)) } = self.count else {
            return;
        };
        let counted =
            refused_at.since(previous_refusal.unwrap_or(since)).max(wait).max(Duration::from_millis(1));
        let measured = accepted / counted.as_secs_f64();
        (self.per_second, self.growth) = match previous_refusal {
            None => (measured.max(FIRST_GUESS), GROWTH_FROM_GUESS),
            Some(_) if accepted > 0.0 => (measured.max(SLOWEST), GROWTH_FROM_MEASUREMENT),
            Some(_) => ((self.per_second / 2.0).max(1.0), GROWTH_FROM_GUESS),
        };
        self.pace = Pace::default();
        self.count = Count::starting(now, Some(refused_at));
    }
}
