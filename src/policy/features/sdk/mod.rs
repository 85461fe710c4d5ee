//! An SDK's own retry repeats a job that has had its budget, unless it follows a 401.

mod refusals;

use crate::policy::call::Mode;
use crate::policy::http::sdk::{RETRY_COUNT, is_own_retry};
use crate::policy::job::Job;
use crate::policy::job::progress::Start;
use refusals::{Refusals, SdkTry};

pub fn hold_back_own_retry(job: &mut Job) {
    let Some(this) = sdk_try(job) else { return };
    let (is_write, refusals) = (job.plan.effect.changes_state(), job.shared.extension::<Refusals>());
    if !is_own_retry(&job.plan.headers) {
        if is_write {
            refusals.note_first_try(this);
        }
    } else if let Some(attempts) = refusals.take(this, job.now.steady) {
        job.progress.attempts = attempts.saturating_sub(1);
    } else {
        (job.plan.options.max_attempts, job.plan.options.resume, job.progress.start) =
            (0, true, Start::Unknown);
        if is_write {
            job.cast_doubt(None);
        }
    }
}

/// The job has failed for certain.
pub fn note_refusal(job: &mut Job) {
    if let Some(refused) = sdk_try(job).filter(|_| job.progress.cause.http_status == Some(401)) {
        job.shared.extension::<Refusals>().note(refused, job.progress.attempts, job.now.steady);
    }
}

fn sdk_try(job: &Job) -> Option<SdkTry> {
    let (plan, identifier) = (&job.plan, job.shared.identifier());
    if plan.mode != Mode::Sdk || !plan.headers.has(RETRY_COUNT) {
        return None;
    }
    let request = (&plan.method, plan.destination.url.href(), job.caller.identity.map(|it| it.request));
    let credentials = plan.headers.filtered(|name| identifier.rule.is_credential_header(name));
    Some(SdkTry { request: identifier.hash(request), credentials: identifier.hash(credentials) })
}
