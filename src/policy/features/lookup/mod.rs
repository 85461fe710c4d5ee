//! Asks the server what became of a write that is in doubt.

pub mod fence;
mod survey;

use crate::policy::base::{Cause, Instant, Reason, StatusPhase, StoppedBy};
use crate::policy::call::{Lookup, Mode, RequestKind, WaitCause};
use crate::policy::http::{Finding, Head, Url, retry_after};
use crate::policy::job::body::{Goal, Reading};
use crate::policy::job::evidence::{Doubt, Question, Version};
use crate::policy::job::observers::Opened;
use crate::policy::job::protocol::{Action, Event, Inspection, Purpose, RequestEvent};
use crate::policy::job::request::{Inquiry, Reply};
use crate::policy::job::step::{Learned, Rest, Step, stop};
use crate::policy::job::{Answer, Job, Outlook, Task, WINDOW_BYTES, Wanted};
use crate::policy::job::{body, observers, permits, report, request, route, timeouts};
use crate::policy::limits::Target;
use std::time::Duration;
use survey::Survey;

/// How this package's ledger names the request that it holds.
const FINGERPRINT: &str = "x-job-fingerprint";

#[derive(Clone, Copy)]
pub enum When {
    Now,
    After(Rest),
    /// Now, and marked.
    Fence,
}

/// What one look-up, or a survey of several, has found.
#[derive(Default)]
struct Found {
    finding: Option<Finding>,
    answer: Option<Answer>,
    fence: fence::State,
}

/// A ledger seems to hold another request under the job's key.
#[derive(Default)]
struct Contest {
    is_other_running: bool,
    had_free_send: bool,
    /// The client has seen that one succeed.
    is_other_applied: bool,
    set_aside: Option<Lookup>,
}

/// The id has been applied with other content, whose success a look-up could pass off as this request's.
pub fn set_aside(job: &mut Job) {
    if let route @ Some(Lookup::Template(_)) = job.plan.options.lookup.take() {
        let contest = job.extension::<Contest>();
        (contest.is_other_applied, contest.set_aside) = (true, route);
    }
}

/// For a job that can send no more. The route may be a ledger's, which says what request it holds.
pub fn take_up_again(job: &mut Job) -> bool {
    job.plan.options.lookup = job.extension::<Contest>().set_aside.take();
    job.plan.options.lookup.is_some()
}

/// Looks the write up until there is something to do about it.
pub async fn look_up(task: &mut Task, mut when: When) -> Step<Learned> {
    loop {
        if let When::After(rest) = when {
            let until = rest_until(task, rest)?;
            task.sleep(WaitCause::Lookup, until).await?;
        }
        let (began_at, revision, mut survey) = (task.now.steady, revision_checked(task), Survey::of(task));
        let mut found = loop {
            let target = survey.target(task).unwrap_or_else(|| route::target_now(task));
            let is_marked = matches!(when, When::Fence);
            let Some(mut found) = ask(task, target, is_marked, survey.is_on()).await? else {
                return Ok(leave_to_a_send(task));
            };
            if found.fence == fence::State::Offered && (survey.is_on() || fence::is_wanted_at_once(task)) {
                found = ask(task, target, true, survey.is_on()).await?.unwrap_or_default();
            }
            if let Some(found) = survey.add(task, target, found) {
                break found;
            }
        };
        // A send has come and gone meanwhile, and the answer may be from before it.
        if found.finding != Some(Finding::Applied) && revision != revision_checked(task) {
            found.finding = None;
        }
        match weigh(task, found, began_at)? {
            Ok(learned) => return Ok(learned),
            Err(rest) => when = When::After(rest),
        }
    }
}

/// A `check` does not hold its id, so other calls may use it.
fn revision_checked(job: &Job) -> Option<u64> {
    let identity = job.caller.identity.filter(|_| job.plan.mode == Mode::Check)?;
    Some(job.shared.memory.revision(&identity))
}

/// A ledger runs nothing under a key that it holds, so a job whose own send has used its last attempt may still ask it
/// to judge. A resumed job asks before it has sent anything.
fn leave_to_a_send(job: &mut Job) -> Learned {
    let is_spent = !job.has_attempts_left() || job.progress.outlook == Outlook::Hopeless;
    let has_asked_first = job.plan.options.resume && !job.extension::<Contest>().is_other_applied;
    let is_free =
        is_spent && job.progress.evidence.is_contested() && !job.plan.has_parent && !has_asked_first;
    if is_free && !std::mem::replace(&mut job.extension::<Contest>().had_free_send, true) {
        job.progress.outlook = Outlook::FreeRepeat;
        return Learned::Mended;
    }
    Learned::LookedUp
}

/// `None` if only a send can tell more.
async fn ask(task: &mut Task, target: Target, is_marked: bool, is_survey: bool) -> Step<Option<Found>> {
    if task.time_left().is_zero() {
        return stop(StoppedBy::Deadline);
    }
    let mark = if is_marked { fence::MARK } else { "" };
    let url = match &task.plan.options.lookup {
        Some(Lookup::Template(template)) => Some(task.composer(target).lookup_url(template, mark)),
        _ => None,
    };
    let Ok(url) = url.transpose() else { return Ok(None) };
    task.abandon_last_answer();
    permits::release_slot(task);
    if !is_survey {
        task.progress.evidence.pin(target);
    }
    report::publish(task, StatusPhase::Checking, None);
    let found = match url {
        Some(url) => ask_route(task, target, url, is_marked, is_survey).await?,
        None => Some(ask_function(task, target).await?),
    };
    observers::note_finding(task, found.as_ref().and_then(|found| found.finding));
    Ok(found)
}

async fn ask_function(task: &mut Task, target: Target) -> Step<Found> {
    if request::authorize(task, Purpose::Lookup, target, None).await?.is_none() {
        return Ok(Found::default());
    }
    let id = task.shared.next_attempt_id();
    task.caller.requests += 1;
    let observation = observers::open(task, Opened { id, kind: RequestKind::Lookup, target }, "GET", "");
    task.act(observation.map(Action::Observe));
    task.act(Action::LookUp(id, task.plan.key.clone()));
    let Some(RequestEvent::LookedUp { state, head }) = request::answer_to(task, id).await? else {
        return Ok(Found::default());
    };
    let answer = head.map(|head| Answer::new(id, head, task.now.steady));
    Ok(Found { finding: Finding::parse(&state), answer, ..Found::default() })
}

async fn ask_route(
    task: &mut Task,
    target: Target,
    url: Url,
    is_marked: bool,
    is_survey: bool,
) -> Step<Option<Found>> {
    let reply = request::ask(task, Inquiry::Lookup { is_survey }, target, url).await?;
    let Some(Reply { mut answer, redirects, .. }) = reply else { return Ok(Some(Found::default())) };
    // The server knew the job, or it would not have said where to look.
    let mut finding =
        Finding::of(&answer.head).filter(|finding| *finding != Finding::Absent || redirects == 0);
    let is_unnamed = finding.is_some_and(|it| it != Finding::Absent) && !answer.head.headers.has(FINGERPRINT);
    if is_unnamed && task.extension::<Contest>().is_other_applied {
        task.act(answer.abandon());
        task.plan.options.lookup = None;
        return Ok(None);
    }
    let (mut reading, mut fence) = (Reading::new(answer, Goal::Peek), fence::State::default());
    let classify = finding == Some(Finding::Applied) && task.plan.options.has_classify;
    let json = finding == Some(Finding::Absent)
        && reading.answer.head.has_type("json")
        && fence::may_prove(task, target);
    if classify || json {
        body::read(task, &mut reading, None).await?;
        // A 404 that was cut short may have offered the fence, or raised it.
        finding.take_if(|_| json && !reading.answer.is_whole() && reading.answer.held() < WINDOW_BYTES);
        let (request, json) = (reading.answer.id, json && body::may_explain(&reading.answer));
        let inspection = Inspection { request, json, classify, poll: None };
        let inspected = body::inspect(task, &mut reading, inspection, Instant::LONG_AGO).await?;
        // A 200 in which `classify` finds a failure, or that it did not get to see, tells nothing.
        finding.take_if(|_| classify && inspected.ruling.is_none_or(|ruling| ruling.has("reason")));
        if json {
            fence = fence::read(task, &inspected.json, reading.answer.received_at, is_marked);
        }
    }
    if matches!(finding, Some(Finding::Applied | Finding::Processing))
        && !is_about_this_request(task, target, &mut reading).await?
    {
        // A proxy may have changed the URL on its way. The ledger can tell, and runs nothing under a key that it holds.
        task.act(reading.answer.abandon());
        task.progress.evidence.pin(target);
        task.progress.evidence.contest();
        task.extension::<Contest>().is_other_running = is_running(&reading.answer.head);
        task.progress.cause = Cause::of(Reason::KeyConflict);
        return Ok(None);
    }
    Ok(Some(Found { finding, answer: Some(reading.answer), fence }))
}

/// After a reload or a refusal, or beside another tab, the client cannot know which request the server has. A ledger can.
async fn is_about_this_request(task: &mut Task, target: Target, reading: &mut Reading) -> Step<bool> {
    let (doubt, head) = (task.progress.evidence.doubt(), reading.answer.head.clone());
    task.progress.is_fingerprinted = head.headers.has(FINGERPRINT);
    let may_differ = task.plan.options.resume
        || task.extension::<Contest>().is_other_applied
        || doubt.is_some_and(|doubt| doubt.question == Question::UnseenCopy);
    // A job's own send may have been lost, and another tab's applied.
    let may_be_overtaken =
        head.status == 200 && !task.plan.has_parent && doubt.is_some_and(|it| !it.is_of_identity());
    // Another request that is running may yet give the key up to a copy of this one, so it is waited for.
    let may_wait = is_running(&head) && fence::may_prove(task, target);
    let is_compared = (may_differ || may_be_overtaken) && !may_wait && task.plan.mode != Mode::Check;
    let held = head.headers.get(FINGERPRINT).filter(|_| is_compared);
    let (Some(held), Ok(url)) = (held, task.composer(target).attempt_url()) else { return Ok(true) };
    task.act(Action::Fingerprint(url.href().into()));
    let until = timeouts::inquiry_ends_at(task);
    let is_own = loop {
        match task.wait(Wanted::Fingerprint(reading.answer.id), until).await? {
            Some(Event::Request(_, update)) => reading.answer.note(&update),
            // A body that was streamed is gone.
            Some(Event::Fingerprinted(None)) if !may_differ => return Ok(true),
            event => break matches!(event, Some(Event::Fingerprinted(Some(own))) if own == held),
        }
    };
    if is_own {
        task.progress.evidence.recognise();
    }
    Ok(is_own || doubt.is_some_and(|doubt| doubt.about == Version::Earlier))
}

/// A 202 that a ledger replays is a handler's last word.
fn is_running(head: &Head) -> bool {
    head.status == 202 && !head.headers.has("idempotent-replayed")
}

/// What a finding means for the job, or else when to look again.
fn weigh(job: &mut Job, found: Found, asked_at: Instant) -> Step<Result<Learned, Rest>> {
    let Found { finding, mut answer, fence } = found;
    let Some(doubt) = job.progress.evidence.doubt() else { return Ok(Ok(Learned::Nothing)) };
    job.pacing.note(finding);
    job.progress.evidence.note_working(finding == Some(Finding::Processing));
    if finding == Some(Finding::Applied) && !matches!(doubt.about, Version::Earlier | Version::Uncompared) {
        return Ok(Ok(Learned::Found(answer)));
    }
    job.act(answer.as_mut().and_then(Answer::abandon));
    let rest = Rest::until_asked(answer.and_then(|answer| retry_after(&answer.head.headers, job.calendar())));
    let (progress, is_check) = (&mut job.progress, job.plan.mode == Mode::Check);
    match finding {
        Some(Finding::Applied) if doubt.about == Version::Uncompared => {}
        Some(Finding::Applied) => {
            progress.evidence.note_other_applied();
            return stop(StoppedBy::NotRetryable);
        }
        // The earlier request is out of the way, so the corrected one may go.
        Some(Finding::Rejected) if doubt.about == Version::Earlier || doubt.is_of_identity() => {
            progress.evidence.rule_out()
        }
        Some(Finding::Rejected) => {
            progress.evidence.rule_out();
            progress.cause.reason.get_or_insert(Reason::Rejected);
            progress.retry_at = None;
            return stop(StoppedBy::NotRetryable);
        }
        Some(Finding::Absent) if fence == fence::State::Raised => fence::rule_out(job, doubt)?,
        Some(Finding::Absent) if is_check => return stop(StoppedBy::UnsafeToRepeat),
        Some(Finding::Absent) => return Ok(Ok(Learned::Absent(settle(job, doubt, fence, asked_at, rest)))),
        Some(Finding::Processing) | None => return Ok(Err(rest)),
    }
    Ok(Ok(Learned::LookedUp))
}

/// With no fence, a 404 is believed only once the request can no longer be on its way.
fn settle(job: &mut Job, doubt: Doubt, fence: fence::State, asked_at: Instant, rest: Rest) -> Rest {
    let span = match (doubt.question, fence) {
        (Question::SameUser, _) | (Question::UnseenCopy, fence::State::NotOffered) => Some(Duration::ZERO),
        (_, fence::State::Offered | fence::State::Withheld) => None,
        _ => job.plan.options.settle,
    };
    let mut settled_at = span
        .filter(|_| !job.progress.evidence.is_accepted())
        .map_or(Instant::NEVER, |span| doubt.since + span);
    if asked_at >= settled_at {
        job.progress.evidence.rule_out();
        settled_at = Instant::NEVER;
    }
    Rest { settled_at, can_fence: fence == fence::State::Offered, ..rest }
}

fn rest_until(job: &mut Job, Rest { servers_wait, settled_at, .. }: Rest) -> Step<Instant> {
    let (now, deadline, left, backoff) =
        (job.now.steady, job.deadline.at(), job.time_left(), job.plan.options.backoff);
    if deadline.min(settled_at) == Instant::NEVER && job.pacing.leads_nowhere() {
        return stop(StoppedBy::UnsafeToRepeat);
    }
    match servers_wait.filter(|wait| !wait.is_zero()) {
        Some(wait) if wait >= left => {
            job.progress.retry_at = job.progress.retry_at.max(Some(now + wait));
            stop(StoppedBy::Deadline)
        }
        Some(wait) => Ok(now + backoff.pad(wait, left, &mut job.rng)),
        None => {
            let at = settled_at.min(now + job.pacing.next_delay(&backoff, &mut job.rng));
            Ok(job.pacing.before_deadline(at, now, deadline))
        }
    }
}
