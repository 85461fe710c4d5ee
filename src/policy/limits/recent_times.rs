//! The latest few of some series of durations.

use std::collections::{BinaryHeap, VecDeque};
use std::time::Duration;

#[derive(Default)]
pub struct RecentTimes<const KEPT: usize>(VecDeque<Duration>);

impl<const KEPT: usize> RecentTimes<KEPT> {
    pub fn add(&mut self, took: Duration) {
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        self.0.push_back(took);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The least that more than this share of them were within. `None` if there are none.
    pub fn percentile(&self, percent: usize) -> Option<Duration> {
        // A heap is a fraction of the code of `select_nth_unstable`, and the ranks that are asked for are high.
        let mut times = BinaryHeap::new();
        self.0.iter().for_each(|time| times.push(time));
        let longer = times.len().checked_sub(times.len() * percent / 100 + 1)?;
        std::iter::from_fn(|| times.pop()).nth(longer).copied()
    }
}
