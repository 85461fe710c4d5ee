//! What a client and the queue of a stored job tell each other.

use crate::policy::base::clock::{millis, optional_millis};
use crate::policy::base::{Effect, Instant, State};
use crate::policy::limits::Target;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// What the recovery queue or a Queues consumer keeps from one round of a job for the next. It is stored in this form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    /// It counts against `maxAttempts`.
    pub attempts: u32,
    pub possibly_billed: u32,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub doubtful: bool,
    /// The server has said that it has the job, so `absent` is never to be believed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accepted: bool,
    /// Where a doubtful attempt went.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    /// A person has chosen to send it again, whatever doubt the client remembers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overruled: bool,
}

crate::words!(
    /// What a URL that is polled stands for.
    Subject {
        /// A record of the job, whose status says when it is done.
        Monitor,
        /// The result, which answers 202 until it is there. An answer that has a status is still a record.
        Result,
        /// An answer that has a status is a record, and any other is the result.
        Either,
    }
);

/// What a later round needs to go on polling a job. It is stored in this form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Polled {
    /// `None` if it holds a credential, which is never stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    pub subject: Subject,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<f64>,
}

/// How a round stands, for its store: a crash at any moment must leave a true record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Snapshot {
    /// Before a send, it counts that send and names its target.
    pub checkpoint: Checkpoint,
    /// The last look-up said `absent`.
    pub absent: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub polled: Option<Polled>,
}

/// What a client remembers of earlier calls for one action.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Recollection {
    /// `pending` while one is running, `unknown` after a doubt, `succeeded`; else none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// The end of the server's wait, in epoch milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub retry_at: Option<Instant>,
    /// Its doubt, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
}

/// What a call would run on, with the client's options and the defaults filled in.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct PlanPreview {
    pub job_id: String,
    /// For a call to the endpoints, its URL at the first.
    pub url: String,
    /// What is appended to an endpoint, if the call goes to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relative: Option<String>,
    pub effect: Effect,
    /// The idempotency key goes out whatever `attemptHeaders` says.
    pub insists_on_key: bool,
    pub has_lookup: bool,
    #[serde(rename = "deadlineMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub deadline: Duration,
    pub deadline_is_default: bool,
    pub max_attempts: u32,
    pub max_regenerations: u32,
    #[serde(rename = "settleMs", default, with = "optional_millis", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub settle: Option<Duration>,
}
