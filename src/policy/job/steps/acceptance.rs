//! Finds the job at the server that a call is to follow: in the answer that accepted it, or from an earlier call.

use crate::policy::classify::{Assessment, Head};
use crate::policy::job::{state::attempt::Attempt, turn::Turn};
use crate::policy::plan::Mode;
use crate::policy::poll::report::{Report, Stand};
use crate::policy::poll::{Operation, PollFault, PollOptions, PollUrl, Subject, conventions};
use crate::policy::url::Url;
use crate::policy::value::Value;
use crate::policy::vocabulary::Verdict;
use crate::policy::wait::retry_after;

impl Turn<'_> {
    pub fn poll_options(&self) -> Option<&PollOptions> {
        self.job.plan.options.poll.as_ref().filter(|_| matches!(self.job.plan.mode, Mode::Send | Mode::Check))
    }

    /// Turns a success that only names a job into an acceptance. `asked` is what the `poll.url` function gave.
    pub fn find_operation(
        &mut self,
        attempt: &Attempt,
        head: &Head,
        json: &Value,
        asked: &Value,
        found: &mut Assessment,
    ) {
        let Some(options) = self.poll_options().filter(|_| head.is_ok() && !found.is_failure()) else {
            return;
        };
        let composer = self.composer(attempt.target);
        let Ok(request) = composer.attempt_url() else { return };
        let lead = conventions::find(&request, head, json);
        let subject = lead.as_ref().map_or(Subject::Monitor, |lead| lead.subject);
        let result = self.url_from(json.text_of("response_url"), &request);
        let Report { stand, progress, .. } = Report::read(head.status, json, subject);
        let is_over = matches!(stand, Stand::Done | Stand::Limited);
        if is_over && result.is_none() && lead.as_ref().is_some_and(|lead| lead.is_in_report) {
            return;
        }
        let url = match &options.url {
            PollUrl::ByConvention => lead.as_ref().and_then(|lead| self.url_from(&lead.location, &request)),
            PollUrl::Template(template) => composer.lookup_url(template).ok(),
            PollUrl::Function => self.url_from(asked.text_of("url"), &request),
        };
        if url.is_some() || lead.is_some() || options.url != PollUrl::ByConvention || head.status == 202 {
            found.verdict = Verdict::Accepted;
            found.wait = retry_after(&head.headers, self.calendar());
            found.cause.provider_code = url.is_none().then(|| PollFault::PollLocationMissing.word().into());
            let operation =
                url.map(|url| Operation { result, progress, ..Operation::at(url, subject, self.now.steady) });
            self.job.progress.operation = operation.map(Box::new);
        }
    }

    /// A `check`, or a stored job's later round, goes on from a `location`.
    pub fn adopt_operation(&mut self) {
        let plan = &self.job.plan;
        let stored = plan.round.as_ref().and_then(|round| round.polled.as_ref());
        let (subject, progress) = stored.map_or((Subject::Either, None), |it| (it.subject, it.progress));
        let url = match (self.poll_options().map(|options| &options.url), stored) {
            (Some(_), Some(stored)) => {
                stored.location.as_ref().and_then(|it| self.url_from(it, &plan.destination.url))
            }
            (Some(PollUrl::Template(template)), None) if plan.mode == Mode::Check => {
                self.composer(self.choose(self.now.steady).target).lookup_url(template).ok()
            }
            _ => None,
        };
        let Some(url) = url.filter(|_| self.job.progress.operation.is_none()) else { return };
        let target = self
            .job
            .progress
            .evidence
            .pinned()
            .or_else(|| self.shared.protection.endpoints.target_over(&url));
        self.job.progress.evidence.note_accepted(self.now.steady, target);
        let operation = Operation { progress, ..Operation::at(url, subject, self.now.steady) };
        self.job.progress.operation = Some(Box::new(operation));
    }

    pub fn url_from(&self, text: &str, base: &Url) -> Option<Url> {
        let url = (self.shared.host.parse_url)(text, Some(base.href()));
        url.filter(|url| !text.is_empty() && url.is_http() && !url.has_userinfo())
    }
}
