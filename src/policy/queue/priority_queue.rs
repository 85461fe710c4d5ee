//! Jobs in order of a rank, which can be changed. `BinaryHeap` cannot move or remove an item.

use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

pub struct PriorityQueue<Rank> {
    in_order: BTreeSet<(Rank, usize)>,
    ranks: FxHashMap<usize, Rank>,
}

impl<Rank> Default for PriorityQueue<Rank> {
    fn default() -> Self {
        PriorityQueue { in_order: BTreeSet::new(), ranks: FxHashMap::default() }
    }
}

impl<Rank: Copy + Ord> PriorityQueue<Rank> {
    /// `None` takes the job off.
    pub fn set(&mut self, job: usize, rank: Option<Rank>) {
        if let Some(old) = self.ranks.remove(&job) {
            self.in_order.remove(&(old, job));
        }
        if let Some(rank) = rank {
            self.ranks.insert(job, rank);
            self.in_order.insert((rank, job));
        }
    }

    /// The lowest rank, and its job.
    pub fn peek(&self) -> Option<(Rank, usize)> {
        self.in_order.first().copied()
    }

    /// Takes off the first job, if its rank is at most `limit`.
    pub fn pop_up_to(&mut self, limit: Rank) -> Option<usize> {
        let (_, job) = self.peek().filter(|(rank, _)| *rank <= limit)?;
        self.set(job, None);
        Some(job)
    }
}
