//! What a job reports: its status, its outcome, and a record of each attempt.

use super::clock::Ms;
use super::vocabulary::{Next, Phase, Reason, State, StoppedBy, Verdict};
use alloc::string::String;

/// Why things stand as they do, in the terms that a log and a support desk need.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cause {
    pub reason: Option<Reason>,
    pub http_status: Option<u16>,
    pub provider_code: Option<String>,
    pub request_id: Option<String>,
}

impl Cause {
    pub fn of(reason: Reason) -> Cause {
        Cause { reason: Some(reason), ..Cause::default() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub state: State,
    pub phase: Option<Phase>,
    pub next: Next,
    pub attempts: u32,
    /// Epoch milliseconds.
    pub retry_at: Option<Ms>,
    pub cause: Cause,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub status: Status,
    pub stopped_by: Option<StoppedBy>,
    pub possibly_billed: u32,
    /// The layer above is another such client, and it holds the attempt budget.
    pub retried_above: bool,
    pub fallback: bool,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub attempt: u32,
    pub verdict: Verdict,
    pub cause: Cause,
    /// Epoch milliseconds.
    pub started_at: Ms,
    pub duration: Ms,
    pub server_wait: Option<Ms>,
    /// The runtime's code for a network error.
    pub error_code: Option<String>,
    pub key_index: Option<usize>,
    pub key_set_aside: bool,
    pub fleet_unreachable: bool,
}

/// What a person should do about a job in this state.
pub fn advice(state: State, reason: Option<Reason>) -> Next {
    match (state, reason) {
        (State::Pending, _) => Next::Wait,
        (State::Unknown, _) => Next::CheckStatus,
        (State::Succeeded | State::Cancelled, _) | (_, Some(Reason::Forbidden)) => Next::None,
        (_, Some(Reason::Auth)) => Next::SignIn,
        (_, Some(Reason::QuotaExhausted)) => Next::CheckBilling,
        (_, Some(reason)) if !reason.is_passing() && reason != Reason::Expired => Next::FixRequest,
        _ => Next::TryLater,
    }
}
