//! The tests that a row of the table can put to an event or a plain answer.

use super::{Paths, Signs, is_word};
use crate::policy::base::Value;
use crate::policy::http::classify::error_body::reports_error;

/// Any one will do. A `*` at the start or the end stands for any text.
type Patterns = &'static [&'static str];

pub enum Sign {
    /// The event's name, or its JSON's `type` or `event_type`.
    Kind(Patterns),
    /// Something other than `null` is at this path.
    Has(&'static str),
    Is(&'static str, Patterns),
    Flag(&'static str, bool),
    All(Signs),
    Any(Signs),
}

/// An event, a line of NDJSON or a plain answer.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    /// Empty if it has none.
    pub name: &'a str,
    pub json: &'a Value,
}

impl<'a> Item<'a> {
    pub fn shows(self, signs: Signs) -> bool {
        signs.iter().any(|sign| self.has(sign))
    }

    pub fn is_kind(self, patterns: Patterns) -> bool {
        self.kinds().into_iter().any(|kind| matches(kind, patterns))
    }

    /// Whether it names its kind, as a plain answer with a status does not.
    pub(super) fn is_event(self) -> bool {
        self.kinds().iter().any(|kind| !kind.is_empty())
    }

    fn kinds(self) -> [&'a str; 3] {
        [self.name, self.json.text_of("type"), self.json.text_of("event_type")]
    }

    /// In the ways that all providers share.
    pub fn is_error(self) -> bool {
        self.is_kind(&["error"]) || reports_error(self.json)
    }

    pub(super) fn words(self, paths: Paths) -> Vec<&'a str> {
        let values = paths.iter().flat_map(|path| self.json.find(path));
        values.filter_map(Value::text).map(str::trim_ascii).filter(|text| is_word(text)).collect()
    }

    fn has(self, sign: &Sign) -> bool {
        match *sign {
            Sign::Kind(patterns) => self.is_kind(patterns),
            Sign::Has(path) => !self.json.find(path).is_empty(),
            Sign::Is(key, patterns) => matches(self.json.text_of(key), patterns),
            Sign::Flag(key, flag) => self.json.get(key).bool() == Some(flag),
            Sign::All(signs) => signs.iter().all(|sign| self.has(sign)),
            Sign::Any(signs) => self.shows(signs),
        }
    }
}

fn matches(text: &str, patterns: Patterns) -> bool {
    patterns.iter().any(|pattern| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(end), _) => text.ends_with(end),
        (_, Some(start)) => text.starts_with(start),
        _ => text == *pattern,
    })
}
