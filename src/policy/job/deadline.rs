//! When a job's time is up. The default deadline is put off by all the time in which a body was moving.

use crate::policy::base::Instant;
use crate::policy::call::time_limits::TimeLimits;
use std::time::Duration;

/// What has been taken of a streamed body may still be in buffers, but no more than this.
const MOST_BUFFERED: u64 = 8 << 20;

pub struct Deadline {
    limits: TimeLimits,
    given: Instant,
    default: Instant,
    /// While a response's body is arriving, when the last of it came. A silence counts only if it ends in a stall.
    arriving_since: Option<Instant>,
    body_bytes: u64,
    body_taken_at: Instant,
    /// Time kept back for `fallback`.
    reserve: Duration,
}

impl Deadline {
    pub fn new(limits: TimeLimits, reserve: Duration, now: Instant) -> Deadline {
        let (given, default) = (now + limits.given, now + limits.waiting(0));
        Deadline { limits, given, default, arriving_since: None, body_bytes: 0, body_taken_at: now, reserve }
    }

    /// For planning what to do next.
    pub fn at(&self) -> Instant {
        self.given.min(self.default) - self.reserve
    }

    /// The one that not even a moving body can pass.
    pub fn given(&self) -> Instant {
        self.given - self.reserve
    }

    pub fn is_default(&self) -> bool {
        self.default < self.given
    }

    /// When the job is to be interrupted.
    pub fn due(&self) -> Instant {
        if self.is_paused() { self.given() } else { self.at() }
    }

    pub fn is_paused(&self) -> bool {
        self.arriving_since.is_some()
    }

    pub fn set_arriving(&mut self, is_arriving: bool, now: Instant) {
        self.arriving_since = is_arriving.then(|| self.arriving_since.unwrap_or(now));
    }

    /// More of a response's body has come, or its reader is ready for more.
    pub fn note_progress(&mut self, now: Instant) {
        if let Some(since) = &mut self.arriving_since {
            self.default = self.default + now.since(std::mem::replace(since, now));
        }
    }

    pub fn allow_for_body(&mut self, bytes: u64) {
        let before = self.limits.waiting(self.body_bytes);
        self.body_bytes = self.body_bytes.max(bytes);
        self.default = self.default + self.limits.waiting(self.body_bytes).saturating_sub(before);
    }

    /// `bytes` of a streamed request body have now been taken, by a reader that began `since` then.
    pub fn note_body_taken(&mut self, bytes: u64, since: Instant, now: Instant) {
        self.default = self.default + now.since(std::mem::replace(&mut self.body_taken_at, now).max(since));
        self.allow_for_body(bytes.min(MOST_BUFFERED));
    }

    /// Gives the default its whole length again, from `start`.
    pub fn renew(&mut self, start: Instant) {
        self.default = self.default.max(start + self.limits.waiting(0));
    }

    /// The steady clock has missed this much. `is_resumable` says that the job has lost nothing by it.
    pub fn note_sleep(&mut self, slept: Duration, is_resumable: bool) {
        self.given = self.given - slept;
        if !is_resumable && !self.is_paused() {
            self.default = self.default - slept;
        }
    }

    pub fn spend_reserve(&mut self) {
        self.reserve = Duration::ZERO;
    }

    /// For the last steps of a job whose time is up.
    pub fn extend_to(&mut self, at: Instant) {
        (self.given, self.default) = (self.given.max(at), self.default.max(at));
    }
}
