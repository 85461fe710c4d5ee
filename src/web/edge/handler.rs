//! The exports behind `idempotent`. Those that need its options take them first.

use super::json;
use super::ledger::understood;
use crate::policy::base::clock::{as_millis, from_millis};
use crate::policy::http::coding::{self, Decoder};
use crate::policy::server::answer::Answer;
use crate::policy::server::fence::{self, Lookup, Presented};
use crate::policy::server::handler::{self, Conclusion, HandlerResponse, Reading};
use crate::policy::server::intake::{self, Intake};
use crate::policy::server::order::Receipt;
use crate::policy::server::problem::Problem;
use crate::policy::server::settings::{HandlerSettings, Terms};
use crate::policy::server::throw::{self, Guard, ThrowKind};
use crate::policy::server::timeouts::ORPHAN;
use crate::policy::server::transaction::RunEnd;
use crate::web::convert::{copy, to_js};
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
    write(&intake::intake(method, &json::from_js(headers)?, &settings(options)?))
}

#[wasm_bindgen(js_name = answerTooLarge)]
pub fn answer_too_large(max_bytes: f64) -> Thrown<Ts<Answer>> {
    write(&Problem::too_large(max_bytes as u64).into())
}

#[wasm_bindgen(js_name = takeLookup)]
pub fn take_lookup(job_id: &JsValue) -> Thrown<Option<Ts<Lookup>>> {
    copy(job_id)?.text().and_then(fence::lookup).as_ref().map(write).transpose()
}

#[wasm_bindgen(js_name = takeFence)]
pub fn take_fence(header: &str, search: &str) -> Thrown<Ts<Presented>> {
    write(&fence::presented(header, search))
}

#[wasm_bindgen(js_name = fenceNotice, unchecked_return_type = "Record<string, string>")]
pub fn fence_notice(status: u16) -> Thrown<JsValue> {
    to_js(&fence::notice(status))
}

/// Whether what an app answered to a throw may go to the caller.
#[wasm_bindgen(js_name = allowsAnswer)]
pub fn allows_answer(
    kind: &Ts<ThrowKind>,
    response: &Ts<HandlerResponse>,
    json: &JsValue,
    guard: &Ts<Guard>,
) -> Thrown<bool> {
    Ok(read(kind)?.allows(&read(response)?, &copy(json)?, read(guard)?))
}

#[wasm_bindgen(js_name = answerRefusal)]
pub fn answer_refusal(own_status: Option<u16>) -> Thrown<Ts<Answer>> {
    write(&Problem::refused(throw::refusal_status(own_status)).into())
}

#[wasm_bindgen(js_name = endsInError)]
pub fn ends_in_error(content_type: &str, last_chunk: &[u8]) -> bool {
    throw::ends_in_error(content_type, last_chunk)
}

#[wasm_bindgen(js_name = readingOf)]
pub fn reading_of(response: &Ts<HandlerResponse>) -> Thrown<Option<Ts<Reading>>> {
    json::read(response)?.reading().as_ref().map(write).transpose()
}

#[wasm_bindgen(js_name = isCoded)]
pub fn is_coded(header: &str, start: &[u8], fetched_by: Option<Ts<Decoder>>) -> Thrown<bool> {
    Ok(coding::is_coded(header, start, fetched_by.as_ref().map(read).transpose()?))
}

#[wasm_bindgen(js_name = concludeRun)]
pub fn conclude_run(
    options: &JsValue,
    response: &Ts<HandlerResponse>,
    body: &JsValue,
) -> Thrown<Ts<Conclusion>> {
    json::write(&json::read(response)?.conclude(&copy(body)?, &settings(options)?))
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
pub fn answer_lookup(
    receipt: &Ts<Receipt>,
    stored: Option<Ts<HandlerResponse>>,
    remembers_ms: f64,
) -> Thrown<Ts<Answer>> {
    write(&handler::answer_lookup(&read(receipt)?, understood(stored), from_millis(remembers_ms)))
}
