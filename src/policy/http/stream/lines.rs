//! NDJSON: each line that is not blank is an event.

use super::parser::append;
use super::splitter::{Emit, RawEvent, Splitter, TooLarge};
use crate::policy::http::framing::without_bom;
use memchr::memchr;
use std::mem::take;

#[derive(Default)]
pub struct Lines {
    partial_line: Vec<u8>,
}

impl Splitter for Lines {
    fn feed(&mut self, mut chunk: &[u8], limit: usize, emit: Emit) -> Result<(), TooLarge> {
        loop {
            let length = memchr(b'\n', chunk).unwrap_or(chunk.len());
            if self.partial_line.len() + length > limit {
                return Err(TooLarge);
            }
            let (line, rest) = chunk.split_at(length);
            append(&mut self.partial_line, line);
            let [_, rest @ ..] = rest else { return Ok(()) };
            self.flush(emit);
            chunk = rest;
        }
    }

    fn flush(&mut self, emit: Emit) {
        let mut line = take(&mut self.partial_line);
        // In JSON a carriage return is only a blank, and on the way to the driver it would end the field.
        line.retain(|byte| *byte != b'\r');
        let data = without_bom(&line);
        if !data.trim_ascii().is_empty() {
            emit(RawEvent { kind: &[], id: &[], data });
        }
    }

    fn is_mid_event(&self) -> bool {
        !without_bom(&self.partial_line).trim_ascii().is_empty()
    }
}
