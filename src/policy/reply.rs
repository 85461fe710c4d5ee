//! The answer that a layer gives the one above, so that the true state and cause travel back.

use super::classify::identifier;
use super::clock::{Ms, round_up};
use super::status::Outcome;
use super::text::{digits, is_one_of, split};
use super::value::Value;
use super::vocabulary::{Phase, Reason, State, StoppedBy};
use alloc::{string::String, vec::Vec};

const HOP_BY_HOP: &str = "connection|keep-alive|proxy-authenticate|proxy-authorization|proxy-connection|te|trailer|\
    transfer-encoding|upgrade";

/// The body was decoded on the way in, and the upstream's cookies are not the caller's.
const NOT_FORWARDED: &str = "content-encoding|content-length|set-cookie|alt-svc|strict-transport-security";

pub struct Reply {
    pub status: u16,
    /// Whether to send the upstream's body and headers, or a description of the outcome.
    pub forwards: bool,
    pub dropped_headers: Vec<String>,
    pub headers: Vec<(&'static str, String)>,
}

/// Whether a header belongs to one connection, by definition or because `Connection` lists it.
pub fn is_hop_by_hop(name: &str, headers: &Value) -> bool {
    is_one_of(name, HOP_BY_HOP)
        || split(headers.text_of("connection"), b',').any(|own| own.eq_ignore_ascii_case(name))
}

/// `upstream_status` and `upstream_headers` are those of the outcome's response, if it has one.
pub fn reply(outcome: &Outcome, upstream_status: Option<u16>, upstream_headers: &Value, wall: Ms) -> Reply {
    let status = &outcome.status;
    let (state, reason) = (status.state, status.cause.reason);
    let streaming = status.phase == Some(Phase::Streaming);
    let body_lost = matches!(reason, Some(Reason::Incomplete | Reason::TooLarge));
    let forwarded = upstream_status.filter(|code| (200..600).contains(code)).filter(|code| match state {
        State::Succeeded => !body_lost,
        // A 409 keeps the layer above asking, where a 202 would end its call.
        State::Pending => streaming || matches!(code, 202 | 409),
        State::Failed => outcome.fallback || *code >= 400,
        State::Unknown | State::Cancelled => false,
    });

    let mut headers = Vec::new();
    let mut add = |name: &'static str, value: &str| headers.push((name, value.into()));
    add("x-job-attempts", &digits(status.attempts.into()));
    // A stream has no verdict yet; the layer above judges it from its bytes.
    if !streaming {
        add("x-job-state", state.word());
    }
    if let Some(reason) = reason {
        add("x-job-reason", reason.word());
    }
    for (name, text) in
        [("x-job-provider-code", &status.cause.provider_code), ("x-request-id", &status.cause.request_id)]
    {
        if let Some(text) = text.as_deref().and_then(identifier) {
            add(name, &text);
        }
    }
    if outcome.possibly_billed > 0 {
        add("x-job-possibly-billed", &digits(outcome.possibly_billed.into()));
    }
    if let Some(retry_at) = status.retry_at.filter(|retry_at| *retry_at > wall) {
        add("retry-after", &digits(round_up((retry_at - wall) / 1000.0) as u64));
    }
    let unsafe_above = state == State::Unknown && !outcome.retried_above;
    let lasting = outcome.stopped_by == Some(StoppedBy::NotRetryable);
    let blind = unsafe_above && outcome.stopped_by == Some(StoppedBy::UnsafeToRepeat);
    if status.attempts > 1 || blind || lasting || outcome.fallback {
        add("x-should-retry", "false");
    }
    if outcome.fallback {
        add("x-job-fallback", "true");
    }

    let mut dropped_headers = Vec::new();
    for (name, _) in upstream_headers.entries() {
        let not_ours = name.starts_with("x-job-") || name.starts_with("access-control-");
        if not_ours || is_one_of(name, NOT_FORWARDED) || is_hop_by_hop(name, upstream_headers) {
            dropped_headers.push(name.clone());
        }
    }
    let status = forwarded.unwrap_or_else(|| status_for(state, reason));
    Reply { status, forwards: forwarded.is_some(), dropped_headers, headers }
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
