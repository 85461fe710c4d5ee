//! Arguments and results whose TypeScript types are generated from the policy's.

use crate::web::convert::{from_js, to_js};
use serde::{Serialize, de::DeserializeOwned};
use tsify::{Ts, Tsify};
use wasm_bindgen::JsValue;

/// An `Err` is thrown.
pub type Thrown<T> = Result<T, JsValue>;

pub fn read<T: Tsify + DeserializeOwned>(given: &Ts<T>) -> Thrown<T> {
    from_js(&given.js_value())
}

pub fn write<T: Tsify + Serialize>(data: &T) -> Thrown<Ts<T>> {
    to_js(data).map(Ts::new_unchecked)
}
