//! How long a server waits for its database. Drivers wait for ever, and a request must get an answer.

use crate::policy::base::clock::millis;
use serde::Serialize;
use std::time::Duration;

/// A short lease must not turn a busy moment into an outage.
const LEAST: Duration = Duration::from_secs(1);
const USUAL: Duration = Duration::from_secs(5);
/// A connection that answers late is still of use: a late claim can be taken back, and a late result recorded.
const DEAD_CONNECTION: Duration = Duration::from_secs(60);
/// Node does not stop a handler whose caller has left, and cannot tell when it has given up.
pub const ORPHAN: Duration = Duration::from_secs(300);
/// Workers retry an alarm that throws only six times, so a queue whose store failed books its next drain itself.
pub const AFTER_FAILED_DRAIN: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Timeouts {
    /// For a claim or a read. Giving up costs nothing, as nothing has run.
    #[serde(rename = "shortMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub short: Duration,
    /// For a turn behind other transactions, and for recording work that has run.
    #[serde(rename = "longMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub long: Duration,
    /// After this, a connection that owes an answer is closed.
    #[serde(rename = "lastMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub last: Duration,
}

impl Timeouts {
    pub fn under(lease: Duration) -> Timeouts {
        let long = lease.max(USUAL);
        Timeouts { short: lease.clamp(LEAST, USUAL), long, last: long.max(DEAD_CONNECTION) }
    }
}

/// The pause before asking again about something that is held, which has been waited for this long.
pub fn poll_delay(waited: Duration) -> Duration {
    (waited / 4).clamp(Duration::from_millis(2), Duration::from_millis(250))
}
