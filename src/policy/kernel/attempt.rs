//! One send, from its leaving to the headers of its answer.

use super::{conclude, judge};
use crate::policy::base::{Cause, Instant, Reason, StoppedBy, Verdict};
use crate::policy::call::outgoing::Numbers;
use crate::policy::call::trail::{Hop, Trail, location_in};
use crate::policy::call::{Outgoing, Redirect, RequestKind};
use crate::policy::features;
use crate::policy::http::{Head, Headers, Url};
use crate::policy::job::attempt::{Attempt, AttemptEnd, BranchId, Redirects, Stage};
use crate::policy::job::login::{Credentials, Signed};
use crate::policy::job::observers::Opened;
use crate::policy::job::protocol::{Action, Event, Purpose, RequestEvent};
use crate::policy::job::request::RewriteFault;
use crate::policy::job::{Answer, BoxedStep, End, Job, Learned, Outlook, Step, Task, Upload, Wanted, stop};
use crate::policy::job::{claims, login, permits, report, request, timeouts};
use crate::policy::limits::{Health, Target};
use std::rc::Rc;

pub fn make(task: &mut Task, target: Target) -> BoxedStep<'_, Learned> {
    Box::pin(async move {
        let url = task.composer(target).attempt_url();
        let url = url.map_err(|_| task.refuse("the URL leaves its endpoint's baseUrl"))?;
        permits::take_probes(task, target);
        #[cfg(feature = "meter")]
        features::meter::charge(task, target);
        report::publish_sending(task);
        let Some(signed) = request::authorize(task, Purpose::Send, target, Some(&url)).await? else {
            return Ok(skip(task, target, &url));
        };
        if !claims::may_send(task) {
            permits::give_back(task);
            permits::release_slot(task);
            return Ok(Learned::Nothing);
        } else if task.upload == Upload::Spent {
            // An upload can outgrow its copy after its attempt has been judged.
            return stop(StoppedBy::BodyNotReplayable);
        }
        let (attempt, outgoing) = compose(task, target, url, signed);
        exchange(task, attempt, Some(outgoing)).await
    })
}

/// Sends a request, and one for each redirect that the client follows itself. With no `outgoing`, another call has
/// sent the first.
pub async fn exchange(
    task: &mut Task,
    mut attempt: Attempt,
    mut outgoing: Option<Outgoing>,
) -> Step<Learned> {
    let end = loop {
        if let Some(outgoing) = outgoing.take()
            && let Err(fault) = transmit(task, &attempt, outgoing).await?
        {
            break unwritten(attempt, fault);
        }
        task.branches.current.track(&attempt, Stage::Sent, None);
        let mut head = match wait_for_headers(task, &mut attempt).await? {
            Some(RequestEvent::Headers(head)) => head,
            Some(RequestEvent::NetworkError(rejection)) => {
                return conclude::conclude_rejection(task, attempt, &rejection);
            }
            _ => {
                task.act(Action::Abandon(attempt.id));
                break AttemptEnd::unanswered(attempt, Verdict::Doubtful, Reason::Timeout);
            }
        };
        match next_hop(task, &mut attempt, &mut head) {
            Hop::Arrived => {
                login::note_answer(task, attempt.credentials, &head);
                #[cfg(feature = "meter")]
                features::meter::note_headers(task, &attempt, &head);
                let answer = Answer::new(attempt.id, head, task.now.steady);
                #[cfg(feature = "single-flight")]
                features::single_flight::offer(task, &attempt, &answer);
                return judge::judge(task, attempt, answer).await;
            }
            Hop::Broken => {
                task.act(Action::Abandon(attempt.id));
                let mut end = AttemptEnd::unanswered(attempt, Verdict::Doubtful, Reason::Network);
                end.found.retryable = false;
                break end;
            }
            Hop::Next(next) => {
                task.act(Action::Abandon(attempt.id));
                attempt.id = task.shared.next_attempt_id();
                (task.branches.current.owned, outgoing) = (Some(attempt.id), Some(next));
            }
        }
    };
    Ok(conclude::conclude(task, end))
}

async fn transmit(
    task: &mut Task,
    attempt: &Attempt,
    mut outgoing: Outgoing,
) -> Step<Result<(), RewriteFault>> {
    task.branches.current.track(attempt, Stage::Rewriting, None);
    let kind = if attempt.is_hedge { RequestKind::Hedge } else { RequestKind::Attempt };
    let opened = Opened { id: attempt.id, kind, target: attempt.target };
    let written = match request::finalize(task, opened, &mut outgoing, attempt.times_out_at).await {
        Err(End::Stopped(_)) => Err(RewriteFault::TimedOut),
        written => written?,
    };
    if written.is_ok() {
        let other = task.branches.other.as_ref().and_then(|other| other.sent()).map(|it| it.attempt.id);
        task.act(other.map(Action::Spare));
        task.act(Action::Send(attempt.id, outgoing));
    }
    Ok(written)
}

/// `None` if the attempt's time, or the job's, is up first.
async fn wait_for_headers(task: &mut Task, attempt: &mut Attempt) -> Step<Option<RequestEvent>> {
    loop {
        let until = attempt.times_out_at.min(timeouts::content_due_at(task, attempt));
        match task.wait(Wanted::Request(attempt.id), until).await {
            Ok(Some(Event::Request(_, update))) => {
                if matches!(update, RequestEvent::Headers(_) | RequestEvent::NetworkError(_)) {
                    return Ok(Some(update));
                }
            }
            Ok(Some(Event::BodyTaken(bytes))) => {
                let now = task.now.steady;
                task.deadline.note_body_taken(bytes, attempt.sent_at, now);
                attempt.times_out_at = timeouts::attempt_ends_at(task, attempt.sent_at);
            }
            Ok(Some(_)) => {}
            Ok(None) | Err(End::Stopped(_)) => return Ok(None),
            Err(end) => return Err(end),
        }
    }
}

fn begin(job: &mut Job, target: Target, url: &Url, credentials: Credentials) -> Attempt {
    let attempt = Attempt {
        id: job.shared.next_attempt_id(),
        number: job.progress.next_attempt_number(),
        target,
        key_index: job.endpoints().key_index(target),
        url: url.for_log().into(),
        is_first: !job.progress.has_tried(),
        is_hedge: job.branches.id() == BranchId::Second,
        passes: std::mem::take(&mut job.place.passes),
        sent_at: job.now.steady,
        times_out_at: timeouts::attempt_ends_at(job, job.now.steady),
        credentials,
        redirects: Redirects::NotFollowed,
    };
    job.abandon_last_answer();
    job.last_answer = None;
    let progress = &mut job.progress;
    progress.routing.note_sent(target);
    (progress.attempts, progress.last_target) = (attempt.number, Some(target));
    (progress.cause, progress.retry_at, progress.outlook) = (Cause::default(), None, Outlook::Open);
    progress.evidence.note_working(false);
    job.caller.requests += 1;
    (job.branches.current.owned, job.branches.current.has_content) = (Some(attempt.id), false);
    attempt
}

fn compose(job: &mut Job, target: Target, url: Url, signed: Signed) -> (Attempt, Outgoing) {
    let Signed { headers: login, credentials } = signed;
    let mut attempt = begin(job, target, &url, credentials);
    let numbers = Numbers { attempt: attempt.number, timeout: timeouts::timeout_of(job, &attempt) };
    let numbers = Some(numbers).filter(|_| !job.progress.withholds_attempt_headers);
    let mut outgoing =
        job.composer(target).attempt(url, &login, numbers, job.progress.evidence.is_contested());
    #[cfg(feature = "lookup")]
    features::lookup::fence::add_token(job, &mut outgoing);
    // Node keeps a copy of all that it has streamed, in case of a redirect, unless redirects are errors.
    if job.upload == Upload::Once && job.shared.host.is_server() && job.plan.redirect.is_none() {
        outgoing.redirect.get_or_insert(Redirect::Error);
    }
    attempt.redirects = arrange_redirects(job, target, &mut outgoing, &login);
    job.upload.note_sent();
    job.shared.count(Some(target), &|tally| {
        tally.attempts += 1;
        tally.hedges += u64::from(attempt.is_hedge);
    });
    (attempt, outgoing)
}

/// An attempt with no credentials to leave with. It says nothing of the server.
fn skip(job: &mut Job, target: Target, url: &Url) -> Learned {
    let attempt = begin(job, target, url, Credentials::Foreign);
    let end = AttemptEnd::unanswered(attempt, Verdict::Unsent, Reason::Auth);
    permits::report_health(job, Health::Unclear);
    report::record(job, &end);
    job.progress.cause = end.found.cause;
    job.progress.routing.note_failure(target, Instant::LONG_AGO);
    Learned::Nothing
}

/// If an endpoint's `rewrite` fails, nothing is sent there.
fn unwritten(attempt: Attempt, fault: RewriteFault) -> Box<AttemptEnd> {
    let verdict = if attempt.redirects.has_hopped() { Verdict::Doubtful } else { Verdict::Unsent };
    let reason = if fault == RewriteFault::TimedOut { Reason::Timeout } else { Reason::InvalidRequest };
    let mut end = AttemptEnd::unanswered(attempt, verdict, reason);
    (end.found.retryable, end.is_apps_fault) = (false, true);
    end.found.cause.provider_code = Some(["rewrite_", fault.word()].concat());
    end
}

fn arrange_redirects(job: &Job, target: Target, outgoing: &mut Outgoing, login: &Headers) -> Redirects {
    let (plan, host) = (&job.plan, &job.shared.host);
    if let Some(trail) = Trail::take_over(outgoing, plan, login, host) {
        Redirects::ByClient(Rc::new(trail))
    } else if !outgoing.follows_redirects(plan) {
        Redirects::NotFollowed
    } else if job.attempt_headers_may_fail(target)
        && !job.has_attempts_left()
        && host.is_same_site(outgoing.url.origin())
    {
        // No attempt is left to try without the headers, so they must not be redirected.
        outgoing.redirect = Some(Redirect::Manual);
        Redirects::ByRepeat(Rc::new(job.composer(target).attempt(outgoing.url.clone(), login, None, false)))
    } else {
        Redirects::ByFetch
    }
}

fn next_hop(job: &Job, attempt: &mut Attempt, head: &mut Head) -> Hop {
    match &mut attempt.redirects {
        Redirects::ByClient(trail) if location_in(head).is_some() => {
            Rc::make_mut(trail).follow(head, job.upload.can_be_repeated(), &job.shared.host)
        }
        Redirects::ByClient(trail) => {
            trail.mark(head);
            Hop::Arrived
        }
        Redirects::ByRepeat(repeat) if head.status == 0 || location_in(head).is_some() => {
            let repeat = Outgoing::clone(repeat);
            attempt.redirects = Redirects::ByFetch;
            Hop::Next(repeat)
        }
        _ => Hop::Arrived,
    }
}
