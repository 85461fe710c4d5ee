//! Where a job's attempts have failed, and where the next would rather go.

use super::answer::Answer;
use crate::policy::clock::Instant;
use crate::policy::protect::endpoints::Target;
use crate::policy::status::Cause;

#[derive(Clone, Debug, Default)]
pub struct Routing {
    /// The endpoint to try first; `None` for a job with its own origin.
    preferred: Option<usize>,
    /// Where its first attempt went. Any other endpoint is a standby.
    first: Option<usize>,
    bars: Vec<Bar>,
}

/// The latest failure at a job's first endpoint.
pub struct FirstFailure {
    pub target: Target,
    pub cause: Cause,
    pub answer: Option<Answer>,
}

#[derive(Clone, Copy, Debug)]
struct Bar {
    /// With no key it is the whole endpoint.
    target: Target,
    until: Instant,
}

impl Routing {
    pub fn starting_at(preferred: Option<usize>) -> Routing {
        Routing { preferred, ..Routing::default() }
    }

    pub fn preferred(&self) -> Option<usize> {
        self.preferred
    }

    pub fn note_sent(&mut self, target: Target) {
        self.first = self.first.or(target.endpoint);
    }

    pub fn is_standby(&self, target: Target) -> bool {
        self.first.is_some() && target.endpoint != self.first
    }

    /// The next attempt prefers the next endpoint. But a pool has one more chance, since a limit may be one key's.
    pub fn note_failure(&mut self, target: Target, barred_until: Instant) {
        let is_limited_again =
            |bar: &Bar| bar.target.endpoint == target.endpoint && bar.until < Instant::NEVER;
        let moves_on =
            target.key.is_none() || barred_until < Instant::NEVER && self.bars.iter().any(is_limited_again);
        match self.bars.iter_mut().find(|bar| bar.target == target) {
            Some(bar) => bar.until = bar.until.max(barred_until),
            None => self.bars.push(Bar { target, until: barred_until }),
        }
        self.preferred = target.endpoint.map(|index| index + usize::from(moves_on));
    }

    /// `None` if the job has not failed there.
    pub fn barred_until(&self, target: Target) -> Option<Instant> {
        let covers = |bar: &&Bar| bar.target == target || bar.target == Target { key: None, ..target };
        self.bars.iter().filter(covers).map(|bar| bar.until).max()
    }
}
