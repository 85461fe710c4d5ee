//! Cuts an event stream at its blank lines, and keeps the bytes as they were.

use crate::policy::http::framing::without_bom;
use crate::policy::http::stream::parser::append;

/// One event or comment.
#[derive(Default)]
pub struct Block<'a> {
    pub id: Option<&'a [u8]>,
    pub data: Option<Vec<u8>>,
    pub retry: Option<u64>,
    pub comment: Option<&'a str>,
}

impl Block<'_> {
    pub fn read(bytes: &[u8]) -> Block<'_> {
        let mut block = Block::default();
        let lines = without_bom(bytes).split(|byte| matches!(byte, b'\n' | b'\r'));
        for line in lines.filter(|line| !line.is_empty()) {
            let mut parts = line.splitn(2, |byte| *byte == b':');
            let (name, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
            let value = value.strip_prefix(b" ").unwrap_or(value);
            match (name, &mut block.data) {
                (b"", _) => block.comment = str::from_utf8(value).ok(),
                (b"id", _) if !value.contains(&0) => block.id = Some(value),
                (b"retry", _) if value.iter().all(u8::is_ascii_digit) => {
                    block.retry = str::from_utf8(value).ok().and_then(|digits| digits.parse().ok());
                }
                (b"data", Some(data)) => data.extend([b"\n", value].concat()),
                (b"data", None) => block.data = Some(value.into()),
                _ => {}
            }
        }
        block
    }
}

#[derive(Default)]
pub struct Blocks {
    unfinished: Vec<u8>,
}

impl Blocks {
    /// Takes the next whole block off the front of `chunk`, or keeps all of it for later.
    pub fn next(&mut self, chunk: &mut &[u8]) -> Option<Vec<u8>> {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', chunk) {
            let length = end + if chunk.get(end..end + 2) == Some(b"\r\n") { 2 } else { 1 };
            let (line, rest) = chunk.split_at_checked(length)?;
            let is_blank = match (self.unfinished.last(), line) {
                // The second half of a line end.
                (Some(b'\r'), b"\n") => false,
                (None | Some(b'\n' | b'\r'), _) => end == 0,
                _ => false,
            };
            append(&mut self.unfinished, line);
            *chunk = rest;
            if is_blank {
                return Some(self.take_unfinished());
            }
        }
        append(&mut self.unfinished, std::mem::take(chunk));
        None
    }

    pub fn unfinished(&self) -> &[u8] {
        &self.unfinished
    }

    pub fn take_unfinished(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.unfinished)
    }
}
