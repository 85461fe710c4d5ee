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
}

/// Where several are due, the first of these is the one that counts.
const ALL: [Timer; 4] = [Timer::Deadline, Timer::Attempt, Timer::Idle, Timer::Wait];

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

    pub fn pause_deadline(&mut self, now: Instant) {
        self.paused = Some(self.get(Timer::Deadline).since(now));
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
