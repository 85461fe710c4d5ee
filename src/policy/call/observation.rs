//! What a client's `observers` are told. None of it holds a credential, query string or body.

use crate::policy::base::clock::optional_millis;
use crate::policy::base::status::AttemptId;
use crate::policy::base::{AttemptRecord, Effect};
use crate::policy::http::{Finding, Headers};
use serde::Serialize;
use std::time::Duration;

/// What keeps a job from happening twice, and holds it to its limits, is not an observer's to change.
const RESERVED: &[&str] =
    &["x-job-id", "x-attempt", "x-max-attempts", "x-deadline-ms", "last-event-id", "range", "if-range"];

crate::words!(RequestKind { Attempt, Hedge, Lookup, Poll, Resume });

crate::words!(WaitCause {
    /// Before another attempt.
    Backoff,
    /// The server has asked this call or another to slow down.
    Cooldown,
    RetryBudget,
    /// `maxConcurrent`, `rateLimit` or a fleet's limit.
    Limit,
    /// Another call has the same id.
    SameId,
    Offline,
    Refresh,
    Lookup,
    Poll,
    Resume,
});

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Observation {
    Start {
        method: String,
        url: String,
        effect: Effect,
    },
    Request {
        id: AttemptId,
        kind: RequestKind,
        /// The number of this send, or of the last one before it.
        attempt: u32,
        method: String,
        /// The origin and path. Empty for a `lookup` function.
        url: String,
    },
    /// Each request has one, however it ends.
    Answer {
        id: AttemptId,
        kind: RequestKind,
        /// What a look-up learned.
        #[serde(skip_serializing_if = "Option::is_none")]
        finding: Option<Finding>,
        /// It crosses beside the rest.
        #[serde(skip)]
        record: Box<AttemptRecord>,
    },
    Wait {
        why: WaitCause,
        /// Left out where the wait ends when something else does.
        #[serde(rename = "ms", with = "optional_millis", skip_serializing_if = "Option::is_none")]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
        span: Option<Duration>,
    },
}

/// An [`Observation::Request`], to be given as the request is packed, since observers may add headers to it.
#[derive(Clone, Debug)]
pub struct Announcement {
    pub observation: Observation,
    pub additions: Additions,
}

#[derive(Clone, Debug)]
pub enum Additions {
    Refused,
    Taken { key_header: String },
}

impl Additions {
    /// They go over the call's own, as a proxied `traceparent` names the caller's span.
    pub fn apply(&self, offered: &Headers, headers: &mut Headers) {
        if let Additions::Taken { key_header } = self {
            headers.overlay(&offered.filtered(|name| name != key_header && !RESERVED.contains(&name)));
        }
    }
}
