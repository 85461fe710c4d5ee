//! What a Worker and a ledger say to each other. They may be of different releases, so these names never change.

use super::word::if_known;
use crate::policy::clock::{millis, optional_millis};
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
});

crate::words!(Finding {
    Absent,
    /// The key is the claimant's, and nothing has been applied.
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
}

impl Expiry {
    /// Two renewals may be lost before the lease runs out.
    pub fn new(lease: Duration, ttl: Duration) -> Expiry {
        Expiry { lease, ttl, renew_every: lease / 3 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Command {
    Claim {
        fingerprint: String,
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
    /// A later release's command is taken for this one, which changes nothing.
    #[serde(other)]
    Read,
}

impl Command {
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
}

/// How long to wait before an order that failed is repeated, if it is. Repeats would only add to an overload.
pub fn retry_delay(retries_so_far: usize, is_overloaded: bool) -> Option<Duration> {
    RETRY_DELAYS.get(retries_so_far).copied().filter(|_| !is_overloaded)
}
