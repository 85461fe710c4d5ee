//! The exports behind the stores' batches, races and pools.

use crate::policy::base::clock::{Instant, as_millis, from_millis};
use crate::policy::server::statements;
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

#[wasm_bindgen(js_name = wasMistimed)]
pub fn was_mistimed(sent: f64, answered: f64, actual: f64) -> bool {
    let [sent, answered, actual] = [sent, answered, actual].map(Instant::from_millis);
    statements::was_mistimed(sent, answered, actual)
}

#[wasm_bindgen(js_name = mostTransactions)]
pub fn most_transactions(pool_size: f64, depth: u32) -> u32 {
    statements::most_transactions(pool_size as u32, depth)
}
