//! The answer that a layer gives the one above, so that the true state and cause travel back.

use super::coding::Decoder;
use super::fence_token::TOKEN_NAME;
use super::{Head, Headers, identifier};
use crate::policy::base::{Effect, Instant, Reason, State, StatusPhase, StoppedBy};
use serde::{Deserialize, Serialize};

/// The body may have been decoded on the way in, and the upstream's cookies are not the caller's.
const NOT_FORWARDED: &[&str] = &["content-length", "set-cookie", "alt-svc", "strict-transport-security"];

/// What a ledger says to the first caller, through any layers.
const FOR_THE_CALLER: &[&str] =
    &["x-job-commit", TOKEN_NAME, "x-job-fingerprint", "x-job-ledger", "x-job-run"];

/// A status or outcome that a caller hands back. Its words may be a later release's, so they are read as text.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reported {
    pub state: String,
    pub effect: Option<String>,
    pub phase: Option<String>,
    pub reason: Option<String>,
    pub stopped_by: Option<String>,
    pub provider_code: Option<String>,
    pub request_id: Option<String>,
    pub attempts: u32,
    pub possibly_billed: u32,
    pub retry_at: Option<Instant>,
    pub retried_above: bool,
    pub fallback: bool,
}

#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Reply {
    pub status: u16,
    /// Whether to send the upstream's body, or a description of the outcome.
    pub forwards: bool,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Record<string, string>"))]
    pub headers: Headers,
}

/// `upstream` is the outcome's response, if it has one.
pub fn reply(outcome: &Reported, upstream: Option<&Head>, decoder: Decoder, wall: Instant) -> Reply {
    let state = State::parse(&outcome.state).unwrap_or(State::Unknown);
    let reason = outcome.reason.as_deref().and_then(Reason::parse);
    let stopped_by = outcome.stopped_by.as_deref().and_then(StoppedBy::parse);
    let streaming = outcome.phase.as_deref() == Some(StatusPhase::Streaming.word());
    // With a provider's word, `incomplete` is an answer that a limit or a filter ended.
    let is_cut = reason == Some(Reason::Incomplete) && outcome.provider_code.is_none();
    let body_lost = is_cut || reason == Some(Reason::TooLarge);
    let forwarded = upstream.filter(|head| (200..600).contains(&head.status)).filter(|head| match state {
        State::Succeeded => !body_lost,
        // A 409 keeps the layer above asking, where a 202 would end its call.
        State::Pending => streaming || matches!(head.status, 202 | 409),
        State::Failed => outcome.fallback || head.status >= 400,
        State::Unknown | State::Cancelled => false,
    });
    let status = forwarded.map_or_else(|| status_for(state, reason), |head| head.status);

    let mut headers = forwarded.map(|head| end_to_end(&head.headers, decoder)).unwrap_or_default();
    if forwarded.is_none() && status != 204 {
        headers.set("content-type", "application/json");
    }
    headers.set("x-job-attempts", outcome.attempts.to_string());
    // A stream has no verdict yet; the layer above judges it from its bytes.
    if !streaming {
        headers.set("x-job-state", state.word());
    }
    // The read may be a look-up, whose failure must not pass for that of its write.
    if state == State::Failed && outcome.effect.as_deref() == Some(Effect::Read.word()) {
        headers.set("x-job-effect", Effect::Read.word());
    }
    if let Some(reason) = reason {
        headers.set("x-job-reason", reason.word());
    }
    let codes = [("x-job-provider-code", &outcome.provider_code), ("x-request-id", &outcome.request_id)];
    for (name, text) in codes {
        if let Some(text) = text.as_deref().and_then(identifier) {
            headers.set(name, text);
        }
    }
    if outcome.possibly_billed > 0 {
        headers.set("x-job-possibly-billed", outcome.possibly_billed.to_string());
    }
    if let Some(wait) = outcome.retry_at.map(|at| at.since(wall)).filter(|wait| !wait.is_zero()) {
        headers
            .set("retry-after", wait.as_secs().saturating_add((wait.subsec_nanos() > 0).into()).to_string());
    }
    let unsafe_above = state == State::Unknown && !outcome.retried_above;
    let blind = unsafe_above && stopped_by == Some(StoppedBy::UnsafeToRepeat);
    if outcome.attempts > 1 || blind || stopped_by == Some(StoppedBy::NotRetryable) || outcome.fallback {
        headers.set("x-should-retry", "false");
    }
    if outcome.fallback {
        headers.set("x-job-fallback", "true");
    }
    Reply { status, forwards: forwarded.is_some(), headers }
}

fn end_to_end(upstream: &Headers, decoder: Decoder) -> Headers {
    upstream.filtered(|name| {
        if name == "content-encoding" {
            return !decoder.decodes(upstream.text(name));
        }
        let is_verdict = name.starts_with("x-job-") && !FOR_THE_CALLER.contains(&name);
        let is_upstreams_own = is_verdict || name.starts_with("access-control-");
        !is_upstreams_own && !NOT_FORWARDED.contains(&name) && !upstream.is_hop_by_hop(name)
    })
}

/// CORS may hide the headers, so the status alone must not mislead.
pub fn status_for(state: State, reason: Option<Reason>) -> u16 {
    match (state, reason) {
        (State::Succeeded, _) => 204,
        (State::Pending, _) => 202,
        (State::Cancelled, _) => 499,
        (_, Some(Reason::Timeout)) => 504,
        (State::Unknown, _) => 502,
        (_, Some(Reason::InvalidRequest)) => 400,
        (_, Some(Reason::Auth)) => 401,
        (_, Some(Reason::QuotaExhausted)) => 402,
        (_, Some(Reason::Forbidden)) => 403,
        (_, Some(Reason::NotFound)) => 404,
        (_, Some(Reason::Conflict)) => 409,
        (_, Some(Reason::KeyConflict | Reason::Rejected)) => 422,
        (_, Some(Reason::RateLimited)) => 429,
        (_, Some(Reason::Overloaded | Reason::CircuitOpen | Reason::QueueFull)) => 503,
        _ => 502,
    }
}
