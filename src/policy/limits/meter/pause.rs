//! Whether one call's wait is the whole lane's.
//!
//! A wait may be about one call, or be the same figure for every refusal. But waits that count down to one instant, with
//! nothing accepted between them, are a limit's. From then on each holds the lane, and calls resume one by one.

use crate::policy::base::{Instant, scale};
use std::time::Duration;

/// Servers round their waits to this.
const PRECISION: Duration = Duration::from_secs(1);
/// Long enough for a countdown to show.
const TRIAL: Duration = Duration::from_millis(1100);
/// So that the refused job is back in line before it moves.
const HEAD_START: Duration = Duration::from_millis(20);
/// A limit that has not been met for this long has to show itself again.
const MEMORY: Duration = Duration::from_secs(90);
/// What each success leaves of the gap.
const EASING: f64 = 0.95;
/// Timers cannot keep a shorter one.
const SHORTEST_GAP: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
struct Stated {
    at: Instant,
    wait: Duration,
}

#[derive(Clone, Copy)]
pub struct Pause {
    /// The first refusal since a call was accepted.
    first: Option<Stated>,
    believed_until: Instant,
    next_trial_at: Instant,
    /// When the wait that began the last trial ends.
    tried_ends_at: Instant,
    held_until: Instant,
    last_sent: Instant,
    gap: Duration,
}

impl Default for Pause {
    fn default() -> Pause {
        let never_yet = Instant::LONG_AGO;
        Pause {
            first: None,
            believed_until: never_yet,
            next_trial_at: never_yet,
            tried_ends_at: never_yet,
            held_until: never_yet,
            last_sent: never_yet,
            gap: Duration::ZERO,
        }
    }
}

impl Pause {
    pub fn is_believed(&self, now: Instant) -> bool {
        now < self.believed_until
    }

    pub fn ready_at(&self) -> Instant {
        self.held_until.max(self.last_sent + self.gap)
    }

    pub fn note_sent(&mut self, now: Instant) {
        self.last_sent = now;
    }

    pub fn note_accepted(&mut self, sent_at: Instant) {
        self.first.take_if(|first| first.at <= sent_at);
        self.gap = Some(scale(self.gap, EASING)).filter(|gap| *gap >= SHORTEST_GAP).unwrap_or_default();
        // A call that was let through a hold has shown that it is not for all.
        if sent_at + PRECISION < self.held_until && sent_at == self.last_sent && self.first.is_none() {
            (self.held_until, self.believed_until) = (Instant::LONG_AGO, Instant::LONG_AGO);
        }
    }

    /// Calls that are slow anyway `can_spare` a moment to find out, where others go on until the countdown shows.
    pub fn note_refused(&mut self, now: Instant, sent_at: Instant, wait: Duration, can_spare: bool) {
        let ends_at = now + wait;
        self.first.take_if(|first| first.at + first.wait <= now);
        let first = *self.first.get_or_insert(Stated { at: now, wait });
        let counts_down =
            now.since(first.at) >= PRECISION && wait < first.wait && agree(ends_at, first.at + first.wait);
        // The latest wait stands, so that one wild figure is not believed for as long as it names.
        self.held_until = if counts_down || self.is_believed(now) {
            self.believed_until = ends_at + MEMORY;
            now + wait.max(PRECISION) + HEAD_START
        } else if can_spare && wait > TRIAL && self.next_trial_at <= now {
            (self.next_trial_at, self.tried_ends_at) = (now + MEMORY, ends_at);
            now + TRIAL
        } else if can_spare && agree(ends_at, self.tried_ends_at) {
            // A short prompt may have fitted in what was left, which spoilt the trial.
            now + TRIAL
        } else {
            return;
        };
        // The next call then leaves only once this one could have been refused.
        self.gap = PRECISION.min(now.since(sent_at).saturating_mul(2));
    }
}

fn agree(one: Instant, other: Instant) -> bool {
    one.since(other).max(other.since(one)) <= PRECISION
}
