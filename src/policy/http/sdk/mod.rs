//! An SDK above the client would retry what the client has already given up on.

mod routes;

use super::Headers;
use super::reply::status_for;
use super::wait::span::count;
use crate::policy::base::clock::millis;
use crate::policy::base::{Effect, Reason, State, Substring};
pub use routes::is_inference_route;
use std::time::Duration;

/// Sent by the OpenAI and Anthropic SDKs on every try, counting from 0.
pub const RETRY_COUNT: &str = "x-stainless-retry-count";
/// supabase-js retries at once when it is told to. Even a hidden tab's timers fire within this.
const RETRIES_END_WITHIN: Duration = Duration::from_secs(5);
/// The Vercel SDK waits on timers of up to 50 ms between a stream's stages.
const PARSING_TIME: Duration = Duration::from_millis(250);

/// The SDKs whose ways are known.
#[derive(Clone, Copy, PartialEq)]
enum Sdk {
    /// OpenAI's or Anthropic's.
    Provider,
    Vercel,
    Gateway,
    /// The `models` of @google/genai, and its other parts that retry only when told to.
    Genai,
    /// Its `interactions`, which retry by themselves.
    Interactions,
    Stripe,
    /// The database client in supabase-js.
    Postgrest,
    Other,
}

impl Sdk {
    fn of(headers: &Headers, path: &str) -> Sdk {
        let agent = |name: &str| headers.mentions("user-agent", name);
        if headers.has(RETRY_COUNT) {
            if agent("openai") || agent("anthropic") { Sdk::Provider } else { Sdk::Other }
        } else if headers.has("ai-gateway-protocol-version") {
            Sdk::Gateway
        } else if headers.text("user-agent").split(' ').any(|product| product.starts_with("ai-sdk")) {
            Sdk::Vercel
        } else if headers.mentions("x-goog-api-client", "google-genai-sdk") {
            if path.holds("/interactions") { Sdk::Interactions } else { Sdk::Genai }
        } else if headers.has("x-stripe-client-user-agent") {
            Sdk::Stripe
        } else if headers.has("accept-profile") || headers.has("content-profile") {
            Sdk::Postgrest
        } else {
            Sdk::Other
        }
    }
}

/// Whether [`effect_of_post`] needs the body's fields, which takes parsing it.
pub fn needs_fields(headers: &Headers, path: &str) -> bool {
    matches!(Sdk::of(headers, path), Sdk::Vercel | Sdk::Other) && is_inference_route(path)
}

/// `fields` are those of the body, if it could be read at once.
pub fn effect_of_post(headers: &Headers, path: &str, fields: Option<&[String]>) -> Effect {
    let is_inference = match Sdk::of(headers, path) {
        // Stripe keeps its keys. Another server may ignore them.
        Sdk::Stripe if headers.has("idempotency-key") => return Effect::Idempotent,
        // A table may have any name and any columns.
        Sdk::Stripe | Sdk::Postgrest => false,
        // These call no app's routes.
        Sdk::Provider | Sdk::Gateway | Sdk::Genai | Sdk::Interactions => is_inference_route(path),
        Sdk::Vercel | Sdk::Other => routes::is_inference(path, fields),
    };
    if is_inference { Effect::Generate } else { Effect::Write }
}

/// Answers carry `x-should-retry: false`, so an SDK tries again only after its own timeout or a thrown error.
/// The job that it repeats has had its budget.
pub fn is_own_retry(headers: &Headers) -> bool {
    count(headers.text(RETRY_COUNT)) > Some(0)
}

/// How to give an SDK a job's end so that it does not retry.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Handover {
    /// The response, or the error, as it is.
    Plain,
    /// The response, marked as not to be retried. With a `status` it is made up from the outcome, for an SDK that
    /// retries every thrown error.
    Marked {
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<u16>,
        #[serde(skip_serializing_if = "Option::is_none")]
        quirk: Option<Quirk>,
    },
    /// A stream that is still arriving, for an SDK that needs this long to pass on what came before an error.
    Streamed {
        #[serde(rename = "errorAfterMs", with = "millis")]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
        error_after: Duration,
    },
    /// A thrown error, for an SDK that ignores the mark.
    Thrown { disguise: Disguise },
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Quirk {
    /// Its errors keep only a copy of the headers' entries.
    CopiesHeaders,
    /// It retries this status whatever is said. For so long, its retries are to get the same answer, at once.
    AsksAgain {
        #[serde(rename = "withinMs", with = "millis")]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
        within: Duration,
    },
}

crate::words!(
    /// The SDK's own class of error that a thrown one passes for.
    Disguise { None, ApiCallError, GatewayError, GatewayRateLimitError }
);

/// How a job under an SDK ended.
#[derive(serde::Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct SdkEnding {
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Record<string, string>"))]
    pub request_headers: Headers,
    pub url: String,
    pub state: State,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string | undefined"))]
    pub reason: Option<Reason>,
    pub is_fallback: bool,
    /// That of the outcome's response, if it has one.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number | undefined"))]
    pub status: Option<u16>,
    /// The SDK's own retries are on.
    pub sdk_retries: bool,
}

pub fn handover(ending: SdkEnding) -> Handover {
    let SdkEnding { request_headers, url, state, reason, is_fallback, status, sdk_retries } = ending;
    let sdk = Sdk::of(&request_headers, &url);
    let marked = |made_up: Option<u16>| {
        let quirk = match (sdk, made_up.or(status)) {
            (Sdk::Stripe | Sdk::Vercel | Sdk::Gateway, _) => Some(Quirk::CopiesHeaders),
            // Only its reads name a profile to accept, and it retries no other.
            (Sdk::Postgrest, Some(503 | 520)) if request_headers.has("accept-profile") => {
                Some(Quirk::AsksAgain { within: RETRIES_END_WITHIN })
            }
            _ => None,
        };
        Handover::Marked { status: made_up, quirk }
    };
    let made_up = marked(Some(status_for(state, reason)));
    let thrown = match sdk {
        Sdk::Vercel => Some(Disguise::ApiCallError),
        Sdk::Gateway if status == Some(429) => Some(Disguise::GatewayRateLimitError),
        Sdk::Gateway => Some(Disguise::GatewayError),
        Sdk::Interactions => Some(Disguise::None),
        _ => None,
    }
    .map(|disguise| Handover::Thrown { disguise });
    match status {
        Some(408 | 409 | 429 | 500..) => thrown.unwrap_or(marked(None)),
        Some(400..) => marked(None),
        // An error inside a 200, or a login page, must not be parsed as the answer.
        Some(_) if !is_fallback && matches!(state, State::Failed | State::Unknown) => {
            thrown.unwrap_or(made_up)
        }
        Some(200) if state == State::Pending && matches!(sdk, Sdk::Vercel | Sdk::Gateway) => {
            Handover::Streamed { error_after: PARSING_TIME }
        }
        Some(_) if sdk == Sdk::Stripe => marked(None),
        Some(_) => Handover::Plain,
        None if sdk == Sdk::Gateway => Handover::Thrown { disguise: Disguise::GatewayError },
        None if sdk_retries && thrown.is_none() => made_up,
        None => Handover::Plain,
    }
}
