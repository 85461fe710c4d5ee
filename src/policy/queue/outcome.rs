//! What a round does to its job's record: its plan, what is stored while it runs, and what its outcome means.

use super::life::Context;
use super::record::{Order, Record, Stage};
use crate::policy::carry::Carry;
use crate::policy::clock::{Instant, millis};
use crate::policy::status::Cause;
use crate::policy::vocabulary::{Effect, Reason, State, StatusPhase, StoppedBy};
use serde::Serialize;
use std::time::Duration;

const ONE_MS: Duration = Duration::from_millis(1);
/// The most of a `send`'s time that is kept back for storing its outcome.
const TIME_TO_STORE: Duration = Duration::from_millis(250);

crate::words!(RequestKind { Send, Lookup });

/// What a round overrides in the stored call.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct RoundPlan {
    pub order: Order,
    #[serde(skip)]
    pub began_at: Instant,
    pub carry: Carry,
    #[serde(rename = "deadlineMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub deadline: Duration,
    /// Both count from the job's first round.
    pub max_attempts: u32,
    pub max_regenerations: u32,
    /// An `idempotent` job that can no longer be repeated freely.
    pub as_write: bool,
}

/// The latest that the client has said about a round.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// `None` if the round never got as far as a job of its own.
    pub carry: Option<Carry>,
    /// The last look-up said `absent`.
    pub absent: bool,
    pub last_request: Option<RequestKind>,
    pub phase: Option<StatusPhase>,
    pub cause: Cause,
    pub retry_at: Instant,
    /// The end of the last wait that the server named.
    pub not_before: Instant,
}

#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub state: State,
    pub stopped_by: Option<StoppedBy>,
}

impl Report {
    /// Whether the server has refused the login, as against a pool that has no key left to try.
    pub(super) fn wants_login(&self, ending: Ending) -> bool {
        let was_answered = self.cause.http_status.is_some() || self.last_request == Some(RequestKind::Lookup);
        ending.state != State::Succeeded && self.cause.reason == Some(Reason::Auth) && was_answered
    }
}

impl RoundPlan {
    /// Fits the round into what is `left` of a `send`, less some time to store its outcome. With little left the
    /// round keeps its own deadline and outlasts the call, since cutting a write short would put it in doubt.
    pub fn within(self, left: Duration) -> RoundPlan {
        if left < self.deadline / 2 {
            return self;
        }
        let usable = left.saturating_sub((left / 10).min(TIME_TO_STORE));
        RoundPlan { deadline: self.deadline.min(usable).max(ONE_MS), ..self }
    }
}

impl Record {
    /// Whether the round that has this order has lost its purpose, so that what it has in flight should be aborted.
    /// An outdated write is left to finish, since aborting it would only put it in doubt.
    pub fn calls_off(&self, order: Order) -> bool {
        order != self.order
            || self.stage.is_finished()
            || self.cancel_wanted
            || self.outdated && !self.options.effect.changes_state()
            || self.outdated && !self.is_in_doubt() && self.stage == Stage::Running
    }

    /// Whether a resting round can end early at no loss. `settleMs` would start again.
    pub fn can_yield(&self) -> bool {
        !self.awaits_lookup() || self.options.settle.is_none() || self.carry.accepted
    }

    pub fn plan_round(&self, context: Context) -> RoundPlan {
        let is_late = self.key_is_dead(context) || context.now >= self.expires_at;
        // `settleMs` counts from the start of the round, which must outlast it.
        let settle = self.options.settle.filter(|_| !self.can_yield()).unwrap_or_default();
        RoundPlan {
            order: self.order,
            began_at: context.now,
            carry: self.carry,
            deadline: self.options.deadline.saturating_add(settle).max(ONE_MS),
            max_attempts: self.carry.attempts.saturating_add(self.options.attempts_per_round),
            max_regenerations: self.most_billed(),
            as_write: self.options.effect == Effect::Idempotent && self.carry.doubtful && is_late,
        }
    }

    /// A request of the round is about to leave. Returns whether it may, once the record is stored.
    pub fn gate(
        &mut self,
        round: &RoundPlan,
        report: Report,
        request: RequestKind,
        context: Context,
    ) -> bool {
        let (now, is_send) = (context.now, request == RequestKind::Send);
        let mut next = self.clone();
        next.absorb(report);
        let key_is_dead = next.is_in_doubt() && !round.as_write && next.key_is_dead(context);
        let is_stale = now >= next.expires_at || key_is_dead || next.outdated && !next.is_in_doubt();
        if !self.is_in(round) || context.held || next.cancel_wanted || is_send && is_stale {
            return false;
        }
        if is_send {
            (next.stage, next.phase, next.sent_at, next.carry.overruled) = (Stage::Sending, None, now, false);
            // With no doubt, no earlier send has left the key at the server.
            next.key_since = next.key_since.filter(|_| next.carry.doubtful).or(Some(now));
        } else {
            (next.stage, next.phase) = (Stage::Running, Some(StatusPhase::Checking));
        }
        *self = next;
        true
    }

    /// The round is waiting.
    pub fn rest(&mut self, round: &RoundPlan, report: Report) {
        if !self.is_in(round) {
            return;
        }
        (self.stage, self.phase, self.due_at) = (Stage::Running, report.phase, report.retry_at);
        self.absorb(report);
    }

    pub fn end(&mut self, round: &RoundPlan, report: Report, ending: Ending, context: Context) {
        if !self.is_in(round) {
            return;
        }
        let (now, absent, writes) = (context.now, report.absent, self.options.effect.changes_state());
        let Ending { state, stopped_by } = ending;
        let (reason, wants_login) = (report.cause.reason, report.wants_login(ending));
        // The client met another call with this id, and so learnt nothing about this request.
        let keeps_doubt = self.carry.doubtful && reason == Some(Reason::KeyConflict);
        if report.carry.is_none() && self.stage == Stage::Sending {
            self.lose_send();
        }
        self.not_before = self.not_before.max(report.retry_at);
        if state == State::Succeeded {
            self.cause = Cause::default();
        }
        self.absorb(report);
        self.carry.doubtful |= keeps_doubt || writes && matches!(state, State::Unknown | State::Pending);
        if self.carry.doubtful {
            self.key_since.get_or_insert(round.began_at);
        }
        (self.stage, self.phase, self.decided_at) = (Stage::Queued, None, now);

        let is_hopeless = matches!(
            stopped_by,
            Some(StoppedBy::NotRetryable | StoppedBy::UnsafeToRepeat | StoppedBy::BodyNotReplayable)
        );
        let has_looked_long =
            stopped_by == Some(StoppedBy::Deadline) || now >= self.sent_at + self.options.deadline;
        let stays_absent = absent
            && self.is_in_doubt()
            && (self.options.effect == Effect::Write || round.as_write)
            && (self.options.settle.is_none() || self.carry.accepted);
        match state {
            // Nobody wants the answer any more.
            State::Succeeded if !writes && (self.outdated || self.cancel_wanted) => {}
            State::Succeeded => self.finish(Stage::Succeeded, None, now),
            _ if wants_login => self.due_at = now + ONE_MS,
            State::Pending if self.carry.accepted && (stopped_by.is_none() || is_hopeless) => {
                self.finish(Stage::Accepted, None, now);
            }
            _ if is_hopeless => self.give_up(Stage::Failed, stopped_by, now),
            _ if stays_absent && has_looked_long => {
                self.give_up(Stage::Failed, Some(StoppedBy::UnsafeToRepeat), now)
            }
            _ if context.held && stopped_by == Some(StoppedBy::Abort) => {
                self.due_at = self.due_at.max(now + ONE_MS)
            }
            _ if round.began_at >= self.expires_at => self.expire(now),
            _ => self.back_off(context),
        }
        self.review(now);
    }

    fn is_in(&self, round: &RoundPlan) -> bool {
        round.order == self.order && !self.stage.is_finished()
    }

    fn absorb(&mut self, report: Report) {
        if let Some(carry) = report.carry {
            // A client that has lost track of a round reports no counts.
            let (attempts, possibly_billed) = match carry.attempts == 0 && carry.doubtful {
                true => (self.carry.attempts, self.carry.possibly_billed),
                false => (carry.attempts, carry.possibly_billed),
            };
            self.carry = Carry { attempts, possibly_billed, overruled: self.carry.overruled, ..carry };
        }
        self.not_before = self.not_before.max(report.not_before);
        // A round that got no answer of its own leaves the last one's cause.
        if report.cause.reason.is_some() || report.cause.http_status.is_some() {
            self.cause = report.cause;
        }
    }
}
