//! What a person is told about a stored job.

use super::record::{Record, Stage};
use crate::policy::base::clock::Instant;
use crate::policy::base::status::{Cause, Polling, Status, advice};
use crate::policy::base::vocabulary::{Effect, Next, Reason, State, StatusPhase, StoppedBy};
use serde::Serialize;

/// Whether a queue may send. With no network, a pause is beside the point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Connection {
    Open,
    Offline,
    /// A 401 has paused it.
    SignedOut,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct JobStatus {
    #[serde(flatten)]
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_by: Option<StoppedBy>,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub added_at: Instant,
}

impl JobStatus {
    /// For a `send` whose deadline came before the store had answered. The store may still take the job.
    pub fn not_yet_stored(now: Instant) -> JobStatus {
        JobStatus::unstored(State::Unknown, Reason::Timeout, Next::CheckStatus, StoppedBy::Deadline, now)
    }

    pub(super) fn in_conflict_with(stored: &Record, now: Instant) -> JobStatus {
        let is_unsent = stored.stage == Stage::Queued && !stored.checkpoint.doubtful && !stored.forced;
        let next = if is_unsent { Next::FixRequest } else { Next::CheckStatus };
        JobStatus::unstored(State::Failed, Reason::KeyConflict, next, StoppedBy::NotRetryable, now)
    }

    fn unstored(state: State, reason: Reason, next: Next, stopped_by: StoppedBy, now: Instant) -> JobStatus {
        JobStatus {
            status: Status {
                polling: Default::default(),
                state,
                phase: None,
                next,
                attempts: 0,
                possibly_billed: 0,
                retry_at: None,
                cause: Cause::of(reason),
            },
            stopped_by: Some(stopped_by),
            added_at: now,
        }
    }
}

impl Record {
    pub fn status(&self, connection: Connection, now: Instant) -> JobStatus {
        use {State::*, StatusPhase as Phase};
        let (state, phase, retry_at) = match (self.stage, connection) {
            (Stage::Queued, Connection::Offline) => (Pending, Some(Phase::Offline), None),
            (Stage::Queued, Connection::SignedOut) => (Pending, Some(Phase::Queued), None),
            (Stage::Queued, _) if self.location().is_some() => (Pending, Some(Phase::Accepted), None),
            (Stage::Queued, _) => (Pending, Some(Phase::Queued), Some(self.ready_at(false, now))),
            (Stage::Running, _) if self.phase == Some(Phase::Checking) => (Pending, self.phase, None),
            (Stage::Running, _) => (Pending, self.phase.or(Some(Phase::Waiting)), Some(self.due_at)),
            (Stage::Sending, _) => (Pending, Some(Phase::Sending), None),
            (Stage::Accepted, _) => (Pending, Some(Phase::Accepted), None),
            (Stage::Succeeded, _) => (Succeeded, None, None),
            (Stage::Failed, _) => (Failed, None, Some(self.not_before)),
            (Stage::Unknown, _) => (Unknown, None, Some(self.not_before)),
            (Stage::Cancelled, _) => (Cancelled, None, None),
        };
        let mut cause = if self.stage == Stage::Sending { Cause::default() } else { self.cause.clone() };
        let mut next = advice(state, cause.reason);
        match (self.stage, cause.reason) {
            (Stage::Queued, _) if connection == Connection::SignedOut => {
                (cause.reason, next) = (Some(Reason::Auth), Next::SignIn);
            }
            (Stage::Queued, Some(Reason::Auth)) => cause.reason = None,
            (Stage::Failed, Some(Reason::Incomplete)) if self.options.effect == Effect::Generate => {
                next = Next::Regenerate;
            }
            _ => {}
        }
        let retry_at = retry_at.filter(|at| now < *at && *at < Instant::NEVER);
        JobStatus {
            status: Status {
                state,
                phase,
                next,
                attempts: self.checkpoint.attempts,
                possibly_billed: self.checkpoint.possibly_billed,
                retry_at,
                cause,
                polling: Polling {
                    progress: self.polled.as_ref().and_then(|polled| polled.progress),
                    location: self.location().map(String::from),
                },
            },
            stopped_by: self.stopped_by,
            added_at: self.added_at,
        }
    }
}
