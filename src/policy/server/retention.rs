//! A status route must not promise more than the write routes keep, and may know nothing of their options. So a route
//! that keeps keys for less than the default says so in the ledger, in one row for all scopes.

use super::settings::DEFAULT_TTL;
use crate::policy::base::clock::{Instant, millis};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// How long a process claims keys on the strength of one note. A note covers twice that at least, for clocks that drift.
const TRUSTED: Duration = Duration::from_secs(300);

/// A key that is claimed by `until` may be forgotten after `life`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Retention {
    #[serde(with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub life: Duration,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub until: Instant,
}

impl Retention {
    /// What to add to `noted` before a key with this `life` is claimed, if anything.
    pub fn missing_from(noted: &[Retention], life: Duration, now: Instant) -> Option<Retention> {
        let is_covered = noted.iter().any(|it| it.life <= life && it.until >= now + 2 * TRUSTED);
        (!is_covered).then_some(Retention { life, until: now + 4 * TRUSTED })
    }

    /// From then on it says no more than the default does.
    pub fn ends_at(self) -> Instant {
        self.until + DEFAULT_TTL
    }

    /// No job that is younger than this can have been forgotten under it.
    pub fn remembers(self, now: Instant) -> Duration {
        self.life.max(now.since(self.until))
    }
}

/// How long a note of this `life` is good for, if it needs one.
pub fn trusted_for(life: Duration) -> Option<Duration> {
    (life < DEFAULT_TTL).then_some(TRUSTED)
}
