//! An SDK's own retry repeats a job that has had its budget, unless it follows a 401.

use crate::policy::job::state::evidence::Doubt;
use crate::policy::job::turn::Turn;
use crate::policy::plan::Mode;
use crate::policy::sdk::{self, RETRY_COUNT, refusals::SdkTry};

impl Turn<'_> {
    pub fn hold_back_sdk_retry(&mut self) {
        let Some(this) = self.sdk_try() else { return };
        let (job, refusals) = (&mut *self.job, &mut self.shared.sdk_refusals);
        if !sdk::is_own_retry(&job.plan.headers) {
            if job.plan.effect.changes_state() {
                refusals.note_first_try(this);
            }
        } else if let Some(attempts) = refusals.take(this, self.now.steady) {
            job.progress.attempts = attempts.saturating_sub(1);
        } else {
            (job.plan.options.max_attempts, job.plan.options.resume) = (0, true);
            if job.plan.effect.changes_state() {
                job.progress.evidence.cast_doubt(Doubt::new(self.now.steady, None));
            }
        }
    }

    /// The job has failed for certain.
    pub fn note_sdk_refusal(&mut self) {
        if let Some(refused) = self.sdk_try().filter(|_| self.job.progress.cause.http_status == Some(401)) {
            self.shared.sdk_refusals.note(refused, self.job.progress.attempts, self.now.steady);
        }
    }

    fn sdk_try(&self) -> Option<SdkTry> {
        let (plan, identifier) = (&self.job.plan, self.shared.identifier());
        (plan.mode == Mode::Sdk && plan.headers.has(RETRY_COUNT)).then(|| {
            let body = self.job.caller.identity.map(|identity| identity.request);
            SdkTry {
                request: identifier.hash((&plan.method, plan.destination.url.href(), body)),
                credentials: identifier
                    .hash(plan.headers.filtered(|name| identifier.rule.is_credential_header(name))),
            }
        })
    }
}
