//! Data on its way between JavaScript and the policy.

use crate::policy::options::field::Mistake;
use crate::policy::value::{Misshapen, Value};
use js_sys::{Array, JsString, Object, Reflect, TypeError};
use serde::{Serialize, de::DeserializeOwned};
use wasm_bindgen::prelude::*;

// What is copied in is bounded, as much of it comes from servers.
const MAX_DEPTH: usize = 9;
const MAX_VALUES_PER_DEPTH: u32 = 4096;
const MAX_TEXT_LENGTH: u32 = 65_536;

#[wasm_bindgen]
extern "C" {
    /// Unlike `instanceof`, it knows a plain object from another realm, such as a test runner's.
    #[wasm_bindgen(js_namespace = ["Object", "prototype", "toString"], js_name = call)]
    fn tag_of(value: &JsValue) -> String;
}

impl From<Mistake> for JsValue {
    fn from(mistake: Mistake) -> JsValue {
        TypeError::new(&format!("resilient-fetch: {}", mistake.0)).into()
    }
}

impl From<Misshapen> for JsValue {
    fn from(misshapen: Misshapen) -> JsValue {
        Mistake(misshapen.to_string().into()).into()
    }
}

/// Plain objects, arrays and numbers, as the type's generated declaration describes them.
pub fn to_js<Js: JsCast>(data: &impl Serialize) -> Result<Js, JsValue> {
    let serializer = serde_wasm_bindgen::Serializer::new().serialize_maps_as_objects(true);
    Ok(data.serialize(&serializer)?.unchecked_into())
}

pub fn from_js<T: DeserializeOwned>(value: &JsValue) -> Result<T, JsValue> {
    Ok(copy(value)?.read()?)
}

#[cfg(any(feature = "kernel", feature = "edge"))]
pub fn parse_json(bytes: &[u8]) -> Value {
    let text = String::from_utf8_lossy(bytes);
    js_sys::JSON::parse(text.trim_start_matches('\u{feff}')).and_then(|json| copy(&json)).unwrap_or_default()
}

/// Each name and each value is on a line of its own.
#[cfg(any(feature = "kernel", feature = "reply"))]
pub fn headers_of(lines: &str) -> crate::policy::headers::Headers {
    let mut lines = lines.split_terminator('\n');
    std::iter::from_fn(|| lines.next().zip(lines.next())).collect()
}

/// A copy of a value of any shape. It fails only if a getter throws.
pub fn copy(value: &JsValue) -> Result<Value, JsValue> {
    copy_within(value, &mut [MAX_VALUES_PER_DEPTH; MAX_DEPTH])
}

/// Each depth has its own budget, so that a huge value cannot crowd out the fields beside it.
fn copy_within(value: &JsValue, budgets: &mut [u32]) -> Result<Value, JsValue> {
    if value.is_undefined() {
        return Ok(Value::Absent);
    } else if let Some(text) = value.dyn_ref::<JsString>() {
        return Ok(Value::Text(text.slice(0, MAX_TEXT_LENGTH).into()));
    } else if let Some(number) = value.as_f64() {
        return Ok(Value::Number(number));
    } else if let Some(flag) = value.as_bool() {
        return Ok(Value::Bool(flag));
    } else if value.is_null() {
        return Ok(Value::Null);
    } else if value.is_function() {
        return Ok(Value::Function);
    }
    let Some((budget, deeper)) = budgets.split_first_mut() else { return Ok(Value::Opaque) };
    let mut spend = |list: &Array| {
        let granted = list.length().min(*budget);
        *budget -= granted;
        0..granted
    };
    if let Some(items) = value.dyn_ref::<Array>() {
        let mut list = Vec::new();
        for index in spend(items) {
            list.push(copy_within(&items.get(index), deeper)?);
        }
        Ok(Value::List(list))
    } else if tag_of(value) == "[object Object]" {
        let names: Array = Object::keys(value.unchecked_ref::<Object>()).unchecked_into();
        let mut entries = Vec::new();
        for index in spend(&names) {
            let name = names.get(index);
            entries.push((
                name.as_string().unwrap_or_default(),
                copy_within(&Reflect::get(value, &name)?, deeper)?,
            ));
        }
        Ok(Value::Map(entries))
    } else {
        Ok(Value::Opaque)
    }
}
