//! Follows a job that the server has accepted to its end. It is never sent again, and a poll that fails is no verdict.

use super::succession::Legacy;
use crate::policy::classify::{Assessment, Head};
use crate::policy::clock::Instant;
use crate::policy::job::protocol::Parcel;
use crate::policy::job::state::attempt::{Attempt, Inquiry, InquirySeries, Topic};
use crate::policy::job::state::phase::{Goal, Phase, Purpose, Reading, Source};
use crate::policy::job::state::{answer::Answer, lookups::Finding, timers::Timer};
use crate::policy::job::turn::Turn;
use crate::policy::plan::Mode;
use crate::policy::poll::report::{Report, Stand, share};
use crate::policy::poll::{Operation, PollOptions, PollUrl, Subject, conventions};
use crate::policy::status::Cause;
use crate::policy::url::Url;
use crate::policy::value::Value;
use crate::policy::vocabulary::{Reason, StatusPhase, StoppedBy, Verdict};
use crate::policy::wait::retry_after;
use std::time::Duration;

/// One refused poll may be about one job, so it costs the others little.
const LONGEST_SHARED_WAIT: Duration = Duration::from_secs(2);
/// What fal answers for the result of a job that failed.
const FAILED_RESULT: u16 = 422;

crate::words!(PollFault { PollLocationMissing, PollReadFailed, PollStatusMissing });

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
        let is_over = matches!(Report::read(head.status, json, subject).stand, Stand::Done | Stand::Limited);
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
            found.wait = retry_after(&head.headers, self.now.wall);
            found.cause.provider_code = url.is_none().then(|| PollFault::PollLocationMissing.word().into());
            let operation =
                url.map(|url| Operation { result, ..Operation::at(url, subject, self.now.steady) });
            self.job.progress.operation = operation.map(Box::new);
        }
    }

    /// A `check`, or a stored job's later round, goes on from a `location`.
    pub fn adopt_operation(&mut self) {
        let plan = &self.job.plan;
        let url = match (self.poll_options().map(|options| &options.url), &plan.round) {
            (Some(_), Some(round)) => {
                round.location.as_ref().and_then(|it| self.url_from(it, &plan.destination.url))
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
        self.job.progress.operation = Some(Box::new(Operation::at(url, Subject::Monitor, self.now.steady)));
    }

    pub fn poll(&mut self, url: Url) {
        let target = self.choose(self.now.steady).target;
        let held_until = self.origin(target).polls_held_until;
        if held_until > self.now.steady && held_until < self.deadline() {
            return self.enter_until(Phase::BetweenLookups, Timer::Wait, held_until);
        }
        self.release_slot();
        self.publish(StatusPhase::Accepted, None);
        self.depart(target, Purpose::LookUp(Some(url), InquirySeries::new(Topic::Poll, self.now.steady)));
    }

    pub fn wait_to_poll(&mut self, servers_wait: Option<Duration>, at_least: Duration) {
        let (now, deadline, job) = (self.now.steady, self.deadline(), &mut *self.job);
        let gap = job.progress.operation.as_ref().map(|operation| operation.gap(now)).unwrap_or_default();
        let at = match servers_wait.filter(|wait| !wait.is_zero()) {
            Some(wait) => now + wait,
            None => job.lookups.before_deadline(now + gap.max(at_least), now, deadline),
        };
        if servers_wait.is_some() && at >= deadline {
            job.progress.retry_at = Some(at);
            return self.stop(StoppedBy::Deadline);
        }
        self.publish(StatusPhase::Accepted, None);
        self.enter_until(Phase::BetweenLookups, Timer::Wait, at);
    }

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
        let has_read = self.poll_options().is_some_and(|options| options.has_read)
            && inquiry.series.topic == Topic::Poll;
        let subject = self.job.progress.operation.as_ref().map(|operation| operation.subject);
        let subject =
            subject.filter(|_| !head.redirected && inquiry.series.redirects == 0).unwrap_or(Subject::Result);
        let report = Report::read(head.status, json, subject);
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
            _ if has_read => self.on_callers_reading(answer, asked, found.cause),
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

    /// The server may well be working still.
    pub fn on_failed_poll(&mut self, cause: Cause, wait: Option<Duration>) {
        let (now, target) = (self.now.steady, self.choose(self.now.steady).target);
        if let Some(wait) = wait {
            let origin = self.origin(target);
            origin.polls_held_until = origin.polls_held_until.max(now + wait.min(LONGEST_SHARED_WAIT));
        }
        let job = &mut *self.job;
        job.progress.cause = cause;
        job.lookups.note(None);
        if self.deadline() == Instant::NEVER && self.job.lookups.lead_nowhere() {
            self.job.progress.evidence.note_working(false);
            return self.stop(StoppedBy::UnsafeToRepeat);
        }
        let job = &mut *self.job;
        let backed_off = job.lookups.backed_off(&job.plan.options.backoff, now, &mut job.rng);
        self.wait_to_poll(wait, backed_off.since(now));
    }

    fn on_report(&mut self, inquiry: Inquiry, answer: Answer, json: &Value, report: Report) {
        let (Report { stand, code, progress }, cause) = (report, answer.head.cause());
        let result = inquiry.url.as_ref().and_then(|url| self.url_from(json.text_of("response_url"), url));
        let result = result.or_else(|| self.job.progress.operation.as_ref()?.result.clone());
        match (stand, result.filter(|_| inquiry.series.topic == Topic::Poll && inquiry.series.redirects == 0))
        {
            (Stand::Running, _) => self.on_running(&answer.head, progress, cause),
            (Stand::Unclear, _) => {
                let provider_code = code.or(Some(PollFault::PollStatusMissing.word().into()));
                self.on_running(&answer.head, progress, Cause { provider_code, ..cause });
            }
            (Stand::Done, Some(url)) => {
                let series = InquirySeries::new(Topic::Result, self.now.steady);
                self.depart(inquiry.target, Purpose::LookUp(Some(url), series));
            }
            (Stand::Done, None) => self.succeed_by_poll(Some(answer), Parcel::Empty),
            (Stand::Limited, _) => {
                self.job.last_answer = Some(answer);
                self.job.progress.cause =
                    Cause { reason: Some(Reason::Incomplete), provider_code: code, ..cause };
                self.succeed_with(Legacy::Found);
            }
            (Stand::Failed | Stand::Cancelled, _) => {
                let error = Assessment::of_answer(&answer.head, json, true, self.context()).cause;
                let reason = error.reason.filter(|_| stand == Stand::Failed).or(Some(Reason::Rejected));
                let provider_code = error.provider_code.filter(|_| !json.has("error_type")).or(code);
                self.on_job_failed(Cause { reason, provider_code, ..error }, answer);
            }
        }
    }

    fn on_callers_reading(&mut self, answer: Answer, asked: &Value, cause: Cause) {
        match Finding::parse(asked.text_of("state")) {
            Some(Finding::Processing) => {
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

    fn on_running(&mut self, head: &Head, done: Option<f64>, cause: Cause) {
        let progress = &mut self.job.progress;
        if let Some(operation) = &mut progress.operation {
            (operation.progress, operation.dead_ends) = (done.or(operation.progress), 0);
        }
        progress.cause = cause;
        progress.evidence.note_working(true);
        self.job.lookups = Default::default();
        self.wait_to_poll(retry_after(&head.headers, self.now.wall), Duration::ZERO);
    }

    /// A new job may be unknown to a replica for a moment, so it takes several to give up.
    fn on_dead_end(&mut self, cause: Cause) {
        let progress = &mut self.job.progress;
        progress.evidence.note_working(false);
        let dead_ends = progress.operation.as_mut().map_or(u32::MAX, |operation| {
            operation.dead_ends += 1;
            operation.dead_ends
        });
        if dead_ends < self.job.plan.options.max_attempts {
            return self.on_failed_poll(cause, None);
        }
        progress.cause = cause;
        self.stop(StoppedBy::NotRetryable);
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
            operation.progress = operation.progress.and(Some(1.0));
        }
        self.job.last_answer = answer;
        self.succeed_giving(Legacy::Found, otherwise);
    }

    pub fn url_from(&self, text: &str, base: &Url) -> Option<Url> {
        let url = (self.shared.host.parse_url)(text, Some(base.href()));
        url.filter(|url| !text.is_empty() && url.is_http() && !url.has_userinfo())
    }
}
