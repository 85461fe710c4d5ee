//! What a Worker and a ledger say to each other. They may be of different releases, so these names never change.

use super::word::if_known;
use crate::policy::base::clock::{millis, optional_millis};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A deploy resets every Durable Object, which fails the orders that are in flight.
const RETRY_DELAYS: &[Duration] = &[Duration::from_millis(50), Duration::from_millis(250)];

crate::words!(KeyState {
    Running,
    Applied,
    /// The server took the job, and did not say how it ended.
    Accepted,
    Doubtful,
    /// Certainly not applied. The key is free.
    Released,
    /// Free, but behind a fence. An earlier release does not know this word, and so runs nothing.
    Fenced,
});

crate::words!(Finding {
    Absent,
    /// The key is the claimant's, and nothing has been applied. Or the operator's order was carried out.
    Granted,
    /// The key is the claimant's, after a run that ended in doubt.
    Resumed,
    /// The key is the claimant's, after a run that never reported.
    TakenOver,
    Running,
    /// It was refused, and the server's wait is not over.
    Resting,
    Applied,
    Accepted,
    Doubtful,
    OtherPayload,
    /// The key is free, but the claimant lacks its fence's token.
    Fenced,
});

/// How long the ledger holds a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Expiry {
    /// Work that is not heard from for this long is taken to have been cut off.
    #[serde(rename = "leaseMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub lease: Duration,
    /// From the end of the work.
    #[serde(rename = "ttlMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub ttl: Duration,
    #[serde(rename = "renewEveryMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub renew_every: Duration,
    /// How long a key in doubt is kept. Without it, as long as any other.
    #[serde(
        rename = "keepUnknownMs",
        default,
        with = "optional_millis",
        skip_serializing_if = "Option::is_none"
    )]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub keep_unknown: Option<Duration>,
}

impl Expiry {
    /// Two renewals may be lost before the lease runs out.
    pub fn new(lease: Duration, ttl: Duration) -> Expiry {
        Expiry { lease, ttl, renew_every: lease / 3, keep_unknown: None }
    }
}

/// What tells an operator whose job a key is. It is kept until the job is settled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct JobFacts {
    pub job_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string | undefined"))]
    pub method: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string | undefined"))]
    pub path: Option<String>,
    /// JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string | undefined"))]
    pub label: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Command {
    Claim {
        /// Of the request's exact bytes. It is empty for work that its key says all about.
        fingerprint: String,
        /// Of what the request means, however it is written.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "string | undefined"))]
        canonical: Option<String>,
        /// The fence's token that the request came with.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "string | undefined"))]
        fence: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "JobFacts | undefined"))]
        job: Option<JobFacts>,
        /// The claimant can take up doubtful work without repeating it blindly.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        resumes: bool,
    },
    Renew,
    Finish {
        #[serde(rename = "standing", default, deserialize_with = "if_known")]
        state: Option<KeyState>,
        /// What is left of the server's wait.
        #[serde(
            rename = "waitMs",
            default,
            with = "optional_millis",
            skip_serializing_if = "Option::is_none"
        )]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
        wait: Option<Duration>,
    },
    /// A read that, if the key is free, shuts out every request which was sent before it.
    Fence,
    /// An operator's verdict on a key in doubt.
    Settle {
        applied: bool,
    },
    /// Asks for the turn to judge a key in doubt.
    Review,
    /// Notes how soon keys are forgotten under the order's terms.
    Retain,
    /// A later release's command is taken for this one, which changes nothing.
    #[serde(other)]
    Read,
}

impl Command {
    pub fn claim(fingerprint: &str, resumes: bool) -> Command {
        Command::Claim { fingerprint: fingerprint.into(), canonical: None, fence: None, job: None, resumes }
    }

    pub fn finish(state: KeyState, wait: Option<Duration>) -> Command {
        Command::Finish { state: Some(state), wait }
    }
}

/// A command for one key. It may be repeated, since an answer from the ledger can be lost.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Order {
    // Naming the type makes this an intersection, as an interface cannot extend a union.
    #[serde(flatten)]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Command"))]
    pub command: Command,
    /// Names the run that gives the order.
    pub token: String,
    /// A read needs none.
    #[serde(rename = "terms", default)]
    pub expiry: Expiry,
    /// What to keep with the row. The ledger does not look inside.
    #[serde(default)]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "object | undefined"))]
    pub content: Option<IgnoredAny>,
}

/// The ledger's answer to an order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Receipt {
    /// There is none if the ledger could not be reached, or understood.
    #[serde(default, deserialize_with = "if_known")]
    pub finding: Option<Finding>,
    /// Until the lease or the server's wait is over.
    #[serde(rename = "waitMs", default, with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub wait: Duration,
    /// For a read: that of the request which holds the key, unless the key may soon expire.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// The fence's token: a new one for a `fence` that was set, and the current one for a claim that lacked it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fence: Option<String>,
    /// For a read of what `retain` has noted: how far back the ledger remembers in spite of it.
    #[serde(
        rename = "remembersMs",
        default,
        with = "optional_millis",
        skip_serializing_if = "Option::is_none"
    )]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub remembers: Option<Duration>,
    /// For a finish: it was not recorded, since the key has been settled or taken over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overruled: bool,
}

/// How long to wait before an order that failed is repeated, if it is. Repeats would only add to an overload.
pub fn retry_delay(retries_so_far: usize, is_overloaded: bool) -> Option<Duration> {
    RETRY_DELAYS.get(retries_so_far).copied().filter(|_| !is_overloaded)
}
