//! The two ways in which a body is cut into events, and the mark that either may start with.

use super::Head;

pub const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// Server-sent events.
    Events,
    /// NDJSON.
    Lines,
}

impl Framing {
    /// What the `Content-Type` says.
    pub fn of(head: &Head) -> Option<Framing> {
        let is_lines =
            ["ndjson", "jsonl", "json-lines", "stream+json"].iter().any(|name| head.has_type(name));
        if head.has_type("text/event-stream") {
            Some(Framing::Events)
        } else {
            is_lines.then_some(Framing::Lines)
        }
    }
}

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}
