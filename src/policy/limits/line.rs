//! Jobs waiting their turn, lowest ticket first.

use crate::policy::base::Instant;
use std::cmp::Reverse;
use std::collections::VecDeque;

/// How many of the newest waiters are searched for one with more time or attempts.
const SEARCHED: usize = 64;

/// Names a live job to its client and its driver. A later job has a higher key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(into = "f64")]
pub struct JobKey(pub u64);

impl From<JobKey> for f64 {
    fn from(key: JobKey) -> f64 {
        key.0 as f64
    }
}

#[derive(Clone, Copy)]
pub struct Waiter {
    pub ticket: u64,
    pub job: JobKey,
    pub deadline: Instant,
    pub attempts: u32,
}

impl Waiter {
    /// Lowest for the one with the most attempts left, and then the most time.
    fn wear(&self) -> (u32, Reverse<u64>) {
        (self.attempts, Reverse(self.ticket))
    }
}

#[derive(Default)]
pub struct Line {
    waiters: VecDeque<Waiter>,
}

impl Line {
    /// How many are ahead of `ticket`, whether or not it has joined.
    pub fn position(&self, ticket: u64) -> usize {
        self.waiters.partition_point(|waiter| waiter.ticket < ticket)
    }

    pub fn fresher_than(&self, waiter: Waiter) -> usize {
        self.newest().filter(|other| other.wear() < waiter.wear()).count()
    }

    pub fn join(&mut self, waiter: Waiter) {
        let position = self.position(waiter.ticket);
        if self.waiters.get(position).is_none_or(|other| other.ticket != waiter.ticket) {
            self.waiters.insert(position, waiter);
        }
    }

    pub fn leave(&mut self, ticket: u64) {
        let position = self.position(ticket);
        if self.waiters.get(position).is_some_and(|waiter| waiter.ticket == ticket) {
            self.waiters.remove(position);
        }
    }

    pub fn head(&self) -> Option<JobKey> {
        self.waiters.front().map(|waiter| waiter.job)
    }

    pub fn freshest(&self) -> Option<JobKey> {
        self.newest().min_by_key(|waiter| waiter.wear()).map(|waiter| waiter.job)
    }

    pub fn latest_deadline(&self) -> Option<Instant> {
        self.newest().map(|waiter| waiter.deadline).max()
    }

    pub fn len(&self) -> usize {
        self.waiters.len()
    }

    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    fn newest(&self) -> impl Iterator<Item = &Waiter> {
        self.waiters.iter().rev().take(SEARCHED)
    }
}
