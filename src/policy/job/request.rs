//! What every request goes through on its way out, and the whole of one that only asks.

use super::login::{Credentials, Signed};
use super::observers::Opened;
use super::protocol::{Action, AttemptId, Event, Purpose, RequestEvent};
use super::{Answer, Step, Task, Unauthorized, Wanted, stop};
use super::{login, observers, timeouts};
use crate::policy::base::{Instant, StoppedBy};
use crate::policy::call::trail::location_in;
use crate::policy::call::{InitParts, Outgoing, RequestKind, Sequel};
use crate::policy::http::Url;
use crate::policy::limits::Target;
use std::time::Duration;

/// Nor may `rewrite` take over half of the time left, so that another endpoint has a chance.
const REWRITE_TIME: Duration = Duration::from_secs(10);
const MOST_REDIRECTS: u8 = 5;

crate::words!(RewriteFault { Failed, LeftOrigin, TimedOut });

/// Gets a request's credentials, and then a stored job's leave to make it. `None` if `headers` or `owner` threw.
pub async fn authorize(
    task: &mut Task,
    purpose: Purpose,
    target: Target,
    url: Option<&Url>,
) -> Step<Option<Signed>> {
    let signed = login::sign(task, target, url).await?;
    match task.plan.round.as_ref().map(|round| round.has_gate) {
        Some(_) if signed.is_none() => return stop(StoppedBy::Abort),
        Some(true) => {
            let mut snapshot = task.snapshot();
            if purpose == Purpose::Send {
                (snapshot.checkpoint.attempts, snapshot.checkpoint.target) =
                    (task.progress.next_attempt_number(), Some(target));
            }
            task.act(Action::Gate(purpose, snapshot));
            if !matches!(task.wait(Wanted::Gate, Instant::NEVER).await?, Some(Event::Gated(true))) {
                return stop(StoppedBy::Abort);
            }
        }
        _ => {}
    }
    if signed.is_some() && task.time_left().is_zero() { stop(StoppedBy::Deadline) } else { Ok(signed) }
}

/// Tells the observers of a request, and gives it to its endpoint's `rewrite`, which has the last word.
pub async fn finalize(
    task: &mut Task,
    opened: Opened,
    outgoing: &mut Outgoing,
    until: Instant,
) -> Step<Result<(), RewriteFault>> {
    outgoing.announcement = observers::announce(task, opened, outgoing);
    let endpoint = task.endpoints().of(opened.target);
    let has_rewrite = endpoint.is_some_and(|it| it.has_rewrite && it.origin == outgoing.url.origin());
    let Some(endpoint) = opened.target.endpoint.filter(|_| has_rewrite) else { return Ok(Ok(())) };
    let until = until.min(task.now.steady + REWRITE_TIME.min(task.time_left() / 2));
    task.act(Action::Rewrite { request: opened.id, endpoint, outgoing: outgoing.clone() });
    let url = match task.event_of(opened.id, until).await? {
        Some(RequestEvent::Rewritten(href)) => Url::from_href(href),
        Some(_) => return Ok(Err(RewriteFault::Failed)),
        None => return Ok(Err(RewriteFault::TimedOut)),
    };
    if url.origin() != outgoing.url.origin() {
        return Ok(Err(RewriteFault::LeftOrigin));
    }
    (outgoing.url, outgoing.parts, outgoing.announcement) = (url, InitParts::Rewritten, None);
    Ok(Ok(()))
}

/// A request that is no send, and can start nothing.
#[derive(Clone, Copy)]
pub enum Inquiry<'a> {
    /// In a survey, a 401 to credentials that are not the user's is an answer like any other.
    Lookup { is_survey: bool },
    /// By POST, if it has a body.
    Poll { body: Option<&'a str> },
    /// For the rest of a body.
    Resume(&'a Sequel),
}

pub struct Reply {
    pub answer: Answer,
    /// Where it came from.
    pub url: Url,
    pub redirects: u8,
    /// One of them was a 303.
    pub saw_other: bool,
}

/// `None` if no answer came.
pub async fn ask(task: &mut Task, inquiry: Inquiry<'_>, target: Target, mut url: Url) -> Step<Option<Reply>> {
    let is_survey = matches!(inquiry, Inquiry::Lookup { is_survey: true });
    let (mut redirects, mut saw_other, mut is_hop) = (0, false, false);
    loop {
        let signed = authorize(task, Purpose::Lookup, target, Some(&url)).await?;
        let Some(Signed { headers, credentials }) = signed else { return Ok(None) };
        task.caller.requests += u32::from(!is_hop);
        let composer = task.composer(target);
        let (kind, mut outgoing) = match inquiry {
            Inquiry::Lookup { .. } => (RequestKind::Lookup, composer.lookup(url.clone(), &headers)),
            Inquiry::Poll { body } => {
                (RequestKind::Poll, composer.poll(url.clone(), body.filter(|_| !saw_other), &headers))
            }
            Inquiry::Resume(sequel) => (RequestKind::Resume, composer.sequel(sequel, &headers)),
        };
        let id = task.shared.next_attempt_id();
        if finalize(task, Opened { id, kind, target }, &mut outgoing, Instant::NEVER).await?.is_err() {
            return Ok(None);
        }
        task.act(Action::Ask(id, outgoing));
        let Some(RequestEvent::Headers(head)) = answer_to(task, id).await? else { return Ok(None) };
        let mut answer = Answer::new(id, head, task.now.steady);
        let status = answer.head.status;
        is_hop = match inquiry {
            Inquiry::Lookup { .. } => status == 303,
            Inquiry::Poll { .. } => location_in(&answer.head).is_some(),
            Inquiry::Resume(_) => false,
        };
        let location = answer.head.headers.get("location").filter(|_| is_hop && redirects < MOST_REDIRECTS);
        if let Some(next) = location.and_then(|location| task.shared.host.link(location, &url)) {
            task.act(answer.abandon());
            (url, redirects, saw_other) = (next, redirects + 1, saw_other || status == 303);
        } else if status == 401 && (credentials.are_the_users() || !is_survey) {
            task.act(answer.abandon());
            let (Credentials::Renewable(signature), Some(renew), None) =
                (credentials, task.shared.renew, task.interrupted)
            else {
                return Err(login::end_unauthorized(task, Purpose::Lookup, credentials));
            };
            renew(task, Unauthorized { purpose: Purpose::Lookup, url: url.href().into(), signature }).await?;
        } else {
            // Not at a redirect: if its target always gave a 401, each would look like a new expiry.
            login::note_answer(task, credentials, &answer.head);
            return Ok(Some(Reply { answer, url, redirects, saw_other }));
        }
    }
}

/// What came of a request that only asks, unless it took too long.
pub async fn answer_to(task: &mut Task, id: AttemptId) -> Step<Option<RequestEvent>> {
    let until = timeouts::inquiry_ends_at(task);
    let update = task.event_of(id, until).await?;
    task.act(update.is_none().then_some(Action::Abandon(id)));
    Ok(update)
}
