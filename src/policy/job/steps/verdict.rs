//! What the end of an attempt means for its job.

use super::succession::Legacy;
use crate::policy::classify::{Assessment, retry_header};
use crate::policy::clock::Instant;
use crate::policy::job::protocol::{Errand, Parcel};
use crate::policy::job::shared::groups::Offer;
use crate::policy::job::state::evidence::{Doubt, Evidence, ServersWord};
use crate::policy::job::state::{answer::Answer, attempt::Attempt, progress::Outlook};
use crate::policy::job::turn::Turn;
use crate::policy::plan::Mode;
use crate::policy::protect::breaker::Health;
use crate::policy::vocabulary::{Effect, Reason, State, StatusPhase, StoppedBy, Verdict};
use std::time::Duration;

/// How an attempt ended.
pub struct Ending {
    pub attempt: Attempt,
    pub found: Assessment,
    pub answer: Option<Answer>,
    pub heard: Heard,
    pub error_code: Option<String>,
}

/// Whether the server finished saying what it had to say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Heard {
    All,
    Part,
}

impl Ending {
    pub fn unanswered(attempt: Attempt, found: Assessment) -> Ending {
        Ending { attempt, found, answer: None, heard: Heard::Part, error_code: None }
    }

    /// A spent or revoked key of a pool, which no job will use again.
    pub fn sets_key_aside(&self) -> bool {
        self.attempt.key_index.is_some()
            && self.found.verdict == Verdict::Refused
            && matches!(self.found.cause.reason, Some(Reason::Auth | Reason::QuotaExhausted))
    }

    fn possibly_billed(&self) -> u32 {
        let own = u32::from(self.found.verdict == Verdict::Doubtful && self.heard == Heard::Part);
        if self.found.is_failure() { own.max(self.found.billed_below) } else { 0 }
    }
}

impl Turn<'_> {
    pub fn conclude(&mut self, mut ending: Ending) {
        if self.was_stopped_before_it_ran(&ending) {
            (ending.found.verdict, ending.found.cause.reason) = (Verdict::Refused, None);
            self.job.interrupted = Some(StoppedBy::Abort);
        }
        self.weigh_in_context(&mut ending);
        if !ending.found.is_failure() {
            self.note_content(&mut ending.attempt);
            self.win(&ending.attempt);
        }
        if self.job.report.owned == Some(ending.attempt.id) {
            self.note_result(&ending);
        }
        self.conclude_unheard(ending);
    }

    /// The same for an ending that says nothing of the server.
    pub fn conclude_unheard(&mut self, mut ending: Ending) {
        self.report_health(Health::Unclear);
        let billed = if self.job.plan.effect == Effect::Generate { ending.possibly_billed() } else { 0 };
        self.job.progress.possibly_billed = self.job.progress.possibly_billed.saturating_add(billed);
        self.job.progress.outlook = Outlook::Open;
        self.record(&ending);
        ending.attempt.credentials.explain(&mut ending.found.cause);
        if self.weigh_stop(&mut ending) {
            self.job.progress.evidence.cast_doubt(Doubt::new(self.now.steady, None));
            self.job.last_answer = ending.answer;
            return self.recover();
        }
        if ending.found.verdict == Verdict::Succeeded
            && ending.answer.as_ref().is_some_and(Answer::awaits_commit)
        {
            return self.relay_until_commit(ending);
        }
        self.note_evidence(&ending);
        if ending.found.is_failure() {
            self.note_failure(&ending, billed > 0);
        }
        self.inherit_later_attempts();
        self.set_offer(Offer::NotYet);

        let is_renewable = self.is_renewable_refusal(&ending) && !self.has_rival();
        let Ending { attempt, found, answer, .. } = ending;
        self.job.last_answer = answer;
        if is_renewable {
            self.job.progress.outlook = Outlook::Renewable;
        }
        if found.is_failure() || found.verdict == Verdict::Accepted && self.job.plan.mode == Mode::Send {
            self.heed_parents_abort();
        }
        match found.verdict {
            Verdict::Succeeded => self.succeed_with(Legacy::Answered),
            Verdict::Accepted => self.on_accepted(found.wait),
            _ if is_renewable && self.job.interrupted.is_none() => {
                let url = self.composer(attempt.target).attempt_url();
                self.renew(
                    Errand::Send,
                    url.as_ref().map_or(&attempt.url, |url| url.href()),
                    attempt.credentials,
                );
            }
            _ => self.recover(),
        }
    }

    /// `fetch` gives its response at the headers, and the verdict has to wait for the end of the body.
    fn relay_until_commit(&mut self, Ending { attempt, found, answer, .. }: Ending) {
        self.job.progress.cause = found.cause;
        self.job.progress.evidence.cast_doubt(Doubt::new(self.now.steady, Some(attempt.target)));
        self.job.last_answer = answer;
        self.release_id(Legacy::Answered);
        self.settle(self.outcome(State::Pending, Some(StatusPhase::Streaming), None), Parcel::Nothing);
    }

    /// A 401 that new credentials may mend.
    pub fn is_renewable_refusal(&self, Ending { attempt, found, .. }: &Ending) -> bool {
        found.verdict == Verdict::Refused
            && found.cause.http_status == Some(401)
            && found.cause.reason == Some(Reason::Auth)
            && self.is_renewable(attempt.credentials)
    }

    /// What an answer means can depend on what the job has been through.
    fn weigh_in_context(&self, Ending { found, answer, .. }: &mut Ending) {
        let is_uncommitted =
            |answer: &Answer| answer.head.is_uncommitted() && !answer.has_ended() && !answer.is_open();
        if !found.is_failure()
            && self.job.plan.effect.changes_state()
            && answer.as_ref().is_some_and(is_uncommitted)
        {
            let reason = found.cause.reason.unwrap_or(Reason::Incomplete);
            found.fail(Verdict::Doubtful, reason, reason.is_transient());
        }
        let conflicts = found.cause.http_status == Some(409) && found.cause.reason == Some(Reason::Conflict);
        // The conflict may be with the job's own earlier copy.
        if conflicts && found.verdict == Verdict::Refused && self.job.progress.evidence.was_doubted() {
            let is_forbidden =
                answer.as_ref().is_some_and(|answer| retry_header(&answer.head.headers) == Some(false));
            (found.verdict, found.retryable) = (Verdict::Doubtful, !is_forbidden);
        }
        let is_cut_by_caller = self.job.interrupted == Some(StoppedBy::Abort)
            && found.cause.http_status.is_none_or(|status| status < 400);
        if is_cut_by_caller && found.verdict == Verdict::Doubtful {
            found.cause.reason.take_if(|reason| matches!(reason, Reason::Timeout | Reason::Incomplete));
        }
    }

    fn note_evidence(&mut self, Ending { attempt, found, .. }: &Ending) {
        let (now, progress) = (self.now.steady, &mut self.job.progress);
        (progress.cause, progress.retry_at) = (found.cause.clone(), found.wait.map(|wait| now + wait));
        let word = if found.verdict == Verdict::Accepted || found.running {
            ServersWord::Working
        } else {
            ServersWord::Nothing
        };
        let doubt = Doubt { word, ..Doubt::new(now, Some(attempt.target)) };
        match found.verdict {
            Verdict::Succeeded => progress.evidence = Evidence::Applied,
            Verdict::Accepted => progress.evidence.cast_doubt(doubt),
            Verdict::Doubtful if self.job.plan.effect.changes_state() => progress.evidence.cast_doubt(doubt),
            Verdict::Refused => progress.evidence.note_refusal(found.cause.reason),
            Verdict::Doubtful | Verdict::Unsent => {}
        }
    }

    fn note_failure(&mut self, ending: &Ending, is_billed: bool) {
        self.route_around(ending);
        self.keep_first_failure(ending);
        let progress = &mut self.job.progress;
        if progress.outlook != Outlook::Hopeless
            && is_billed
            && progress.possibly_billed > self.job.plan.options.max_regenerations
        {
            progress.outlook = Outlook::TooCostly;
        }
    }

    /// A 202 is no failure, so nothing is resent. Its `Retry-After` says when to ask.
    fn on_accepted(&mut self, wait: Option<Duration>) {
        let plan = &self.job.plan;
        let is_polled = self.job.progress.operation.is_some();
        if plan.mode != Mode::Send
            || plan.options.lookup.is_none() && !is_polled
            || self.job.interrupted.is_some()
        {
            self.release_id(Legacy::Nothing);
            self.settle(self.outcome(State::Pending, Some(StatusPhase::Accepted), None), Parcel::Nothing);
        } else if self.holds_id() {
            self.abandon_last_answer();
            self.release_slot();
            if is_polled {
                return self.wait_to_poll(wait, Duration::ZERO);
            }
            self.publish(StatusPhase::Accepted, None);
            self.rest(wait, Instant::NEVER);
        } else {
            self.claim_id();
        }
    }
}
