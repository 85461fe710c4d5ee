//! How long a route takes to answer, so that a job which cannot make it gives its place to one that can.

use crate::policy::bounded_map::{Evictable, Worth};
use crate::policy::clock::scale;
use std::collections::VecDeque;
use std::time::Duration;

const FEWEST: usize = 20;
const KEPT: usize = 64;
const MARGIN: f64 = 1.1;

#[derive(Default)]
pub struct AnswerTimes(VecDeque<Duration>);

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
        if self.0.len() < FEWEST { Worth::Low } else { Worth::Medium }
    }
}

impl AnswerTimes {
    pub fn add(&mut self, took: Duration) {
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        self.0.push_back(took);
    }

    /// `None` until there are enough answers to judge by.
    pub fn needs(&self) -> Option<Needs> {
        let count = self.0.len();
        let percentile = |percent: usize| {
            let covers = |time: &Duration| self.0.iter().filter(|other| *other <= time).count() * 100;
            self.0.iter().filter(|time| covers(time) > count * percent).min().copied()
        };
        (count >= FEWEST).then_some(())?;
        Some(Needs { usual: percentile(50)?, safe: scale(percentile(95)?, MARGIN) })
    }
}
