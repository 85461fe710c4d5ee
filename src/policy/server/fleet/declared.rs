//! A fleet's `perMinute` or `tokensPerMinute`. The limit comes with each question, so what is kept is a share of it.

use super::{SECOND, WORTH_SAVING};
use crate::policy::base::clock::Instant;
use crate::policy::limits::meter::bucket::Bucket;
use std::time::Duration;

/// Grants take unequal times to arrive, so a call that waits is given this much more.
const JITTER: Duration = Duration::from_millis(100);

pub struct Declared {
    bucket: Bucket,
    /// When the bucket is full again, as it was last saved.
    pub saved: Instant,
}

impl Default for Declared {
    fn default() -> Declared {
        Declared { bucket: Bucket::per_minute(1.0), saved: Instant::LONG_AGO }
    }
}

impl Declared {
    /// No call passes one that has been given a time.
    pub fn ready_at(&self, share: f64) -> Instant {
        (self.bucket.ready_at(share, 0.0) + JITTER).max(self.bucket.as_of())
    }

    /// Says whether it should be saved.
    pub fn take(&mut self, now: Instant, at: Instant, share: f64) -> bool {
        self.bucket.take(at.max(self.bucket.as_of()), share);
        let full_at = self.bucket.ready_at(1.0, 0.0);
        let is_news = full_at > (now + WORTH_SAVING).max(self.saved + SECOND);
        if is_news {
            self.saved = full_at;
        }
        is_news
    }

    pub fn restore(&mut self, full_at: Instant) {
        self.bucket.take(full_at - Duration::from_secs(60), 1.0);
        self.saved = full_at;
    }
}
