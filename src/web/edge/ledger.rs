//! The exports behind `JobLedger` and a Worker's link to it.

use super::typed::{Thrown, read, write};
use crate::policy::clock::{Instant, as_millis};
use crate::policy::edge::ledger::{self, Row, Step};
use crate::policy::edge::order::{self, Order};
use tsify::Ts;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(js_name = ledgerStep)]
pub fn ledger_step(stored: Option<Ts<Row>>, order: &Ts<Order>, now: f64) -> Thrown<Ts<Step>> {
    let stored = stored.as_ref().map(read).transpose()?;
    write(&ledger::step(stored.as_ref(), &read(order)?, Instant::from_millis(now)))
}

#[wasm_bindgen(js_name = nextSweep)]
pub fn next_sweep(first_expiry: f64, now: f64) -> f64 {
    ledger::next_sweep(Instant::from_millis(first_expiry), Instant::from_millis(now)).as_millis()
}

/// Milliseconds until an order that failed is repeated, if it is.
#[wasm_bindgen(js_name = orderRetryDelay)]
pub fn order_retry_delay(retries_so_far: usize, is_overloaded: bool) -> Option<f64> {
    order::retry_delay(retries_so_far, is_overloaded).map(as_millis)
}
