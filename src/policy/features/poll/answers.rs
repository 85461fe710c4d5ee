//! One poll, and what its answer says.

use super::acceptance::{Acceptance, Source};
use super::joining::{exchange, withhold};
use super::report::{Report, Stand, is_torn, share};
use super::{Operation, PollFault};
use crate::policy::base::{Cause, Instant, Reason, Value};
use crate::policy::call::{Location, Subject};
use crate::policy::http::{Assessment, Finding, Head, Url};
use crate::policy::job::body::{Goal, Inspected, Reading};
use crate::policy::job::feedback::Passage;
use crate::policy::job::protocol::PollFunction;
use crate::policy::job::request::{Inquiry, Reply};
use crate::policy::job::{Answer, Inspection, Job, Step, Success, Task};
use crate::policy::job::{body, feedback, request, throttle, timeouts};
use crate::policy::limits::Target;
use std::rc::Rc;
use std::time::Duration;

/// What fal answers for the result of a job that failed.
const FAILED_RESULT: u16 = 422;

pub enum PollEnd {
    Running {
        head: Rc<Head>,
        done: Option<f64>,
        cause: Cause,
    },
    Done(Option<Answer>, Success),
    Failed(Cause, Answer),
    /// The poll failed, and the server may well be working still. It may have said when to ask again.
    Nothing(Cause, Option<Duration>),
    /// An answer that will not get better by asking again.
    DeadEnd(Cause),
}

/// An answer to a poll, read as far as is needed.
struct Read {
    answer: Answer,
    /// Where it came from.
    url: Url,
    target: Target,
    is_result: bool,
    is_redirected: bool,
    sent_at: Instant,
    /// Why its body is not whole.
    fault: Option<Reason>,
    json: Value,
    /// What `poll.read` gave.
    ruling: Value,
}

/// A report that names a result is followed by a request for that.
pub async fn poll(task: &mut Task, operation: &mut Operation, target: Target) -> Step<PollEnd> {
    let (mut url, mut is_result) = (operation.location.url.clone(), false);
    loop {
        let (sent_at, body) = (task.now.steady, operation.location.body().filter(|_| !is_result));
        let reply = request::ask(task, Inquiry::Poll { body: body.as_deref() }, target, url).await?;
        let Some(Reply { mut answer, url: from, redirects, saw_other }) = reply else {
            return Ok(PollEnd::Nothing(Cause::of(Reason::Network), None));
        };
        is_result |= saw_other;
        let head = answer.head.clone();
        if is_result && head.is_ok() && head.status != 202 && !head.is_page() {
            return Ok(PollEnd::Done(Some(answer), Success::Found));
        } else if head.status < 200 || (300..400).contains(&head.status) {
            task.act(answer.abandon());
            return Ok(PollEnd::DeadEnd(Cause { reason: Some(Reason::Redirected), ..head.cause() }));
        }
        let mut reading = Reading::new(answer, if head.is_ok() { Goal::Whole } else { Goal::Peek });
        let Inspected { json, ruling } = read(task, &mut reading).await?;
        let Reading { answer, fault, .. } = reading;
        let (is_redirected, ruling) = (redirects > 0, ruling.unwrap_or_default());
        let mut read =
            Read { answer, url: from, target, is_result, is_redirected, sent_at, fault, json, ruling };
        let judged = judge(task, operation, &read);
        if !matches!(judged, Ok(PollEnd::Done(..)) | Err(_)) {
            task.act(read.answer.abandon());
        }
        match judged {
            Ok(PollEnd::Failed(cause, _)) => return Ok(PollEnd::Failed(cause, read.answer)),
            Ok(polled) => return Ok(polled),
            Err(result) => (url, is_result) = (result, true),
        }
    }
}

async fn read(task: &mut Task, reading: &mut Reading) -> Step<Inspected> {
    let (head, has_read) = (&reading.answer.head, has_read(task));
    let may_be_json =
        !head.headers.has("content-type") || head.has_type("json") || head.has_type("text/plain");
    if !has_read && !may_be_json {
        return Ok(Inspected::default());
    }
    body::read(task, reading, None).await?;
    let answer = &reading.answer;
    let json = answer.has_ended() || answer.head.status >= 400 && body::may_explain(answer);
    let poll = (has_read && answer.has_ended()).then_some(PollFunction::Read);
    let inspection = Inspection { request: answer.id, json, classify: false, poll };
    let until = timeouts::inquiry_ends_at(task);
    body::inspect(task, reading, inspection, until).await
}

/// An `Err` is where the result is.
fn judge(job: &mut Job, operation: &mut Operation, read: &Read) -> Result<PollEnd, Url> {
    let head = read.answer.head.clone();
    let Assessment { cause, wait, .. } =
        Assessment::of_answer(&head, &read.json, false, job.context(read.target));
    let failure = cause.reason.filter(|_| head.status >= 400);
    let (passes, is_retry) = (std::mem::take(&mut job.place.passes), throttle::is_retry(job));
    let passage = Passage { passes, is_retry, sent_at: read.sent_at, url: read.url.href() };
    match failure.filter(|reason| reason.is_transient()) {
        Some(reason) => feedback::count_refused(job, passage, reason, wait),
        None => feedback::count_accepted(job, passage),
    }
    let fault = read.fault.or(is_torn(&head, &read.json).then_some(Reason::Incomplete));
    Ok(match (failure, fault) {
        (None, None) if leave_lookup(job, operation, read) => {
            PollEnd::Running { cause: head.cause(), head, done: None }
        }
        (Some(reason), _) if reason.is_transient() => PollEnd::Nothing(cause, wait),
        (None, Some(Reason::TooLarge)) => PollEnd::DeadEnd(Cause { reason: fault, ..cause }),
        (None, Some(_)) => PollEnd::Nothing(Cause { reason: fault, ..cause }, None),
        _ if has_read(job) && !read.is_result => take_callers_reading(job, operation, read, cause),
        (Some(_), _) if head.status == FAILED_RESULT && read.is_result => {
            PollEnd::Failed(cause, read.answer.clone())
        }
        (Some(_), _) => PollEnd::DeadEnd(cause),
        _ if head.is_page() => PollEnd::DeadEnd(Cause { reason: Some(Reason::Redirected), ..cause }),
        _ => return take_report(job, operation, read),
    })
}

fn take_report(job: &Job, operation: &mut Operation, read: &Read) -> Result<PollEnd, Url> {
    let Read { answer, url, json, .. } = read;
    let subject = match operation.subject {
        // A redirect that `fetch` followed may have been a 303.
        _ if answer.head.redirected => Subject::Result,
        Subject::Monitor if read.is_redirected => Subject::Either,
        subject => subject,
    };
    let report = Report::read(answer.head.status, json, subject);
    let cause = report.cause(&answer.head, json, job.context(read.target));
    match report.stand {
        Stand::Running | Stand::Unclear => {
            let code = report.word.or(Some(PollFault::PollStatusMissing.word().into()));
            let cause = Cause { provider_code: code.filter(|_| report.stand == Stand::Unclear), ..cause };
            move_on(job, operation, read);
            Ok(PollEnd::Running { head: answer.head.clone(), done: report.progress, cause })
        }
        Stand::Done | Stand::Limited => {
            operation.limit = cause.provider_code;
            let named = exchange(job, url, &answer.head, json).result_in_report();
            match named.or_else(|| operation.result.clone()) {
                Some(result) if !read.is_result && !read.is_redirected => Err(result),
                _ => Ok(PollEnd::Done(Some(answer.clone()), Success::Found)),
            }
        }
        Stand::Failed | Stand::Rejected => Ok(PollEnd::Failed(cause, answer.clone())),
    }
}

fn take_callers_reading(job: &mut Job, operation: &mut Operation, read: &Read, cause: Cause) -> PollEnd {
    let (answer, ruling) = (read.answer.clone(), read.ruling.get("poll"));
    match Finding::parse(ruling.text_of("state")) {
        Some(Finding::Processing) => {
            move_on(job, operation, read);
            let done = ruling.get("progress").number().and_then(share);
            PollEnd::Running { cause: answer.head.cause(), head: answer.head, done }
        }
        Some(Finding::Applied) if ruling.is_true("hasResponse") => PollEnd::Done(None, Success::Read),
        Some(Finding::Applied) => PollEnd::Done(Some(answer), Success::Found),
        Some(Finding::Rejected) => {
            job.progress.evidence.rule_out();
            PollEnd::Failed(Cause { reason: Some(Reason::Rejected), ..cause }, answer)
        }
        Some(Finding::Absent) => PollEnd::DeadEnd(Cause { reason: Some(Reason::NotFound), ..cause }),
        None if cause.reason.is_some() => PollEnd::DeadEnd(cause),
        None => {
            PollEnd::DeadEnd(Cause { provider_code: Some(PollFault::PollReadFailed.word().into()), ..cause })
        }
    }
}

/// A poll's answer may name the place of the next.
fn move_on(job: &Job, operation: &mut Operation, read: &Read) {
    let next = operation.next_url(exchange(job, &read.url, &read.answer.head, &Value::Absent));
    if let Some(location) = next.as_ref().map(Location::at).filter(|next| next.url != operation.location.url)
    {
        operation.location = location;
        withhold(job, operation, read.target);
    }
}

/// Goes from a look-up's route to the place that the accepting answer names. Says whether it did.
fn leave_lookup(job: &Job, operation: &mut Operation, read: &Read) -> bool {
    let request = operation.is_at_lookup.then(|| job.composer(read.target).attempt_url());
    let Some(Ok(request)) = request else { return false };
    let exchange = exchange(job, &request, &read.answer.head, &read.json);
    let acceptance = Acceptance::of(exchange, Source::Convention, false, job.now.steady);
    let Acceptance::Accepted(Some(accepted)) = acceptance else { return false };
    *operation = *accepted;
    withhold(job, operation, read.target);
    true
}

fn has_read(job: &Job) -> bool {
    job.plan.poll().is_some_and(|options| options.has_read)
}
