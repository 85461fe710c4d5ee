//! Small ASCII helpers. The `str` searchers and `core::fmt` would cost several kilobytes of wasm.

use alloc::string::String;

pub fn join(parts: &[&str]) -> String {
    let mut joined = String::new();
    for part in parts {
        joined.push_str(part);
    }
    joined
}

pub fn digits(number: u64) -> String {
    let mut text = if number >= 10 { digits(number / 10) } else { String::new() };
    push_ascii(&mut text, b'0' + (number % 10) as u8);
    text
}

pub fn push_ascii(text: &mut String, byte: u8) {
    text.push(char::from(byte & 0x7f));
}

/// What follows the first `needle`, in any letter case.
pub fn after<'a>(text: &'a str, needle: &str) -> Option<&'a str> {
    let mut windows = text.as_bytes().windows(needle.len().max(1));
    let start = windows.position(|window| window.eq_ignore_ascii_case(needle.as_bytes()))?;
    text.get(start + needle.len()..)
}

/// Whether `text` holds any of the `|`-separated `needles`, in any letter case.
pub fn mentions(text: &str, needles: &str) -> bool {
    split(needles, b'|').any(|needle| after(text, needle).is_some())
}

/// Whether `word` is one of the `|`-separated `words`.
pub fn is_one_of(word: &str, words: &str) -> bool {
    split(words, b'|').any(|candidate| candidate == word)
}

/// Splits before the first byte that `keep` refuses.
pub fn take_while(text: &str, keep: impl Fn(u8) -> bool) -> (&str, &str) {
    let length = text.bytes().take_while(|byte| keep(*byte)).count();
    text.split_at_checked(length).unwrap_or((text, ""))
}

/// The trimmed pieces of `text` between each `separator`.
pub fn split(text: &str, separator: u8) -> Pieces<'_> {
    Pieces { rest: Some(text), separator }
}

pub struct Pieces<'a> {
    rest: Option<&'a str>,
    separator: u8,
}

impl<'a> Iterator for Pieces<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let (piece, rest) = take_while(self.rest?, |byte| byte != self.separator);
        self.rest = rest.get(1..);
        Some(piece.trim_ascii())
    }
}

pub fn is_printable(text: &str, max_length: usize) -> bool {
    (1..=max_length).contains(&text.len()) && text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
}

/// Whether `text` is one or more letters, digits and `marks`.
#[allow(clippy::manual_contains)] // `contains` would bring in memchr.
pub fn is_word(text: &str, marks: &[u8]) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || marks.iter().any(|mark| *mark == byte))
}

/// Folds `text` into `seed`. It tells strings apart; it does not hide them or resist forgery.
pub fn hash(seed: u64, text: &str) -> u64 {
    let mix = |state: u64, byte: u8| {
        let product = (state ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ (product >> 29)
    };
    mix(mix(text.bytes().fold(seed, mix), 0xff), 0xfe)
}
