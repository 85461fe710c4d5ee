//! A `Content-Type` is often wrong, and a captive portal's status is 200. This finds out what a 2xx's body really is,
//! and keeps little of it.

mod outline;
mod shape;

pub use shape::Shape;

use super::ParseJson;
use crate::policy::base::Value;
use outline::Outline;
use shape::{shape_of, text_of};

/// What has not shown itself by then is no stream.
const MOST_FIRST_BYTES: usize = 65_536;

/// What the body is looked at for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// Only whether it is a page.
    Page,
    /// A model's answer. It may be any text, so only what is plainly a stream is taken for one.
    Text,
    /// A model's answer that should be JSON or events.
    Structure,
}

#[derive(Clone, Debug)]
pub struct Watch {
    interest: Interest,
    parse_json: ParseJson,
    shape: Shape,
    /// Kept while the body may be a stream, whose reader will need them.
    first_bytes: Vec<u8>,
    outline: Outline,
}

impl Watch {
    pub fn new(interest: Interest, parse_json: ParseJson) -> Watch {
        Watch {
            interest,
            parse_json,
            shape: Shape::Blank,
            first_bytes: Vec::new(),
            outline: Outline::default(),
        }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn wants_bytes(&self) -> bool {
        match self.shape {
            Shape::Blank | Shape::Unclear => true,
            Shape::Page | Shape::Markup | Shape::Text => false,
            Shape::FirstLine | Shape::Json | Shape::Stream(_) => {
                self.interest != Interest::Page && !self.outline.has_given_up()
            }
        }
    }

    pub fn feed(&mut self, chunk: &[u8]) {
        if !self.wants_bytes() {
            return;
        } else if matches!(self.shape, Shape::Json) {
            return self.outline.feed(chunk);
        }
        let is_blank = chunk.trim_ascii().is_empty();
        // Blank lines may keep a connection open for minutes. One byte stands for them all, as it matters whether
        // what follows starts the body, or a line. It is no `\n`, which would pass for the end of a first line.
        if is_blank && self.shape == Shape::Blank {
            if let Some(last) = chunk.last() {
                self.first_bytes.truncate(self.first_bytes.trim_ascii_end().len());
                self.first_bytes.push(if *last == b'\n' { b'\r' } else { *last });
            }
            return;
        }
        // A first line is parsed when it ends and when something follows it, not at each of its chunks.
        let has_news = match self.shape {
            Shape::FirstLine if self.first_bytes.contains(&b'\n') => !is_blank,
            Shape::FirstLine => chunk.contains(&b'\n'),
            shape => !matches!(shape, Shape::Stream(_)),
        };
        self.first_bytes.extend_from_slice(chunk);
        if has_news || self.first_bytes.len() > MOST_FIRST_BYTES {
            self.look(false);
        }
    }

    pub fn note_end(&mut self) {
        if matches!(self.shape, Shape::Unclear | Shape::FirstLine) {
            self.look(true);
        }
    }

    /// The bytes of a stream that have come since this was last asked.
    pub fn take_bytes(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.first_bytes)
    }

    /// As much of a whole JSON answer as says how it ended.
    pub fn json(&self) -> Value {
        self.outline.text().map(self.parse_json).unwrap_or_default()
    }

    /// Whether it is JSON that stops inside an object or an array.
    pub fn is_unclosed(&self) -> bool {
        self.outline.is_open()
    }

    fn look(&mut self, is_all: bool) {
        let is_overdue = self.first_bytes.len() > MOST_FIRST_BYTES;
        self.shape = match shape_of(&self.first_bytes, self.interest, is_all, self.parse_json) {
            Shape::FirstLine if is_all || is_overdue => Shape::Json,
            Shape::Unclear if is_all || is_overdue => Shape::Text,
            shape => shape,
        };
        if matches!(self.shape, Shape::Json | Shape::Page | Shape::Markup | Shape::Text) {
            let bytes = self.take_bytes();
            if self.shape == Shape::Json {
                self.outline.feed(text_of(&bytes));
            }
        }
    }
}
