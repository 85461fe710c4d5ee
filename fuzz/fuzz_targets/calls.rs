//! A whole client against a server that may say anything, of allowances and fences too. Every call ends by its
//! deadline and gives back what it held, whatever its body is estimated to cost.

#![no_main]

mod input;
// The simulator uses the rest of it.
#[allow(dead_code, unused_imports)]
#[path = "../../tests/simulator/world/mod.rs"]
mod world;

use input::{Input, common};
use resilient_fetch::policy::base::vocabulary::State;
use resilient_fetch::policy::call::outgoing::Outgoing;
use resilient_fetch::policy::call::plan::Mode;
use resilient_fetch::policy::http::classify::Head;
use resilient_fetch::policy::http::fence_token::{TOKEN_NAME, is_token};
use resilient_fetch::policy::http::headers::Headers;
use resilient_fetch::policy::http::host::{Host, Runtime};
use resilient_fetch::policy::job::protocol::Purpose;
use serde_json::json;
use std::rc::Rc;
use std::time::Duration;
use world::{Answer, Call, Chunk, Ending, Happening, Model, Moment, Reply, Spec, World};

const DEADLINE_MS: u32 = 120_000;
const NAMES: &str = "retry-after retry-after-ms ratelimit ratelimit-policy date age x-job-state x-job-reason x-job-fence \
    x-job-ledger x-job-fingerprint x-job-commit x-should-retry idempotent-replayed";
const STATUSES: &[u16] = &[200, 200, 201, 202, 400, 401, 404, 404, 409, 422, 428, 429, 429, 500, 503, 529];
const COUNTS: &[&str] = &["0", "1", "2", "59", "1000", "90000", "4294967296", "18446744073709551615"];
const RESETS: &[&str] = &["0s", "1ms", "1s", "59s", "6m0s", "24h", "1e300", "2027-01-15T08:01:00Z"];
const ANSWERS: &[&str] = &[
    "{}",
    r#"{"remembersMs":86400000}"#,
    r#"{"remembersMs":1e300,"fence":"a"}"#,
    r#"{"remembersMs":0,"fence":"b\r\n"}"#,
    r#"{"error":{"code":"rate_limit_exceeded","type":"tokens"}}"#,
];
const BODIES: &[&str] = &[
    "",
    r#"{"model":"a","estimate":0,"max_tokens":0}"#,
    r#"{"model":"a","estimate":900,"max_tokens":4096}"#,
    r#"{"model":"a","estimate":1,"max_tokens":1e308}"#,
    r#"{"model":"b","estimate":4e9,"max_tokens":0.5}"#,
];

struct Server<'a>(Input<'a>);

impl Server<'_> {
    fn headers(&mut self) -> Headers {
        let input = &mut self.0;
        let mut headers = if input.flag() { input.headers(NAMES) } else { Headers::default() };
        headers.set("content-type", "application/json");
        for _ in 0..input.byte() % 4 {
            let unit = input.pick(&["requests", "tokens", "input-tokens", "output-tokens"]);
            let is_anthropic = input.flag();
            for (field, values) in [("limit", COUNTS), ("remaining", COUNTS), ("reset", RESETS)] {
                let name = match is_anthropic {
                    true => format!("anthropic-ratelimit-{unit}-{field}"),
                    false => format!("x-ratelimit-{field}-{unit}"),
                };
                headers
                    .set(&name, if input.byte() < 0xf0 { input.pick(values).into() } else { input.text() });
            }
        }
        headers
    }
}

impl Model for Server<'_> {
    fn respond(&mut self, _: Moment, _: &Call, _: Purpose, request: &Outgoing) -> (Duration, Reply) {
        // `fetch` would throw on a header with a line break.
        assert!(request.headers.get(TOKEN_NAME).is_none_or(is_token));
        let delay = common::ms(self.0.pick(&[1, 40, 2000, 70_000]));
        let reply = match self.0.byte() {
            0xf8.. => Reply::Silence,
            0xe0.. => Reply::Error(self.0.pick(&["ECONNRESET", "ECONNREFUSED"])),
            _ => {
                let (status, headers) = (self.0.pick(STATUSES), self.headers());
                let text = if self.0.byte() < 0xe0 { self.0.pick(ANSWERS).into() } else { self.0.text() };
                Reply::Answer(Answer {
                    head: Head { status, headers, has_body: true, ..Head::default() },
                    chunks: vec![Chunk::new(Duration::ZERO, text)],
                    ending: self.0.pick(&[Ending::Whole, Ending::Whole, Ending::Cut, Ending::Stall]),
                })
            }
        };
        (delay, reply)
    }

    fn ended(&mut self, call: Call) {
        let status = &call.outcome.as_ref().unwrap().status;
        assert!(call.ended_at <= call.started_at + common::ms(DEADLINE_MS + 1000));
        assert!(status.retry_at.is_none_or(|at| at.as_millis().is_finite()));
        assert!(call.state() != State::Cancelled, "nobody aborts");
    }
}

fn spec(input: &mut Input) -> Spec {
    let effect = input.pick(&["generate", "generate", "write", "idempotent", "read"]);
    let is_write = matches!(effect, "write" | "idempotent");
    let init = json!({
        "effect": effect,
        "deadlineMs": DEADLINE_MS,
        "cost": input.pick(&[None, None, Some(1.0), Some(5000.0), Some(1e15)]),
        "jobId": is_write.then(|| input.pick(&["a", "b"])),
        "lookup": is_write.then_some("/jobs/{jobId}"),
    });
    let (mode, body) = (input.pick(&[Mode::Send, Mode::Fetch]), input.pick(BODIES));
    Spec { mode, method: "POST", body, init: common::value(init), ..Spec::plain() }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input =
        input!(bytes, ["http/wait/rate_limit.rs"], &["fence", "pending", "failed", "unknown", "1"]);
    let host = Host { resends_unseen: input.flag(), ..world::host(Runtime::Server) };
    let options = json!({ "breaker": input.flag(), "maxAttempts": 1 + input.byte() % 6 });
    let calls: Vec<_> =
        (0..=input.byte() % 12).map(|_| (input.pick(&[0, 1, 50, 3000, 90_000]), spec(&mut input))).collect();
    let (mut world, mut at) = (World::on(host, options, Server(input), 1), common::at(0));
    for (number, (gap, spec)) in calls.into_iter().enumerate() {
        at = at + common::ms(gap);
        world.at(at, Happening::Call(Rc::new(spec), number));
    }
    world.finish();
});
