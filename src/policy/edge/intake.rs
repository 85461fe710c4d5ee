//! Reads the key of an incoming request, and what else tells it from another.

use super::problem::Problem;
use crate::policy::options::is_job_id;
use crate::policy::plan::effect_of_method;
use crate::policy::text::{after, digits, join, push_ascii, split};
use crate::policy::value::Value;
use crate::policy::vocabulary::Reason;
use crate::policy::wait::duration::decimal;
use alloc::string::String;

#[derive(Debug, PartialEq)]
pub enum Intake<'a> {
    /// A read or a preflight, which needs no key.
    Pass,
    Refuse(Problem),
    Guard {
        key: String,
        /// Each encoding of one form has its own, so it is left out of the fingerprint.
        boundary: Option<&'a str>,
    },
}

pub fn intake<'a>(method: &str, headers: &'a Value, max_bytes: f64) -> Intake<'a> {
    if !effect_of_method(method).changes_state() {
        return Intake::Pass;
    }
    match key(headers.text_of("idempotency-key")) {
        None => Intake::Refuse(Problem::bad_key()),
        _ if decimal(headers.text_of("content-length")) > Some(max_bytes) => {
            Intake::Refuse(too_large(max_bytes))
        }
        Some(key) => Intake::Guard { key, boundary: boundary(headers.text_of("content-type")) },
    }
}

pub fn too_large(max_bytes: f64) -> Problem {
    let detail = join(&["The body may have at most ", &digits(max_bytes as u64), " bytes."]);
    Problem::refusal(413, Reason::TooLarge, "The request is too large", &detail)
}

/// The draft quotes a key, Stripe's clients send it bare, and a proxy may double the header. All mean the same.
pub fn key(text: &str) -> Option<String> {
    let text = text.trim_ascii();
    let half = text.get(..text.len().saturating_sub(2) / 2).unwrap_or("");
    let text = if join(&[half, ", ", half]) == text { half } else { text };
    Some(unquote(text).unwrap_or_else(|| text.into())).filter(|key| is_job_id(key))
}

/// A Structured Field string, if `text` is exactly one.
fn unquote(text: &str) -> Option<String> {
    let mut bytes = text.strip_prefix('"')?.strip_suffix('"')?.bytes();
    let mut plain = String::new();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => push_ascii(&mut plain, bytes.next().filter(|escaped| matches!(escaped, b'"' | b'\\'))?),
            b'"' | 0x80.. => return None,
            _ => push_ascii(&mut plain, byte),
        }
    }
    Some(plain)
}

fn boundary(content_type: &str) -> Option<&str> {
    let mut parts = split(content_type, b';');
    after(parts.next()?, "multipart/")?;
    let value = parts.find_map(|part| {
        let (name, value) = part.split_at_checked("boundary=".len())?;
        name.eq_ignore_ascii_case("boundary=").then_some(value)
    })?;
    let bare = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(value);
    // RFC 2046 allows 70 characters. A longer one would only make the search for it slow.
    Some(bare).filter(|bare| (1..=200).contains(&bare.len()))
}
