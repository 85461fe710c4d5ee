//! The exports behind `idempotent`. Those that need its options take them first.

use super::ledger::understood;
use crate::policy::clock::as_millis;
use crate::policy::coding::{self, Decoder};
use crate::policy::edge::answer::Answer;
use crate::policy::edge::handler::{self, Conclusion, HandlerResponse, Reading};
use crate::policy::edge::intake::{self, Intake};
use crate::policy::edge::order::Receipt;
use crate::policy::edge::patience::ORPHAN;
use crate::policy::edge::problem::Problem;
use crate::policy::edge::settings::{HandlerSettings, Terms};
use crate::policy::edge::transaction::RunEnd;
use crate::web::convert::{copy, from_js};
use crate::web::typed::{Thrown, read, write};
use tsify::Ts;
use wasm_bindgen::prelude::*;

fn settings(options: &JsValue) -> Thrown<HandlerSettings> {
    Ok(HandlerSettings::read(&copy(options)?)?)
}

#[wasm_bindgen(js_name = handlerTerms)]
pub fn handler_terms(options: &JsValue) -> Thrown<Ts<Terms>> {
    write(&settings(options)?.terms)
}

/// How long a handler may go on after its caller has left.
#[wasm_bindgen(js_name = orphanMs)]
pub fn orphan_ms() -> f64 {
    as_millis(ORPHAN)
}

#[wasm_bindgen(js_name = mostStoredBytes)]
pub fn most_stored_bytes() -> u32 {
    handler::MOST_STORED_BYTES
}

#[wasm_bindgen(js_name = takeRequest)]
pub fn take_request(
    options: &JsValue,
    method: &str,
    #[wasm_bindgen(unchecked_param_type = "Record<string, string>")] headers: &JsValue,
) -> Thrown<Ts<Intake>> {
    write(&intake::intake(method, &from_js(headers)?, &settings(options)?))
}

#[wasm_bindgen(js_name = answerTooLarge)]
pub fn answer_too_large(max_bytes: f64) -> Thrown<Ts<Answer>> {
    write(&Problem::too_large(max_bytes as u64).into())
}

/// The key that a job id stands for, if it can be one.
#[wasm_bindgen(js_name = lookupKey)]
pub fn lookup_key(job_id: &JsValue) -> Thrown<Option<String>> {
    Ok(copy(job_id)?.text().and_then(intake::key))
}

#[wasm_bindgen(js_name = hidesThrow)]
pub fn hides_throw(response: &Ts<HandlerResponse>) -> Thrown<bool> {
    Ok(read(response)?.hides_throw())
}

#[wasm_bindgen(js_name = readingOf)]
pub fn reading_of(response: &Ts<HandlerResponse>) -> Thrown<Option<Ts<Reading>>> {
    read(response)?.reading().as_ref().map(write).transpose()
}

#[wasm_bindgen(js_name = isCoded)]
pub fn is_coded(header: &str, start: &[u8], fetched_by: Option<Ts<Decoder>>) -> Thrown<bool> {
    Ok(coding::is_coded(header, start, fetched_by.as_ref().map(read).transpose()?))
}

#[wasm_bindgen(js_name = concludeRun)]
pub fn conclude_run(
    options: &JsValue,
    response: &Ts<HandlerResponse>,
    json: &JsValue,
) -> Thrown<Ts<Conclusion>> {
    write(&read(response)?.conclude(&copy(json)?, &settings(options)?))
}

#[wasm_bindgen(js_name = answerEnding)]
pub fn answer_ending(ending: &Ts<RunEnd>) -> Thrown<Ts<Answer>> {
    write(&handler::answer_ending(read(ending)?))
}

/// Gives nothing if the handler is to run.
#[wasm_bindgen(js_name = answerClaim)]
pub fn answer_claim(
    receipt: &Ts<Receipt>,
    stored: Option<Ts<HandlerResponse>>,
) -> Thrown<Option<Ts<Answer>>> {
    handler::answer_claim(&read(receipt)?, understood(stored)).as_ref().map(write).transpose()
}

#[wasm_bindgen(js_name = answerLookup)]
pub fn answer_lookup(receipt: &Ts<Receipt>, stored: Option<Ts<HandlerResponse>>) -> Thrown<Ts<Answer>> {
    write(&handler::answer_lookup(&read(receipt)?, understood(stored)))
}
