//! What a failure at one endpoint or key means for the others, and whose failure the caller hears of.

use super::verdict::Ending;
use crate::policy::classify::Assessment;
use crate::policy::clock::Instant;
use crate::policy::job::protocol::Action;
use crate::policy::job::state::{progress::Outlook, routing::FirstFailure};
use crate::policy::job::turn::Turn;
use crate::policy::protect::endpoints::Target;
use crate::policy::status::AttemptRecord;
use crate::policy::vocabulary::{Reason, Verdict};

impl Turn<'_> {
    pub fn route_around(&mut self, ending: &Ending) {
        let (Ending { attempt, found, answer, .. }, progress) = (ending, &self.job.progress);
        let (target, reason) = (attempt.target, found.cause.reason);
        // Another key or endpoint may have the quota or the access that this one lacks.
        let is_spent =
            target.endpoint.is_some() && reason == Some(Reason::QuotaExhausted) || ending.sets_key_aside();
        // Nor need it have this one's bad certificate. And what a standby will not do, the first endpoint still may.
        let is_standbys_refusal = found.verdict == Verdict::Refused && progress.routing.is_standby(target);
        let is_login_refused =
            found.verdict == Verdict::Refused && matches!(found.cause.http_status, Some(401 | 403));
        let is_endpoints_fault = match is_login_refused {
            true => {
                !attempt.credentials.are_the_users()
                    || is_standbys_refusal && self.is_renewable_refusal(ending)
            }
            false => {
                answer.is_none() || is_standbys_refusal || lacks_model(found) || self.is_run_elsewhere(ending)
            }
        };
        let is_broken = target.endpoint.is_some() && !found.retryable && is_endpoints_fault;
        if !found.retryable && !is_spent && !is_broken {
            self.job.progress.outlook = Outlook::Hopeless;
            return;
        }
        let key = target.key.filter(|_| is_spent || reason == Some(Reason::RateLimited));
        let is_lasting = is_spent || is_broken && !self.is_renewable_refusal(ending);
        let progress = &mut self.job.progress;
        let until = if is_lasting { Instant::NEVER } else { progress.retry_at.unwrap_or(Instant::LONG_AGO) };
        progress.routing.note_failure(Target { key, ..target }, until);
    }

    /// A standby's error would send the caller looking in the wrong place.
    pub fn keep_first_failure(&mut self, ending: &Ending) {
        let Ending { attempt, found, answer, .. } = ending;
        if self.shared.protection.endpoints.0.len() < 2
            || attempt.target.endpoint.is_none()
            || self.is_run_elsewhere(ending)
        {
            return;
        }
        if !self.job.progress.routing.is_standby(attempt.target) {
            self.act(answer.as_ref().map(|answer| Action::Spare(answer.id)));
            let failure = FirstFailure { target: attempt.target, cause: found.cause.clone(), answer: None };
            self.job.first_failure = Some(Box::new(failure));
        }
    }

    /// Another call of a shared job may have tried the first endpoint again.
    pub fn update_first_failure(&mut self, record: &AttemptRecord) {
        if let Some(first) =
            self.job.first_failure.as_mut().filter(|first| first.target.endpoint == record.endpoint)
        {
            (first.cause, first.answer) = (record.cause.clone(), None);
        }
    }

    /// The last answer is about to make way for another attempt's.
    pub fn set_last_answer_aside(&mut self) {
        self.abandon_last_answer();
        let (answer, last_target) = (self.job.last_answer.take(), self.job.progress.last_target);
        if let Some(first) = self.job.first_failure.as_mut().filter(|first| Some(first.target) == last_target)
        {
            first.answer = first.answer.take().or(answer);
        }
    }

    /// Every endpoint has failed.
    pub fn recall_first_failure(&mut self) {
        let progress = &self.job.progress;
        let ended_at_standby = progress.last_target.is_some_and(|last| progress.routing.is_standby(last));
        if let Some(first) =
            self.job.first_failure.take().filter(|_| ended_at_standby && !self.has_given_content())
        {
            self.abandon_last_answer();
            self.job.last_answer = first.answer;
            (self.job.progress.cause, self.job.progress.last_target) = (first.cause, Some(first.target));
        }
    }
}

fn lacks_model(found: &Assessment) -> bool {
    const CODES: &[&str] = &[
        "DeploymentNotFound",
        "invalid_model",
        "model_decommissioned",
        "model_not_available",
        "model_not_found",
        "model_not_supported",
        "unknown_model",
    ];
    found.verdict == Verdict::Refused
        && found.cause.provider_code.as_deref().is_some_and(|code| CODES.contains(&code))
}
