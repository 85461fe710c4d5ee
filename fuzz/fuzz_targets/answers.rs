//! Waits, dates, durations, rate-limit headers, a parent's headers and error bodies: none may panic.

#![no_main]

#[path = "../../tests/common/mod.rs"]
mod common;

use resilient_fetch::policy::base::clock::Now;
use resilient_fetch::policy::base::vocabulary::Effect;
use resilient_fetch::policy::call::parent::Parent;
use resilient_fetch::policy::http::classify::{Assessment, Context, Head, KeyUse};
use resilient_fetch::policy::http::headers::Headers;
use resilient_fetch::policy::http::wait::{allowance::readings, date::Calendar};
use resilient_fetch::policy::limits::meter::bucket::Bucket;

const HEADERS: &str = "retry-after date retry-after-ms ratelimit x-ratelimit-reset-requests x-ratelimit-limit-requests \
    x-ratelimit-remaining-requests x-deadline-ms x-max-attempts x-attempt x-stainless-retry-count x-job-state";

// Each line is the value of the next header, and the last is also the body.
libfuzzer_sys::fuzz_target!(|input: &str| {
    let now = Now { steady: common::at(0), wall: common::at(1.8e12) };
    let headers: Headers = HEADERS.split(' ').zip(input.lines()).collect();
    Parent::read(&headers, "idempotency-key");
    for reading in readings(&headers, Calendar::at(now.wall)) {
        let bucket = Bucket::read(reading, now.steady);
        assert!(bucket.per_ms > 0.0 && bucket.level(now.steady) <= bucket.limit);
        bucket.ready_at(1.0, 0.0);
    }
    let body = common::parse_json(input.lines().last().unwrap_or("").as_bytes());
    let mut head = Head { headers, ..Head::default() };
    for status in [200, 403, 429] {
        head.status = status;
        let context = Context {
            effect: Effect::Generate,
            key: KeyUse::ReliedOn,
            in_browser: false,
            calendar: Calendar::at(now.wall),
        };
        let found = Assessment::of_answer(&head, &body, true, context);
        let retry_at = found.wait.map(|wait| now.wall_time_of(now.steady + wait));
        assert!(retry_at.is_none_or(|at| at >= now.wall && at.as_millis().is_finite()));
    }
});
