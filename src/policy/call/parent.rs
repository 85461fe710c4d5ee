//! What a call inherits from the request that it serves. The headers are untrusted, so they only tighten limits.

use super::options::is_job_id;
use crate::policy::base::FOREVER;
use crate::policy::http::Headers;
use crate::policy::http::sdk::RETRY_COUNT;
use crate::policy::http::wait::span::{count, in_units};
use std::time::Duration;

/// The SDKs do not say how many tries they have. This is their default.
const SDK_ATTEMPTS: u32 = 3;
const MOST_ATTEMPTS: u64 = 1_000_000;

pub struct Parent<'a> {
    pub job_id: Option<&'a str>,
    pub key: Option<&'a str>,
    pub deadline: Duration,
    /// It bounds only waiting.
    pub default_deadline: Duration,
    pub numbering: Option<Numbering>,
}

/// The attempt numbers of a parent that retries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Numbering {
    pub attempt: u32,
    pub max_attempts: u32,
    /// An SDK repeats any 5xx, where this client would weigh the doubt.
    pub by_sdk: bool,
}

impl<'a> Parent<'a> {
    pub fn read(headers: &'a Headers, key_header: &str) -> Self {
        let id = |name: &str| Some(headers.text(name)).filter(|text| is_job_id(text));
        let count = |name: &str| count(headers.first(name)).map(|count| count.min(MOST_ATTEMPTS) as u32);
        let key = id(key_header).or_else(|| id("idempotency-key"));
        let numbering = match count("x-max-attempts") {
            Some(max_attempts) if max_attempts > 1 => {
                let attempt = count("x-attempt").unwrap_or(1).clamp(1, max_attempts);
                Some(Numbering { attempt, max_attempts, by_sdk: false })
            }
            _ if headers.has(RETRY_COUNT) => {
                let attempt = count(RETRY_COUNT).unwrap_or(0) + 1;
                Some(Numbering { attempt, max_attempts: attempt.max(SDK_ATTEMPTS), by_sdk: true })
            }
            _ => None,
        };
        let told = headers.first("x-deadline-ms");
        let span = in_units(told, Duration::from_millis(1));
        let is_default = matches!(told.as_bytes(), [b'0', b'1'..=b'9', ..]);
        // An SDK's timer stops at the headers.
        let sdk_timeout = in_units(headers.first("x-stainless-timeout"), Duration::from_secs(1))
            .filter(|span| !span.is_zero());
        Parent {
            job_id: id("x-job-id").or(key),
            key,
            deadline: less_margin(span.filter(|_| !is_default)),
            default_deadline: less_margin(span.filter(|_| is_default)).min(less_margin(sdk_timeout)),
            numbering,
        }
    }
}

/// The answer needs time to travel back up.
fn less_margin(allowed: Option<Duration>) -> Duration {
    let margin = |span: Duration| (span / 10).clamp(Duration::from_millis(20), Duration::from_millis(500));
    allowed.map_or(FOREVER, |span| span.saturating_sub(margin(span)))
}
