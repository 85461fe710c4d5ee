//! A job's timers. Its driver keeps one alarm, set for the earliest.

use crate::policy::clock::Instant;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    /// The end of the job's time.
    Deadline,
    /// The end of a request's time, or of a callback's.
    Attempt,
    /// A body has been silent, or unread, for too long.
    Idle,
    /// The end of a wait that the job chose.
    Wait,
    /// An attempt has brought no content for too long.
    FirstContent,
    /// Or for long enough to be hedged.
    Hedge,
}

/// Where several are due, the first of these is the one that counts.
const ALL: [Timer; 6] =
    [Timer::Deadline, Timer::Attempt, Timer::Idle, Timer::FirstContent, Timer::Wait, Timer::Hedge];

pub struct Timers {
    times: [Instant; ALL.len()],
    /// What was left of the deadline when it was paused.
    paused: Option<Duration>,
}

impl Timers {
    pub fn until(deadline: Instant) -> Timers {
        let mut timers = Timers { times: [Instant::NEVER; ALL.len()], paused: None };
        timers.set(Timer::Deadline, deadline);
        timers
    }

    pub fn get(&self, timer: Timer) -> Instant {
        self.times.get(timer as usize).copied().unwrap_or(Instant::NEVER)
    }

    pub fn set(&mut self, timer: Timer, at: Instant) {
        if let Some(slot) = self.times.get_mut(timer as usize) {
            *slot = at;
        }
    }

    pub fn stop(&mut self, timer: Timer) {
        self.set(timer, Instant::NEVER);
    }

    /// Only the deadline outlives a phase.
    pub fn stop_for_new_phase(&mut self) {
        self.times = Timers::until(self.get(Timer::Deadline)).times;
    }

    pub fn swap_all_but_deadline(&mut self, other: &mut Timers) {
        let deadline = self.get(Timer::Deadline);
        std::mem::swap(&mut self.times, &mut other.times);
        self.set(Timer::Deadline, deadline);
        other.stop(Timer::Deadline);
    }

    pub fn pause_deadline(&mut self, now: Instant) {
        self.paused = self.paused.or(Some(self.get(Timer::Deadline).since(now)));
        self.stop(Timer::Deadline);
    }

    pub fn resume_deadline(&mut self, now: Instant) {
        if let Some(left) = self.paused.take() {
            self.set(Timer::Deadline, now + left);
        }
    }

    pub fn due(&self, now: Instant) -> Option<Timer> {
        ALL.into_iter().find(|timer| self.get(*timer) <= now)
    }

    pub fn earliest(&self) -> Instant {
        self.times.into_iter().fold(Instant::NEVER, Instant::min)
    }
}
