//! The rate at which a server accepts calls. A limiter is empty at each refusal, so the calls that it accepted between
//! two of them, over the time between them, are its rate.

use crate::policy::clock::Instant;
use std::time::Duration;

/// A count that may start with a full limiter is spread over at least this long.
const SHORTEST_GUESS: Duration = Duration::from_secs(1);

/// How many calls had been accepted, of those sent by a time.
#[derive(Clone, Copy)]
pub struct Mark {
    pub at: Instant,
    pub accepted: u64,
}

pub struct Goodput {
    previous_start: Mark,
    start: Mark,
    last_refusal: Mark,
    latest: Option<f64>,
}

impl Default for Goodput {
    fn default() -> Self {
        let never = Mark { at: Instant::LONG_AGO, accepted: 0 };
        Goodput { previous_start: never, start: never, last_refusal: never, latest: None }
    }
}

impl Goodput {
    pub fn restart(&mut self, mark: Mark) {
        *self = Goodput { previous_start: mark, start: mark, last_refusal: mark, ..*self };
    }

    /// While calls go freely, only the last second or two count.
    pub fn keep_recent(&mut self, mark: Mark) {
        let age = mark.at.since(self.start.at);
        if age > 2 * SHORTEST_GUESS {
            self.restart(mark);
        } else if age > SHORTEST_GUESS {
            (self.previous_start, self.start) = (self.start, mark);
        }
    }

    pub fn note_refusal(&mut self, mark: Mark) {
        self.last_refusal = Mark { at: mark.at.max(self.last_refusal.at), ..mark };
    }

    /// Calls a second while they went freely. Starts a new count.
    pub fn guess(&mut self) -> f64 {
        let (accepted, span) = self.since(self.previous_start);
        self.restart(self.last_refusal);
        accepted / span.max(SHORTEST_GUESS).as_secs_f64()
    }

    /// Calls a second since the last measure, at most `pace`. Starts a new count.
    pub fn measure(&mut self, pace: f64) -> f64 {
        // With nothing accepted since, these refusals are the end of the last count.
        if self.last_refusal.accepted > self.start.accepted {
            self.previous_start = self.start;
        }
        self.start = self.last_refusal;
        let (accepted, span) = self.since(self.previous_start);
        // One more call at the present pace keeps a small count from giving zero.
        *self.latest.insert(((accepted + 1.0) / (span.as_secs_f64() + 1.0 / pace)).min(pace))
    }

    pub fn latest(&self) -> Option<f64> {
        self.latest
    }

    fn since(&self, start: Mark) -> (f64, Duration) {
        let accepted = self.last_refusal.accepted.saturating_sub(start.accepted);
        (accepted as f64, self.last_refusal.at.since(start.at))
    }
}
