//! How a job ends.

use super::{rewriting::RewriteFault, succession::Legacy};
use crate::policy::job::protocol::{Action, Parcel};
use crate::policy::job::shared::groups::Notice;
use crate::policy::job::state::answer::{Answer, Delivery, Form};
use crate::policy::job::state::evidence::{Doubt, Evidence};
use crate::policy::job::state::phase::Phase;
use crate::policy::job::state::report::Voice;
use crate::policy::job::turn::Turn;
use crate::policy::plan::Mode;
use crate::policy::protect::breaker::Health;
use crate::policy::status::{Cause, Outcome};
use crate::policy::vocabulary::{Reason, State, StatusPhase, StoppedBy};
use std::time::Duration;

/// Even with no time left, a `fallback` that answers at once is heard.
const SHORTEST_FALLBACK: Duration = Duration::from_millis(1);

impl Turn<'_> {
    /// An abort or the deadline ends whatever is under way. What is already known of the answer still counts.
    pub fn interrupt(&mut self, phase: Phase, why: StoppedBy) {
        let why = *self.job.interrupted.get_or_insert(why);
        let phase = self.unsuspend(phase);
        self.stay(phase);
        self.dismiss_hedge();
        let phase = self.take_phase();
        if self.leave_request(&phase, why) {
            return self.leave_pending(why);
        }
        match phase {
            Phase::Closed => self.stay(phase),
            Phase::Identifying | Phase::Preparing(_) if self.allow_grace() => self.stay(phase),
            Phase::Behind | Phase::Following => self.leave_pending(why),
            Phase::Rewriting(rewriting) if rewriting.source.attempt().is_some() => {
                self.on_rewrite_fault(rewriting.source, RewriteFault::TimedOut);
            }
            Phase::Sending(attempt) => self.on_no_answer(attempt),
            Phase::Reading(mut reading) | Phase::Inspecting(mut reading) if reading.attempt().is_some() => {
                self.act(reading.break_off(Reason::Timeout));
                self.judge_uninspected(*reading);
            }
            Phase::Streaming(stream) => self.cut_stream(*stream, Reason::Timeout),
            Phase::Reauthorizing(_) | Phase::Refreshing(..) if why == StoppedBy::Deadline => {
                self.on_renewal_too_late()
            }
            Phase::Admitting if why == StoppedBy::Deadline => self.stop(self.why_out_of_time()),
            Phase::FallingBack(why) => self.on_fallback(why, false),
            Phase::Relaying(relay) => self.lose_remainder(*relay, Reason::Timeout),
            _ => self.stop(why),
        }
    }

    pub fn succeed(&mut self) {
        self.succeed_with(Legacy::Nothing);
    }

    pub fn succeed_with(&mut self, legacy: Legacy) {
        self.succeed_giving(legacy, Parcel::Empty);
    }

    pub fn succeed_giving(&mut self, legacy: Legacy, otherwise: Parcel) {
        (self.job.progress.evidence, self.job.progress.retry_at) = (Evidence::Applied, None);
        self.release_id(legacy);
        self.settle(self.outcome(State::Succeeded, None, None), otherwise);
    }

    /// Ends a job that has not succeeded. Doubt outranks every other verdict.
    pub fn stop(&mut self, why: StoppedBy) {
        if self.job.reconnects.broken.is_some() {
            return self.give_up_reconnecting();
        }
        self.dismiss_rival();
        if self.leave_job(why) {
            return self.leave_pending(why);
        }
        self.doubt_if_overtaken();
        let progress = &mut self.job.progress;
        let is_given_up = matches!(why, StoppedBy::Abort | StoppedBy::Deadline);
        if matches!(progress.evidence, Evidence::AppliedEarlier(_)) && !progress.has_tried() && is_given_up {
            progress.cause = Cause::default();
            return self.succeed();
        }
        let state = progress.evidence.verdict(why);
        if why == StoppedBy::Deadline && state != State::Pending {
            progress.cause.reason.get_or_insert(Reason::Timeout);
        }
        if state == State::Failed {
            self.recall_first_failure();
            self.note_sdk_refusal();
        }
        self.release_id(Legacy::Stopped(why));
        let outcome =
            self.outcome(state, (state == State::Pending).then_some(StatusPhase::Accepted), Some(why));
        if state == State::Failed && self.may_fall_back() {
            self.fall_back(outcome, why);
        } else {
            self.settle(outcome, Parcel::Nothing);
        }
    }

    /// Ends a job whose request cannot be made as it was given.
    pub fn refuse(&mut self, mistake: Parcel) {
        self.job.progress.cause = Cause::of(Reason::InvalidRequest);
        self.end_abruptly(mistake);
    }

    pub fn on_fallback(&mut self, why: StoppedBy, has_answered: bool) {
        // A later call with the id may have begun, or ended, meanwhile.
        let is_remembered = self
            .job
            .caller
            .identity
            .is_some_and(|identity| !self.shared.memory.recall_id(&identity).is_clear());
        if self.job.report.voice == Voice::Own && (self.group().is_some() || is_remembered) {
            self.job.report.voice = Voice::Aside;
        }
        let outcome = Outcome { fallback: has_answered, ..self.outcome(State::Failed, None, Some(why)) };
        self.job.last_answer.take_if(|_| has_answered);
        self.settle(outcome, if has_answered { Parcel::Fallback } else { Parcel::Nothing });
    }

    /// The driver has lost track, so a send that has not been judged may have left.
    pub fn on_fault(&mut self) {
        let phase = self.take_phase();
        let mut phase = self.unsuspend(phase);
        for notice in self.take_notices() {
            if let Notice::Resume(progress, _) = notice {
                self.adopt(*progress);
                phase = Phase::Changing;
            }
        }
        match phase {
            Phase::Closed => self.stay(phase),
            Phase::Relaying(mut relay) => {
                // The last events may never have reached the caller.
                if relay.answer.is_stream() {
                    relay.answer.form = Form::Events;
                }
                self.lose_remainder(*relay, Reason::Incomplete);
            }
            Phase::Behind | Phase::Following => self.leave_pending(StoppedBy::NotRetryable),
            _ => {
                if self.job.caller.identity.is_none() {
                    self.doubt_if_id_is_known();
                }
                self.job.progress.evidence = self.evidence_if_cut_off(&phase);
                self.job.progress.cause = Cause::of(Reason::Network);
                self.end_abruptly(Parcel::Nothing);
            }
        }
    }

    /// Takes back all that a vanished job holds. If it was only slow, it can still go on.
    pub fn let_go(&mut self) {
        if let Phase::Refreshing(..) = self.job.phase {
            self.shared.sessions.note_vanished(self.session_key(), self.job.key);
        }
        self.give_back();
        self.release_slot();
        if self.leads() {
            let mut progress = self.job.progress.clone();
            progress.evidence = self.evidence_if_cut_off(&self.job.phase);
            self.remember(Some(&progress));
            self.disband(Legacy::Nothing);
        }
    }

    /// The caller gets the last answer, or `otherwise` if there is none.
    pub fn settle(&mut self, outcome: Outcome, otherwise: Parcel) {
        self.give_back();
        self.observe_answers(None);
        self.announce(outcome.clone());
        // Behind a stream that the caller already holds, any other kind of answer is of no use.
        let answer = self
            .job
            .last_answer
            .take()
            .filter(|answer| answer.is_stream() || self.job.delivery == Delivery::Nothing);
        let parcel = answer.as_ref().map_or(otherwise, Answer::parcel);
        match answer {
            Some(answer) => self.relay(answer, outcome),
            None => self.close(false),
        }
        self.deliver(parcel);
    }

    /// Only the first parcel reaches the caller.
    pub fn deliver(&mut self, parcel: Parcel) {
        if self.job.delivery == Delivery::Nothing {
            self.job.delivery = Delivery::Headers;
            self.job.deadline.spend_reserve();
            self.act(Action::Deliver(parcel));
        }
    }

    pub fn close(&mut self, whole: bool) {
        self.release_slot();
        self.observe_answers(None);
        self.enter(Phase::Closed);
        self.act(Action::Close { whole });
    }

    pub fn abandon_last_answer(&mut self) {
        let abandon = self.job.last_answer.as_mut().and_then(Answer::abandon);
        self.act(abandon);
    }

    pub fn give_back(&mut self) {
        self.leave_lines();
        self.report_health(Health::Unclear);
        if self.has_refresh() {
            self.shared.sessions.stop_waiting(self.session_key(), self.job.key);
            if self.shared.host.is_workers() {
                self.shared.sessions.note_ended(self.session_key(), self.job.key, self.now.steady);
            }
        }
    }

    fn may_fall_back(&self) -> bool {
        let plan = &self.job.plan;
        self.shared.protection.has_fallback
            && plan.round.is_none()
            && plan.mode != Mode::Check
            && self.job.delivery == Delivery::Nothing
    }

    fn fall_back(&mut self, outcome: Outcome, why: StoppedBy) {
        self.give_back();
        self.release_slot();
        self.abandon_last_answer();
        self.job.deadline.spend_reserve();
        self.enter(Phase::FallingBack(why));
        self.job.deadline.extend_to(self.now.steady + SHORTEST_FALLBACK);
        self.act(Action::FallBack(outcome));
    }

    fn end_abruptly(&mut self, parcel: Parcel) {
        self.dismiss_rival();
        let (why, evidence) = (StoppedBy::NotRetryable, &mut self.job.progress.evidence);
        evidence.note_working(false);
        let state = evidence.verdict(why);
        self.job.last_answer = None;
        self.release_id(Legacy::Nothing);
        self.settle(self.outcome(state, None, Some(why)), parcel);
    }

    fn evidence_if_cut_off(&self, phase: &Phase) -> Evidence {
        let (mut evidence, target) = (self.job.progress.evidence, self.job.progress.last_target);
        if phase.may_have_unjudged_send()
            && target.is_some()
            && self.job.plan.effect.changes_state()
            && evidence != Evidence::Applied
        {
            evidence.cast_doubt(Doubt::new(self.now.steady, target));
        }
        evidence
    }
}
