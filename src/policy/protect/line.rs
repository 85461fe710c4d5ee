//! Jobs waiting their turn, lowest ticket first.

use crate::policy::clock::Instant;
use std::collections::VecDeque;

/// How many of the newest waiters are searched for one with more time.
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

    /// How many are behind `ticket`.
    pub fn behind(&self, ticket: u64) -> usize {
        self.waiters.len() - self.position(ticket + 1)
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

    pub fn tail(&self) -> Option<JobKey> {
        self.waiters.back().map(|waiter| waiter.job)
    }

    pub fn latest_deadline(&self) -> Option<Instant> {
        self.waiters.iter().rev().take(SEARCHED).map(|waiter| waiter.deadline).max()
    }

    pub fn len(&self) -> usize {
        self.waiters.len()
    }

    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }
}
