//! What a failure at one endpoint or key means for the others, and whose failure the caller hears of.

pub mod runs;

use crate::policy::base::{Cause, Instant, Reason, Verdict};
use crate::policy::job::report::Logged;
use crate::policy::job::{Action, Answer, AttemptEnd, AttemptId, Job};
use crate::policy::limits::Target;

const MISSING_MODEL: &[&str] = &[
    "DeploymentNotFound",
    "invalid_model",
    "model_decommissioned",
    "model_not_available",
    "model_not_found",
    "model_not_supported",
    "unknown_model",
];

/// The latest failure at a job's first endpoint. A standby's would send the caller looking in the wrong place.
struct FirstFailure {
    request: AttemptId,
    target: Target,
    cause: Cause,
    answer: Option<Answer>,
}

/// Says whether the failure is only its endpoint's or key's, and has barred that. `is_mendable` is for a 401.
pub fn note_failure(job: &mut Job, end: &AttemptEnd, is_mendable: bool) -> bool {
    let AttemptEnd { attempt, found, answer, .. } = end;
    let (target, reason) = (attempt.target, found.cause.reason);
    if target.endpoint.is_none() {
        return false;
    }
    let (is_standby, is_refused) =
        (job.progress.routing.is_standby(target), found.verdict == Verdict::Refused);
    let lacks_run = job.plan.run_request.is_some() && reason == Some(Reason::NotFound);
    if !is_standby && !lacks_run && job.endpoints().0.len() > 1 {
        keep(job, end);
    }
    // Another key or endpoint may have the quota or the access that this one lacks.
    let is_spent = reason == Some(Reason::QuotaExhausted) || end.sets_key_aside();
    // Nor need it have this one's bad certificate. And what a standby will not do, the first endpoint still may.
    let is_endpoints_fault = if is_refused && matches!(found.cause.http_status, Some(401 | 403)) {
        !attempt.credentials.are_the_users() || is_standby && is_mendable
    } else {
        let lacks_model =
            found.cause.provider_code.as_deref().is_some_and(|code| MISSING_MODEL.contains(&code));
        answer.is_none() || is_refused && (is_standby || lacks_model) || lacks_run
    };
    if !is_spent && (found.retryable || !is_endpoints_fault) {
        return false;
    }
    let key = target.key.filter(|_| is_spent || reason == Some(Reason::RateLimited));
    let retry_at = job.progress.retry_at.unwrap_or(Instant::LONG_AGO);
    let until = if is_spent || !is_mendable { Instant::NEVER } else { retry_at };
    job.progress.routing.note_failure(Target { key, ..target }, until);
    true
}

/// Every endpoint has failed.
pub fn recall_first_failure(job: &mut Job) {
    let ended_at_standby = job.progress.last_target.is_some_and(|last| job.progress.routing.is_standby(last));
    let first = job.extensions.remove::<FirstFailure>();
    let Some(mut first) = first.filter(|_| ended_at_standby && !job.has_given_content()) else { return };
    // Another call of a shared job may have tried the first endpoint again.
    let is_later = |it: &&Logged| it.endpoint == first.target.endpoint && it.request > first.request;
    if let Some(later) = job.report.logged.iter().rfind(is_later) {
        (first.cause, first.answer) = (later.cause.clone(), None);
    }
    job.abandon_last_answer();
    (job.last_answer, job.progress.cause, job.progress.last_target) =
        (first.answer, first.cause, Some(first.target));
}

fn keep(job: &mut Job, AttemptEnd { attempt, found, answer, .. }: &AttemptEnd) {
    let mut answer = answer.clone();
    // No more of it will have been read by the time that it is wanted.
    answer.as_mut().and_then(Answer::abandon);
    job.act(answer.as_ref().map(|answer| Action::Spare(answer.id)));
    let cause = found.cause.clone();
    job.extensions.insert(FirstFailure { request: attempt.id, target: attempt.target, cause, answer });
}
