//! Server-sent events as the HTML standard defines them, parsed from bytes in chunks of any size.

use super::splitter::{Emit, RawEvent, Splitter, TooLarge};
use crate::policy::http::framing::without_bom;
use memchr::memchr2;
use std::mem::take;

/// Past this a buffer grows in small steps, and is given back: wasm memory never shrinks.
const SMALL_BUFFER: usize = 64 * 1024;

#[derive(Default)]
pub struct Parser {
    partial_line: Vec<u8>,
    kind: Vec<u8>,
    id: Vec<u8>,
    data: Vec<u8>,
    has_data: bool,
    past_first_line: bool,
    after_carriage_return: bool,
}

impl Splitter for Parser {
    fn feed(&mut self, mut chunk: &[u8], limit: usize, emit: Emit) -> Result<(), TooLarge> {
        while let [first, tail @ ..] = chunk {
            if take(&mut self.after_carriage_return) && *first == b'\n' {
                chunk = tail;
                continue;
            }
            let length =
                if *first == b'\n' { 0 } else { memchr2(b'\n', b'\r', chunk).unwrap_or(chunk.len()) };
            if self.data.len() + self.partial_line.len() + length > limit {
                return Err(TooLarge);
            }
            let Some((line, [ending, rest @ ..])) = chunk.split_at_checked(length) else {
                append(&mut self.partial_line, chunk);
                break;
            };
            if let (false, [], Some(data), [b'\n', after @ ..]) =
                (self.has_data, &*self.partial_line, line.strip_prefix(b"data: "), rest)
                && *ending == b'\n'
            {
                // Nearly every event is one line of data and a blank one, which need not be copied.
                emit(RawEvent { kind: &self.kind, id: &self.id, data });
                self.kind.clear();
                (self.past_first_line, chunk) = (true, after);
                continue;
            } else if self.partial_line.is_empty() {
                self.take_line(line, emit);
            } else {
                let mut whole = take(&mut self.partial_line);
                append(&mut whole, line);
                self.take_line(&whole, emit);
            }
            self.after_carriage_return = *ending == b'\r';
            chunk = rest;
        }
        Ok(())
    }

    fn flush(&mut self, emit: Emit) {
        let line = take(&mut self.partial_line);
        self.take_line(&line, emit);
        self.take_line(&[], emit);
    }

    fn is_mid_event(&self) -> bool {
        self.has_data || !self.kind.is_empty() || !matches!(self.partial_line.as_slice(), [] | [b':', ..])
    }

    fn is_between_events(&self) -> bool {
        !self.is_mid_event() && self.partial_line.is_empty()
    }
}

impl Parser {
    #[inline(always)]
    fn take_line(&mut self, mut line: &[u8], emit: Emit) {
        if !self.past_first_line {
            self.past_first_line = true;
            line = without_bom(line);
        }
        match line {
            [] => {
                if self.has_data {
                    emit(RawEvent { kind: &self.kind, id: &self.id, data: &self.data });
                }
                self.has_data = false;
                self.data.clear();
                self.data.shrink_to(SMALL_BUFFER);
                self.kind.clear();
            }
            [b'd', b'a', b't', b'a', rest @ ..] => {
                if let Some(value) = field_value(rest) {
                    if self.has_data {
                        self.data.push(b'\n');
                    }
                    self.has_data = true;
                    append(&mut self.data, value);
                }
            }
            [b'e', b'v', b'e', b'n', b't', rest @ ..] => replace(&mut self.kind, field_value(rest)),
            [b'i', b'd', rest @ ..] => {
                replace(&mut self.id, field_value(rest).filter(|id| id.iter().all(|byte| *byte != 0)))
            }
            _ => {}
        }
    }
}

/// The value after a field's name; `None` if the name goes on.
#[inline(always)]
fn field_value(after_name: &[u8]) -> Option<&[u8]> {
    match after_name {
        [b':', b' ', value @ ..] | [b':', value @ ..] | value @ [] => Some(value),
        _ => None,
    }
}

pub fn append(buffer: &mut Vec<u8>, bytes: &[u8]) {
    if buffer.len() > SMALL_BUFFER && buffer.capacity() - buffer.len() < bytes.len() {
        buffer.reserve_exact(bytes.len().max(buffer.len() / 8));
    }
    buffer.extend_from_slice(bytes);
}

fn replace(field: &mut Vec<u8>, value: Option<&[u8]>) {
    if let Some(value) = value {
        field.clear();
        field.extend_from_slice(value);
    }
}
