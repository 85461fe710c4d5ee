//! The classification table: one row per fact about a provider or a status. The first row that matches wins.

use super::error_body::ErrorBody;
use crate::policy::headers::Headers;
use crate::policy::vocabulary::Reason::{self, *};
use crate::policy::wait::span::count;
use Handling::*;
use Sign::*;

/// What must be true of an answer, besides its status. Any member of a list will do.
enum Sign {
    Always,
    Code(&'static [&'static str]),
    /// In lower case.
    Says(&'static [&'static str]),
    Header(&'static str),
    /// The server named a wait.
    Waits,
    NoneRemaining,
    DailyQuota,
    OverTokenLimit,
    /// The error is about the idempotency key, and says one of these.
    Key(&'static [&'static str]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handling {
    /// Refused, and the same request will be refused again.
    Stop,
    /// Refused for now.
    Retry,
    /// As `Retry`, after at least a minute unless the server says otherwise.
    RetryInAMinute,
    /// The server may have acted.
    Doubt,
    /// As `Doubt`, and a repeat will not help.
    DoubtAndStop,
    /// An earlier request with this key is still running.
    StillRunning,
}

/// The first and last status, the sign, and what they mean.
struct Rule(u16, u16, Sign, Reason, Handling);

#[rustfmt::skip]
const RULES: &[Rule] = &[
    // OpenAI and its imitators. Gemini's rate limit has the same prose, so only codes count.
    Rule(400, 599, Code(&["insufficient_quota", "credit_balance_exhausted"]), QuotaExhausted, Stop),
    Rule(400, 599, Code(&["organization_usage_limit_exceeded", "organization_spend_limit_exceeded"]), QuotaExhausted, Stop),
    Rule(400, 599, Code(&["project_spend_limit_exceeded", "api_key_spend_limit_exceeded"]), QuotaExhausted, Stop),
    Rule(429, 429, OverTokenLimit, TooLarge, Stop),
    // Anthropic
    Rule(429, 429, Code(&["enforced_spend_limit_reached"]), QuotaExhausted, Stop),
    Rule(400, 400, Says(&["credit balance is too low", "api usage limits", "spend limit"]), QuotaExhausted, Stop),
    Rule(402, 402, Code(&["billing_error"]), QuotaExhausted, Stop),
    Rule(529, 529, Always, Overloaded, Retry),
    // Gemini: a daily quota comes with a short retryDelay all the same.
    Rule(429, 429, DailyQuota, QuotaExhausted, Stop),
    // OpenRouter's in-flight budget; then its and DeepSeek's empty balance.
    Rule(402, 402, Waits, RateLimited, Retry),
    Rule(402, 402, Always, QuotaExhausted, Stop),
    // Groq
    Rule(498, 498, Always, Overloaded, Retry),
    // GitHub
    Rule(403, 403, Waits, RateLimited, Retry),
    Rule(403, 403, NoneRemaining, RateLimited, RetryInAMinute),
    Rule(403, 429, Says(&["secondary rate limit"]), RateLimited, RetryInAMinute),
    // Workers AI
    Rule(429, 429, Code(&["3036"]), QuotaExhausted, Stop),
    Rule(429, 429, Code(&["3040"]), Overloaded, Retry),
    // Cloudflare's edge: TLS to the origin is broken; the origin is silent.
    Rule(525, 526, Always, ServerError, DoubtAndStop),
    Rule(522, 522, Always, Timeout, Doubt),
    Rule(524, 524, Always, Timeout, Doubt),
    // Envoy
    Rule(400, 499, Header("x-envoy-ratelimited"), RateLimited, Retry),
    // Idempotency keys: Stripe, and the IETF draft.
    Rule(400, 422, Key(&["in_use", "in use", "outstanding", "progress", "being processed"]), Conflict, StillRunning),
    Rule(400, 422, Key(&["mismatch", "different", "reuse", "already", "same param"]), KeyConflict, Stop),
    Rule(409, 409, Key(&["idempoten"]), Conflict, StillRunning),
    Rule(400, 400, Code(&["idempotency_error"]), KeyConflict, Stop),
    Rule(422, 422, Key(&["conflict", "payload", "param"]), KeyConflict, Stop),
    // HTTP itself
    Rule(401, 401, Always, Auth, Stop),
    Rule(403, 403, Always, Forbidden, Stop),
    Rule(404, 404, Always, NotFound, Stop),
    Rule(407, 407, Always, Auth, Stop),
    Rule(408, 408, Always, Timeout, Retry),
    Rule(409, 409, Always, Conflict, Stop),
    Rule(410, 410, Always, NotFound, Stop),
    Rule(412, 412, Always, Conflict, Stop),
    Rule(413, 413, Waits, RateLimited, Retry),
    Rule(413, 413, Always, TooLarge, Stop),
    Rule(421, 421, Always, Network, Retry),
    Rule(425, 425, Always, Network, Retry),
    Rule(429, 429, Always, RateLimited, Retry),
    Rule(400, 499, Always, InvalidRequest, Stop),
    Rule(503, 503, Waits, Overloaded, Retry),
    Rule(503, 503, Always, Overloaded, Doubt),
    Rule(500, 599, Header("x-envoy-overloaded"), Overloaded, Doubt),
    Rule(504, 504, Always, Timeout, Doubt),
];

pub fn look_up(status: u16, headers: &Headers, body: &ErrorBody, names_wait: bool) -> (Reason, Handling) {
    let shows = |sign: &Sign| match *sign {
        Always => true,
        Code(codes) => body.has_code(codes),
        Says(phrases) => body.says(phrases),
        Header(name) => headers.has(name),
        Waits => names_wait,
        NoneRemaining => headers.first("x-ratelimit-remaining") == "0",
        DailyQuota => body.daily_quota,
        OverTokenLimit => asks_more_than_the_limit(&body.message),
        Key(phrases) => body.says(&["idempoten"]) && body.says(phrases),
    };
    let rule =
        RULES.iter().find(|Rule(first, last, sign, ..)| (*first..=*last).contains(&status) && shows(sign));
    rule.map_or((ServerError, Doubt), |Rule(.., reason, handling)| (*reason, *handling))
}

/// "Request too large for …: Limit 30000, Requested 31538": no wait makes room for it.
fn asks_more_than_the_limit(message: &str) -> bool {
    let figure = |label: &str| {
        let (_, rest) = message.split_once("request too large")?.1.split_once(label)?;
        count(rest.split(|letter: char| !letter.is_ascii_digit()).next()?)
    };
    figure("limit ").is_some_and(|limit| figure("requested ") > Some(limit))
}
