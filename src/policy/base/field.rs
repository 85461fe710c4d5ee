//! Checks one option's type and range, and names it when it is wrong.

use super::{Value, from_millis};
use std::time::Duration;

/// The message of a `TypeError`. It never quotes a value, which might be a credential.
///
/// It is one pointer, so that a `Checked` comes back in a register and each `?` is a few bytes of wasm.
#[derive(Debug, PartialEq)]
pub struct Mistake(pub Box<String>);

impl From<&str> for Mistake {
    fn from(text: &str) -> Mistake {
        Mistake(Box::new(text.into()))
    }
}

pub type Checked<T = ()> = Result<T, Mistake>;

#[derive(Clone, Copy)]
pub struct Field<'a> {
    /// The option that this one is inside, or empty.
    pub owner: &'a str,
    pub name: &'a str,
    pub value: &'a Value,
}

impl<'a> Field<'a> {
    /// The entries of `map` that are given: `undefined` is not.
    pub fn each(owner: &'a str, map: &'a Value, visit: &mut dyn FnMut(Field<'a>) -> Checked) -> Checked {
        for (name, value) in map.entries() {
            if !matches!(value, Value::Absent) {
                visit(Field { owner, name, value })?;
            }
        }
        Ok(())
    }

    pub fn each_inside(self, visit: &mut dyn FnMut(Field<'a>) -> Checked) -> Checked {
        self.require(self.value.is_map(), "an object")?;
        Field::each(self.name, self.value, visit)
    }

    pub fn mistake(self, complaint: &str, detail: &str) -> Mistake {
        let dot = if self.owner.is_empty() { "" } else { "." };
        Mistake(format!("option \"{}{dot}{}\" {complaint}{detail}", self.owner, self.name).into())
    }

    pub fn unknown(self) -> Checked {
        Err(self.mistake("is unknown", ""))
    }

    pub fn require(self, holds: bool, expected: &str) -> Checked {
        if holds { Ok(()) } else { Err(self.mistake("must be ", expected)) }
    }

    pub fn within(self, least: f64, most: f64, expected: &str) -> Checked<f64> {
        let number = self.value.number().unwrap_or(f64::NAN);
        self.require(number >= least && number <= most, expected).map(|()| number)
    }

    /// Above zero; `Infinity` is no limit.
    pub fn limit(self) -> Checked<f64> {
        self.within(f64::MIN_POSITIVE, f64::INFINITY, "a number above 0")
    }

    /// Milliseconds above zero; `Infinity` is no limit.
    pub fn time_limit(self) -> Checked<Duration> {
        self.limit().map(from_millis)
    }

    pub fn amount(self) -> Checked<f64> {
        self.within(0.0, f64::MAX, "a finite number, 0 or more")
    }

    /// Milliseconds, zero or more.
    pub fn span(self) -> Checked<Duration> {
        self.amount().map(from_millis)
    }

    /// A whole number from `least`, which is 0 or 1; `Infinity` is no limit.
    pub fn count(self, least: u32) -> Checked<u32> {
        let expected = if least == 0 { "a whole number, 0 or more" } else { "a whole number, 1 or more" };
        let number = self.within(least.into(), f64::INFINITY, expected)?.min(u32::MAX.into());
        self.require(f64::from(number as u32) == number, expected).map(|()| number as u32)
    }

    pub fn flag(self) -> Checked<bool> {
        self.require(self.value.bool().is_some(), "true or false").map(|()| self.value.bool() == Some(true))
    }

    /// In lower case.
    pub fn header_name(self) -> Checked<String> {
        let is_token = |letter: char| letter.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(letter);
        self.require(!self.text().is_empty() && self.text().chars().all(is_token), "a header name")?;
        Ok(self.text().to_ascii_lowercase())
    }

    pub fn is_function(self) -> bool {
        matches!(self.value, Value::Function)
    }

    pub fn function(self) -> Checked<bool> {
        self.require(self.is_function(), "a function").map(|()| true)
    }

    /// The text, or empty for any other type.
    pub fn text(self) -> &'a str {
        self.value.text().unwrap_or("")
    }
}

pub fn is_printable(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}
