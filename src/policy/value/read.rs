//! Reads a [`Value`] into any type that derives `Deserialize`.

use super::Value;
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserialize, Deserializer, Expected, IntoDeserializer, Unexpected, Visitor};
use std::fmt;

/// A value does not have the shape of its type. It never quotes the value, which might be a credential.
#[derive(Debug, PartialEq)]
pub struct Misshapen(String);

impl fmt::Display for Misshapen {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Misshapen {}

impl de::Error for Misshapen {
    fn custom<Message: fmt::Display>(message: Message) -> Self {
        Misshapen(message.to_string())
    }

    fn invalid_type(_: Unexpected, expected: &dyn Expected) -> Self {
        Misshapen(format!("expected {expected}"))
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Misshapen(format!("expected one of {}", expected.join(", ")))
    }
}

impl Value {
    /// An entry that is `undefined` counts as missing.
    pub fn read<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Misshapen> {
        T::deserialize(self)
    }

    fn given_entries(&self) -> MapDeserializer<'_, impl Iterator<Item = (&str, &Value)>, Misshapen> {
        let given = self.entries().iter().filter(|(_, value)| !matches!(value, Value::Absent));
        MapDeserializer::new(given.map(|(name, value)| (name.as_str(), value)))
    }
}

impl<'de> IntoDeserializer<'de, Misshapen> for &'de Value {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for &'de Value {
    type Error = Misshapen;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misshapen> {
        match self {
            Value::Absent | Value::Null | Value::Function | Value::Opaque => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            // JavaScript has one type of number, and serde takes an integer for either of Rust's.
            Value::Number(number) if *number as u64 as f64 == *number => visitor.visit_u64(*number as u64),
            Value::Number(number) => visitor.visit_f64(*number),
            Value::Text(text) => visitor.visit_borrowed_str(text),
            Value::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter())),
            Value::Map(_) => visitor.visit_map(self.given_entries()),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misshapen> {
        if matches!(self, Value::Absent | Value::Null) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Misshapen> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Misshapen> {
        match self.text() {
            Some(word) => visitor.visit_enum(word.into_deserializer()),
            None => visitor.visit_enum(MapAccessDeserializer::new(self.given_entries())),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misshapen> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map struct identifier
    }
}
