//! Follows one attempt's event stream, and says whether what arrived is whole.

pub mod dialect;
pub mod parser;
mod scan;

use alloc::vec::Vec;
use dialect::{Dialect, Meaning, ParseJson};
use parser::Parser;

/// Ends each of an event's type, id and data on the way to the driver. No field can hold one.
const SEPARATOR: u8 = b'\r';

#[derive(Default)]
pub struct EventStream {
    parser: Parser,
    dialect: Dialect,
    /// An event other than a keep-alive has come.
    pub has_events: bool,
    /// Part of the answer itself has come.
    pub has_content: bool,
    /// The event that ended the stream, well or badly.
    pub ending: Option<Meaning>,
    pub too_large: bool,
}

pub struct Rules {
    pub max_event_bytes: usize,
    pub generates: bool,
    /// The caller's `isLastEvent` says where the stream ends.
    pub caller_ends_it: bool,
    pub parse_json: ParseJson,
}

impl EventStream {
    /// The events that `chunk` completes, as UTF-8. An error event, and what follows an ending, are left out.
    pub fn feed(&mut self, chunk: &[u8], rules: &Rules) -> Vec<u8> {
        let mut events = Vec::with_capacity(chunk.len());
        let fed = self.parser.feed(chunk, rules.max_event_bytes, &mut |event| {
            // A long id is copied into every later event, so it could multiply a small chunk.
            self.too_large |= events.len() > 16 * chunk.len() + 2 * rules.max_event_bytes;
            if self.ending.is_some() || self.too_large {
                return;
            }
            match self.dialect.read(&event, rules.generates, rules.parse_json) {
                Meaning::KeepAlive => {}
                Meaning::Preamble => self.has_events = true,
                failure @ (Meaning::Error(_) | Meaning::Blocked(_)) => return self.ending = Some(failure),
                meaning => {
                    (self.has_events, self.has_content) = (true, true);
                    if !matches!(meaning, Meaning::Content) && !rules.caller_ends_it {
                        self.ending = Some(meaning);
                    }
                }
            }
            for field in [event.kind, event.id, event.data] {
                if !field.is_empty() {
                    events.extend_from_slice(field);
                }
                events.push(SEPARATOR);
            }
        });
        self.too_large |= fed.is_err();
        events
    }

    pub fn is_between_events(&self) -> bool {
        self.parser.is_between_events()
    }

    /// Whether the answer is whole if no more comes. `clean_end` is an end of file, as against a cut or a stall.
    pub fn is_whole(&self, clean_end: bool, caller_ends_it: bool) -> bool {
        match self.ending {
            Some(Meaning::End | Meaning::StoppedShort(_)) => true,
            Some(_) => false,
            None if caller_ends_it || self.too_large => false,
            None if self.dialect.is_recognised() => self.dialect.has_finished(),
            None => clean_end && self.has_events && !self.parser.is_mid_event(),
        }
    }
}
