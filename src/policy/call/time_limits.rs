//! How long a call may take. A deadline that someone gave is absolute, and the default one bounds only waiting.

use crate::policy::base::{Effect, FOREVER};
use std::time::Duration;

/// The slowest upload that the default deadline allows for.
const BYTES_PER_SECOND: u64 = 16 * 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeLimits {
    /// The caller's or a parent's; else [`FOREVER`].
    pub given: Duration,
    /// [`FOREVER`] where the caller gave one in its place.
    pub default: Duration,
    /// A parent's own default, which already allows for the body.
    pub parents_default: Duration,
}

impl TimeLimits {
    pub fn default_for(effect: Effect) -> Duration {
        Duration::from_secs(if effect == Effect::Generate { 300 } else { 60 })
    }

    /// The time for waiting, with a request body of this size.
    pub fn waiting(self, body_bytes: u64) -> Duration {
        self.default
            .saturating_add(Duration::from_secs(body_bytes / BYTES_PER_SECOND))
            .min(self.parents_default)
    }

    pub fn shortest(self) -> Duration {
        self.given.min(self.waiting(0))
    }

    pub fn has_given(self) -> bool {
        self.given != FOREVER
    }
}
