//! What a job has said of itself, and to whom.

use crate::policy::job::protocol::AttemptId;
use crate::policy::status::Status;
use crate::policy::vocabulary::StatusPhase;
use std::time::Duration;

/// The two clocks tick apart, so one instant can round to neighbouring milliseconds.
const ROUNDING: Duration = Duration::from_millis(2);

/// Who hears a call's statuses beside its own caller: `client.job()` shows one call for each id, and `stats()` counts
/// one outcome for each job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Voice {
    /// It speaks for its id, and is counted.
    #[default]
    Own,
    /// It is counted, but another call speaks for the id.
    Aside,
    /// It shares the job of another call, which speaks and is counted.
    Echo,
    /// It speaks for a shared job that has been counted.
    Successor,
}

impl Voice {
    pub fn speaks_for_id(self) -> bool {
        matches!(self, Voice::Own | Voice::Successor)
    }

    /// The voice of a call that no longer has another beside it.
    pub fn on_its_own(self) -> Voice {
        if self == Voice::Successor { self } else { Voice::Own }
    }

    pub fn is_counted(self) -> bool {
        matches!(self, Voice::Own | Voice::Aside)
    }
}

#[derive(Default)]
pub struct Report {
    pub voice: Voice,
    /// The attempt that this call reports to the client, for all that share it.
    pub owned: Option<AttemptId>,
    /// The most of a body that `onProgress` has been told of.
    pub loaded: u64,
    shown: Option<Status>,
    logged: AttemptId,
}

impl Report {
    pub fn phase(&self) -> Option<StatusPhase> {
        self.shown.as_ref()?.phase
    }

    /// `None` if it says nothing new.
    pub fn show(&mut self, mut status: Status) -> Option<Status> {
        if let (Some(at), Some(shown)) =
            (&mut status.retry_at, self.shown.as_ref().and_then(|shown| shown.retry_at))
            && at.since(shown).max(shown.since(*at)) <= ROUNDING
        {
            *at = shown;
        }
        (self.shown.as_ref() != Some(&status)).then(|| self.shown.insert(status).clone())
    }

    pub fn has_logged(&self, attempt: AttemptId) -> bool {
        attempt <= self.logged
    }

    /// Whether the history lacks this attempt. A shared one may be reported twice.
    pub fn log(&mut self, attempt: AttemptId) -> bool {
        let is_new = !self.has_logged(attempt);
        self.logged = self.logged.max(attempt);
        is_new
    }
}
