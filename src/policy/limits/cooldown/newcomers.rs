//! Some servers turn each job away once, as while they warm a cache for it. That is about the job, and no pace would help.

/// This many retries in a row must be accepted, with no first attempt among them.
const PROOF: u8 = 2;

#[derive(Default)]
pub struct Newcomers {
    retries_accepted: u8,
}

impl Newcomers {
    pub fn note_accepted(&mut self, is_retry: bool) {
        self.retries_accepted = if is_retry { self.retries_accepted.saturating_add(1) } else { 0 };
    }

    /// Says whether the refusal tells anything of the lane.
    pub fn note_refused(&mut self, is_retry: bool) -> bool {
        if is_retry {
            self.retries_accepted = 0;
        }
        !self.are_refused()
    }

    pub fn are_refused(&self) -> bool {
        self.retries_accepted >= PROOF
    }
}
