//! The first five promises, for one call.

use crate::scenario::{Commit, ELSEWHERE, History, Keys};
use crate::world::{Call, Entry, Exchange, Feed};
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::status::AttemptRecord;
use resilient_fetch::policy::base::vocabulary::{Effect, Reason, State, Verdict};
use resilient_fetch::policy::call::plan::Mode;
use resilient_fetch::policy::job::CallerResponse;
use resilient_fetch::policy::job::protocol::Purpose;
use std::rc::Rc;
use std::time::Duration;

pub fn ends_by_its_deadline(history: &History, call: &Call) -> bool {
    call.ended_at <= call.started_at + history.wish(call).deadline
}

pub fn repeats_nothing_blindly(history: &History, call: &Call) -> bool {
    let wish = history.wish(call);
    let is_harmless = |send: &Exchange, earlier: &Commit| {
        // Only a ledger can judge a body that differs from the one it holds.
        let is_for_ledger = history.keys == Keys::Honoured && earlier.body != wish.body;
        earlier.origin == send.request.url.origin() && (wish.effect == Effect::Idempotent || is_for_ledger)
    };
    attempts(call).all(|send| {
        history.commits_for(call).all(|commit| commit.sent >= send.sent || is_harmless(send, commit))
    })
}

pub fn has_a_true_verdict(history: &History, call: &Call) -> bool {
    let (wish, decided) = (history.wish(call), call.decided.unwrap());
    let mut commits = history.commits_for(call).filter(|commit| commit.body == wish.body);
    let waits_for_body = || {
        wish.mode == Mode::Send
            && call.response.as_ref().is_none_or(|response| response.answer().unwrap().head.is_ok())
    };
    match (call.state(), wish.effect.changes_state()) {
        (State::Succeeded, true) => commits.any(|commit| commit.applied_at <= decided.at),
        (State::Failed | State::Cancelled, true) => commits.all(|commit| commit.sent > decided),
        // A caller that holds a response learns of its own abort in mid-body from the read, not from the outcome.
        // So too of a fault in the turn that gave the outcome.
        (State::Succeeded, false) => {
            call.feed == Feed::Whole || call.was_aborted() && !waits_for_body() || call.has_faulted()
        }
        (State::Unknown, false) => false,
        _ => true,
    }
}

/// A wait binds each call that has the attempt in its history, whichever call sent it.
pub fn keeps_the_servers_waits(history: &History, call: &Call) -> bool {
    let is_known_before = |refused: &Exchange, send: &Exchange| {
        let id = refused.heard().and_then(|answer| answer.head.headers.get("x-request-id"));
        let is_about_it = |entry: &Entry| entry.record.cause.request_id.as_deref() == id;
        call.history.iter().any(|entry| entry.logged <= send.sent && is_about_it(entry))
    };
    history.sends().filter_map(|refused| Some((refused, wait_ends_at(refused)?))).all(|(refused, until)| {
        let mut bound =
            attempts(call).filter(|send| send.request.url.origin() == refused.request.url.origin());
        bound.all(|send| send.sent.at >= until || !is_known_before(refused, send))
    })
}

/// The attempts of a shared job count for each of its calls. A request that met a 401 goes once more for nothing.
/// So may one, after a ledger has said that it holds another request, and will run none.
pub fn keeps_to_its_attempts(history: &History, call: &Call) -> bool {
    let names_another = |asked: &Exchange| {
        let held = asked.heard().and_then(|answer| answer.head.headers.get("x-job-fingerprint"));
        asked.purpose == Purpose::Lookup && held.is_some_and(|held| held != call.spec.body)
    };
    let allowed =
        history.wish(call).attempts_allowed() + usize::from(call.requests.iter().any(|it| names_another(it)));
    let is_counted = |send: &&Rc<Exchange>| send.heard().is_none_or(|answer| answer.head.status != 401);
    let is_refused = |entry: &Entry| entry.record.cause.http_status == Some(401);
    let is_shared = |entry: &Entry| entry.own.as_ref().is_none_or(|own| own.exchange.sender != call.number);
    let has_one_to_spare = |send: &Rc<Exchange>| {
        let earlier: Vec<_> = call.history.iter().filter(|entry| entry.logged <= send.sent).collect();
        // A call whose leader has gone may join a job that another has begun afresh.
        let start =
            earlier.iter().rposition(|entry| is_shared(entry) && entry.record.attempt == 1).unwrap_or(0);
        earlier[start..].iter().filter(|entry| !is_refused(entry)).count() < allowed
            || earlier.last().is_some_and(|entry| is_refused(entry))
    };
    attempts(call).filter(is_counted).count() <= allowed && attempts(call).all(has_one_to_spare)
}

pub fn keeps_the_cause(history: &History, call: &Call) -> bool {
    let reports_of = |send: &Rc<Exchange>| {
        let witnessed =
            history.calls.iter().flat_map(|call| &call.history).filter_map(|entry| entry.own.as_ref());
        witnessed.filter(|own| Rc::ptr_eq(&own.exchange, send)).count()
    };
    let is_reported = |send| match reports_of(send) {
        // Where the client follows a redirect itself, the last hop stands for the attempt.
        0 => is_followed(history, send) || was_lost_in_a_fault(history, call, send),
        reports => reports == 1,
    };
    call.sends().all(is_reported)
        && call.history.iter().all(|entry| is_faithful(call, entry))
        && (tells_its_last_cause(call) || tells_of_a_fault(history, call))
}

pub fn falls_back_only_from_failure(history: &History, call: &Call) -> bool {
    let has_fallback = call.caller_response == Some(CallerResponse::Fallback);
    match call.fell_back_from {
        None => !has_fallback,
        Some(shown) => {
            let says_so = call.outcome.as_ref().unwrap().fallback == has_fallback;
            shown == State::Failed
                && (call.has_faulted() || call.state() == State::Failed && says_so)
                && has_a_true_verdict(history, call)
        }
    }
}

/// Its sends, less the redirects that it followed.
pub fn attempts(call: &Call) -> impl Iterator<Item = &Rc<Exchange>> {
    call.sends().filter(|send| !is_hop(send))
}

pub fn is_hop(send: &Exchange) -> bool {
    send.is_repeat || send.request.url.origin() == ELSEWHERE
}

fn is_followed(history: &History, send: &Exchange) -> bool {
    history.sends().any(|hop| is_hop(hop) && hop.sent.at == send.replies_at)
}

fn wait_ends_at(send: &Exchange) -> Option<Instant> {
    let seconds = send.heard()?.head.headers.get("retry-after")?.parse().unwrap();
    Some(send.replies_at + Duration::from_secs_f64(seconds))
}

/// A driver that has broken down can say nothing of the request that it had open.
fn was_lost_in_a_fault(history: &History, call: &Call, send: &Rc<Exchange>) -> bool {
    call.sends().last().is_some_and(|last| Rc::ptr_eq(last, send))
        && history.calls.iter().any(|other| other.has_faulted() && other.ended_at >= send.sent.at)
}

/// A fault is the last cause of its own call, and of one that shared its job. Earlier causes stay in the history.
fn tells_of_a_fault(history: &History, call: &Call) -> bool {
    let told = &call.outcome.as_ref().unwrap().status.cause;
    (told.reason, told.http_status) == (Some(Reason::Network), None)
        && history.calls.iter().any(|other| other.has_faulted() && other.ended_at <= call.ended_at)
}

fn is_faithful(call: &Call, Entry { record, own, .. }: &Entry) -> bool {
    let Some(own) = own.as_ref().filter(|own| own.had_headers) else { return true };
    let (head, cause) = (&own.exchange.answer().unwrap().head, &record.cause);
    let has_code = || cause.provider_code == Some(format!("e{}", head.status));
    // A code is in the body, which is not parsed if it was cut or the caller has left.
    cause.http_status == Some(head.status)
        && cause.request_id.as_deref() == head.headers.get("x-request-id")
        && (head.status < 400 || !own.had_whole_body || call.was_aborted() || has_code())
}

/// A call whose caller has seen part of a stream tells of that one, whatever its job did next.
fn tells_its_last_cause(call: &Call) -> bool {
    let told = &call.outcome.as_ref().unwrap().status.cause;
    // These come of a look-up or of the app, after the last send.
    let is_newer = matches!(told.reason, Some(Reason::Auth | Reason::KeyConflict));
    if is_newer || !matches!(call.state(), State::Failed | State::Unknown) {
        return true;
    }
    let is_told = |Entry { record: AttemptRecord { cause, result, .. }, own, .. }: &Entry| {
        // A call that shared a success may read on to an error that corrects it.
        let may_lack_code = own.is_none() && *result == Verdict::Succeeded && cause.provider_code.is_none();
        (told.http_status, &told.request_id) == (cause.http_status, &cause.request_id)
            && (may_lack_code || told.provider_code == cause.provider_code)
    };
    if matches!(call.caller_response, Some(CallerResponse::Events { .. })) && !call.received.is_empty() {
        call.history.iter().any(is_told)
    } else {
        let endpoint = call.outcome.as_ref().unwrap().endpoint.filter(|_| call.state() == State::Failed);
        let is_its_own = |entry: &&Entry| endpoint.is_none() || entry.record.endpoint == endpoint;
        call.history.iter().rfind(is_its_own).is_none_or(is_told)
    }
}
