//! The exports behind `deliver` and `consumeBatch`. Most take its options first.

use crate::policy::base::clock::Instant;
use crate::policy::call::checkpoint::Checkpoint;
use crate::policy::server::consumer::{
    self, Closing, Consumer, Delivery, DeliveryPlan, Disposal, Ending, Opening,
};
use crate::policy::server::order::{Finding, Receipt};
use crate::policy::server::settings::ConsumerSettings;
use crate::web::convert::copy;
use crate::web::typed::{Thrown, read, write};
use tsify::Ts;
use wasm_bindgen::prelude::*;

fn consumer(options: &JsValue) -> Thrown<Consumer> {
    let seed =
        getrandom::u64().map_err(|_| JsError::new("resilient-fetch: the host gave no random numbers"))?;
    Ok(Consumer { settings: ConsumerSettings::read(&copy(options)?)?, seed })
}

#[wasm_bindgen(js_name = checkDelivery)]
pub fn check_delivery(names: &JsValue) -> Thrown<()> {
    Ok(consumer::check_names(&copy(names)?)?)
}

#[wasm_bindgen(js_name = planDelivery)]
pub fn plan_delivery(options: &JsValue) -> Thrown<Ts<DeliveryPlan>> {
    write(&consumer(options)?.plan())
}

#[wasm_bindgen(js_name = openDelivery)]
pub fn open_delivery(
    options: &JsValue,
    delivery: &Ts<Delivery>,
    receipt: &Ts<Receipt>,
    stored: Option<Ts<Checkpoint>>,
) -> Thrown<Ts<Opening>> {
    // A job that an operator has settled holds their answer in place of a `Checkpoint`.
    let receipt = read(receipt)?;
    let stored = stored.filter(|_| receipt.finding != Some(Finding::Applied));
    let stored = stored.as_ref().map(read).transpose()?.unwrap_or_default();
    write(&consumer(options)?.open(read(delivery)?, &receipt, stored))
}

#[wasm_bindgen(js_name = postponeDelivery)]
pub fn postpone_delivery(options: &JsValue, delivery: &Ts<Delivery>) -> Thrown<Ts<Disposal>> {
    write(&consumer(options)?.postpone(read(delivery)?))
}

#[wasm_bindgen(js_name = closeDelivery)]
pub fn close_delivery(
    options: &JsValue,
    delivery: &Ts<Delivery>,
    ending: Option<Ts<Ending>>,
    checkpoint: &Ts<Checkpoint>,
    now: f64,
) -> Thrown<Ts<Closing>> {
    let ending = ending.as_ref().map(read).transpose()?;
    write(&consumer(options)?.close(read(delivery)?, ending, read(checkpoint)?, Instant::from_millis(now)))
}

#[wasm_bindgen(js_name = isNews)]
pub fn is_new(checkpoint: &Ts<Checkpoint>) -> Thrown<bool> {
    read(checkpoint).map(consumer::is_new)
}
