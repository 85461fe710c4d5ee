//! Counts for `client.stats()`.

use crate::policy::status::Status;
use crate::policy::vocabulary::{Reason, State};

#[derive(Default)]
pub struct Tally {
    pub calls: f64,
    pub attempts: f64,
    /// Attempts that ended in anything but a success or an abort.
    pub failed_attempts: f64,
    pub by_state: [f64; State::ALL.len()],
    pub by_reason: [f64; Reason::ALL.len()],
}

impl Tally {
    /// Counts an outcome; a `change` of -1 takes back one that a cut body has corrected.
    pub fn count(&mut self, status: &Status, change: f64) {
        let by_reason = status.cause.reason.and_then(|reason| self.by_reason.get_mut(reason as usize));
        for count in [self.by_state.get_mut(status.state as usize), by_reason].into_iter().flatten() {
            *count += change;
        }
    }
}
