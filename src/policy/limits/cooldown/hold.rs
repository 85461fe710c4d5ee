//! Times before which the server's own word keeps calls back.

use crate::policy::base::Instant;
use std::time::Duration;

/// One wild header must not shut a path for weeks.
const LONGEST_EXHAUSTION: Duration = Duration::from_secs(3600);
/// One refusal may be about one call, so it costs the others little.
const LONGEST_SUSPICION: Duration = Duration::from_secs(2);

pub struct Hold {
    exhausted_until: Instant,
    suspected_until: Instant,
    proof: Proof,
}

/// The allowance may be that of a user whom only the server can tell from the next call's.
#[derive(Clone, Copy, PartialEq)]
enum Proof {
    Wanting,
    /// The hold, which was to last until then, is lifted for the next call.
    Due(Instant),
    /// That call is under way.
    Sought(Instant),
    Refused,
}

impl Default for Hold {
    fn default() -> Self {
        Hold { exhausted_until: Instant::LONG_AGO, suspected_until: Instant::LONG_AGO, proof: Proof::Wanting }
    }
}

impl Hold {
    /// A retry has served a wait of its own, so another job's does not hold it.
    pub fn until(&self, is_retry: bool) -> Instant {
        if is_retry { self.exhausted_until } else { self.exhausted_until.max(self.suspected_until) }
    }

    pub fn exhaust(&mut self, now: Instant, wait: Duration) {
        self.exhausted_until = self.exhausted_until.max(now + wait.min(LONGEST_EXHAUSTION));
        self.proof = Proof::Wanting;
    }

    /// Lets one call try an allowance that no refusal has shown to be used up. Says whether it did.
    pub fn test(&mut self, now: Instant) -> bool {
        let is_unproved = self.proof == Proof::Wanting && self.exhausted_until > now;
        if is_unproved {
            self.proof = Proof::Due(std::mem::replace(&mut self.exhausted_until, Instant::LONG_AGO));
        }
        is_unproved
    }

    /// The end of a hold that no refusal has borne out, also while a call is trying it.
    pub fn unproved_until(&self) -> Instant {
        match self.proof {
            Proof::Wanting => self.exhausted_until,
            Proof::Due(until) | Proof::Sought(until) => until,
            Proof::Refused => Instant::LONG_AGO,
        }
    }

    pub fn note_sent(&mut self, now: Instant) {
        if let Proof::Due(until) = self.proof {
            self.proof = Proof::Sought(until);
            self.suspect(now, LONGEST_SUSPICION);
        }
    }

    pub fn note_limited(&mut self) {
        if let Proof::Due(until) | Proof::Sought(until) = self.proof {
            self.exhausted_until = until;
        }
        self.proof = Proof::Refused;
    }

    pub fn suspect(&mut self, now: Instant, wait: Duration) {
        self.suspected_until = self.suspected_until.max(now + wait.min(LONGEST_SUSPICION));
    }

    /// A later call has got through.
    pub fn lift(&mut self, now: Instant) {
        self.suspected_until = self.suspected_until.min(now);
        if let Proof::Sought(_) = self.proof {
            self.proof = Proof::Wanting;
        }
    }
}
