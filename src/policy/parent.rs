//! What a call inherits from the request that it serves. The headers are untrusted, so they only tighten limits.

use super::clock::FOREVER;
use super::headers::Headers;
use super::options::is_job_id;
use super::sdk::RETRY_COUNT;
use super::wait::span::{count, in_units};
use std::time::Duration;

/// The SDKs do not say how many tries they have. This is their default.
const SDK_ATTEMPTS: u32 = 3;
const MOST_ATTEMPTS: u64 = 1_000_000;

pub struct Parent<'a> {
    pub job_id: Option<&'a str>,
    pub key: Option<&'a str>,
    pub time_left: Duration,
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
        let deadline = in_units(headers.first("x-deadline-ms"), Duration::from_millis(1));
        let sdk_timeout = in_units(headers.first("x-stainless-timeout"), Duration::from_secs(1))
            .filter(|span| !span.is_zero());
        let allowed = deadline.unwrap_or(FOREVER).min(sdk_timeout.unwrap_or(FOREVER));
        // The answer needs time to travel back up.
        let margin = (allowed / 10).clamp(Duration::from_millis(20), Duration::from_millis(500));
        let time_left = if allowed == FOREVER { FOREVER } else { allowed.saturating_sub(margin) };
        Parent { job_id: id("x-job-id").or(key), key, time_left, numbering }
    }
}
