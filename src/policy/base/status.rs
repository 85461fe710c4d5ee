//! What a job reports: its status, its outcome, and a record of each attempt. The public types are made from these.

use super::clock::{millis, optional_millis};
use super::vocabulary::Next;
use super::{Instant, Reason, State, StatusPhase, StoppedBy, Verdict};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Why things stand as they do, in the terms that a log and a support desk need.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Cause {
    /// The cause, such as `rate_limited`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http_status: Option<u16>,
    /// The provider's own error code, such as `insufficient_quota`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
}

impl Cause {
    pub fn of(reason: Reason) -> Cause {
        Cause { reason: Some(reason), ..Cause::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub state: State,
    /// What a `pending` job is doing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<StatusPhase>,
    /// What the person should do.
    pub next: Next,
    /// Sends so far.
    pub attempts: u32,
    /// Attempts of a `generate` that got no whole answer, and may be billed.
    #[serde(skip_serializing_if = "is_zero")]
    #[cfg_attr(target_arch = "wasm32", tsify(optional))]
    pub possibly_billed: u32,
    /// When the next attempt is due, or when the server may be asked again, in epoch milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub retry_at: Option<Instant>,
    #[serde(flatten)]
    pub cause: Cause,
    #[serde(flatten)]
    pub polling: Polling,
}

/// What is known of a job that is polled.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Polling {
    /// From 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<f64>,
    /// Where it is polled. It is not enumerable, as a URL may hold a credential.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    #[serde(flatten)]
    pub status: Status,
    /// Why trying ended, as against `reason`, which is why the attempts failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_by: Option<StoppedBy>,
    /// The index of the endpoint whose answer this is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<usize>,
    /// The `parent` is another such client, and it holds the attempt budget.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(target_arch = "wasm32", tsify(optional, type = "true"))]
    pub retried_above: bool,
    /// `response` came from the `fallback` option.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(target_arch = "wasm32", tsify(optional, type = "true"))]
    pub fallback: bool,
}

/// Tags one request, a send or a look-up, and all that comes of it. What comes late for another is ignored.
/// A later request of the same client has a higher id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(into = "f64")]
pub struct AttemptId(pub u64);

impl From<AttemptId> for f64 {
    fn from(id: AttemptId) -> f64 {
        id.0 as f64
    }
}

/// One send, for a log. It holds no credential, query string or body.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct AttemptRecord {
    /// From 1.
    pub attempt: u32,
    /// `refused` and `unsent` attempts were certainly not acted on; a `doubtful` one may have been.
    pub result: Verdict,
    #[serde(flatten)]
    pub cause: Cause,
    /// Epoch milliseconds.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub started_at: Instant,
    #[serde(rename = "durationMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub duration: Duration,
    /// The wait that the server asked for.
    #[serde(rename = "retryAfterMs", with = "optional_millis", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub server_wait: Option<Duration>,
    /// The runtime's code for a network error, such as `ECONNRESET`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_code: Option<String>,
    /// An index into `endpoints`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<usize>,
    /// An index into that endpoint's `keys`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_index: Option<usize>,
    /// It was made beside a slow attempt.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(target_arch = "wasm32", tsify(optional, type = "true"))]
    pub hedge: bool,
    /// That key was spent or revoked, and has been set aside.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(target_arch = "wasm32", tsify(optional, type = "true"))]
    pub key_set_aside: bool,
    /// The fleet coordinator could not be reached, so only local limits applied.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(target_arch = "wasm32", tsify(optional, type = "true"))]
    pub fleet_unreachable: bool,
    pub job_id: String,
    pub method: String,
    /// The origin and path.
    pub url: String,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// What a person should do about a job in this state.
pub fn advice(state: State, reason: Option<Reason>) -> Next {
    match (state, reason) {
        (State::Pending, _) => Next::Wait,
        (State::Unknown | State::Failed, Some(Reason::Auth)) => Next::SignIn,
        (State::Unknown, _) => Next::CheckStatus,
        (State::Succeeded | State::Cancelled, _) | (_, Some(Reason::Forbidden)) => Next::None,
        // An earlier version of the request went through, or may have.
        (_, Some(Reason::KeyConflict)) => Next::CheckStatus,
        (_, Some(Reason::QuotaExhausted)) => Next::CheckBilling,
        (_, Some(reason)) if !reason.is_transient() && reason != Reason::Expired => Next::FixRequest,
        _ => Next::TryLater,
    }
}
