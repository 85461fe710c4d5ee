//! What passes between a queue and its driver.

use super::lifecycle::Refusal;
use super::precedence::Address;
use super::record::Order;
use super::round::RoundId;
use super::round_plan::RoundPlan;
use super::round_steps::RequestKind;
use super::schedule::Purpose;
use super::status::JobStatus;
use super::stored::{Change, StoredJob};
use crate::policy::base::clock::{Instant, millis, optional_millis};
use crate::policy::call::checkpoint::Snapshot;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// What the store holds under a job's key.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub enum Found {
    /// No record, or one that cannot be read.
    Nothing,
    /// Another owner's job.
    Foreign,
    Own {
        job: Box<StoredJob>,
        slot: Option<String>,
        address: Address,
    },
}

/// What follows from a job's record as the store now has it.
#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Noted {
    /// `None` if the job is not listed.
    pub status: Option<JobStatus>,
    pub aborts_round: bool,
}

/// A step in the life of a stored job. If another queue has changed the record meanwhile, it is applied again.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Step {
    /// The job's lock has been taken.
    Take {
        purpose: Purpose,
        /// The queue has been stopped since the task began.
        stopped: bool,
        /// What is left of the `send` that waits for it.
        #[serde(rename = "leftMs", default, with = "optional_millis")]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "number | undefined"))]
        left: Option<Duration>,
    },
    /// A request of the round is about to leave.
    Gate {
        round: RoundId,
        request: RequestKind,
        snapshot: Snapshot,
        is_owner_present: bool,
    },
    /// The round has begun to rest.
    Rest(RoundId),
    /// The round has ended.
    End(RoundId),
    /// The newest job in its slot has this order.
    Newest(Order),
    Cancel,
    Retry {
        force: bool,
    },
    Dismiss,
}

/// What the driver is to do, once it has stored any change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Decision {
    Nothing,
    Begin {
        round: RoundId,
        plan: RoundPlan,
    },
    /// The gate is open.
    Open,
    /// The server wants a new login, so every waiting job's status has changed.
    Pause,
    Delete,
    Refuse {
        code: Refusal,
        message: &'static str,
    },
}

#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Applied {
    pub decision: Decision,
    pub change: Option<Change>,
}

/// What `drain` resolves with.
#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct DrainResult {
    /// When to call `drain` again, in epoch milliseconds; `undefined` if time alone will bring no more work.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number | undefined"))]
    pub wake_at: Option<Instant>,
    /// The present owner's unfinished jobs.
    pub pending: u32,
    /// A 401 has paused the queue.
    pub paused: bool,
}

/// The timer of a started queue.
#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Wake {
    #[serde(rename = "afterMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub after: Duration,
    pub keeps_process_alive: bool,
}

impl From<Refusal> for Decision {
    fn from(code: Refusal) -> Decision {
        Decision::Refuse { code, message: code.message() }
    }
}
