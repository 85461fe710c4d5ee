//! A job's timers. Its driver keeps one alarm, set for the earliest.

use crate::policy::clock::Instant;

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

pub struct Timers([Instant; ALL.len()]);

impl Timers {
    pub fn until(deadline: Instant) -> Timers {
        let mut timers = Timers([Instant::NEVER; ALL.len()]);
        timers.set(Timer::Deadline, deadline);
        timers
    }

    pub fn get(&self, timer: Timer) -> Instant {
        self.0.get(timer as usize).copied().unwrap_or(Instant::NEVER)
    }

    pub fn set(&mut self, timer: Timer, at: Instant) {
        if let Some(slot) = self.0.get_mut(timer as usize) {
            *slot = at;
        }
    }

    pub fn stop(&mut self, timer: Timer) {
        self.set(timer, Instant::NEVER);
    }

    /// Only the deadline outlives a phase.
    pub fn stop_for_new_phase(&mut self) {
        *self = Timers::until(self.get(Timer::Deadline));
    }

    pub fn due(&self, now: Instant) -> Option<Timer> {
        ALL.into_iter().find(|timer| self.get(*timer) <= now)
    }

    pub fn earliest(&self) -> Instant {
        self.0.into_iter().fold(Instant::NEVER, Instant::min)
    }
}
