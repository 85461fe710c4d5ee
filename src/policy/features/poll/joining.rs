//! Finds the job at the server that a call is to follow: in the answer that accepted it, or from an earlier call.

use super::acceptance::{Acceptance, Source};
use super::conventions::Exchange;
use super::report::Stand;
use super::unfinished::Unfinished;
use super::{Operation, PollFault, operation, unfinished};
use crate::policy::base::{Cause, Reason, Value, Verdict};
use crate::policy::call::audience::Reach;
use crate::policy::call::options::login::HeaderSource;
use crate::policy::call::{Location, Mode, PollUrl, Subject, Withheld};
use crate::policy::http::{Assessment, Head, Url, retry_after};
use crate::policy::job::attempt::Redirects;
use crate::policy::job::{AttemptEnd, Job, route};
use crate::policy::limits::Target;

/// Reads a success for what it says of a job. `ruling` is what `classify` and the `poll.url` function gave.
pub fn find_job(job: &mut Job, end: &mut AttemptEnd, ruling: &Value) {
    let AttemptEnd { attempt, found, answer, json, .. } = end;
    let answer = answer.as_ref().filter(|answer| answer.head.is_ok() && !found.is_failure());
    let Some(answer) = answer else { return };
    let head = &*answer.head;
    let is_result = ruling.is_true("applied")
        || matches!(&attempt.redirects, Redirects::ByClient(trail) if trail.ended_at_see_other());
    let is_cut = !answer.has_ended() && found.cause.reason != Some(Reason::TooLarge);
    let Some(acceptance) = acceptance_in(job, attempt.target, head, json, ruling, is_cut) else { return };
    match acceptance {
        Acceptance::Accepted(Some(operation)) => {
            accept(job, found, head, None);
            begin(job, *operation, attempt.target);
        }
        _ if is_result && head.status != 202 => {}
        Acceptance::Accepted(None) => accept(job, found, head, Some(PollFault::PollLocationMissing)),
        Acceptance::Unread => found.fail(Verdict::Doubtful, Reason::Incomplete, true),
        Acceptance::Ended(report) if report.stand != Stand::Done => {
            (found.cause, found.retryable) = (report.cause(head, json, job.context(attempt.target)), false);
            found.verdict =
                if report.stand == Stand::Limited { Verdict::Succeeded } else { Verdict::Doubtful };
        }
        Acceptance::Ended(_) | Acceptance::Result => {}
    }
}

/// What an answer to the call's own request says of a job, if the call is polled.
pub(super) fn acceptance_in(
    job: &Job,
    target: Target,
    head: &Head,
    json: &Value,
    ruling: &Value,
    is_cut: bool,
) -> Option<Acceptance> {
    let (options, composer) = (job.plan.poll()?, job.composer(target));
    let request = composer.attempt_url().ok()?;
    let source = match &options.url {
        PollUrl::ByConvention => Source::Convention,
        PollUrl::Template(template) => Source::Caller(composer.lookup_url(template, "").ok()),
        PollUrl::Function => {
            Source::Caller(job.shared.host.link(ruling.get("poll").text_of("url"), &request))
        }
    };
    Some(Acceptance::of(exchange(job, &request, head, json), source, is_cut, job.now.steady))
}

/// A `check`, a stored job's later round, or the same call again, goes on from a `location`.
pub fn adopt(job: &mut Job) {
    if job.progress.operation.is_some() || job.plan.poll().is_none() || job.progress.has_tried() {
        return;
    }
    let remembered = unfinished::recall(job);
    let is_working = remembered.is_some();
    if let Some(Unfinished { operation, target }) = remembered.or_else(|| at_given_location(job)) {
        job.progress.evidence.note_accepted(job.now.steady, target);
        job.progress.evidence.note_working(is_working);
        begin(job, *operation, target.unwrap_or_default());
    }
}

/// Notes which credentials the operation's location is not given.
pub(super) fn withhold(job: &Job, operation: &mut Operation, target: Target) {
    let (shared, url) = (&*job.shared, &operation.location.url);
    operation.location.withheld = match shared.audience.reach(url.origin(), job.endpoints(), &shared.host) {
        _ if !job.composer(target).is_signed(url) => Withheld::Everything,
        Reach::Withheld | Reach::IfUrlIsRead if shared.login.headers != HeaderSource::None => {
            Withheld::ClientHeaders
        }
        _ => Withheld::Nothing,
    };
}

/// An answer to the call's own request, or to a poll at `url`.
pub(super) fn exchange<'a>(job: &'a Job, url: &'a Url, head: &'a Head, json: &'a Value) -> Exchange<'a> {
    Exchange { method: &job.plan.method, url, head, json, host: &job.shared.host }
}

pub(super) fn begin(job: &mut Job, mut operation: Operation, target: Target) {
    withhold(job, &mut operation, target);
    operation::set(job, operation);
}

fn accept(job: &Job, found: &mut Assessment, head: &Head, fault: Option<PollFault>) {
    (found.verdict, found.wait) = (Verdict::Accepted, retry_after(&head.headers, job.calendar()));
    found.cause = Cause { provider_code: fault.map(|fault| fault.word().into()), ..head.cause() };
}

fn at_given_location(job: &Job) -> Option<Unfinished> {
    let (plan, endpoints) = (&job.plan, job.endpoints());
    let stored = plan.round.as_ref().and_then(|round| round.polled.as_ref());
    let location = Location::read(&match (&plan.poll()?.url, stored) {
        (_, Some(stored)) => job.shared.host.link(stored.location.as_ref()?, &plan.destination.url)?,
        (PollUrl::Template(template), None) if plan.mode == Mode::Check => {
            job.composer(route::target_now(job)).lookup_url(template, "").ok()?
        }
        _ => return None,
    });
    // A standby that was not given the client's credentials still has its own.
    let may_sign =
        |target: &Target| location.withheld != Withheld::Everything || !endpoints.takes_credentials(*target);
    let target =
        job.progress.evidence.pinned().or_else(|| endpoints.target_over(&location.url).filter(may_sign));
    let (subject, progress) = stored.map_or((Subject::Either, None), |it| (it.subject, it.progress));
    let operation = Box::new(Operation { progress, ..Operation::at(location, subject, job.now.steady) });
    Some(Unfinished { operation, target })
}
