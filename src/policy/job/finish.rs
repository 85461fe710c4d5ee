//! How a job ends, and what it says about itself on the way.

use super::body::Purpose;
use super::{Action, Answer, Carry, Job, JobKey, Stage, Turn};
use crate::policy::clock::{Ms, NEVER};
use crate::policy::plan::Mode;
use crate::policy::protect::breaker::Health;
use crate::policy::status::{Cause, Outcome, Status, advice};
use crate::policy::vocabulary::{Effect, Next, Phase, Reason, State, StoppedBy};
use alloc::vec::Vec;

impl Job {
    /// What to tell a driver that turns up long after its job was given up for vanished.
    pub(crate) fn forgotten() -> Vec<Action> {
        let cause = Cause::of(Reason::Timeout);
        let status = Status {
            state: State::Unknown,
            phase: None,
            next: Next::CheckStatus,
            attempts: 0,
            retry_at: None,
            cause,
        };
        let stopped_by = Some(StoppedBy::Deadline);
        let outcome =
            Outcome { status, stopped_by, possibly_billed: 0, retried_above: false, fallback: false };
        let carry = Carry { doubtful: true, ..Carry::default() };
        alloc::vec![
            Action::Settle { outcome, carry, gave_up: true },
            Action::Close { whole: false },
            Action::Deliver(Answer::Nothing)
        ]
    }
}

impl Turn<'_> {
    /// A caller is done with the job, which ends if no other is left.
    pub(super) fn leave(&mut self, caller: JobKey, why: StoppedBy) {
        let Some(index) = self.job.callers.iter().position(|(other, _)| *other == caller) else { return };
        self.job.callers.remove(index);
        if self.job.callers.is_empty() {
            return self.interrupt(why);
        }
        let phase = self.job.published.as_ref().and_then(|status| status.phase);
        let outcome = self.job.outcome.clone().filter(|_| self.job.delivered);
        let outcome = outcome.unwrap_or_else(|| self.outcome(State::Pending, phase, Some(why)));
        self.act(Action::Detach(caller, outcome));
    }

    /// An abort or the deadline ends whatever is under way. What is already known of the answer still counts.
    pub(super) fn interrupt(&mut self, why: StoppedBy) {
        self.job.interrupted = Some(why);
        match self.job.stage {
            Stage::Closed => {}
            Stage::Sending => self.on_no_answer(),
            Stage::Reading | Stage::Inspecting => self.break_off(Reason::Timeout),
            Stage::FallingBack => self.on_fallback(false),
            _ => self.stop(why),
        }
    }

    pub(super) fn succeed(&mut self, answer: Answer) {
        (self.job.doubt, self.job.retry_at) = (None, None);
        self.settle(State::Succeeded, None, None, answer);
    }

    pub(super) fn refuse_mistake(&mut self) {
        self.job.cause = Cause::of(Reason::InvalidRequest);
        let state = if self.job.doubt.is_some() { State::Unknown } else { State::Failed };
        self.settle(state, None, Some(StoppedBy::NotRetryable), Answer::Mistake);
    }

    /// Ends a job that has not succeeded. Doubt outranks every other verdict.
    pub(super) fn stop(&mut self, why: StoppedBy) {
        if matches!(self.job.stage, Stage::Preparing | Stage::LookingUp) {
            self.act(Action::Abandon);
        }
        let job = &mut *self.job;
        let state = match job.doubt {
            Some(_) if job.working && why != StoppedBy::Abort => State::Pending,
            Some(_) => State::Unknown,
            None if job.claim.applied_before => State::Unknown,
            None if why == StoppedBy::Abort => State::Cancelled,
            None => State::Failed,
        };
        if why == StoppedBy::Deadline && state != State::Pending {
            job.cause.reason.get_or_insert(Reason::Timeout);
        }
        if state == State::Failed
            && self.client.protection.has_fallback
            && job.round.is_none()
            && !job.delivered
            && job.plan.mode != Mode::Check
        {
            let outcome = self.outcome(state, None, Some(why));
            self.job.outcome = Some(outcome.clone());
            self.give_back();
            self.release_slot();
            if self.job.attempt.body.open {
                self.abandon_body();
            } else {
                self.act(Action::Abandon);
            }
            self.enter(Stage::FallingBack, (self.job.deadline + self.job.reserve).max(self.now.steady + 1.0));
            return self.act(Action::FallBack(outcome));
        }
        self.settle(
            state,
            (state == State::Pending).then_some(Phase::Accepted),
            Some(why),
            self.last_answer(),
        );
    }

    pub(super) fn on_fallback(&mut self, answered: bool) {
        let stopped_by = self.job.outcome.take().and_then(|outcome| outcome.stopped_by);
        self.settle(
            State::Failed,
            None,
            stopped_by,
            if answered { Answer::Fallback } else { self.last_answer() },
        );
    }

    fn last_answer(&self) -> Answer {
        if self.job.attempt.head.is_some() { self.job.attempt.body.answer() } else { Answer::Nothing }
    }

    pub(super) fn settle(
        &mut self,
        state: State,
        phase: Option<Phase>,
        stopped_by: Option<StoppedBy>,
        answer: Answer,
    ) {
        self.give_back();
        self.remember(Some(state));
        let outcome =
            Outcome { fallback: answer == Answer::Fallback, ..self.outcome(state, phase, stopped_by) };
        self.announce(outcome);

        let was_delivered = core::mem::replace(&mut self.job.delivered, true);
        // Behind a stream that callers already hold, any other kind of answer is of no use to them.
        let passes_body =
            answer == Answer::Events || !was_delivered && matches!(answer, Answer::Body | Answer::Lookup);
        if passes_body {
            self.release();
        }
        let body = &self.job.attempt.body;
        if passes_body && body.open && self.job.interrupted.is_none() {
            self.pass_remainder();
        } else {
            let failed_stream = body.stream.is_some() && state != State::Succeeded;
            self.close(passes_body && body.whole && !failed_stream);
        }
        if !was_delivered {
            self.act(Action::Deliver(answer));
        }
    }

    /// The body of a settled job was cut. A success that rested on it is corrected.
    pub(super) fn on_remainder_lost(&mut self, fault: Reason) {
        let body = &self.job.attempt.body;
        let after_last_event = body.purpose == Purpose::Remainder && body.stream.is_some();
        let by_caller = self.job.interrupted == Some(StoppedBy::Abort);
        if let Some(earlier) = self.job.outcome.take_if(|outcome| outcome.status.state == State::Succeeded)
            && !after_last_event
            && !by_caller
        {
            self.count(&earlier.status, -1.0);
            let effect = self.job.plan.effect;
            self.job.possibly_billed += u32::from(effect == Effect::Generate);
            self.job.cause.reason = Some(if effect.changes_state() { Reason::Incomplete } else { fault });
            let stopped_by = self.job.interrupted.unwrap_or(StoppedBy::UnsafeToRepeat);
            self.announce(match effect.changes_state() {
                true => self.outcome(State::Succeeded, None, None),
                false => self.outcome(State::Failed, None, Some(stopped_by)),
            });
        }
        self.close(after_last_event);
    }

    pub(super) fn close(&mut self, whole: bool) {
        self.release_slot();
        self.job.callers.clear();
        self.enter(Stage::Closed, NEVER);
        self.act(Action::Close { whole });
    }

    /// Takes back all that a vanished job holds. If it was only slow, it can still go on.
    pub fn let_go(&mut self) {
        self.give_back();
        self.release_slot();
        self.remember(None);
    }

    fn give_back(&mut self) {
        self.leave_lines();
        self.report_health(Health::Unclear);
    }

    fn announce(&mut self, outcome: Outcome) {
        let job = &self.job;
        let carry = job.carry();
        let gave_up =
            matches!(outcome.status.state, State::Failed | State::Unknown) && job.plan.mode != Mode::Check;
        self.count(&outcome.status, 1.0);
        self.show(outcome.status.clone());
        self.job.outcome = Some(outcome.clone());
        self.act(Action::Settle { outcome, carry, gave_up });
    }

    fn count(&mut self, status: &Status, change: f64) {
        self.client.tally.count(status, change);
        if let Some(endpoint) = self.client.protection.endpoints.of(self.job.attempt.target) {
            endpoint.tally.count(status, change);
        }
    }

    pub(super) fn publish(&mut self, phase: Phase, retry_at: Option<Ms>) {
        let mut status = self.status(State::Pending, Some(phase), retry_at);
        if phase == Phase::Backoff {
            status.retry_at = retry_at.map(|at| self.now.epoch_of(at));
        }
        // The two clocks tick apart, so one instant can round to neighbouring milliseconds.
        if let (Some(at), Some(shown)) =
            (&mut status.retry_at, self.job.published.as_ref().and_then(|shown| shown.retry_at))
            && (*at - shown).abs() <= 2.0
        {
            *at = shown;
        }
        self.show(status);
    }

    fn show(&mut self, status: Status) {
        if self.job.published.as_ref() != Some(&status) {
            self.job.published = Some(status.clone());
            self.act(Action::Publish {
                status,
                shared: !self.job.claim.overshadowed && self.job.round.is_none(),
            });
        }
    }

    fn outcome(&self, state: State, phase: Option<Phase>, stopped_by: Option<StoppedBy>) -> Outcome {
        Outcome {
            status: self.status(state, phase, self.job.retry_at),
            stopped_by,
            possibly_billed: self.job.possibly_billed,
            retried_above: self.job.plan.numbering.is_some_and(|parent| !parent.by_sdk),
            fallback: false,
        }
    }

    fn status(&self, state: State, phase: Option<Phase>, retry_at: Option<Ms>) -> Status {
        let job = &self.job;
        let generated =
            job.plan.effect == Effect::Generate || job.wants_events() && job.attempt.body.stream.is_some();
        let cut_short =
            job.attempt.body.committed || generated && job.cause.reason == Some(Reason::Incomplete);
        Status {
            state,
            phase,
            next: if state == State::Failed && cut_short {
                Next::Regenerate
            } else {
                advice(state, job.cause.reason)
            },
            attempts: job.attempts,
            retry_at: retry_at.filter(|at| *at > self.now.steady).map(|at| self.now.epoch_of(at)),
            cause: job.cause.clone(),
        }
    }
}
