//! How AI providers charge, refuse and report.

use crate::world::{Chunk, Reply};
use serde_json::{Value as Json, json};
use std::time::{Duration, UNIX_EPOCH};

/// The simulator's wall clock at its start, in seconds.
const EPOCH: f64 = 1.8e9;

/// A call as its provider counts it.
#[derive(Clone, Copy)]
pub struct Usage {
    pub input: f64,
    pub max_tokens: f64,
    pub output: f64,
    /// How many seconds its answer takes.
    pub takes: f64,
}

pub type Charge = fn(Usage) -> f64;

pub trait Provider {
    /// Times are in seconds.
    fn serve(&mut self, now: f64, usage: Usage) -> Reply;

    /// The share that was used of the tightest allowance, up to the last call that was taken.
    fn share_used(&self) -> f64;
}

/// It refills continuously, and starts full.
pub struct Allowance {
    limit: f64,
    period: f64,
    level: f64,
    at: f64,
    used: f64,
    last_taken: f64,
}

impl Allowance {
    pub fn per_minute(limit: f64) -> Allowance {
        Allowance::per(60.0, limit)
    }

    pub fn per(period: f64, limit: f64) -> Allowance {
        Allowance { limit, period, level: limit, at: 0.0, used: 0.0, last_taken: 0.0 }
    }

    fn seconds_for(&self, amount: f64) -> f64 {
        amount * self.period / self.limit
    }

    /// The seconds until it holds `amount`.
    fn wait_for(&mut self, now: f64, amount: f64) -> f64 {
        (self.level, self.at) =
            (self.limit.min(self.level + (now - self.at) * self.limit / self.period), now);
        self.seconds_for(amount - self.level - 1e-6).max(0.0)
    }

    fn take(&mut self, amount: f64) {
        (self.level, self.used, self.last_taken) = (self.level - amount, self.used + amount, self.at);
    }

    fn until_full(&self) -> f64 {
        self.seconds_for(self.limit - self.level)
    }

    fn share_used(&self) -> f64 {
        self.used / (self.limit * (1.0 + self.last_taken / self.period))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reports {
    Truly,
    Nothing,
    Junk,
    Remainders,
}

impl Reports {
    fn write(self, fields: &mut Json, unit: &str, limit: f64, remaining: f64, reset: String) {
        let remaining = Some(remaining.max(0.0).floor().to_string());
        let values = match self {
            Reports::Truly => [Some(limit.to_string()), remaining, Some(reset)],
            Reports::Nothing => [None, None, None],
            Reports::Junk => ["-1", "-1", "0"].map(|value| Some(value.into())),
            Reports::Remainders => [None, remaining, None],
        };
        for (word, value) in ["limit", "remaining", "reset"].into_iter().zip(values) {
            fields[format!("x-ratelimit-{word}-{unit}")] = value.into();
        }
    }
}

pub struct OpenAi {
    pub tokens: Allowance,
    pub requests: Allowance,
    pub charge: Charge,
    pub reports: Reports,
}

impl OpenAi {
    pub fn new(tokens: f64, requests: f64) -> OpenAi {
        OpenAi {
            tokens: Allowance::per_minute(tokens),
            requests: Allowance::per_minute(requests),
            charge: |usage| usage.input.max(usage.max_tokens),
            reports: Reports::Truly,
        }
    }

    fn fields(&self) -> Json {
        let mut fields = json!({});
        for (unit, it) in [("tokens", &self.tokens), ("requests", &self.requests)] {
            self.reports.write(&mut fields, unit, it.limit, it.level, format!("{:.3}s", it.until_full()));
        }
        fields
    }
}

impl Provider for OpenAi {
    fn serve(&mut self, now: f64, usage: Usage) -> Reply {
        let charge = (self.charge)(usage);
        let wait = self.tokens.wait_for(now, charge).max(self.requests.wait_for(now, 1.0));
        // A refused call counts as a request.
        self.requests.take(self.requests.level.clamp(0.0, 1.0).floor());
        if wait == 0.0 {
            self.tokens.take(charge);
        }
        let mut fields = self.fields();
        fields["retry-after-ms"] = (wait > 0.0).then(|| (1000.0 * wait).ceil().to_string()).into();
        Reply::of(if wait > 0.0 { 429 } else { 200 }, fields)
    }

    fn share_used(&self) -> f64 {
        self.tokens.share_used().max(self.requests.share_used())
    }
}

/// It charges the real output once the answer is written, which can leave a debt.
pub struct Anthropic {
    input: Allowance,
    output: Allowance,
    requests: Allowance,
    /// When each answer ends, and its tokens.
    writing: Vec<(f64, f64)>,
    last_taken: f64,
}

impl Anthropic {
    pub fn new(input: f64, output: f64, requests: f64) -> Anthropic {
        let [input, output, requests] = [input, output, requests].map(Allowance::per_minute);
        Anthropic { input, output, requests, writing: Vec::new(), last_taken: 0.0 }
    }
}

impl Provider for Anthropic {
    fn serve(&mut self, now: f64, usage: Usage) -> Reply {
        self.writing.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (at, tokens) in self.writing.extract_if(.., |(at, _)| *at <= now) {
            self.output.wait_for(at, 0.0);
            self.output.take(tokens);
        }
        let waits = [
            self.input.wait_for(now, usage.input),
            self.output.wait_for(now, 1.0),
            self.requests.wait_for(now, 1.0),
        ];
        let wait = waits.into_iter().fold(0.0, f64::max);
        let mut fields =
            json!({ "date": httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs_f64(EPOCH + now)) });
        if wait > 0.0 {
            fields["retry-after"] = wait.ceil().to_string().into();
        } else {
            self.input.take(usage.input);
            self.requests.take(1.0);
            self.writing.push((now + usage.takes, usage.output));
            self.last_taken = now;
        }
        let all = [
            ("input-tokens", &self.input, 1000.0),
            ("output-tokens", &self.output, 1000.0),
            ("requests", &self.requests, 1.0),
        ];
        for (unit, allowance, step) in all {
            let remaining = ((allowance.level.max(0.0) / step).round() * step).min(allowance.limit);
            let full_at =
                chrono::DateTime::from_timestamp((EPOCH + now + allowance.until_full()).ceil() as i64, 0);
            fields[format!("anthropic-ratelimit-{unit}-limit")] = allowance.limit.to_string().into();
            fields[format!("anthropic-ratelimit-{unit}-remaining")] = remaining.to_string().into();
            fields[format!("anthropic-ratelimit-{unit}-reset")] = full_at.unwrap().to_rfc3339().into();
        }
        Reply::of(if wait > 0.0 { 429 } else { 200 }, fields)
    }

    fn share_used(&self) -> f64 {
        let written = self.output.used + self.writing.iter().map(|(_, tokens)| tokens).sum::<f64>();
        self.input.share_used().max(written / (self.output.limit * (1.0 + self.last_taken / 60.0)))
    }
}

/// Input tokens, reset each minute. It has no headers, and rounds its delay down.
#[derive(Default)]
pub struct Gemini {
    limit: f64,
    minute: f64,
    in_minute: f64,
    before_minute: f64,
}

impl Gemini {
    pub fn new(limit: f64) -> Gemini {
        Gemini { limit, ..Gemini::default() }
    }

    pub fn refusal(now: f64) -> Reply {
        let delay = format!("{}s", (60.0 - now % 60.0).floor());
        let details = json!([{ "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay }]);
        let body: Json =
            json!({ "error": { "code": 429, "status": "RESOURCE_EXHAUSTED", "details": details } });
        let mut reply = Reply::of(429, json!({ "content-type": "application/json" }));
        if let Reply::Answer(answer) = &mut reply {
            answer.chunks = vec![Chunk::new(Duration::ZERO, body.to_string())];
        }
        reply
    }
}

impl Provider for Gemini {
    fn serve(&mut self, now: f64, usage: Usage) -> Reply {
        let minute = (now / 60.0).floor();
        if minute > self.minute {
            (self.minute, self.before_minute, self.in_minute) =
                (minute, self.before_minute + self.in_minute, 0.0);
        }
        if self.in_minute + usage.input > self.limit {
            return Gemini::refusal(now);
        }
        self.in_minute += usage.input;
        Reply::status(200)
    }

    /// The last minute is left out, as the batch ran out in it.
    fn share_used(&self) -> f64 {
        self.before_minute / (self.limit * self.minute)
    }
}

/// One call in any `seconds`, with a true `Retry-After`.
#[derive(Default)]
pub struct OneAtATime {
    pub seconds: f64,
    pub taken: Vec<f64>,
}

impl Provider for OneAtATime {
    fn serve(&mut self, now: f64, _: Usage) -> Reply {
        match self.taken.last().map(|last| last + self.seconds - now).filter(|wait| *wait > 0.0) {
            Some(wait) => Reply::of(429, json!({ "retry-after": wait.ceil().to_string() })),
            None => {
                self.taken.push(now);
                Reply::status(200)
            }
        }
    }

    fn share_used(&self) -> f64 {
        self.taken.len() as f64 / (1.0 + (self.taken[self.taken.len() - 1] - self.taken[0]) / self.seconds)
    }
}

/// Tokens that are reset each minute, and requests every ten seconds, under some of OpenAI's headers.
pub struct Azure {
    tokens: Gemini,
    requests: Gemini,
    reports: Reports,
}

impl Azure {
    /// Each thousand tokens a minute come with one request in ten seconds.
    pub fn new(tokens: f64, reports: Reports) -> Azure {
        Azure { tokens: Gemini::new(tokens), requests: Gemini::new((tokens / 1000.0).floor()), reports }
    }
}

impl Provider for Azure {
    fn serve(&mut self, now: f64, usage: Usage) -> Reply {
        let until_next = |seconds: f64| (seconds - now % seconds).ceil().to_string();
        let wait = if !is_taken(&self.requests.serve(6.0 * now, Usage { input: 1.0, ..usage })) {
            Some(until_next(10.0))
        } else {
            let charge = Usage { input: usage.input + usage.max_tokens, ..usage };
            (!is_taken(&self.tokens.serve(now, charge))).then(|| until_next(60.0))
        };
        let mut fields = json!({ "retry-after": wait });
        for (unit, window, seconds) in [("tokens", &self.tokens, 60.0), ("requests", &self.requests, 10.0)] {
            let remaining = window.limit - window.in_minute;
            self.reports.write(&mut fields, unit, window.limit, remaining, until_next(seconds));
        }
        Reply::of(if wait.is_some() { 429 } else { 200 }, fields)
    }

    fn share_used(&self) -> f64 {
        self.tokens.share_used()
    }
}

/// Its headers describe a minute's tokens and a day's requests. A minute's requests are in none.
pub struct Groq {
    shown: OpenAi,
    requests: Allowance,
}

impl Groq {
    pub fn new(tokens: f64, requests: f64, requests_a_day: f64) -> Groq {
        let shown = OpenAi {
            requests: Allowance::per(86_400.0, requests_a_day),
            charge: |usage| usage.input + usage.max_tokens,
            ..OpenAi::new(tokens, 1.0)
        };
        Groq { shown, requests: Allowance::per_minute(requests) }
    }
}

impl Provider for Groq {
    fn serve(&mut self, now: f64, usage: Usage) -> Reply {
        let Groq { shown, requests } = self;
        let charge = (shown.charge)(usage);
        let waits = [shown.tokens.wait_for(now, charge), shown.requests.wait_for(now, 1.0)];
        let wait = waits.into_iter().fold(requests.wait_for(now, 1.0), f64::max);
        if wait == 0.0 {
            requests.take(1.0);
            return shown.serve(now, usage);
        } else if charge > shown.tokens.limit {
            return Reply::of(413, shown.fields());
        }
        let mut fields = shown.fields();
        fields["retry-after"] = wait.ceil().to_string().into();
        Reply::of(429, fields)
    }

    fn share_used(&self) -> f64 {
        self.shown.share_used().max(self.requests.share_used())
    }
}

/// The first call after this many seconds is told to wait for a day.
pub struct WithWildWait<P>(pub P, pub Option<f64>);

impl<P: Provider> Provider for WithWildWait<P> {
    fn serve(&mut self, now: f64, usage: Usage) -> Reply {
        match self.1.take_if(|from| now >= *from) {
            Some(_) => Reply::of(429, json!({ "retry-after": "86400" })),
            None => self.0.serve(now, usage),
        }
    }

    fn share_used(&self) -> f64 {
        self.0.share_used()
    }
}

/// Another program on the same key sends a call of 500 tokens at each `interval`, whatever it is told.
pub struct WithStranger {
    pub provider: OpenAi,
    pub interval: f64,
    pub next_at: f64,
}

impl Provider for WithStranger {
    fn serve(&mut self, now: f64, usage: Usage) -> Reply {
        while self.next_at < now {
            self.provider.serve(self.next_at, Usage { input: 500.0, ..usage });
            self.next_at += self.interval;
        }
        self.provider.serve(now, usage)
    }

    fn share_used(&self) -> f64 {
        self.provider.share_used()
    }
}

/// It refuses this share of calls at random, always with the same long wait.
pub struct Shedding(pub f64, pub fastrand::Rng);

impl Provider for Shedding {
    fn serve(&mut self, _: f64, _: Usage) -> Reply {
        if self.1.f64() < self.0 {
            Reply::of(429, json!({ "retry-after": "20" }))
        } else {
            Reply::status(200)
        }
    }

    fn share_used(&self) -> f64 {
        1.0
    }
}

pub fn is_taken(reply: &Reply) -> bool {
    matches!(reply, Reply::Answer(answer) if answer.head.status == 200)
}
