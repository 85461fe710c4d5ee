//! The headers of a request or a response.

use crate::policy::base::Substring;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde::{Serialize, Serializer};
use std::fmt;

const HOP_BY_HOP: &[&str] = &[
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// Names are in lower case, and each comes once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Headers(Vec<(String, String)>);

impl Headers {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The trimmed value; empty when there is none.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or("").trim_ascii()
    }

    /// The members of a value that is a list, or that a proxy has doubled.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.text(name).split(',').map(str::trim_ascii)
    }

    /// The first of `values`; empty when there is none.
    pub fn first(&self, name: &str) -> &str {
        self.values(name).next().unwrap_or("")
    }

    /// Whether the value holds `part`, which is in lower case, in any letter case.
    pub fn mentions(&self, name: &str, part: &str) -> bool {
        self.get(name).is_some_and(|value| value.to_ascii_lowercase().holds(part))
    }

    /// Whether a header belongs to one connection, by definition or because `Connection` lists it.
    pub fn is_hop_by_hop(&self, name: &str) -> bool {
        HOP_BY_HOP.contains(&name) || self.values("connection").any(|own| own.eq_ignore_ascii_case(name))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(name, _)| name)
    }

    /// Each name and each value, on a line of its own.
    pub fn lines(&self) -> String {
        let mut lines = String::with_capacity(256);
        self.iter().for_each(|(name, value)| lines.extend([name, "\n", value, "\n"]));
        lines
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        match self.0.iter_mut().find(|(other, _)| other == name) {
            Some((_, old)) => *old = value.into(),
            None => self.0.push((name.into(), value.into())),
        }
    }

    /// Sets each of `others`, over what is here.
    pub fn overlay(&mut self, others: &Headers) {
        others.iter().for_each(|(name, value)| self.set(name, value));
    }

    /// A copy with only the headers whose names `keep` takes.
    pub fn filtered(&self, keep: impl Fn(&str) -> bool) -> Headers {
        self.copy_where(&keep)
    }

    /// Compiled once, for all of `filtered`'s callers.
    fn copy_where(&self, keep: &dyn Fn(&str) -> bool) -> Headers {
        self.iter().filter(|(name, _)| keep(name)).collect()
    }
}

impl<Name: Into<String>, Text: Into<String>> FromIterator<(Name, Text)> for Headers {
    fn from_iter<Pairs: IntoIterator<Item = (Name, Text)>>(pairs: Pairs) -> Headers {
        let mut headers = Headers::default();
        for (name, value) in pairs {
            headers.0.push((name.into(), value.into()));
        }
        headers
    }
}

impl Serialize for Headers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Headers, D::Error> {
        deserializer.deserialize_map(Headers::default())
    }
}

impl<'de> Visitor<'de> for Headers {
    type Value = Headers;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("headers")
    }

    fn visit_map<Map: MapAccess<'de>>(mut self, mut map: Map) -> Result<Headers, Map::Error> {
        while let Some(pair) = map.next_entry()? {
            self.0.push(pair);
        }
        Ok(self)
    }
}
