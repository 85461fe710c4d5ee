//! Waits, dates, durations, rate-limit headers, a parent's headers and error bodies.

#![no_main]

#[path = "../../tests/common/mod.rs"]
mod common;

use resilient_fetch::policy::classify::{Assessment, Context, Head};
use resilient_fetch::policy::{parent::Parent, value::Value, vocabulary::Effect};

const HEADERS: &str = "retry-after date retry-after-ms ratelimit x-ratelimit-reset-requests x-ratelimit-limit-requests \
    x-ratelimit-remaining-requests x-deadline-ms x-max-attempts x-attempt x-stainless-retry-count x-job-state";

// Each line is the value of the next header, and the last is also the body.
libfuzzer_sys::fuzz_target!(|input: &str| {
    let values = input.lines().map(|line| Value::Text(line.into()));
    let headers = Value::Map(HEADERS.split(' ').map(String::from).zip(values).collect());
    assert!(Parent::read(&headers, "idempotency-key").time_left >= 0.0);
    let body = common::parse_json(input.lines().last().unwrap_or("").as_bytes());
    let mut head = Head { headers, ..Head::default() };
    for status in [200, 403, 429] {
        head.status = status;
        let context = Context { effect: Effect::Generate, in_browser: false, wall: 1.8e12 };
        let found = Assessment::of_answer(&head, &body, true, context);
        assert!(found.wait.is_none_or(|wait| wait >= 0.0));
    }
});
