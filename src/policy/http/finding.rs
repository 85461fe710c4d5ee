//! What a look-up says of a write.

use super::Head;
use crate::policy::base::{Effect, State};

crate::words!(Finding { Applied, Rejected, Processing, Absent });

impl Finding {
    pub fn of(head: &Head) -> Option<Finding> {
        // A layer that has passed the look-up on speaks of that read, and not of the write.
        let state =
            head.job_state().filter(|_| head.headers.get("x-job-effect") != Some(Effect::Read.word()));
        match (state, head.status) {
            // A login page or a catch-all route answers 200 to anything.
            _ if head.redirected || head.is_page() => None,
            (Some(State::Failed), _) => Some(Finding::Rejected),
            (Some(State::Unknown | State::Cancelled), _) => None,
            (Some(State::Pending), _) | (_, 202) => Some(Finding::Processing),
            (_, 200) => Some(Finding::Applied),
            (None, 404) => Some(Finding::Absent),
            _ => None,
        }
    }
}
