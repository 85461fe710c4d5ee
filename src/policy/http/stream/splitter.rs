//! Cuts a body into events, by either framing.

use super::lines::Lines;
use super::parser::{Parser, RawEvent, TooLarge};
use crate::policy::http::Framing;

pub enum Splitter {
    Events(Parser),
    Lines(Lines),
}

impl Splitter {
    pub fn new(framing: Framing) -> Splitter {
        match framing {
            Framing::Events => Splitter::Events(Parser::default()),
            Framing::Lines => Splitter::Lines(Lines::default()),
        }
    }

    pub fn feed(
        &mut self,
        chunk: &[u8],
        limit: usize,
        emit: &mut dyn FnMut(RawEvent),
    ) -> Result<(), TooLarge> {
        match self {
            Splitter::Events(parser) => parser.feed(chunk, limit, emit),
            Splitter::Lines(lines) => lines.feed(chunk, limit, emit),
        }
    }

    /// Gives the event that has begun, as if it had ended.
    pub fn flush(&mut self, emit: &mut dyn FnMut(RawEvent)) {
        match self {
            Splitter::Events(parser) => parser.flush(emit),
            Splitter::Lines(lines) => lines.flush(emit),
        }
    }

    /// Whether the bytes so far stop inside an event.
    pub fn is_mid_event(&self) -> bool {
        match self {
            Splitter::Events(parser) => parser.is_mid_event(),
            Splitter::Lines(lines) => lines.is_mid_event(),
        }
    }

    /// Whether another stream's bytes could follow these without changing meaning.
    pub fn is_between_events(&self) -> bool {
        match self {
            Splitter::Events(parser) => parser.is_between_events(),
            Splitter::Lines(lines) => !lines.is_mid_event(),
        }
    }
}
