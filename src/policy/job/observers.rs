//! Tells the client's observers of each request, answer and wait. Nothing here changes what a job does.

use super::task::Pause;
use super::{Action, AttemptId, Event, Job, RequestEvent};
use crate::policy::base::{AttemptRecord, Cause, Instant, Reason, StoppedBy, Verdict};
use crate::policy::call::observation::{Additions, Announcement, Observation};
use crate::policy::call::{Outgoing, RequestKind, WaitCause};
use crate::policy::http::{Finding, identifier};
use crate::policy::limits::Target;

/// What observers have heard the start of, and not the end.
#[derive(Default)]
pub struct Observed {
    requests: Vec<OpenRequest>,
    /// A call that looks again and again at what it waits for has still waited once.
    wait: Option<WaitCause>,
}

#[derive(Clone, Copy)]
pub struct Opened {
    pub id: AttemptId,
    pub kind: RequestKind,
    pub target: Target,
}

struct OpenRequest {
    opened: Opened,
    attempt: u32,
    method: String,
    url: String,
    sent_at: Instant,
    /// `None` until something has come of it.
    heard: Option<Cause>,
    error_code: Option<String>,
    finding: Option<Finding>,
}

pub fn start(job: &mut Job) {
    if job.observed.is_some() {
        let (method, url) = (job.plan.method.clone(), job.plan.destination.url.for_log().into());
        job.act(Action::Observe(Observation::Start { method, url, effect: job.plan.effect }));
    }
}

pub fn hear(job: &mut Job, event: &Event) {
    let (Some(observed), Event::Request(id, update)) = (&mut job.observed, event) else { return };
    let Some(request) = observed.requests.iter_mut().find(|request| request.opened.id == *id) else { return };
    match update {
        RequestEvent::Headers(head) | RequestEvent::LookedUp { head: Some(head), .. } => {
            request.heard = Some(head.cause())
        }
        RequestEvent::LookedUp { .. } => request.heard = Some(Cause::default()),
        RequestEvent::NetworkError(rejection) => {
            (request.heard, request.error_code) =
                (Some(Cause::of(Reason::Network)), identifier(&rejection.code))
        }
        _ => {}
    }
}

pub fn announce(job: &mut Job, opened: Opened, outgoing: &Outgoing) -> Option<Box<Announcement>> {
    let observation = open(job, opened, &outgoing.method, outgoing.url.for_log())?;
    let additions = match takes_added_headers(job, opened.kind, outgoing) {
        true => Additions::Taken { key_header: job.plan.options.key_header().into() },
        false => Additions::Refused,
    };
    Some(Box::new(Announcement { observation, additions }))
}

pub fn open(job: &mut Job, opened: Opened, method: &str, url: &str) -> Option<Observation> {
    job.observed.as_ref()?;
    close_requests(job);
    let (observed, attempt, sent_at) = (job.observed.as_mut()?, job.progress.attempts, job.now.steady);
    observed.wait = None;
    observed.requests.push(OpenRequest {
        opened,
        attempt,
        method: method.into(),
        url: url.into(),
        sent_at,
        heard: None,
        error_code: None,
        finding: None,
    });
    let Opened { id, kind, .. } = opened;
    Some(Observation::Request { id, kind, attempt, method: method.into(), url: url.into() })
}

pub fn note_finding(job: &mut Job, finding: Option<Finding>) {
    let last = job.observed.as_mut().and_then(|observed| observed.requests.last_mut());
    if let Some(lookup) = last.filter(|request| request.opened.kind == RequestKind::Lookup) {
        lookup.finding = finding;
    }
}

pub fn record(job: &mut Job, id: AttemptId, record: &AttemptRecord) {
    for request in take_requests(job, &|open| open == id) {
        let (kind, record) = (request.opened.kind, Box::new(record.clone()));
        job.act(Action::Observe(Observation::Answer { id, kind, finding: None, record }));
    }
}

/// Ends every request but the job's other attempt.
pub fn close_requests(job: &mut Job) {
    let other = job.branches.other.as_ref().and_then(|other| other.in_flight.as_ref());
    close_all_but(job, [other.map(|it| it.attempt.id), None]);
}

pub fn end_turn(job: &mut Job) {
    close_all_but(job, job.waiting.requests);
    let Some(observed) = &mut job.observed else { return };
    let Some(Pause { cause: why, is_timed }) = job.waiting.pause else { return };
    if observed.wait.replace(why) != Some(why) {
        let ends_at = match why {
            WaitCause::Offline | WaitCause::Refresh | WaitCause::SameId => None,
            _ if is_timed => Some(job.waiting.until),
            _ => job.progress.retry_at.filter(|at| *at > job.now.steady),
        };
        let span = ends_at.filter(|at| *at < Instant::NEVER).map(|at| at.since(job.now.steady));
        job.act(Action::Observe(Observation::Wait { why, span }));
    }
}

fn close_all_but(job: &mut Job, kept: [Option<AttemptId>; 2]) {
    for request in take_requests(job, &|id| !kept.contains(&Some(id))) {
        let (Opened { id, kind, .. }, finding) = (request.opened, request.finding);
        job.act(Action::Observe(Observation::Answer { id, kind, finding, record: record_of(job, request) }));
    }
}

fn take_requests(job: &mut Job, is_over: &dyn Fn(AttemptId) -> bool) -> Vec<OpenRequest> {
    let Some(observed) = &mut job.observed else { return Vec::new() };
    observed.requests.extract_if(.., |request| is_over(request.opened.id)).collect()
}

/// As with the attempt headers. A browser may redirect a poll or a download to a store whose preflight refuses them.
fn takes_added_headers(job: &Job, kind: RequestKind, outgoing: &Outgoing) -> bool {
    let (plan, host) = (&job.plan, &job.shared.host);
    if matches!(kind, RequestKind::Attempt | RequestKind::Hedge) {
        return outgoing.headers.has("x-attempt");
    }
    let may_meet_a_store =
        outgoing.follows_redirects(plan) && (kind == RequestKind::Poll || !plan.options.resumable);
    plan.sends_attempt_headers_to(outgoing.url.origin(), host)
        && !job.progress.withholds_attempt_headers
        && !(host.is_browser() && may_meet_a_store)
}

/// For a request that has no record of its own.
fn record_of(job: &Job, request: OpenRequest) -> Box<AttemptRecord> {
    let OpenRequest { opened, attempt, method, url, sent_at, heard, error_code, .. } = request;
    let Opened { kind, target, .. } = opened;
    let silence = (job.interrupted != Some(StoppedBy::Abort)).then_some(Reason::Timeout);
    let is_send = matches!(kind, RequestKind::Attempt | RequestKind::Hedge);
    let (result, cause) = match heard {
        None => (Verdict::Doubtful, Cause { reason: silence, ..Cause::default() }),
        Some(cause @ Cause { reason: Some(_), .. }) => (Verdict::Doubtful, cause),
        Some(cause @ Cause { http_status: Some(400..), .. }) => (Verdict::Refused, cause),
        // A whole answer would have had a record.
        Some(cause @ Cause { http_status: Some(200..300), .. }) if is_send => {
            (Verdict::Doubtful, Cause { reason: Some(Reason::Incomplete), ..cause })
        }
        Some(cause) => (Verdict::Succeeded, cause),
    };
    let duration = job.now.steady.since(sent_at);
    Box::new(AttemptRecord {
        attempt,
        result,
        cause,
        started_at: (job.now.wall - duration).rounded_up(),
        duration,
        server_wait: None,
        error_code,
        endpoint: target.endpoint,
        key_index: None,
        hedge: kind == RequestKind::Hedge,
        key_set_aside: false,
        fleet_unreachable: false,
        job_id: job.plan.job_id.clone(),
        method,
        url,
    })
}
