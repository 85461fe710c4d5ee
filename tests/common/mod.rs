use resilient_fetch::policy::value::Value;
use serde_json::Value as Json;

/// Options or headers as the wasm boundary would copy them in. `null` stands for `undefined`.
#[allow(dead_code)] // The fuzz targets only parse.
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
        Json::String(text) => Value::Text(text.chars().map(|letter| letter.min('\x7f')).collect()),
        Json::Array(items) => Value::List(items.into_iter().map(|item| convert(item, null)).collect()),
        Json::Object(entries) => {
            Value::Map(entries.into_iter().map(|(name, entry)| (name, convert(entry, null))).collect())
        }
    }
}
