//! Data on its way between JavaScript and the policy.

use crate::policy::base::field::Mistake;
use crate::policy::base::value::{Misshapen, Value};
use js_sys::TypeError;
use serde::{Serialize, de::DeserializeOwned};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// `pkg-template/core/flatten.ts`.
    #[wasm_bindgen(catch)]
    fn flatten(value: &JsValue) -> Result<Flat, JsValue>;
    type Flat;
    #[wasm_bindgen(method, getter)]
    fn numbers(this: &Flat) -> Vec<f64>;
    #[wasm_bindgen(method, getter)]
    fn text(this: &Flat) -> String;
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
pub fn headers_of(lines: &str) -> crate::policy::http::headers::Headers {
    let mut lines = lines.split_terminator('\n');
    std::iter::from_fn(|| lines.next().zip(lines.next())).collect()
}

/// A copy of a value of any shape. It fails only if a getter throws.
pub fn copy(value: &JsValue) -> Result<Value, JsValue> {
    let flat = flatten(value)?;
    Ok(FlatReader { numbers: flat.numbers().into_iter(), text: &flat.text() }.value().unwrap_or_default())
}

#[derive(strum::FromRepr)]
enum Tag {
    Absent,
    Null,
    False,
    True,
    Number,
    Text,
    List,
    Map,
    Function,
    Opaque,
}

struct FlatReader<'a> {
    numbers: std::vec::IntoIter<f64>,
    text: &'a str,
}

impl FlatReader<'_> {
    fn value(&mut self) -> Option<Value> {
        Some(match Tag::from_repr(self.count()?)? {
            Tag::Absent => Value::Absent,
            Tag::Null => Value::Null,
            Tag::False => Value::Bool(false),
            Tag::True => Value::Bool(true),
            Tag::Number => Value::Number(self.numbers.next()?),
            Tag::Text => Value::Text(self.text()?),
            Tag::List => Value::List((0..self.count()?).map(|_| self.value()).collect::<Option<_>>()?),
            Tag::Map => Value::Map(
                (0..self.count()?).map(|_| Some((self.text()?, self.value()?))).collect::<Option<_>>()?,
            ),
            Tag::Function => Value::Function,
            Tag::Opaque => Value::Opaque,
        })
    }

    fn count(&mut self) -> Option<usize> {
        Some(self.numbers.next()? as usize)
    }

    /// JavaScript counts a length in UTF-16 units.
    fn text(&mut self) -> Option<String> {
        let mut units = self.count()?;
        let (text, rest) = match self.text.split_at_checked(units) {
            Some(parts) if parts.0.is_ascii() => parts,
            _ => {
                let is_past = |letter: char| {
                    units.checked_sub(letter.len_utf16()).inspect(|left| units = *left).is_none()
                };
                self.text.split_at_checked(self.text.find(is_past)?)?
            }
        };
        self.text = rest.get(1..)?;
        Some(text.into())
    }
}
