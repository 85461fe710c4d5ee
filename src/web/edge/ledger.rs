//! The exports behind the stores, and a run's link to one.

use super::json;
use crate::policy::base::clock::{Instant, as_millis, from_millis};
use crate::policy::server::ledger::{self, Row, Step};
use crate::policy::server::order::{self, Command, Order};
use crate::policy::server::transaction::{self, Aftermath, RunEnd};
use crate::policy::server::{retention, timeouts};
use crate::web::typed::{Thrown, read, write};
use serde::de::DeserializeOwned;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

/// A later release may have stored something else.
pub fn understood<Content: Tsify + DeserializeOwned>(stored: Option<Ts<Content>>) -> Option<Content> {
    read(&stored?).ok()
}

#[wasm_bindgen(js_name = ledgerStep)]
pub fn ledger_step(stored: Option<Ts<Row>>, order: &Ts<Order>, now: f64) -> Thrown<Ts<Step>> {
    let stored = stored.as_ref().map(json::read).transpose()?;
    json::write(&ledger::step(stored.as_ref(), &json::read(order)?, Instant::from_millis(now)))
}

#[wasm_bindgen(js_name = stepWhileLocked)]
pub fn step_while_locked(stored: Option<Ts<Row>>, order: &Ts<Order>, now: f64) -> Thrown<Ts<Step>> {
    let stored = stored.as_ref().map(json::read).transpose()?;
    json::write(&ledger::step_while_locked(stored.as_ref(), &json::read(order)?, Instant::from_millis(now)))
}

#[wasm_bindgen]
pub fn commits(conclusion: &Ts<Command>) -> Thrown<bool> {
    Ok(transaction::commits(&json::read(conclusion)?))
}

#[wasm_bindgen(js_name = endingAfter)]
pub fn ending_after(aftermath: &Ts<Aftermath>) -> Thrown<Ts<RunEnd>> {
    write(&read(aftermath)?.ending())
}

#[wasm_bindgen(js_name = pollDelay)]
pub fn poll_delay(waited_ms: f64) -> f64 {
    as_millis(timeouts::poll_delay(from_millis(waited_ms)))
}

#[wasm_bindgen(js_name = retentionTrustedMs)]
pub fn retention_trusted_ms(life_ms: f64) -> Option<f64> {
    retention::trusted_for(from_millis(life_ms)).map(as_millis)
}

#[wasm_bindgen(js_name = sweepBatch)]
pub fn sweep_batch() -> u32 {
    ledger::SWEEP_BATCH
}

#[wasm_bindgen(js_name = restAfterSweep)]
pub fn rest_after_sweep(deleted: u32, batch: u32) -> f64 {
    as_millis(ledger::rest_after_sweep(deleted, batch))
}

#[wasm_bindgen(js_name = nextSweep)]
pub fn next_sweep(first_expiry: f64, now: f64) -> f64 {
    ledger::next_sweep(Instant::from_millis(first_expiry), Instant::from_millis(now)).as_millis()
}

#[wasm_bindgen(js_name = nextDrainAfterFault)]
pub fn next_drain_after_fault(now: f64) -> f64 {
    (Instant::from_millis(now) + timeouts::AFTER_FAILED_DRAIN).as_millis()
}

/// Milliseconds until an order that failed is repeated, if it is.
#[wasm_bindgen(js_name = orderRetryDelay)]
pub fn order_retry_delay(retries_so_far: usize, is_overloaded: bool) -> Option<f64> {
    order::retry_delay(retries_so_far, is_overloaded).map(as_millis)
}
