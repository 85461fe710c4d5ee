//! Finds the job at the server that a call is to follow: in the answer that accepted it, or from an earlier call.

use crate::policy::audience::Reach;
use crate::policy::classify::{Assessment, Head};
use crate::policy::job::state::attempt::{Attempt, Redirects};
use crate::policy::job::state::{answer::Answer, evidence::ServersWord, progress::Progress};
use crate::policy::job::turn::Turn;
use crate::policy::options::{Lookup, login::HeaderSource};
use crate::policy::plan::Mode;
use crate::policy::poll::acceptance::{Acceptance, Source};
use crate::policy::poll::report::Stand;
use crate::policy::poll::{Operation, PollFault, PollOptions, PollUrl, Subject};
use crate::policy::poll::{
    conventions::Exchange,
    location::{Location, Withheld},
    unfinished::Unfinished,
};
use crate::policy::protect::endpoints::Target;
use crate::policy::status::Cause;
use crate::policy::url::Url;
use crate::policy::value::Value;
use crate::policy::vocabulary::{Reason, Verdict};
use crate::policy::wait::retry_after;

impl Turn<'_> {
    pub fn poll_options(&self) -> Option<&PollOptions> {
        self.job.plan.options.poll.as_ref().filter(|_| matches!(self.job.plan.mode, Mode::Send | Mode::Check))
    }

    /// Reads a success for what it says of a job. `ruling` is what `classify` and the `poll.url` function gave.
    pub fn find_operation(
        &mut self,
        attempt: &Attempt,
        answer: &Answer,
        json: &Value,
        ruling: &Value,
        found: &mut Assessment,
    ) {
        let (head, composer) = (&*answer.head, self.composer(attempt.target));
        let Some(options) = self.poll_options().filter(|_| head.is_ok() && !found.is_failure()) else {
            return;
        };
        let Ok(request) = composer.attempt_url() else { return };
        let source = match &options.url {
            PollUrl::ByConvention => Source::Convention,
            PollUrl::Template(template) => Source::Caller(composer.lookup_url(template).ok()),
            PollUrl::Function => Source::Caller(self.url_from(ruling.get("poll").text_of("url"), &request)),
        };
        let is_result = ruling.is_true("applied")
            || matches!(&attempt.redirects, Redirects::ByClient(trail) if trail.ended_at_see_other());
        let is_cut = !answer.has_ended() && found.cause.reason != Some(Reason::TooLarge);
        match Acceptance::of(self.exchange(&request, head, json), source, is_cut, self.now.steady) {
            Acceptance::Accepted(Some(operation)) => {
                self.accept(found, head, None);
                self.set_operation(operation, attempt.target);
            }
            _ if is_result && head.status != 202 => {}
            Acceptance::Accepted(None) => self.accept(found, head, Some(PollFault::PollLocationMissing)),
            Acceptance::Unread => found.fail(Verdict::Doubtful, Reason::Incomplete, true),
            Acceptance::Ended(report) if report.stand != Stand::Done => {
                (found.cause, found.retryable) = (report.cause(head, json, self.context()), false);
                found.verdict =
                    if report.stand == Stand::Limited { Verdict::Succeeded } else { Verdict::Doubtful };
            }
            Acceptance::Ended(_) | Acceptance::Result => {}
        }
    }

    /// A look-up that finds the request applied has only found that the job was accepted. Says whether it is now polled.
    pub fn follow_looked_up_job(&mut self) -> bool {
        let (target, now) = (self.choose(self.now.steady).target, self.now.steady);
        let Some(options) = self.poll_options() else { return false };
        let (template, is_at_lookup) = match (&options.url, &self.job.plan.options.lookup) {
            (PollUrl::Template(template), _) => (template, false),
            (PollUrl::ByConvention, Some(Lookup::Template(template))) if !options.has_read => {
                (template, true)
            }
            _ => return false,
        };
        let Ok(url) = self.composer(target).lookup_url(template) else { return false };
        let operation = Operation { is_at_lookup, ..Operation::at(Location::at(&url), Subject::Either, now) };
        self.job.progress.evidence.note_accepted(now, Some(target));
        self.job.progress.evidence.note_working(true);
        self.set_operation(Box::new(operation), target);
        true
    }

    /// A `check`, a stored job's later round, or the same call again, goes on from a `location`.
    pub fn adopt_operation(&mut self) {
        if self.job.progress.operation.is_some() {
            return;
        }
        let remembered = self.remembered_job();
        let is_working = remembered.is_some();
        let Some(Unfinished { operation, target }) = remembered.or_else(|| self.job_at_given_location())
        else {
            return;
        };
        let evidence = &mut self.job.progress.evidence;
        evidence.note_accepted(self.now.steady, target);
        evidence.note_working(is_working);
        self.set_operation(operation, target.unwrap_or_default());
    }

    /// Keeps the job for a later call with its id, unless it has ended.
    pub fn remember_operation(&mut self, progress: &Progress) {
        let Some((identity, operation)) = self.job.caller.identity.zip(progress.operation.clone()) else {
            return;
        };
        if self.job.plan.mode == Mode::Send && self.job.plan.round.is_none() && self.holds_id() {
            let doubt = progress.evidence.doubt().filter(|doubt| doubt.word == ServersWord::Working);
            self.shared
                .unfinished
                .set(&identity, doubt.map(|doubt| Unfinished { operation, target: doubt.target }));
        }
    }

    /// Makes this the job that is polled, at `target`.
    pub fn set_operation(&mut self, mut operation: Box<Operation>, target: Target) {
        let (shared, url) = (&*self.shared, &operation.location.url);
        let reach = shared.audience.reach(url.origin(), &shared.protection.endpoints, &shared.host);
        operation.location.withheld = match reach {
            _ if !self.composer(target).is_signed(url) => Withheld::Everything,
            Reach::Withheld | Reach::IfUrlIsRead if shared.login.headers != HeaderSource::None => {
                Withheld::ClientHeaders
            }
            _ => Withheld::Nothing,
        };
        self.job.progress.operation = Some(operation);
    }

    /// An answer to the call's own request, or to a poll at `url`.
    pub fn exchange<'a>(&'a self, url: &'a Url, head: &'a Head, json: &'a Value) -> Exchange<'a> {
        Exchange { method: &self.job.plan.method, url, head, json, host: &self.shared.host }
    }

    pub fn url_from(&self, text: &str, base: &Url) -> Option<Url> {
        self.shared.host.link(text, base)
    }

    fn accept(&self, found: &mut Assessment, head: &Head, fault: Option<PollFault>) {
        (found.verdict, found.wait) = (Verdict::Accepted, retry_after(&head.headers, self.calendar()));
        found.cause = Cause { provider_code: fault.map(|fault| fault.word().into()), ..head.cause() };
    }

    fn remembered_job(&self) -> Option<Unfinished> {
        let plan = &self.job.plan;
        let may_go_on = plan.mode == Mode::Send && plan.round.is_none() && self.poll_options().is_some();
        self.shared.unfinished.get(&self.job.caller.identity.filter(|_| may_go_on)?)
    }

    fn job_at_given_location(&self) -> Option<Unfinished> {
        let (plan, endpoints) = (&self.job.plan, &self.shared.protection.endpoints);
        let stored = plan.round.as_ref().and_then(|round| round.polled.as_ref());
        let location = Location::read(&match (&self.poll_options()?.url, stored) {
            (_, Some(stored)) => self.url_from(stored.location.as_ref()?, &plan.destination.url)?,
            (PollUrl::Template(template), None) if plan.mode == Mode::Check => {
                self.composer(self.choose(self.now.steady).target).lookup_url(template).ok()?
            }
            _ => return None,
        });
        // A standby that was not given the client's credentials still has its own.
        let may_sign = |target: &Target| {
            location.withheld != Withheld::Everything || !endpoints.takes_credentials(*target)
        };
        let target = self
            .job
            .progress
            .evidence
            .pinned()
            .or_else(|| endpoints.target_over(&location.url).filter(may_sign));
        let (subject, progress) = stored.map_or((Subject::Either, None), |it| (it.subject, it.progress));
        let operation = Operation { progress, ..Operation::at(location, subject, self.now.steady) };
        Some(Unfinished { operation: Box::new(operation), target })
    }
}
