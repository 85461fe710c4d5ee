//! One key of an endpoint's pool.

use crate::policy::base::{Instant, Reason};
use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Key {
    pub id: u32,
    pub token: String,
    /// Until then, other keys are preferred.
    pub rests_until: Instant,
    pub set_aside: Option<SetAside>,
}

/// A key that was called spent or revoked. That may have been a mistake, and a quota may be topped up.
#[derive(Clone, Copy)]
pub struct SetAside {
    pub reason: Reason,
    /// When one job may try it again.
    pub until: Instant,
    pause: Duration,
}

impl Key {
    pub fn note_sent(&mut self, now: Instant) {
        if let Some(aside) = self.set_aside.as_mut().filter(|aside| aside.until <= now) {
            aside.pause = LONGEST_PAUSE.min(2 * aside.pause);
            aside.until = now + aside.pause;
        }
    }

    pub fn note_refused(&mut self, now: Instant, reason: Reason) {
        let first = SetAside { reason, until: now + FIRST_PAUSE, pause: FIRST_PAUSE };
        self.set_aside.get_or_insert(first).reason = reason;
    }

    /// The answer to a call from before the pause says nothing of the key as it is now.
    pub fn note_accepted(&mut self, sent_at: Instant) {
        self.set_aside.take_if(|aside| sent_at >= aside.until - aside.pause);
    }
}
