//! The latest few of some series of durations.

use std::collections::VecDeque;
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
        let mut times = Vec::from(self.0.clone());
        let rank = times.len() * percent / 100;
        (rank < times.len()).then(|| *times.select_nth_unstable(rank).1)
    }
}
