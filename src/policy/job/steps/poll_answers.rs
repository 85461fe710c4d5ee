//! What the answer to a poll means for its job.

use super::succession::Legacy;
use crate::policy::classify::Assessment;
use crate::policy::job::protocol::Parcel;
use crate::policy::job::state::attempt::{Inquiry, InquirySeries, Topic};
use crate::policy::job::state::phase::{Goal, Purpose, Reading, Source};
use crate::policy::job::state::{answer::Answer, lookups::Finding};
use crate::policy::job::turn::Turn;
use crate::policy::poll::report::{Report, Stand, is_torn, share};
use crate::policy::poll::{PollFault, Subject};
use crate::policy::poll::{
    acceptance::{self, Acceptance},
    location::Location,
};
use crate::policy::status::Cause;
use crate::policy::value::Value;
use crate::policy::vocabulary::{Reason, StoppedBy};

/// What fal answers for the result of a job that failed.
const FAILED_RESULT: u16 = 422;

impl Turn<'_> {
    pub fn on_poll_headers(&mut self, inquiry: Inquiry, mut answer: Answer) {
        let head = &answer.head;
        let has_read = self.poll_options().is_some_and(|options| options.has_read);
        let is_report =
            !head.headers.has("content-type") || head.has_type("json") || head.has_type("text/plain");
        if head.is_ok() && head.status != 202 && inquiry.series.topic == Topic::Result && !head.is_page() {
            self.succeed_by_poll(Some(answer), Parcel::Empty);
        } else if head.status < 200 || (300..400).contains(&head.status) {
            self.act(answer.abandon());
            self.on_dead_end(Cause { reason: Some(Reason::Redirected), ..answer.head.cause() });
        } else {
            let goal = if head.is_ok() { Goal::Whole } else { Goal::Peek };
            let needs_body = is_report || has_read;
            let reading = Box::new(Reading { source: Source::Lookup(inquiry), answer, goal, fault: None });
            if needs_body { self.begin_reading(reading) } else { self.judge_uninspected(*reading) }
        }
    }

    /// `asked` is what `poll.read` gave.
    pub fn on_poll_read(
        &mut self,
        inquiry: Inquiry,
        mut answer: Answer,
        json: &Value,
        asked: &Value,
        fault: Option<Reason>,
    ) {
        let head = answer.head.clone();
        let found = Assessment::of_answer(&head, json, false, self.context());
        let failure = found.cause.reason.filter(|_| head.status >= 400);
        self.note_poll_reception(&inquiry, failure.filter(|reason| reason.is_transient()), found.wait);
        let has_read = self.poll_options().is_some_and(|options| options.has_read)
            && inquiry.series.topic == Topic::Poll;
        let subject = self.job.progress.operation.as_ref().map(|operation| operation.subject);
        let subject = match subject {
            // A redirect that `fetch` followed may have been a 303.
            _ if head.redirected => Subject::Result,
            Some(Subject::Monitor) if inquiry.series.redirects > 0 => Subject::Either,
            subject => subject.unwrap_or(Subject::Result),
        };
        let report = Report::read(head.status, json, subject);
        let fault = fault.or(is_torn(&head, json).then_some(Reason::Incomplete));
        if failure.is_none() && fault.is_none() && self.leave_lookup(&inquiry, &answer, json) {
            self.act(answer.abandon());
            return self.on_running(&head, None, head.cause());
        }
        let is_done = !has_read
            && failure.is_none()
            && !head.is_page()
            && matches!(report.stand, Stand::Done | Stand::Limited);
        if !is_done && Finding::parse(asked.text_of("state")) != Some(Finding::Applied) {
            self.act(answer.abandon());
        }
        match (failure, fault) {
            (Some(reason), _) if reason.is_transient() => self.on_failed_poll(found.cause, found.wait),
            (None, Some(Reason::TooLarge)) => self.on_dead_end(Cause { reason: fault, ..found.cause }),
            (None, Some(_)) => self.on_failed_poll(Cause { reason: fault, ..found.cause }, None),
            _ if has_read => self.on_callers_reading(&inquiry, answer, asked, found.cause),
            (Some(_), _) if head.status == FAILED_RESULT && inquiry.series.topic == Topic::Result => {
                self.on_job_failed(found.cause, answer);
            }
            (Some(_), _) => self.on_dead_end(found.cause),
            _ if head.is_page() => {
                self.on_dead_end(Cause { reason: Some(Reason::Redirected), ..found.cause })
            }
            _ => self.on_report(inquiry, answer, json, report),
        }
    }

    fn on_report(&mut self, inquiry: Inquiry, answer: Answer, json: &Value, report: Report) {
        let cause = report.cause(&answer.head, json, self.context());
        let result =
            inquiry.url.as_ref().and_then(|url| self.exchange(url, &answer.head, json).result_in_report());
        let result = result.or_else(|| self.job.progress.operation.as_ref()?.result.clone());
        let result = result.filter(|_| inquiry.series.topic == Topic::Poll && inquiry.series.redirects == 0);
        match report.stand {
            Stand::Running | Stand::Unclear => {
                let code = report.word.or(Some(PollFault::PollStatusMissing.word().into()));
                let provider_code = code.filter(|_| report.stand == Stand::Unclear);
                self.move_on(&inquiry, &answer);
                self.on_running(&answer.head, report.progress, Cause { provider_code, ..cause });
            }
            Stand::Done | Stand::Limited => {
                if let Some(operation) = &mut self.job.progress.operation {
                    operation.limit = cause.provider_code;
                }
                let Some(url) = result else { return self.succeed_by_poll(Some(answer), Parcel::Empty) };
                let series = InquirySeries::new(Topic::Result, self.now.steady);
                self.depart(inquiry.target, Purpose::LookUp(Some(url), series));
            }
            Stand::Failed | Stand::Rejected => self.on_job_failed(cause, answer),
        }
    }

    /// A poll's answer may name the place of the next.
    fn move_on(&mut self, inquiry: &Inquiry, answer: &Answer) {
        let (Some(url), Some(operation)) = (&inquiry.url, &self.job.progress.operation) else { return };
        let next = operation.next_url(self.exchange(url, &answer.head, &Value::Absent));
        if let Some(location) =
            next.as_ref().map(Location::at).filter(|next| next.url != operation.location.url)
        {
            let mut operation = operation.clone();
            operation.location = location;
            self.set_operation(operation, inquiry.target);
        }
    }

    /// Goes from a look-up's route to the place that the accepting answer names. Says whether it did.
    fn leave_lookup(&mut self, inquiry: &Inquiry, answer: &Answer, json: &Value) -> bool {
        let is_at_lookup =
            self.job.progress.operation.as_ref().is_some_and(|operation| operation.is_at_lookup);
        let Some(request) = is_at_lookup.then(|| self.composer(inquiry.target).attempt_url().ok()).flatten()
        else {
            return false;
        };
        let exchange = self.exchange(&request, &answer.head, json);
        let Acceptance::Accepted(Some(operation)) =
            Acceptance::of(exchange, acceptance::Source::Convention, false, self.now.steady)
        else {
            return false;
        };
        self.set_operation(operation, inquiry.target);
        true
    }

    fn on_callers_reading(&mut self, inquiry: &Inquiry, answer: Answer, asked: &Value, cause: Cause) {
        match Finding::parse(asked.text_of("state")) {
            Some(Finding::Processing) => {
                self.move_on(inquiry, &answer);
                self.on_running(
                    &answer.head,
                    asked.get("progress").number().and_then(share),
                    answer.head.cause(),
                );
            }
            Some(Finding::Applied) if asked.is_true("hasResponse") => {
                self.succeed_by_poll(None, Parcel::PollResult)
            }
            Some(Finding::Applied) => self.succeed_by_poll(Some(answer), Parcel::Empty),
            Some(Finding::Rejected) => {
                self.job.progress.evidence.rule_out();
                self.on_job_failed(Cause { reason: Some(Reason::Rejected), ..cause }, answer);
            }
            Some(Finding::Absent) => self.on_dead_end(Cause { reason: Some(Reason::NotFound), ..cause }),
            None if cause.reason.is_some() => self.on_dead_end(cause),
            None => self
                .on_dead_end(Cause { provider_code: Some(PollFault::PollReadFailed.word().into()), ..cause }),
        }
    }

    /// A write may have been applied in part.
    fn on_job_failed(&mut self, cause: Cause, answer: Answer) {
        let progress = &mut self.job.progress;
        progress.evidence.note_working(false);
        if !self.job.plan.effect.changes_state() {
            progress.evidence.rule_out();
        }
        (progress.cause, progress.retry_at, self.job.last_answer) = (cause, None, Some(answer));
        self.stop(StoppedBy::NotRetryable);
    }

    fn succeed_by_poll(&mut self, answer: Option<Answer>, otherwise: Parcel) {
        let progress = &mut self.job.progress;
        progress.cause = answer.as_ref().map(|answer| answer.head.cause()).unwrap_or_default();
        if let Some(operation) = &mut progress.operation {
            progress.cause.provider_code = operation.limit.take();
            progress.cause.reason = progress.cause.provider_code.as_ref().map(|_| Reason::Incomplete);
            operation.progress = operation.progress.and(Some(1.0));
        }
        self.job.last_answer = answer;
        self.succeed_giving(Legacy::Found, otherwise);
    }
}
