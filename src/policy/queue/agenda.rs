//! Jobs in order of a time or a rank. A job is moved by filing it again, which leaves a stale item to be skipped.

use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;

#[derive(Default)]
pub struct Agenda {
    heap: BinaryHeap<Reverse<(u64, usize)>>,
    /// Each job's present rank.
    ranks: Vec<Option<u64>>,
}

impl Agenda {
    /// `rank` is rounded up, and infinity takes the job off.
    pub fn file(&mut self, job: usize, rank: f64) {
        let rank = (rank < f64::INFINITY)
            .then(|| (rank as u64).saturating_add(((rank as u64 as f64) < rank).into()));
        if self.ranks.len() <= job {
            self.ranks.resize(job + 1, None);
        }
        let Some(present) = self.ranks.get_mut(job).filter(|present| **present != rank) else { return };
        *present = rank;
        if let Some(rank) = rank {
            self.heap.push(Reverse((rank, job)));
        }
        if self.heap.len() > 2 * self.ranks.len() + 16 {
            self.heap.clear();
            for (job, rank) in self.ranks.iter().enumerate() {
                if let Some(rank) = rank {
                    self.heap.push(Reverse((*rank, job)));
                }
            }
        }
    }

    pub fn remove(&mut self, job: usize) {
        self.file(job, f64::INFINITY);
    }

    /// The job with the lowest rank, and that rank.
    pub fn first(&mut self) -> Option<(usize, f64)> {
        loop {
            let Reverse((rank, job)) = *self.heap.peek()?;
            if self.ranks.get(job) == Some(&Some(rank)) {
                return Some((job, rank as f64));
            }
            self.heap.pop();
        }
    }

    /// Takes off the first job, if its rank is at most `limit`.
    pub fn take(&mut self, limit: f64) -> Option<usize> {
        let (job, _) = self.first().filter(|(_, rank)| *rank <= limit)?;
        self.remove(job);
        Some(job)
    }
}
