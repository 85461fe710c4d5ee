//! Rate-limit headers say when an allowance that has run out comes back.

use super::date::timestamp;
use super::duration::{decimal, duration};
use super::{first_value, later};
use crate::policy::clock::Ms;
use crate::policy::text::{after, is_one_of, join, split};
use crate::policy::value::Value;

/// A reset above this (the year 2001) is an epoch time, not a span.
const EPOCH_FLOOR: Ms = 1e12;

/// OpenAI's reset is the time to a full refill. Past this, wait for one request's share of it.
const LONG_REFILL: Ms = 10_000.0;

/// The time until every spent allowance resets. With `refused`, one that does not say what is left counts as spent.
pub fn until_reset(headers: &Value, server_now: Ms, refused: bool) -> Option<Ms> {
    let mut longest = None;
    for (name, value) in headers.entries() {
        let wait = match name.as_str() {
            "ratelimit" => structured(value.text().unwrap_or("")),
            _ => paired(headers, name, server_now, refused),
        };
        longest = later(longest, wait.filter(|wait| *wait > 0.0));
    }
    longest
}

/// A `…reset…` header beside its `…remaining…` twin: the IETF's draft 6, GitHub, OpenAI, Azure and Anthropic.
fn paired(headers: &Value, name: &str, server_now: Ms, refused: bool) -> Option<Ms> {
    if name.len() < "ratelimit-reset".len() {
        return None;
    }
    let suffix = after(after(name, "limit-")?, "reset")?;
    let prefix = name.get(..name.len() - suffix.len() - "reset".len())?;
    let twin = |word: &str| decimal(first_value(headers, &join(&[prefix, word, suffix])));
    if !twin("remaining").map_or(refused, |left| left == 0.0) {
        return None;
    }
    let reset = first_value(headers, name);
    let wait = match timestamp(reset).or_else(|| duration(reset))? {
        epoch_ms if epoch_ms > EPOCH_FLOOR * 1000.0 => epoch_ms / 1000.0 - server_now,
        epoch if epoch > EPOCH_FLOOR => epoch - server_now,
        span => span,
    };
    Some(match twin("limit") {
        Some(limit) if suffix == "-requests" && wait > LONG_REFILL => (wait / limit.max(1.0)).max(1000.0),
        _ => wait,
    })
}

/// `"a";r=0;t=30, "b";r=5;t=9` (draft 10) or `limit=100, remaining=0, reset=30` (draft 7).
fn structured(field: &str) -> Option<Ms> {
    let (mut longest, mut left, mut reset) = (None, None, None);
    for member in members(field) {
        let mut pair = split(member.text, b'=');
        let (key, number) = (pair.next().unwrap_or(""), pair.next().and_then(decimal));
        if member.starts_item && !is_one_of(key, "limit|remaining|reset") {
            (left, reset) = (None, None);
        } else if is_one_of(key, "r|remaining") {
            left = number;
        } else if is_one_of(key, "t|reset") {
            reset = number;
        }
        if left == Some(0.0) {
            longest = later(longest, reset.map(|seconds| seconds * 1000.0));
        }
    }
    longest
}

struct Member<'a> {
    text: &'a str,
    starts_item: bool,
}

/// The pieces between commas and semicolons that are outside quotes.
fn members(field: &str) -> impl Iterator<Item = Member<'_>> {
    let (mut rest, mut starts_item) = (Some(field), true);
    core::iter::from_fn(move || {
        let (field, mut quoted, mut escaped) = (rest?, false, false);
        let end = field.bytes().position(|byte| {
            quoted ^= byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            !quoted && matches!(byte, b',' | b';')
        });
        let end = end.unwrap_or(field.len());
        let member = Member { text: field.get(..end)?, starts_item };
        starts_item = field.as_bytes().get(end) == Some(&b',');
        rest = field.get(end + 1..);
        Some(member)
    })
}
