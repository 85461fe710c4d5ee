//! Reads a [`Value`] into any type that derives `Deserialize`.

use crate::policy::base::Value;
use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer, SeqDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor};
use std::fmt;

/// A value does not have the shape of its type. It never quotes the value, which might be a credential. It owns no
/// text either, which spares each type that is read the code to build a message and to free it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Misshapen;

impl fmt::Display for Misshapen {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value has a field that is missing, or of the wrong type")
    }
}

impl std::error::Error for Misshapen {}

impl de::Error for Misshapen {
    fn custom<Message: fmt::Display>(_: Message) -> Self {
        Misshapen
    }
}

/// The entries of a map that are given: `undefined` is not.
struct Entries<'de> {
    rest: std::slice::Iter<'de, (String, Value)>,
    value: &'de Value,
}

impl<'de> Entries<'de> {
    fn of(map: &'de Value) -> Result<Self, Misshapen> {
        map.is_map().then(|| Entries { rest: map.entries().iter(), value: map }).ok_or(Misshapen)
    }

    fn next_name(&mut self) -> Option<&'de str> {
        let (name, value) = self.rest.find(|(_, value)| !matches!(value, Value::Absent))?;
        self.value = value;
        Some(name)
    }
}

impl<'de> MapAccess<'de> for Entries<'de> {
    type Error = Misshapen;

    fn next_key_seed<Seed: DeserializeSeed<'de>>(
        &mut self,
        seed: Seed,
    ) -> Result<Option<Seed::Value>, Misshapen> {
        self.next_name().map(|name| seed.deserialize(BorrowedStrDeserializer::new(name))).transpose()
    }

    fn next_value_seed<Seed: DeserializeSeed<'de>>(&mut self, seed: Seed) -> Result<Seed::Value, Misshapen> {
        seed.deserialize(self.value)
    }
}

impl Value {
    /// An entry that is `undefined` counts as missing.
    pub fn read<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Misshapen> {
        T::deserialize(self)
    }

    fn whole(&self) -> Option<u64> {
        self.number().filter(|number| *number as u64 as f64 == *number).map(|number| number as u64)
    }
}

impl<'de> IntoDeserializer<'de, Misshapen> for &'de Value {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// A type that says what it expects is compiled for that alone, and not for every kind of value.
impl<'de> Deserializer<'de> for &'de Value {
    type Error = Misshapen;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misshapen> {
        match self {
            Value::Absent | Value::Null | Value::Function | Value::Opaque => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            // JavaScript has one type of number, and serde takes an integer for either of Rust's.
            Value::Number(_) if self.whole().is_some() => self.deserialize_u64(visitor),
            Value::Number(number) => visitor.visit_f64(*number),
            Value::Text(text) => visitor.visit_borrowed_str(text),
            Value::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter())),
            Value::Map(_) => visitor.visit_map(Entries::of(self)?),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misshapen> {
        visitor.visit_bool(self.bool().ok_or(Misshapen)?)
    }

    fn deserialize_u16<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misshapen> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misshapen> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misshapen> {
        visitor.visit_u64(self.whole().ok_or(Misshapen)?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misshapen> {
        visitor.visit_f64(self.number().ok_or(Misshapen)?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misshapen> {
        visitor.visit_borrowed_str(self.text().ok_or(Misshapen)?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misshapen> {
        visitor.visit_map(Entries::of(self)?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Misshapen> {
        self.deserialize_map(visitor)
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
            None => visitor.visit_enum(MapAccessDeserializer::new(Entries::of(self)?)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misshapen> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u128 f32 char str bytes byte_buf unit unit_struct seq tuple tuple_struct
        identifier
    }
}
