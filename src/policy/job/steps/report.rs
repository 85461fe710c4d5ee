//! What a job says of itself: its statuses, the record of each attempt, and its outcome.

use super::verdict::Ending;
use crate::policy::clock::Instant;
use crate::policy::job::protocol::{Action, AttemptId};
use crate::policy::job::shared::groups::Notice;
use crate::policy::job::state::{
    answer::{Answer, Delivery},
    phase::Phase,
    place::FleetPlace,
    timers::Timer,
};
use crate::policy::job::turn::Turn;
use crate::policy::plan::{IdSource, Mode};
use crate::policy::status::{AttemptRecord, Cause, Outcome, Polling, Status, advice};
use crate::policy::vocabulary::{Effect, Next, Reason, State, StatusPhase, StoppedBy, Verdict};
use std::time::Duration;

impl Turn<'_> {
    pub fn publish(&mut self, phase: StatusPhase, retry_at: Option<Instant>) {
        let mut status = self.status(State::Pending, Some(phase), retry_at);
        if phase == StatusPhase::Backoff {
            status.retry_at = retry_at.map(|at| self.now.wall_time_of(at));
        }
        self.broadcast(status);
    }

    /// The last failure stays the job's cause until the request has really left.
    pub fn publish_sending(&mut self, attempts: u32) {
        let phase = Some(StatusPhase::Sending);
        self.broadcast(Status {
            state: State::Pending,
            phase,
            next: Next::Wait,
            attempts,
            possibly_billed: self.job.progress.possibly_billed,
            retry_at: None,
            cause: Cause::default(),
            polling: Polling::default(),
        });
    }

    /// Shows the leader's status as this call's own.
    pub fn echo(&mut self, status: Status) {
        let progress = &mut self.job.progress;
        // The call may have its own cause for an attempt that is still under way for the leader.
        if status.attempts > progress.attempts || status.cause.reason.is_some() {
            progress.cause = status.cause.clone();
        }
        progress.attempts = status.attempts;
        self.show(status);
    }

    pub fn record(&mut self, ending: &Ending) {
        let Ending { attempt, found, error_code, .. } = ending;
        let duration = self.now.steady.since(attempt.sent_at);
        let record = AttemptRecord {
            attempt: attempt.number,
            hedge: self.is_hedge(attempt),
            result: found.verdict,
            cause: found.cause.clone(),
            started_at: (self.now.wall - duration).rounded_up(),
            duration,
            server_wait: found.wait,
            error_code: error_code.clone(),
            endpoint: attempt.target.endpoint,
            key_index: attempt.key_index,
            key_set_aside: ending.sets_key_aside(),
            fleet_unreachable: self.job.place.fleet == FleetPlace::Unreachable,
            job_id: self.job.plan.job_id.clone(),
            method: self.job.plan.method.clone(),
            url: attempt.url.clone(),
        };
        if found.verdict != Verdict::Succeeded
            && let Some(group) = self.led_group()
        {
            group.history.push((attempt.id, record.clone()));
            for follower in group.followers() {
                self.tell(follower, Notice::Record(attempt.id, record.clone()));
            }
        }
        self.observe_record(attempt.id, &record);
        self.log(attempt.id, record);
    }

    pub fn log(&mut self, id: AttemptId, record: AttemptRecord) {
        let is_own = self.job.report.owned.take_if(|owned| *owned == id).is_some();
        // A hedge may end before the attempt that it was made for.
        if self.job.report.log(id) || is_own && self.was_hedged() {
            self.job.report.last_failure =
                (!is_own && record.cause.reason.is_some()).then(|| Box::new(record.clone()));
            self.update_first_failure(&record);
            self.act(Action::Log { record, is_own });
        }
    }

    pub fn announce(&mut self, outcome: Outcome) {
        if self.job.report.voice.is_counted() {
            self.tally(self.job.progress.last_target, &|tally| tally.count(&outcome.status));
        }
        self.show(outcome.status.clone());
        let progress = &self.job.progress;
        // A keeper learns where to poll from a rest, and this round may have taken none.
        if self.job.plan.round.is_some() && progress.operation.is_some() && progress.evidence.is_accepted() {
            self.act(Action::Rest(self.checkpoint(), Duration::ZERO));
        }
        let plan = &self.job.plan;
        let gave_up =
            matches!(outcome.status.state, State::Failed | State::Unknown) && plan.mode != Mode::Check;
        let carry = plan.round.as_ref().map(|_| self.job.progress.carry());
        self.act(Action::Settle { outcome, carry, gave_up });
    }

    /// Makes way for the outcome that corrects this one.
    pub fn take_back(&mut self, outcome: &Outcome) {
        if self.job.report.voice.is_counted() {
            self.tally(self.job.progress.last_target, &|tally| tally.uncount(&outcome.status));
        }
    }

    /// Tells a stored job's keeper of a wait, so that a crash during it leaves a true record.
    pub fn report_rest(&mut self) {
        let rest = match self.job.phase {
            _ if self.job.plan.round.is_none() => return,
            Phase::Backoff | Phase::BetweenLookups | Phase::Admitting | Phase::Offline => {
                self.job.timers.get(Timer::Wait).since(self.now.steady)
            }
            // It may end at any moment.
            Phase::Refreshing(..) | Phase::AdmittingPoll => Duration::ZERO,
            _ => return,
        };
        self.act(Action::Rest(self.checkpoint(), rest));
    }

    pub fn outcome(
        &self,
        state: State,
        phase: Option<StatusPhase>,
        stopped_by: Option<StoppedBy>,
    ) -> Outcome {
        Outcome {
            status: self.status(state, phase, self.job.progress.retry_at),
            stopped_by,
            endpoint: self.job.progress.last_target.and_then(|target| target.endpoint),
            retried_above: self.job.plan.numbering.is_some_and(|parent| !parent.by_sdk),
            fallback: false,
        }
    }

    fn broadcast(&mut self, status: Status) {
        if self.can_share()
            && let Some(group) = self.led_group()
            && group.status.as_ref() != Some(&status)
        {
            group.status = Some(status.clone());
            for follower in group.followers() {
                self.tell(follower, Notice::Status(status.clone()));
            }
        }
        self.show(status);
    }

    fn show(&mut self, status: Status) {
        let Some(status) = self.job.report.show(status) else { return };
        let plan = &self.job.plan;
        // A stored job's keeper speaks for it, and a read must not hide what became of a write with its id.
        let hides_a_write = || {
            !plan.effect.changes_state()
                && plan.id_source != IdSource::Generated
                && self.shared.memory.is_a_write(&plan.job_id)
        };
        let on_board = self.job.report.voice.speaks_for_id() && plan.round.is_none() && !hides_a_write();
        self.act(Action::Publish { status, on_board });
    }

    fn status(&self, state: State, phase: Option<StatusPhase>, retry_at: Option<Instant>) -> Status {
        let (job, cause) = (&self.job, &self.job.progress.cause);
        let is_generated = job.plan.effect == Effect::Generate
            || self.wants_events() && job.last_answer.as_ref().is_some_and(Answer::is_stream);
        // A refusal that will come again has its own remedy, however much of the answer came first.
        let is_lasting = matches!(cause.reason, Some(Reason::QuotaExhausted | Reason::InvalidRequest))
            || cause.http_status >= Some(400) && cause.reason.is_some_and(|reason| !reason.is_transient());
        let is_cut_short = job.delivery == Delivery::Content && !is_lasting
            || is_generated && cause.reason == Some(Reason::Incomplete);
        Status {
            state,
            phase,
            next: if state == State::Failed && is_cut_short {
                Next::Regenerate
            } else {
                advice(state, cause.reason)
            },
            attempts: job.progress.attempts,
            possibly_billed: job.progress.possibly_billed,
            retry_at: retry_at.filter(|at| *at > self.now.steady).map(|at| self.now.wall_time_of(at)),
            cause: cause.clone(),
            polling: job.progress.operation.as_ref().map_or_else(Polling::default, |operation| Polling {
                progress: operation.progress,
                location: Some(operation.location.text()),
            }),
        }
    }
}
