//! Follows one attempt's event stream, and says whether what arrived is whole.

pub mod dialect;
pub mod parser;
mod scan;

use super::host::ParseJson;
use dialect::{Dialect, Meaning};
use parser::Parser;

/// Ends each of an event's type, id and data on the way to the driver. No field can hold one.
const SEPARATOR: u8 = b'\r';

pub struct Rules {
    pub max_event_bytes: usize,
    pub generates: bool,
    /// The caller's `isLastEvent` says where the stream ends.
    pub caller_ends_it: bool,
    pub parse_json: ParseJson,
}

/// Why no more of a stream will come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    EndOfFile,
    /// A cut, a stall, or an event that ended it.
    Other,
}

/// The most that has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Seen {
    KeepAlives,
    Preamble,
    Content,
}

enum Course {
    Running,
    /// By this event, well or badly.
    Ended(Meaning),
    TooLarge,
}

pub struct EventStream {
    rules: Rules,
    parser: Parser,
    dialect: Dialect,
    seen: Seen,
    course: Course,
}

impl EventStream {
    pub fn new(rules: Rules) -> EventStream {
        EventStream {
            rules,
            parser: Parser::default(),
            dialect: Dialect::default(),
            seen: Seen::KeepAlives,
            course: Course::Running,
        }
    }

    /// The events that `chunk` completes, as UTF-8. An error event, and what follows an ending, are left out.
    pub fn feed(&mut self, chunk: &[u8]) -> Vec<u8> {
        let EventStream { rules, parser, dialect, seen, course } = self;
        let mut events = Vec::with_capacity(chunk.len());
        let fed = parser.feed(chunk, rules.max_event_bytes, &mut |event| {
            if !matches!(course, Course::Running) {
                return;
            }
            // A long id is copied into every later event, so it could multiply a small chunk.
            if events.len() > chunk.len().saturating_mul(16).saturating_add(2 * rules.max_event_bytes) {
                return *course = Course::TooLarge;
            }
            match dialect.read(&event, rules.generates, rules.parse_json) {
                Meaning::KeepAlive => {}
                Meaning::Preamble => *seen = Seen::Preamble.max(*seen),
                failure @ (Meaning::Error(_) | Meaning::Blocked(_)) => {
                    return *course = Course::Ended(failure);
                }
                meaning => {
                    *seen = Seen::Content;
                    if !matches!(meaning, Meaning::Content) && !rules.caller_ends_it {
                        *course = Course::Ended(meaning);
                    }
                }
            }
            events.reserve(event.kind.len() + event.id.len() + event.data.len() + 3);
            for field in [event.kind, event.id, event.data] {
                if !field.is_empty() {
                    events.extend_from_slice(field);
                }
                events.push(SEPARATOR);
            }
        });
        if fed.is_err() && matches!(course, Course::Running) {
            *course = Course::TooLarge;
        }
        events
    }

    /// The caller's `isLastEvent` held.
    pub fn note_last_event(&mut self) {
        self.course = Course::Ended(Meaning::End);
    }

    pub fn ending(&self) -> Option<&Meaning> {
        if let Course::Ended(meaning) = &self.course { Some(meaning) } else { None }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.ending(), Some(Meaning::Error(_) | Meaning::Blocked(_)))
    }

    pub fn is_too_large(&self) -> bool {
        matches!(self.course, Course::TooLarge)
    }

    /// Whether an event other than a keep-alive has come.
    pub fn has_events(&self) -> bool {
        self.seen > Seen::KeepAlives
    }

    /// Whether part of the answer itself has come.
    pub fn has_content(&self) -> bool {
        self.seen == Seen::Content
    }

    pub fn is_between_events(&self) -> bool {
        self.parser.is_between_events()
    }

    /// Whether the answer is whole if no more comes.
    pub fn is_whole(&self, stop: Stop) -> bool {
        match self.course {
            Course::Ended(_) => !self.has_failed(),
            Course::TooLarge => false,
            Course::Running if self.rules.caller_ends_it => false,
            Course::Running if self.dialect.is_recognised() => self.dialect.has_finished(),
            Course::Running => stop == Stop::EndOfFile && self.has_events() && !self.parser.is_mid_event(),
        }
    }
}
