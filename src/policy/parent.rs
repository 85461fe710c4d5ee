//! What a call inherits from the request that it serves. The headers are untrusted, so they only tighten limits.

use super::clock::{Ms, NEVER};
use super::options::is_job_id;
use super::value::Value;
use super::wait::{duration::decimal, first_value};

/// The SDKs do not say how many tries they have. This is their default.
const SDK_ATTEMPTS: u32 = 3;

pub struct Parent<'a> {
    pub job_id: Option<&'a str>,
    pub key: Option<&'a str>,
    pub time_left: Ms,
    pub numbering: Option<Numbering>,
}

/// The attempt numbers of a parent that retries.
#[derive(Clone, Copy, Debug)]
pub struct Numbering {
    pub attempt: u32,
    pub max_attempts: u32,
    /// An SDK repeats any 5xx, where this client would weigh the doubt.
    pub by_sdk: bool,
}

impl<'a> Parent<'a> {
    pub fn read(headers: &'a Value, key_header: &str) -> Self {
        let id = |name: &str| Some(headers.text_of(name)).filter(|text| is_job_id(text));
        let number = |name: &str| decimal(first_value(headers, name));
        let count = |name: &str| number(name).map(|count| count.min(1e6) as u32);
        let key = id(key_header).or_else(|| id("idempotency-key"));
        let numbering = match count("x-max-attempts") {
            Some(max_attempts) if max_attempts > 1 => {
                let attempt = count("x-attempt").unwrap_or(1).max(1).min(max_attempts);
                Some(Numbering { attempt, max_attempts, by_sdk: false })
            }
            _ if headers.has(super::sdk::RETRY_COUNT) => {
                let attempt = count(super::sdk::RETRY_COUNT).unwrap_or(0) + 1;
                Some(Numbering { attempt, max_attempts: attempt.max(SDK_ATTEMPTS), by_sdk: true })
            }
            _ => None,
        };
        let sdk_timeout = number("x-stainless-timeout").filter(|seconds| *seconds > 0.0);
        let allowed = number("x-deadline-ms").unwrap_or(NEVER).min(sdk_timeout.unwrap_or(NEVER) * 1000.0);
        // The answer needs time to travel back up.
        let margin = (allowed / 10.0).clamp(20.0, 500.0);
        Parent { job_id: id("x-job-id").or(key), key, time_left: (allowed - margin).max(0.0), numbering }
    }
}
