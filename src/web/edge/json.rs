//! What every write passes through crosses as one string, where `typed` would call JavaScript several times for each field.
//! It is only for what JSON can hold: no `Infinity`, no bytes, and none of a caller's options.

use crate::policy::base::field::Mistake;
use crate::web::typed::Thrown;
use js_sys::JSON;
use serde::{Serialize, de::DeserializeOwned};
use tsify::{Ts, Tsify};
use wasm_bindgen::JsValue;

pub fn from_js<T: DeserializeOwned>(given: &JsValue) -> Thrown<T> {
    let text = JSON::stringify(given)?.as_string().unwrap_or_default();
    Ok(serde_json::from_str(&text).map_err(mistake)?)
}

pub fn read<T: Tsify + DeserializeOwned>(given: &Ts<T>) -> Thrown<T> {
    from_js(&given.js_value())
}

pub fn write<T: Tsify + Serialize>(data: &T) -> Thrown<Ts<T>> {
    JSON::parse(&serde_json::to_string(data).map_err(mistake)?).map(Ts::new_unchecked)
}

fn mistake(error: serde_json::Error) -> Mistake {
    error.to_string().as_str().into()
}
