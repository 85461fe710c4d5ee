//! What `client.stats()` gives.

use super::clock::{Instant, Now};
use super::protect::breaker::BreakerState;
use super::protect::endpoints::{Endpoint, Key};
use super::protect::tally::Tally;
use super::vocabulary::Reason;
use serde::Serialize;

/// Counts since the client was made, and how it stands now.
#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub calls: u64,
    #[serde(flatten)]
    pub tally: Tally,
    /// Slots in use.
    pub in_flight: usize,
    /// Calls in line for a slot, the rate limit or a cool-down.
    pub waiting: usize,
    pub breakers: Vec<BreakerStatus>,
    pub endpoints: Vec<EndpointStats>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct BreakerStatus {
    pub origin: String,
    pub state: BreakerState,
    /// In `stats()`, while it is open: when a probe may go, in epoch milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub retry_at: Option<Instant>,
}

/// A job's outcome counts for the endpoint of its last attempt.
#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct EndpointStats {
    pub origin: String,
    pub weight: f64,
    #[serde(flatten)]
    pub tally: Tally,
    /// In the pool's order.
    pub keys: Vec<KeyStatus>,
}

crate::words!(KeyState { Ready, Resting, SetAside });

#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct KeyStatus {
    pub state: KeyState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub retry_at: Option<Instant>,
}

impl EndpointStats {
    pub fn of(endpoint: &Endpoint, now: Now) -> EndpointStats {
        EndpointStats {
            origin: endpoint.origin.clone(),
            weight: endpoint.weight,
            tally: endpoint.tally.clone(),
            keys: endpoint.keys.iter().map(|key| KeyStatus::of(key, now)).collect(),
        }
    }
}

impl KeyStatus {
    fn of(key: &Key, now: Now) -> KeyStatus {
        let state = match key.set_aside {
            Some(_) => KeyState::SetAside,
            None if key.rests_until > now.steady => KeyState::Resting,
            None => KeyState::Ready,
        };
        let retry_at = (state == KeyState::Resting).then(|| now.wall_time_of(key.rests_until));
        KeyStatus { state, reason: key.set_aside, retry_at }
    }
}
