//! What OpenAI's and Anthropic's headers, and their imitators', say of each allowance.

use super::server_now;
use super::span::{count, duration};
use crate::policy::base::clock::millis;
use crate::policy::http::{Calendar, Headers};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A date, and the `Date` that it is compared with, are in whole seconds.
const DATE_PRECISION: Duration = Duration::from_secs(1);

crate::words!(Unit { Requests, Tokens, InputTokens, OutputTokens });

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Reading {
    pub unit: Unit,
    pub limit: f64,
    pub remaining: f64,
    /// By then it is full again.
    #[serde(rename = "resetMs", with = "millis")]
    pub reset: Duration,
}

/// Each allowance that has a limit, a remainder and a reset.
pub fn readings(headers: &Headers, calendar: Calendar) -> Vec<Reading> {
    let mut readings = Vec::new();
    for name in headers.names() {
        readings.extend(reading(headers, name, calendar));
    }
    readings
}

/// `name` is that of the header with its limit.
pub(super) fn reading(headers: &Headers, name: &str, calendar: Calendar) -> Option<Reading> {
    let (unit, prefix, suffix) = match name.strip_prefix("x-ratelimit-limit") {
        Some(suffix) => (suffix.strip_prefix('-')?, "x-ratelimit-", suffix),
        None => {
            let unit = name.strip_prefix("anthropic-ratelimit-")?.strip_suffix("-limit")?;
            (unit, name.strip_suffix("limit")?, "")
        }
    };
    let unit = match unit {
        "requests" => Unit::Requests,
        "tokens" => Unit::Tokens,
        "input-tokens" => Unit::InputTokens,
        "output-tokens" => Unit::OutputTokens,
        _ => return None,
    };
    let field = |word: &str| headers.first(&[prefix, word, suffix].concat());
    let (limit, remaining) = (count(field("limit"))?, count(field("remaining"))?);
    let reset = match calendar.timestamp(field("reset")) {
        Some(at) => at.since(server_now(headers, calendar)).saturating_add(DATE_PRECISION),
        None => duration(field("reset"))?,
    };
    // A cache repeats what was true for another request.
    let is_sound = limit > 0 && remaining <= limit && count(headers.first("age")) <= Some(0);
    is_sound.then_some(Reading { unit, limit: limit as f64, remaining: remaining as f64, reset })
}
