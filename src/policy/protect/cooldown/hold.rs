//! Times before which the server's own word keeps calls back.

use crate::policy::clock::Instant;
use std::time::Duration;

/// One wild header must not shut a path for weeks.
const LONGEST_EXHAUSTION: Duration = Duration::from_secs(3600);
/// One refusal may be about one call, so it costs the others little.
const LONGEST_SUSPICION: Duration = Duration::from_secs(2);

pub struct Hold {
    exhausted_until: Instant,
    suspected_until: Instant,
}

impl Default for Hold {
    fn default() -> Self {
        Hold { exhausted_until: Instant::LONG_AGO, suspected_until: Instant::LONG_AGO }
    }
}

impl Hold {
    /// A retry has served a wait of its own, so another job's does not hold it.
    pub fn until(&self, is_retry: bool) -> Instant {
        if is_retry { self.exhausted_until } else { self.exhausted_until.max(self.suspected_until) }
    }

    pub fn exhaust(&mut self, now: Instant, wait: Duration) {
        self.exhausted_until = self.exhausted_until.max(now + wait.min(LONGEST_EXHAUSTION));
    }

    pub fn suspect(&mut self, now: Instant, wait: Duration) {
        self.suspected_until = self.suspected_until.max(now + wait.min(LONGEST_SUSPICION));
    }

    /// A later call has got through.
    pub fn lift(&mut self, now: Instant) {
        self.suspected_until = self.suspected_until.min(now);
    }
}
