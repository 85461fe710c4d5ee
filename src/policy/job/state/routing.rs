//! Where a job's attempts have failed, and where the next would rather go.

use crate::policy::clock::Instant;
use crate::policy::protect::endpoints::Target;

#[derive(Clone, Debug, Default)]
pub struct Routing {
    /// The endpoint to try first; `None` for a job with its own origin.
    preferred: Option<usize>,
    bars: Vec<Bar>,
}

#[derive(Clone, Copy, Debug)]
struct Bar {
    /// With no key it is the whole endpoint.
    target: Target,
    until: Instant,
}

impl Routing {
    pub fn starting_at(preferred: Option<usize>) -> Routing {
        Routing { preferred, bars: Vec::new() }
    }

    pub fn preferred(&self) -> Option<usize> {
        self.preferred
    }

    /// Unless the failure was only the key's, the next attempt prefers the next endpoint.
    pub fn note_failure(&mut self, target: Target, barred_until: Instant) {
        match self.bars.iter_mut().find(|bar| bar.target == target) {
            Some(bar) => bar.until = bar.until.max(barred_until),
            None => self.bars.push(Bar { target, until: barred_until }),
        }
        self.preferred = target.endpoint.map(|index| index + usize::from(target.key.is_none()));
    }

    /// `None` if the job has not failed there.
    pub fn barred_until(&self, target: Target) -> Option<Instant> {
        let covers = |bar: &&Bar| bar.target == target || bar.target == Target { key: None, ..target };
        self.bars.iter().filter(covers).map(|bar| bar.until).max()
    }
}
