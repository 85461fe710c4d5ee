//! Where requests and their credentials may go.

use crate::scenario::{ELSEWHERE, History};
use crate::world::{Call, Exchange};
use resilient_fetch::policy::base::vocabulary::{State, Verdict};
use resilient_fetch::policy::call::plan::Redirect;

/// No send or look-up goes to one endpoint while another has the write, or has it on its way.
pub fn stays_where_it_is_in_doubt(history: &History, call: &Call) -> bool {
    call.requests.iter().all(|exchange| {
        let origin = exchange.request.url.origin();
        let mut earlier = history.commits_for(call).filter(|commit| commit.sent < exchange.sent);
        origin == ELSEWHERE || earlier.all(|commit| commit.origin == origin)
    })
}

/// Unless its caller has had part of a standby's answer.
pub fn fails_with_its_first_endpoint(history: &History, call: &Call) -> bool {
    let first = call.history.iter().find(|entry| entry.record.attempt == 1);
    let is_plain_failure =
        history.calls.len() == 1 && call.state() == State::Failed && call.upsets.is_empty();
    let has_content = call.received.iter().any(|(_, piece)| !piece.events.is_empty())
        || call.history.iter().any(|entry| entry.record.result == Verdict::Succeeded);
    !is_plain_failure
        || has_content
        || first.is_none_or(|first| first.record.endpoint == call.outcome.as_ref().unwrap().endpoint)
}

/// Each secret is spelled `secret-of-` and the first word of its host.
pub fn keeps_credentials_at_their_origin(history: &History, call: &Call) -> bool {
    call.requests.iter().all(|exchange| {
        let Exchange { request, .. } = &**exchange;
        let host = request.url.origin().trim_start_matches("http://").trim_end_matches(".test");
        let texts = request.headers.iter().map(|(_, text)| text).chain([request.url.query()]);
        let are_its_own =
            texts.flat_map(|text| text.split("secret-of-").skip(1)).all(|owner| owner.starts_with(host));

        // When `fetch` follows a redirect to another origin, it leaves only `Authorization` behind.
        let fetch_follows = request.redirect.or(call.spec.redirect) != Some(Redirect::Manual);
        let would_leak =
            request.headers.iter().any(|(name, text)| name != "authorization" && text.contains("secret-of-"));
        let has_token = history.logins.as_ref().is_some_and(|logins| request.headers.has(logins.header));
        are_its_own && !(fetch_follows && would_leak) && !(has_token && request.url.origin() == ELSEWHERE)
    })
}
