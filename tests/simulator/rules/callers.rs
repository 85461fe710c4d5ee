//! Whose job is whose, and how a login is renewed.

use crate::scenario::{History, Luck, Refreshing, Tokens, token_of, user_of};
use crate::world::{Call, Exchange};
use resilient_fetch::policy::base::vocabulary::{Effect, Reason, State, StoppedBy};

/// Once a call has been told that its write went through, a later one with another body is told of the conflict.
pub fn conflicts_with_an_applied_body(history: &History, call: &Call) -> bool {
    let wish = history.wish(call);
    let is_earlier_version = |other: &Call| {
        other.state() == State::Succeeded
            && other.ended_at < call.started_at
            && is_same_job(history, call, other)
            && history.wish(other).body != wish.body
    };
    let is_untroubled = call.upsets.is_empty() && (history.logins.is_none() || call.owner.is_some());
    let status = &call.outcome.as_ref().unwrap().status;
    match wish.effect {
        _ if !history.calls.iter().any(is_earlier_version) => true,
        Effect::Write if is_untroubled => {
            status.cause.reason == Some(Reason::KeyConflict) && call.requests.is_empty()
        }
        Effect::Write | Effect::Idempotent => status.state != State::Succeeded,
        Effect::Read | Effect::Generate => true,
    }
}

pub fn has_only_its_own_login_and_answers(history: &History, call: &Call) -> bool {
    let is_under_own_login = |exchange: &Exchange| {
        let user = history.logins.as_ref().and_then(|logins| user_of(&exchange.request, logins));
        user.is_none() || user == call.owner.as_deref()
    };
    let told_id = call.outcome.as_ref().unwrap().status.cause.request_id.as_deref();
    let is_told_of = |exchange: &Exchange| {
        exchange.answer().is_some_and(|answer| answer.head.headers.get("x-request-id") == told_id)
    };
    let told_of =
        history.calls.iter().flat_map(|call| &call.requests).filter(|exchange| is_told_of(exchange));
    let mut seen =
        call.received.iter().map(|(_, piece)| &piece.exchange).chain(&call.response).chain(told_of);
    call.requests.iter().all(|exchange| is_under_own_login(exchange))
        && seen.all(|exchange| {
            let sender = history.sender(exchange).unwrap();
            is_same_job(history, call, sender) && sender.spec.body == call.spec.body
        })
}

/// A refresh is for a token that the server refuses, while none is running. A call that has seen a refresh bring a
/// token that was refused too starts no other.
pub fn refreshes_only_when_it_must(history: &History, call: &Call) -> bool {
    let Some(logins) = &history.logins else { return true };
    logins.renewals.iter().filter(|run| run.call == call.number).all(|run| {
        let mut earlier =
            logins.renewals.iter().filter(|other| other.user == run.user && other.began < run.began);
        let tokens_tried = call.requests.iter().filter(|exchange| exchange.sent < run.began);
        let mut tokens_tried = tokens_tried.filter_map(|exchange| token_of(&exchange.request, logins));
        !logins.is_valid(&run.user, run.replaces, run.began.at)
            && earlier.all(|other| other.ends_at <= run.began.at)
            && (logins.tokens != Tokens::AlwaysRefused || tokens_tried.all(|token| token == run.replaces))
    })
}

/// Where one refresh mends all, nobody is told to sign in.
pub fn is_served_by_a_refresh(history: &History, call: &Call) -> bool {
    let can_be_mended = history.logins.as_ref().is_some_and(|logins| {
        matches!(logins.tokens, Tokens::ExpireOnce(_))
            && (logins.users.len(), logins.refreshing, logins.throws) == (1, Refreshing::Works, Luck::Never)
    });
    let outcome = call.outcome.as_ref().unwrap();
    let gave_up = outcome.status.cause.reason == Some(Reason::Auth)
        && !matches!(outcome.stopped_by, Some(StoppedBy::Deadline | StoppedBy::Abort));
    !can_be_mended || !gave_up || outcome.status.state == State::Pending
}

fn is_same_job(history: &History, one: &Call, other: &Call) -> bool {
    let (first, second) = (history.wish(one), history.wish(other));
    (first.id, first.account, &one.owner) == (second.id, second.account, &other.owner)
}
