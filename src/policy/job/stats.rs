//! What `client.stats()` gives.

use crate::policy::base::{Instant, Now, Reason, as_millis};
use crate::policy::limits::cooldown::LaneState;
use crate::policy::limits::key::Key;
use crate::policy::limits::tally::Tally;
use crate::policy::limits::{BreakerState, Endpoint, Lane, LaneName};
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
    /// Calls in line for a slot, the rate limit, a cool-down or the retry budget.
    pub waiting: usize,
    pub lanes: Vec<LaneStatus>,
    pub breakers: Vec<BreakerStatus>,
    pub endpoints: Vec<EndpointStats>,
}

/// Calls that the cool-down is holding back.
#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct LaneStatus {
    pub origin: String,
    /// With `*` for an id. Absent if the lane covers every path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub state: LaneState,
    pub reason: Reason,
    /// While it is `pacing`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_second: Option<f64>,
    pub waiting: usize,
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

/// A job's outcome counts for the endpoint that it names.
#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct EndpointStats {
    pub origin: String,
    pub weight: f64,
    #[serde(flatten)]
    pub tally: Tally,
    /// In the pool's order.
    pub keys: Vec<KeyStatus>,
    /// Over its last 200 attempts that brought any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_content_ms: Option<Percentiles>,
}

#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Percentiles {
    pub median: f64,
    pub p95: f64,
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

impl LaneStatus {
    /// `None` if its calls go freely.
    pub fn of(Lane { cooldown, line, name, .. }: &mut Lane, now: Now) -> Option<LaneStatus> {
        // A lane with waiters is kept up to date by them.
        if line.is_empty() {
            cooldown.refresh(now.steady, 0);
        }
        let state = cooldown.state(now.steady)?;
        let LaneName { origin, path, model } = name.as_deref()?.clone();
        let per_second = cooldown.per_second().filter(|_| state == LaneState::Pacing);
        let (reason, waiting) = (cooldown.reason, line.len());
        Some(LaneStatus { origin, path, model, state, reason, per_second, waiting })
    }
}

impl EndpointStats {
    pub fn of(endpoint: &Endpoint, now: Now) -> EndpointStats {
        let percentile = |percent| endpoint.content_times.percentile(percent).map(as_millis);
        EndpointStats {
            first_content_ms: percentile(50)
                .zip(percentile(95))
                .map(|(median, p95)| Percentiles { median, p95 }),
            origin: endpoint.origin.clone(),
            weight: endpoint.weight,
            tally: endpoint.tally.clone(),
            keys: endpoint.keys.iter().map(|key| KeyStatus::of(key, now)).collect(),
        }
    }
}

impl KeyStatus {
    fn of(key: &Key, now: Now) -> KeyStatus {
        let (state, until) = match key.set_aside {
            Some(aside) => (KeyState::SetAside, aside.until),
            None if key.rests_until > now.steady => (KeyState::Resting, key.rests_until),
            None => (KeyState::Ready, now.steady),
        };
        let retry_at = (until > now.steady).then(|| now.wall_time_of(until));
        KeyStatus { state, reason: key.set_aside.map(|aside| aside.reason), retry_at }
    }
}
