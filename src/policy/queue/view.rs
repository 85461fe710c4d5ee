//! What a person is told about a stored job.

use super::{Record, Stage};
use crate::policy::clock::Ms;
use crate::policy::status::{Cause, Status, advice};
use crate::policy::vocabulary::{Effect, Next, Phase, Reason, State};

impl Record {
    pub fn status(&self, online: bool, paused: bool, now: Ms) -> Status {
        let (state, phase, retry_at) = match self.stage {
            Stage::Queued if !online => (State::Pending, Some(Phase::Offline), 0.0),
            Stage::Queued if paused => (State::Pending, Some(Phase::Queued), 0.0),
            Stage::Queued => (State::Pending, Some(Phase::Queued), self.ready_at(false, now)),
            Stage::Running if self.phase == Some(Phase::Checking) => (State::Pending, self.phase, 0.0),
            Stage::Running => (State::Pending, self.phase.or(Some(Phase::Waiting)), self.due_at),
            Stage::Sending => (State::Pending, Some(Phase::Sending), 0.0),
            Stage::Accepted => (State::Pending, Some(Phase::Accepted), 0.0),
            Stage::Succeeded => (State::Succeeded, None, 0.0),
            Stage::Failed => (State::Failed, None, self.not_before),
            Stage::Unknown => (State::Unknown, None, self.not_before),
            Stage::Cancelled => (State::Cancelled, None, 0.0),
        };
        let mut cause = if self.stage == Stage::Sending { Cause::default() } else { self.cause.clone() };
        let mut next = advice(state, cause.reason);
        if self.stage == Stage::Queued && online && paused {
            (cause.reason, next) = (Some(Reason::Auth), Next::SignIn);
        } else if self.stage == Stage::Queued && cause.reason == Some(Reason::Auth) {
            cause.reason = None;
        } else if state == State::Failed
            && self.terms.effect == Effect::Generate
            && cause.reason == Some(Reason::Incomplete)
        {
            next = Next::Regenerate;
        }
        let retry_at = (retry_at > now).then_some(retry_at);
        Status { state, phase, next, attempts: self.carry.attempts, retry_at, cause }
    }
}
