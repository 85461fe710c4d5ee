//! The exports behind `once`. Those that need its options take them first.

use super::ledger::understood;
use crate::policy::base::clock::from_millis;
use crate::policy::server::once::{self, AfterClaim, Deed, StoredValue, WorkConclusion, WorkReport};
use crate::policy::server::order::{Finding, Receipt};
use crate::policy::server::settings::{OnceSettings, Terms};
use crate::policy::server::transaction::RunEnd;
use crate::web::convert::copy;
use crate::web::typed::{Thrown, read, write};
use tsify::Ts;
use wasm_bindgen::prelude::*;

fn settings(options: &JsValue) -> Thrown<OnceSettings> {
    Ok(OnceSettings::read(&copy(options)?)?)
}

#[wasm_bindgen(js_name = workTerms)]
pub fn work_terms(options: &JsValue) -> Thrown<Ts<Terms>> {
    write(&settings(options)?.terms)
}

#[wasm_bindgen(js_name = concludeWork)]
pub fn conclude_work(
    options: &JsValue,
    key: &str,
    grant: &Ts<Finding>,
    deed: &Ts<Deed>,
) -> Thrown<Ts<WorkConclusion>> {
    write(&read(deed)?.conclude(key, read(grant)?, &settings(options)?))
}

#[wasm_bindgen(js_name = resumesWork)]
pub fn resumes_work(options: &JsValue) -> Thrown<bool> {
    Ok(settings(options)?.resumes())
}

#[wasm_bindgen(js_name = reportEnding)]
pub fn report_ending(ending: &Ts<RunEnd>) -> Thrown<Ts<WorkReport>> {
    write(&once::report_ending(read(ending)?))
}

#[wasm_bindgen(js_name = afterWorkClaim)]
pub fn after_work_claim(
    options: &JsValue,
    receipt: &Ts<Receipt>,
    stored: Option<Ts<StoredValue>>,
    waited_ms: f64,
) -> Thrown<Ts<AfterClaim>> {
    let most_wait = settings(options)?.wait;
    write(&once::after_claim(&read(receipt)?, understood(stored), from_millis(waited_ms), most_wait))
}
