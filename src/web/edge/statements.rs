//! The exports behind the PostgreSQL store's batches and races.

use crate::policy::clock::{Instant, as_millis, from_millis};
use crate::policy::edge::statements;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(js_name = batchWait)]
pub fn batch_wait(rows: u32, since_last_batch_ms: f64) -> f64 {
    as_millis(statements::batch_wait(rows, from_millis(since_last_batch_ms)))
}

#[wasm_bindgen(js_name = mayRaceAgain)]
pub fn may_race_again(lost: u32) -> bool {
    statements::may_race_again(lost)
}

#[wasm_bindgen(js_name = indexedExpiry)]
pub fn indexed_expiry(expires_at: f64, has_ended: bool) -> f64 {
    statements::indexed_expiry(Instant::from_millis(expires_at), has_ended).as_millis()
}
