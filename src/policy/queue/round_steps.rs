//! What a round does to its job's record: what is stored while it runs, and what its outcome means.

use super::lifecycle::Context;
use super::record::{Order, Record, Stage};
use super::request::check_url;
use super::round_plan::{RoundPlan, TICK};
use crate::policy::base::clock::Instant;
use crate::policy::base::status::Cause;
use crate::policy::base::vocabulary::{Effect, Reason, State, StatusPhase, StoppedBy};
use crate::policy::call::checkpoint::{Checkpoint, Polled};

crate::words!(RequestKind { Send, Lookup });

/// The latest that the client has said about a round.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// `None` if the round never got as far as a job of its own.
    pub checkpoint: Option<Checkpoint>,
    /// The last look-up said `absent`.
    pub absent: bool,
    pub polled: Option<Polled>,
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
    pub(super) fn needs_sign_in(&self, ending: Ending) -> bool {
        let was_answered = self.cause.http_status.is_some() || self.last_request == Some(RequestKind::Lookup);
        // A round that was cut short may have been about to try a new token.
        let was_aborted = ending.stopped_by == Some(StoppedBy::Abort);
        ending.state != State::Succeeded
            && self.cause.reason == Some(Reason::Auth)
            && was_answered
            && !was_aborted
    }
}

impl Record {
    /// Whether the round that has this order has lost its purpose, so that what it has in flight should be aborted.
    /// A superseded write is left to finish, since aborting it would only put it in doubt.
    pub fn aborts(&self, order: Order) -> bool {
        order != self.order
            || self.stage.is_finished()
            || self.cancel_requested
            || self.superseded && !self.options.effect.changes_state()
            || self.superseded && !self.is_in_doubt() && self.stage == Stage::Running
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
        next.merge(report, context);
        let key_has_expired = next.is_in_doubt() && !round.is_as_write() && next.key_has_expired(context);
        let is_stale = now >= next.expires_at || key_has_expired || next.superseded && !next.is_in_doubt();
        if !self.is_in(round) || context.held || next.cancel_requested || is_send && is_stale {
            return false;
        }
        if is_send {
            (next.stage, next.phase, next.sent_at, next.checkpoint.overruled) =
                (Stage::Sending, None, now, false);
            // With no doubt, no earlier send has left the key at the server.
            next.key_since = next.key_since.filter(|_| next.checkpoint.doubtful).or(Some(now));
        } else {
            let phase = if next.polled.is_some() { StatusPhase::Accepted } else { StatusPhase::Checking };
            (next.stage, next.phase) = (Stage::Running, Some(phase));
        }
        *self = next;
        true
    }

    /// The round is waiting.
    pub fn rest(&mut self, round: &RoundPlan, report: Report, context: Context) {
        if !self.is_in(round) {
            return;
        }
        // The client announces no phase between a 401 and the send that repeats it.
        let phase = report.phase.filter(|phase| *phase != StatusPhase::Sending);
        (self.stage, self.phase, self.due_at) = (Stage::Running, phase, report.retry_at);
        self.merge(report, context);
    }

    pub fn end(&mut self, round: &RoundPlan, report: Report, ending: Ending, context: Context) {
        if !self.is_in(round) {
            return;
        }
        let (now, absent, writes) = (context.now, report.absent, self.options.effect.changes_state());
        let Ending { state, stopped_by } = ending;
        let (reason, needs_sign_in) = (report.cause.reason, report.needs_sign_in(ending));
        // The client met another call with this id, and so learnt nothing about this request.
        let keeps_doubt = self.checkpoint.doubtful && reason == Some(Reason::KeyConflict);
        if report.checkpoint.is_none() && self.stage == Stage::Sending {
            self.assume_send_lost();
        }
        self.not_before = self.not_before.max(report.retry_at);
        if state == State::Succeeded {
            self.cause = Cause::default();
        }
        self.merge(report, context);
        self.checkpoint.doubtful |= keeps_doubt || writes && matches!(state, State::Unknown | State::Pending);
        if self.checkpoint.doubtful {
            self.key_since.get_or_insert(round.began_at);
        }
        (self.stage, self.phase, self.decided_at) = (Stage::Queued, None, now);

        let is_final = matches!(
            stopped_by,
            Some(StoppedBy::NotRetryable | StoppedBy::UnsafeToRepeat | StoppedBy::BodyNotReplayable)
        );
        let has_looked_long =
            stopped_by == Some(StoppedBy::Deadline) || now >= self.sent_at + self.options.deadline;
        let stays_absent = absent
            && self.is_in_doubt()
            && (self.options.effect == Effect::Write || round.is_as_write())
            && (self.options.settle.is_none() || self.checkpoint.accepted);
        let can_poll = self.location().is_some();
        match state {
            // Nobody wants the answer any more.
            State::Succeeded if !writes && (self.superseded || self.cancel_requested) => {}
            State::Succeeded => self.finish(Stage::Succeeded, None, now),
            _ if needs_sign_in => self.due_at = now + TICK,
            State::Pending if self.checkpoint.accepted && (is_final || stopped_by.is_none() && !can_poll) => {
                self.finish(Stage::Accepted, None, now);
            }
            State::Unknown if is_final && self.polled.is_some() => {
                self.finish(Stage::Unknown, stopped_by, now)
            }
            _ if is_final => self.give_up(Stage::Failed, stopped_by, now),
            _ if stays_absent && has_looked_long => {
                self.give_up(Stage::Failed, Some(StoppedBy::UnsafeToRepeat), now)
            }
            _ if context.held && stopped_by == Some(StoppedBy::Abort) => {
                self.due_at = self.due_at.max(now + TICK)
            }
            _ if round.began_at >= self.expires_at => self.expire(now),
            _ => self.back_off(context),
        }
        self.review(now);
    }

    fn is_in(&self, round: &RoundPlan) -> bool {
        round.order == self.order && !self.stage.is_finished()
    }

    fn merge(&mut self, report: Report, context: Context) {
        if let Some(checkpoint) = report.checkpoint {
            // A client that has lost track of a round reports no counts.
            let (attempts, possibly_billed) = match checkpoint.attempts == 0 && checkpoint.doubtful {
                true => (self.checkpoint.attempts, self.checkpoint.possibly_billed),
                false => (checkpoint.attempts, checkpoint.possibly_billed),
            };
            self.checkpoint =
                Checkpoint { attempts, possibly_billed, overruled: self.checkpoint.overruled, ..checkpoint };
        }
        self.polled = report.polled.or(self.polled.take()).filter(|_| self.checkpoint.accepted);
        if let Some(Polled { location, .. }) = &mut self.polled {
            location.take_if(|url| check_url(&context.settings.credentials, url).is_err());
        }
        self.not_before = self.not_before.max(report.not_before);
        // A round that got no answer of its own leaves the last one's cause.
        if report.cause.reason.is_some() || report.cause.http_status.is_some() {
            self.cause = report.cause;
        }
    }
}
