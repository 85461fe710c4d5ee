//! How long a route takes to answer, so that a job which cannot make it gives its place to one that can.

use super::recent_times::RecentTimes;
use crate::policy::base::{Evictable, Worth, scale};
use std::time::Duration;

const FEWEST: usize = 20;
const MARGIN: f64 = 1.1;

#[derive(Default)]
pub struct AnswerTimes(RecentTimes<64>);

#[derive(Clone, Copy)]
pub struct Needs {
    /// Half of the answers came within this.
    pub usual: Duration,
    /// Nearly all did.
    pub safe: Duration,
}

impl Evictable for AnswerTimes {
    const CAPACITY: usize = 512;

    fn worth(&self) -> Worth {
        if self.0.count() < FEWEST { Worth::Low } else { Worth::Medium }
    }
}

impl AnswerTimes {
    pub fn add(&mut self, took: Duration) {
        self.0.add(took);
    }

    /// `None` until there are enough answers to judge by.
    pub fn needs(&self) -> Option<Needs> {
        (self.0.count() >= FEWEST).then_some(())?;
        Some(Needs { usual: self.0.percentile(50)?, safe: scale(self.0.percentile(95)?, MARGIN) })
    }
}
