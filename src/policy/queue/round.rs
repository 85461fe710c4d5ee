//! One round of a stored job: its terms, what is stored while it runs, and what its outcome means for the job.

use super::{Moment, Record, Ruling, Stage};
use crate::policy::clock::Ms;
use crate::policy::job::Carry;
use crate::policy::status::Cause;
use crate::policy::vocabulary::{Effect, Phase, Reason, State, StoppedBy};

/// What a round overrides in the stored call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RoundPlan {
    pub order: f64,
    pub began_at: Ms,
    pub carry: Carry,
    pub deadline: Ms,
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
    pub phase: Option<Phase>,
    pub cause: Cause,
    pub retry_at: Ms,
    /// The end of the last wait that the server named.
    pub not_before: Ms,
}

#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub state: State,
    pub stopped_by: Option<StoppedBy>,
}

impl RoundPlan {
    /// Fits the round into what is `left` of a `send`, less some time to store its outcome. With little left the
    /// round keeps its own deadline and outlasts the call, since cutting a write short would put it in doubt.
    pub fn within(self, left: Ms) -> RoundPlan {
        if left < self.deadline / 2.0 {
            return self;
        }
        RoundPlan { deadline: self.deadline.min(left - (left / 10.0).min(250.0)).max(1.0), ..self }
    }
}

impl Record {
    /// Whether the round that has this order has lost its purpose, so that what it has in flight should be aborted.
    /// An outdated write is left to finish, since aborting it would only put it in doubt.
    pub fn calls_off(&self, order: f64) -> bool {
        order != self.order
            || self.stage.is_finished()
            || self.cancel_wanted
            || self.outdated && !self.terms.effect.changes_state()
            || self.outdated && !self.is_in_doubt() && self.stage == Stage::Running
    }

    /// Whether a resting round can end early at no loss. `settleMs` would start again.
    pub fn can_yield(&self) -> bool {
        !self.awaits_lookup() || self.terms.settle.is_none() || self.carry.accepted
    }

    pub(super) fn is_in(&self, round: &RoundPlan) -> bool {
        round.order == self.order && !self.stage.is_finished()
    }

    pub(super) fn plan_round(&self, moment: Moment) -> RoundPlan {
        let is_late = self.key_is_dead(moment) || moment.now >= self.expires_at;
        // `settleMs` counts from the start of the round, which must outlast it.
        let settle = self.terms.settle.filter(|_| !self.can_yield()).unwrap_or(0.0);
        RoundPlan {
            order: self.order,
            began_at: moment.now,
            carry: self.carry,
            deadline: self.terms.deadline + settle,
            max_attempts: self.carry.attempts.saturating_add(self.terms.attempts_per_round),
            max_regenerations: self.most_billed(),
            as_write: self.terms.effect == Effect::Idempotent && self.carry.doubtful && is_late,
        }
    }

    pub(super) fn gate(
        &mut self,
        round: &RoundPlan,
        report: Report,
        is_send: bool,
        moment: Moment,
    ) -> Ruling {
        let now = moment.now;
        let mut next = self.clone();
        next.absorb(report);
        let key_is_dead = next.is_in_doubt() && !round.as_write && next.key_is_dead(moment);
        let is_stale = now >= next.expires_at || key_is_dead || next.outdated && !next.is_in_doubt();
        if moment.held || next.cancel_wanted || is_send && is_stale {
            return Ruling::Nothing;
        }
        if is_send {
            (next.stage, next.phase, next.sent_at, next.carry.overruled) = (Stage::Sending, None, now, false);
            // With no doubt, no earlier send has left the key at the server.
            next.key_since = next.key_since.filter(|_| next.carry.doubtful).or(Some(now));
        } else {
            (next.stage, next.phase) = (Stage::Running, Some(Phase::Checking));
        }
        *self = next;
        Ruling::Open
    }

    pub(super) fn rest(&mut self, report: Report) {
        (self.stage, self.phase, self.due_at) = (Stage::Running, report.phase, report.retry_at);
        self.absorb(report);
    }

    pub(super) fn end(
        &mut self,
        round: &RoundPlan,
        report: Report,
        ending: Ending,
        moment: Moment,
    ) -> Ruling {
        let (now, absent, writes) = (moment.now, report.absent, self.terms.effect.changes_state());
        let Ending { state, stopped_by } = ending;
        let Cause { reason, http_status, .. } = report.cause;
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

        let wants_login = state != State::Succeeded && reason == Some(Reason::Auth) && http_status.is_some();
        let is_hopeless = matches!(
            stopped_by,
            Some(StoppedBy::NotRetryable | StoppedBy::UnsafeToRepeat | StoppedBy::BodyNotReplayable)
        );
        let has_looked_long =
            stopped_by == Some(StoppedBy::Deadline) || now >= self.sent_at + self.terms.deadline;
        let stays_absent = absent
            && self.is_in_doubt()
            && (self.terms.effect == Effect::Write || round.as_write)
            && (self.terms.settle.is_none() || self.carry.accepted);
        match state {
            // Nobody wants the answer any more.
            State::Succeeded if !writes && (self.outdated || self.cancel_wanted) => {}
            State::Succeeded => self.finish(Stage::Succeeded, None, now),
            State::Pending if self.carry.accepted && (stopped_by.is_none() || is_hopeless) => {
                self.finish(Stage::Accepted, None, now);
            }
            _ if wants_login => self.due_at = now + 1.0,
            _ if is_hopeless => self.give_up(Stage::Failed, stopped_by, now),
            _ if stays_absent && has_looked_long => {
                self.give_up(Stage::Failed, Some(StoppedBy::UnsafeToRepeat), now)
            }
            _ if moment.held && stopped_by == Some(StoppedBy::Abort) => {
                self.due_at = self.due_at.max(now + 1.0)
            }
            _ if round.began_at >= self.expires_at => self.expire(now),
            _ => self.back_off(moment),
        }
        self.review(now);
        if wants_login { Ruling::Pause } else { Ruling::Nothing }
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
