//! Rate-limit headers say when an allowance that has run out comes back.

use super::allowance::reading;
use super::server_now;
use super::span::{count, duration};
use crate::policy::base::{Instant, Substring};
use crate::policy::http::{Calendar, Headers, Unit};
use std::time::Duration;

/// A reset above this (the year 2001) is an epoch time, not a span.
const EPOCH_FLOOR: Duration = Duration::from_secs(1_000_000_000);

/// OpenAI's reset is the time to a full refill. Past this, wait for one request's share of it.
const LONG_REFILL: Duration = Duration::from_secs(10);

/// The time until every spent allowance resets. With `refused`, one that does not say what is left counts as spent.
pub fn until_reset(headers: &Headers, calendar: Calendar, refused: bool) -> Option<Duration> {
    // A cache repeats what was true for another request.
    if count(headers.first("age")) > Some(0) {
        return None;
    }
    let waits = headers.iter().filter_map(|(name, value)| match name {
        "ratelimit" => structured(value),
        _ => paired(headers, name, calendar, refused),
    });
    waits.max().filter(|wait| !wait.is_zero())
}

/// A `…reset…` header beside its `…remaining…` twin: the IETF's draft 6, GitHub, OpenAI, Azure and Anthropic.
fn paired(headers: &Headers, name: &str, calendar: Calendar, refused: bool) -> Option<Duration> {
    if name.len() < "ratelimit-reset".len() {
        return None;
    }
    let (prefix, suffix) = name.around("reset").filter(|(prefix, _)| prefix.holds("limit-"))?;
    let twin = |word: &str| count(headers.first(&[prefix, word, suffix].concat()));
    if !twin("remaining").map_or(refused, |left| left == 0) {
        return None;
    }
    let (reset, now) = (headers.first(name), server_now(headers, calendar));
    let stated = calendar.timestamp(reset).map(|at| at.since(Instant::ZERO)).or_else(|| duration(reset))?;
    let wait = match stated {
        epoch_millis if epoch_millis > EPOCH_FLOOR * 1000 => (Instant::ZERO + epoch_millis / 1000).since(now),
        epoch if epoch > EPOCH_FLOOR => (Instant::ZERO + epoch).since(now),
        span => span,
    };
    // Tokens that can be metered are spent as they come back, long before all of them have.
    let metered = || reading(headers, &[prefix, "limit", suffix].concat(), calendar);
    if !refused && wait > LONG_REFILL && metered().is_some_and(|it| it.unit != Unit::Requests) {
        return None;
    }
    Some(match twin("limit") {
        Some(limit) if suffix == "-requests" && wait > LONG_REFILL => {
            (wait / u32::try_from(limit.max(1)).unwrap_or(u32::MAX)).max(Duration::from_secs(1))
        }
        _ => wait,
    })
}

/// `"a";r=0;t=30, "b";r=5;t=9` (draft 10) or `limit=100, remaining=0, reset=30` (draft 7). As with any structured
/// field, one flaw voids all of it.
fn structured(field: &str) -> Option<Duration> {
    let (mut longest, mut left, mut reset) = (None, None, None);
    for item in split_outside_quotes(field, ',') {
        for (index, member) in split_outside_quotes(item, ';').map(str::trim_ascii).enumerate() {
            if index == 0 && is_bare_item(member) {
                (left, reset) = (None, None);
                continue;
            }
            match (index, member.split_once('=').unwrap_or((member, "?1"))) {
                (0, ("remaining", number)) | (1.., ("r", number)) => left = Some(integer(number)?),
                (0, ("reset", number)) | (1.., ("t", number)) => reset = Some(integer(number)?),
                (0, ("limit", number)) => drop(integer(number)?),
                (1.., (key, value)) if is_token(key) && is_bare_item(value) => {}
                _ => return None,
            }
            if left == Some(0) {
                longest = longest.max(reset);
            }
        }
    }
    longest.map(|seconds| Duration::from_secs(seconds.min(EPOCH_FLOOR.as_secs())))
}

fn integer(text: &str) -> Option<u64> {
    count(text).filter(|_| text.len() <= 15 && !text.contains('.'))
}

fn is_token(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~:/".contains(&byte))
}

/// A string of either kind, a byte sequence, a boolean, a token, a number or a date.
fn is_bare_item(text: &str) -> bool {
    matches!(text.as_bytes(), [b'"', .., b'"'] | [b'%', b'"', .., b'"'] | [b':', .., b':'] | b"?0" | b"?1")
        || is_token(text.strip_prefix('@').unwrap_or(text))
}

fn split_outside_quotes(field: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut quoted, mut escaped) = (false, false);
    field.split(move |letter| {
        quoted ^= letter == '"' && !escaped;
        escaped = letter == '\\' && !escaped;
        !quoted && letter == separator
    })
}
