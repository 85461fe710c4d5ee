//! Jobs in order of a time or a rank. A job is moved by filing it again.

use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

pub struct Agenda<Rank> {
    in_order: BTreeSet<(Rank, usize)>,
    ranks: FxHashMap<usize, Rank>,
}

impl<Rank> Default for Agenda<Rank> {
    fn default() -> Self {
        Agenda { in_order: BTreeSet::new(), ranks: FxHashMap::default() }
    }
}

impl<Rank: Copy + Ord> Agenda<Rank> {
    /// `None` takes the job off.
    pub fn file(&mut self, job: usize, rank: Option<Rank>) {
        if let Some(old) = self.ranks.remove(&job) {
            self.in_order.remove(&(old, job));
        }
        if let Some(rank) = rank {
            self.ranks.insert(job, rank);
            self.in_order.insert((rank, job));
        }
    }

    /// The lowest rank, and its job.
    pub fn first(&self) -> Option<(Rank, usize)> {
        self.in_order.first().copied()
    }

    /// Takes off the first job, if its rank is at most `limit`.
    pub fn take(&mut self, limit: Rank) -> Option<usize> {
        let (_, job) = self.first().filter(|(rank, _)| *rank <= limit)?;
        self.file(job, None);
        Some(job)
    }
}
