//! An SDK that renews its own token repeats a call after a 401. That looks like its repeat after a timeout, which must
//! be held back, so each 401 is kept for the repeat that may follow.

use crate::policy::base::{BoundedMap, Evictable, Instant, Worth};
use std::time::Duration;

const REPEATED_WITHIN: Duration = Duration::from_secs(60);

/// One try of an SDK's.
#[derive(Clone, Copy)]
pub struct SdkTry {
    /// A hash of the request.
    pub request: u64,
    /// A hash of its credentials.
    pub credentials: u64,
}

#[derive(Default)]
struct Refusal {
    credentials: u64,
    calls: u32,
    attempts: u32,
    at: Instant,
}

impl Evictable for Refusal {
    const CAPACITY: usize = 1024;

    fn worth(&self) -> Worth {
        Worth::Low
    }
}

#[derive(Default)]
pub struct Refusals(BoundedMap<Refusal>);

impl Refusals {
    pub fn note(&mut self, refused: SdkTry, attempts: u32, now: Instant) {
        let refusal = self.0.entry(refused.request);
        let others = if refusal.credentials == refused.credentials { refusal.calls } else { 0 };
        *refusal =
            Refusal { credentials: refused.credentials, calls: others.saturating_add(1), attempts, at: now };
    }

    /// A new call with other credentials: a repeat that has them is now more likely its own.
    pub fn note_first_try(&mut self, first: SdkTry) {
        if let Some(refusal) = self.0.get_mut(first.request).filter(|it| it.credentials != first.credentials)
        {
            refusal.calls = 0;
        }
    }

    /// The attempts that were made up to the 401, if `repeat` follows one.
    pub fn take(&mut self, repeat: SdkTry, now: Instant) -> Option<u32> {
        let refusal = self.0.get_mut(repeat.request)?;
        if refusal.credentials == repeat.credentials || now.since(refusal.at) > REPEATED_WITHIN {
            return None;
        }
        refusal.calls = refusal.calls.checked_sub(1)?;
        Some(refusal.attempts)
    }
}
