//! The rate at which a server accepts calls. A limiter is empty at each refusal, so the calls that it accepted between
//! two of them, over the time between them, are its rate.

use super::noise::AUDIBLE;
use crate::policy::base::Instant;
use std::time::Duration;

/// A count that may start with a full limiter is spread over at least this long.
const SHORTEST_GUESS: Duration = Duration::from_secs(1);
/// A few refusals cannot cut the pace by more than this factor.
const STEEPEST_FALL: f64 = 4.0;
/// What is left of the peak after each measure.
const PEAK_FADE: f64 = 0.95;
/// Measures this near to each other agree.
const AGREEMENT: f64 = 0.03;

#[derive(Clone, Copy)]
pub struct Measure {
    pub per_second: f64,
    /// The best of the recent ones. A goodput that fell with the pace may be no limit at all.
    pub peak: f64,
    /// It may well be too high.
    pub is_rough: bool,
}

/// How many calls had been accepted, of those sent by a time.
#[derive(Clone, Copy)]
pub struct Mark {
    pub at: Instant,
    pub accepted: u64,
}

pub struct Goodput {
    previous_start: Mark,
    start: Mark,
    round_start: Mark,
    last_refusal: Mark,
    latest: Option<Measure>,
}

impl Default for Goodput {
    fn default() -> Self {
        let never = Mark { at: Instant::LONG_AGO, accepted: 0 };
        Goodput { previous_start: never, start: never, round_start: never, last_refusal: never, latest: None }
    }
}

impl Goodput {
    pub fn restart(&mut self, mark: Mark) {
        *self = Goodput { previous_start: mark, start: mark, round_start: mark, last_refusal: mark, ..*self };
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

    /// A round has ended. Once the pace has leapt without a refusal, the slower rounds before say nothing of the limit.
    pub fn note_round(&mut self, end: Mark, was_leap: bool) {
        if was_leap {
            (self.previous_start, self.start) = (self.round_start, self.round_start);
        }
        self.round_start = end;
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

    /// What came of sending at `pace` since the last measure. Starts a new count.
    pub fn measure(&mut self, pace: f64, noise: f64) -> Measure {
        // With nothing accepted since, these refusals are the end of the last count.
        if self.last_refusal.accepted > self.start.accepted {
            self.previous_start = self.start;
        }
        self.start = self.last_refusal;
        let (accepted, span) = self.since(self.previous_start);
        // With none accepted, the limiter may have been half way to the next.
        let counted = accepted.max(0.5) / span.as_secs_f64();
        let per_second = counted.min(pace).max(pace / STEEPEST_FALL);
        // A limit gives the same figure twice, which chance seldom does. Then the peak was only a full limiter.
        let is_confirmed =
            |latest: &Measure| noise <= AUDIBLE && (counted / latest.per_second - 1.0).abs() < AGREEMENT;
        let old_peak =
            self.latest.filter(|latest| !is_confirmed(latest)).map_or(0.0, |latest| PEAK_FADE * latest.peak);
        let peak = old_peak.max(counted.min(pace));
        *self.latest.insert(Measure { per_second, peak, is_rough: per_second > counted })
    }

    pub fn latest(&self) -> Option<f64> {
        self.latest.map(|latest| latest.per_second)
    }

    fn since(&self, start: Mark) -> (f64, Duration) {
        let accepted = self.last_refusal.accepted.saturating_sub(start.accepted);
        (accepted as f64, self.last_refusal.at.since(start.at))
    }
}
