//! The classification table: one row per fact about a provider or a status. The first row that matches wins.

use super::error_body::ErrorBody;
use crate::policy::base::Substring;
use crate::policy::base::vocabulary::Reason::{self, *};
use crate::policy::http::wait::span::count;
use crate::policy::http::{Headers, KeyUse};
use Handling::*;
use Sign::*;
use std::time::Duration;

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
    /// The caller relies on its key, and the message opens with this.
    KeyedAndOpens(&'static str),
    /// The request had a key, and the only explanation is a `Link` to a page on idempotency.
    KeyLink,
    All(&'static [Sign]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handling {
    /// Refused, and the same request will be refused again.
    Stop,
    /// Refused for now.
    Retry,
    /// As `Retry`, after at least this long unless the server says otherwise.
    RetryIn(Duration),
    /// The server may have acted.
    Doubt,
    /// As `Doubt`, and a repeat will not help.
    DoubtAndStop,
    /// An earlier request with this key is still running.
    StillRunning,
}

/// The first and last status, the sign, and what they mean.
struct Rule(u16, u16, Sign, Reason, Handling);

const A_MINUTE: Duration = Duration::from_secs(60);
/// llama.cpp does not say how long it needs.
const TO_LOAD_A_MODEL: Duration = Duration::from_secs(5);

/// Z.AI's codes for an empty balance, and for the limits of a plan.
pub const Z_AI_SPENT: &[&str] = &[
    "1113", "1304", "1308", "1309", "1310", "1311", "1313", "1314", "1315", "1316", "1317", "1318", "1319",
    "1320", "1321",
];

/// The codes with which Gemini's interactions say that a filter blocked the answer.
pub const GEMINI_BLOCKED: &[&str] = &[
    "safety",
    "recitation",
    "language",
    "prohibited_content",
    "spii",
    "blocklist",
    "content_blocked",
    "image_safety",
    "image_prohibited_content",
    "image_recitation",
];

#[rustfmt::skip]
const RULES: &[Rule] = &[
    // DashScope gives its passing token limit OpenAI's code for a spent quota.
    Rule(429, 429, Says(&["#token-limit"]), RateLimited, Retry),
    Rule(400, 403, Code(&["Arrearage", "AllocationQuota.FreeTierOnly"]), QuotaExhausted, Stop),
    // OpenAI and its imitators. Gemini's rate limit has the same prose, so only codes count.
    Rule(400, 599, Code(&["insufficient_quota", "credit_balance_exhausted"]), QuotaExhausted, Stop),
    Rule(400, 599, Code(&["organization_usage_limit_exceeded", "organization_spend_limit_exceeded"]), QuotaExhausted, Stop),
    Rule(400, 599, Code(&["project_spend_limit_exceeded", "api_key_spend_limit_exceeded"]), QuotaExhausted, Stop),
    // OpenAI's is a 429. Groq's is a 413, which may name a wait.
    Rule(413, 429, OverTokenLimit, TooLarge, Stop),
    // LiteLLM, Z.AI and Moonshot
    Rule(400, 599, Code(&["budget_exceeded", "exceeded_current_quota_error"]), QuotaExhausted, Stop),
    Rule(429, 429, Code(Z_AI_SPENT), QuotaExhausted, Stop),
    Rule(429, 429, Code(&["engine_overloaded_error"]), Overloaded, Retry),
    // Anthropic
    Rule(429, 429, Code(&["enforced_spend_limit_reached", "contract_spend_limit_reached"]), QuotaExhausted, Stop),
    Rule(400, 400, Says(&["credit balance is too low", "api usage limits", "spend limit"]), QuotaExhausted, Stop),
    Rule(402, 402, Code(&["billing_error"]), QuotaExhausted, Stop),
    Rule(529, 529, Always, Overloaded, Retry),
    // Gemini: a daily quota comes with a short retryDelay all the same.
    Rule(429, 429, DailyQuota, QuotaExhausted, Stop),
    Rule(400, 400, Code(&["API_KEY_INVALID"]), Auth, Stop),
    // Gemini's interactions. Other servers give a passing limit the code of its daily quota, and name a wait.
    Rule(429, 429, All(&[Code(&["quota_exceeded"]), Waits]), RateLimited, Retry),
    Rule(429, 429, Code(&["quota_exceeded"]), QuotaExhausted, Stop),
    Rule(400, 400, Code(GEMINI_BLOCKED), Rejected, Stop),
    // Stripe: its 402 is about the payer's card, not the caller's bill.
    Rule(402, 402, Code(&["card_error", "card_declined"]), Rejected, Stop),
    Rule(402, 402, Header("stripe-version"), Rejected, Stop),
    Rule(400, 400, Code(&["rate_limit"]), RateLimited, Retry),
    // Bedrock
    Rule(400, 400, Code(&["ServiceQuotaExceededException"]), QuotaExhausted, Stop),
    Rule(400, 429, Code(&["ThrottlingException"]), RateLimited, Retry),
    Rule(429, 429, Code(&["ModelNotReadyException"]), Overloaded, Retry),
    Rule(408, 408, Code(&["ModelTimeoutException"]), Timeout, Doubt),
    Rule(424, 424, Code(&["ModelErrorException"]), ServerError, DoubtAndStop),
    // llama.cpp
    Rule(503, 503, Says(&["loading model"]), Overloaded, RetryIn(TO_LOAD_A_MODEL)),
    // OpenRouter's free tier and in-flight budget; then its and DeepSeek's empty balance.
    Rule(429, 429, Says(&["free-models-per-day", "openrouter_free_tier_daily"]), QuotaExhausted, Stop),
    Rule(402, 402, Waits, RateLimited, Retry),
    Rule(402, 402, Always, QuotaExhausted, Stop),
    // Groq
    Rule(498, 498, Always, Overloaded, Retry),
    // GitHub
    Rule(403, 403, Waits, RateLimited, Retry),
    Rule(403, 403, NoneRemaining, RateLimited, RetryIn(A_MINUTE)),
    Rule(403, 429, Says(&["secondary rate limit"]), RateLimited, RetryIn(A_MINUTE)),
    // Workers AI
    Rule(429, 429, Code(&["3036"]), QuotaExhausted, Stop),
    Rule(429, 429, Code(&["3040"]), Overloaded, Retry),
    // Cloudflare's edge: TLS to the origin is broken; the origin is silent.
    Rule(525, 526, Always, ServerError, DoubtAndStop),
    Rule(522, 522, Always, Timeout, Doubt),
    Rule(524, 524, Always, Timeout, Doubt),
    // Envoy
    Rule(400, 499, Header("x-envoy-ratelimited"), RateLimited, Retry),
    // A database's constraint, such as PostgREST reports. It may be on a column named `idempotency_key`.
    Rule(409, 409, Code(&["23505", "23503"]), Conflict, Stop),
    Rule(409, 409, Says(&["unique constraint", "duplicate key value", "duplicate key error", "duplicate entry"]), Conflict, Stop),
    // Idempotency keys: Adyen, PayPal, Powertools, Stripe, asgi-idempotency-header and the IETF draft.
    Rule(409, 422, Code(&["704", "PREVIOUS_REQUEST_IN_PROGRESS"]), Conflict, StillRunning),
    Rule(400, 599, Key(&["inprogress", "in progress", "in-progress", "in_progress"]), Conflict, StillRunning),
    Rule(400, 429, Key(&["in_use", "in use", "outstanding", "in flight", "in-flight", "already pending"]), Conflict, StillRunning),
    Rule(400, 429, Key(&["being processed", "already processing", "still processing", "still running"]), Conflict, StillRunning),
    Rule(409, 409, KeyedAndOpens("request already pending"), Conflict, StillRunning),
    Rule(409, 409, KeyLink, Conflict, StillRunning),
    Rule(422, 422, KeyLink, KeyConflict, Stop),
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
    Rule(501, 501, Always, ServerError, DoubtAndStop),
    Rule(505, 505, Always, ServerError, DoubtAndStop),
    Rule(503, 503, Waits, Overloaded, Retry),
    Rule(503, 503, Always, Overloaded, Doubt),
    Rule(500, 599, Header("x-envoy-overloaded"), Overloaded, Doubt),
    Rule(504, 504, Always, Timeout, Doubt),
];

/// What the rules may look at.
pub struct Refusal<'a> {
    pub status: u16,
    pub headers: &'a Headers,
    pub body: &'a ErrorBody<'a>,
    pub names_wait: bool,
    pub key: KeyUse,
}

pub fn look_up(refusal: Refusal) -> (Reason, Handling) {
    let rule = RULES.iter().find(|Rule(first, last, sign, ..)| {
        (*first..=*last).contains(&refusal.status) && refusal.shows(sign)
    });
    rule.map_or((ServerError, Doubt), |Rule(.., reason, handling)| (*reason, *handling))
}

impl Refusal<'_> {
    fn shows(&self, sign: &Sign) -> bool {
        let Refusal { headers, body, names_wait, key, .. } = *self;
        match *sign {
            Always => true,
            Code(codes) => body.has_code(codes),
            Says(phrases) => body.says(phrases),
            Header(name) => headers.has(name),
            Waits => names_wait,
            NoneRemaining => headers.first("x-ratelimit-remaining") == "0",
            DailyQuota => body.daily_quota,
            OverTokenLimit => asks_more_than_the_limit(&body.message),
            Key(phrases) => body.says(&["idempoten"]) && body.says(phrases),
            KeyedAndOpens(phrase) => {
                key == KeyUse::ReliedOn && body.message.lines().any(|line| line.starts_with(phrase))
            }
            KeyLink => {
                key != KeyUse::Unsent && headers.mentions("link", "idempoten") && body.explains_nothing()
            }
            All(signs) => signs.iter().all(|sign| self.shows(sign)),
        }
    }
}

/// "Request too large for …: Limit 30000, Requested 31538": no wait makes room for it.
fn asks_more_than_the_limit(message: &str) -> bool {
    let figure = |label: &str| {
        let (_, rest) = message.around("request too large")?.1.around(label)?;
        count(rest.split(|letter: char| !letter.is_ascii_digit()).next()?)
    };
    figure("limit ").is_some_and(|limit| figure("requested ") > Some(limit))
}
