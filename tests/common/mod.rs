// Each test crate uses its own part of this.
#![allow(dead_code)]

use resilient_fetch::policy::base::clock::{Instant, from_millis};
use resilient_fetch::policy::base::value::Value;
use resilient_fetch::policy::http::headers::Headers;
use serde_json::Value as Json;
use std::time::Duration;

pub fn ms(millis: impl Into<f64>) -> Duration {
    from_millis(millis.into())
}

pub fn at(millis: impl Into<f64>) -> Instant {
    Instant::from_millis(millis.into())
}

/// The entries that are strings.
pub fn headers(json: Json) -> Headers {
    value(json).entries().iter().filter_map(|(name, text)| Some((name.as_str(), text.text()?))).collect()
}

/// Options as the wasm boundary would copy them in. `null` stands for `undefined`.
pub fn value(json: Json) -> Value {
    convert(json, &Value::Absent)
}

pub fn parse_json(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).map_or(Value::Absent, |json| convert(json, &Value::Null))
}

/// The string `"fn"` stands for a function.
fn convert(json: Json, null: &Value) -> Value {
    match json {
        Json::Null => null.clone(),
        Json::Bool(flag) => Value::Bool(flag),
        Json::Number(number) => Value::Number(number.as_f64().unwrap_or_default()),
        Json::String(text) if text == "fn" => Value::Function,
        Json::String(text) => Value::Text(text),
        Json::Array(items) => Value::List(items.into_iter().map(|item| convert(item, null)).collect()),
        Json::Object(entries) => {
            Value::Map(entries.into_iter().map(|(name, entry)| (name, convert(entry, null))).collect())
        }
    }
}
