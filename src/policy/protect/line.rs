//! Jobs waiting their turn, lowest ticket first.

use crate::policy::job::JobKey;
use alloc::vec::Vec;

#[derive(Default)]
pub struct Line {
    waiters: Vec<(u64, JobKey)>,
}

impl Line {
    /// How many are ahead of `ticket`, whether or not it has joined.
    pub fn position(&self, ticket: u64) -> usize {
        self.waiters.partition_point(|(other, _)| *other < ticket)
    }

    pub fn join(&mut self, ticket: u64, job: JobKey) {
        let position = self.position(ticket).min(self.waiters.len());
        if self.waiters.get(position) != Some(&(ticket, job)) {
            self.waiters.insert(position, (ticket, job));
        }
    }

    pub fn leave(&mut self, ticket: u64) {
        let position = self.position(ticket);
        if self.waiters.get(position).is_some_and(|(other, _)| *other == ticket) {
            self.waiters.remove(position);
        }
    }

    pub fn head(&self) -> Option<JobKey> {
        self.waiters.first().map(|(_, job)| *job)
    }

    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }
}
