use resilient_fetch::policy::value::Value;

/// JSON as the wasm boundary would copy it in. The string `"fn"` stands for a function.
pub fn value(json: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Absent,
        Json::Bool(flag) => Value::Bool(flag),
        Json::Number(number) => Value::Number(number.as_f64().unwrap_or_default()),
        Json::String(text) if text == "fn" => Value::Function,
        Json::String(text) => Value::Text(text.chars().map(|letter| letter.min('\x7f')).collect()),
        Json::Array(items) => Value::List(items.into_iter().map(value).collect()),
        Json::Object(entries) => {
            Value::Map(entries.into_iter().map(|(name, entry)| (name, value(entry))).collect())
        }
    }
}

pub fn parse_json(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).map_or(Value::Absent, value)
}
