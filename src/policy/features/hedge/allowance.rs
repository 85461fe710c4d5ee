//! How many hedges a client may make, and when one is due.

use crate::policy::base::{Evictable, Worth};
use crate::policy::limits::recent_times::RecentTimes;
use std::time::Duration;

const CALLS_PER_HEDGE: u32 = 10;
const MOST_SAVED: u32 = 10;
const FEWEST_JOBS: usize = 20;

/// The calls that have not paid for a hedge yet. It starts full.
pub struct HedgeCredit(u32);

impl Default for HedgeCredit {
    fn default() -> Self {
        HedgeCredit(MOST_SAVED * CALLS_PER_HEDGE)
    }
}

impl HedgeCredit {
    pub fn earn(&mut self) {
        self.0 = (self.0 + 1).min(MOST_SAVED * CALLS_PER_HEDGE);
    }

    pub fn covers_one(&self) -> bool {
        self.0 >= CALLS_PER_HEDGE
    }

    pub fn spend(&mut self) {
        self.0 = self.0.saturating_sub(CALLS_PER_HEDGE);
    }
}

/// Each job's time from its first attempt to its first content. Hedged jobs count too: without them only the quick
/// would be seen, and the delay would shrink until every job was hedged.
#[derive(Default)]
pub struct ContentTimes {
    times: RecentTimes<200>,
    delay: Option<Duration>,
}

impl Evictable for ContentTimes {
    const CAPACITY: usize = 256;

    fn worth(&self) -> Worth {
        if self.delay.is_none() { Worth::Low } else { Worth::Medium }
    }
}

impl ContentTimes {
    pub fn add(&mut self, took: Duration) {
        self.times.add(took);
        self.delay = self.times.percentile(95).filter(|_| self.times.count() >= FEWEST_JOBS);
    }

    /// `None` until there are enough jobs to judge by.
    pub fn hedge_delay(&self) -> Option<Duration> {
        self.delay
    }
}
