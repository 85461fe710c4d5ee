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
use crate::policy::protect::endpoints::Target;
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

    fn may_be_billed(&self) -> bool {
        let is_billed_below =
            self.answer.as_ref().is_some_and(|answer| answer.head.headers.has("x-job-possibly-billed"));
        self.found.verdict == Verdict::Doubtful && self.heard == Heard::Part
            || is_billed_below && self.found.is_failure()
    }
}

impl Turn<'_> {
    pub fn conclude(&mut self, mut ending: Ending) {
        self.job.timers.resume_deadline(self.now.steady);
        self.weigh_in_context(&mut ending);
        let is_billed = self.job.plan.effect == Effect::Generate && ending.may_be_billed();
        self.job.progress.possibly_billed =
            self.job.progress.possibly_billed.saturating_add(is_billed.into());
        self.job.progress.outlook = Outlook::Open;
        if self.job.report.owned == Some(ending.attempt.id) {
            self.note_result(&ending);
        }
        self.record(&ending);
        self.note_evidence(&ending);
        if ending.found.is_failure() {
            self.note_failure(&ending, is_billed);
        }
        self.inherit_later_attempts();
        self.set_offer(Offer::NotYet);

        let Ending { attempt, found, answer, .. } = ending;
        self.job.last_answer = answer;
        let is_unauthorized = found.verdict == Verdict::Refused
            && found.cause.http_status == Some(401)
            && found.cause.reason == Some(Reason::Auth);
        let is_renewable = is_unauthorized && self.is_renewable(attempt.credentials);
        if is_renewable {
            self.job.progress.outlook = Outlook::Renewable;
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

    /// What an answer means can depend on what the job has been through.
    fn weigh_in_context(&self, Ending { found, answer, .. }: &mut Ending) {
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
        let (target, reason, progress) =
            (ending.attempt.target, ending.found.cause.reason, &mut self.job.progress);
        // Another key or endpoint may have the quota or the access that this one lacks.
        let is_spent =
            target.endpoint.is_some() && reason == Some(Reason::QuotaExhausted) || ending.sets_key_aside();
        // Nor need it have this one's bad certificate or redirect.
        let is_broken = target.endpoint.is_some() && ending.answer.is_none() && !ending.found.retryable;
        let key = target.key.filter(|_| is_spent || reason == Some(Reason::RateLimited));
        let barred_until = if is_spent || is_broken {
            Instant::NEVER
        } else {
            progress.retry_at.unwrap_or(Instant::LONG_AGO)
        };
        if ending.found.retryable || is_spent || is_broken {
            progress.routing.note_failure(Target { key, ..target }, barred_until);
        } else {
            progress.outlook = Outlook::Hopeless;
        }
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
        if plan.mode != Mode::Send || plan.options.lookup.is_none() || self.job.interrupted.is_some() {
            self.release_id(Legacy::Nothing);
            self.settle(self.outcome(State::Pending, Some(StatusPhase::Accepted), None), Parcel::Nothing);
        } else if self.holds_id() {
            self.abandon_last_answer();
            self.release_slot();
            self.publish(StatusPhase::Accepted, None);
            self.rest(wait, Instant::NEVER);
        } else {
            self.claim_id();
        }
    }
}
