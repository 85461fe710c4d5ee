//! Jobs waiting their turn, lowest ticket first.

use std::collections::VecDeque;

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

#[derive(Clone, Copy, PartialEq)]
struct Waiter {
    ticket: u64,
    job: JobKey,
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

    pub fn join(&mut self, ticket: u64, job: JobKey) {
        let (position, waiter) = (self.position(ticket), Waiter { ticket, job });
        if self.waiters.get(position) != Some(&waiter) {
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

    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }
}
