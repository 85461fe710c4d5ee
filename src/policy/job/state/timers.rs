//! A job's timers. Its driver keeps one alarm, set for the earliest.

use crate::policy::clock::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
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
const ALL: [Timer; 5] = [Timer::Attempt, Timer::Idle, Timer::FirstContent, Timer::Wait, Timer::Hedge];

/// None of them outlives a phase.
pub struct Timers {
    times: [Instant; ALL.len()],
}

impl Default for Timers {
    fn default() -> Timers {
        Timers { times: [Instant::NEVER; ALL.len()] }
    }
}

impl Timers {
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

    pub fn due(&self, now: Instant) -> Option<Timer> {
        ALL.into_iter().find(|timer| self.get(*timer) <= now)
    }

    pub fn earliest(&self) -> Instant {
        self.times.into_iter().fold(Instant::NEVER, Instant::min)
    }
}
