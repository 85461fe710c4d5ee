//! An SDK above the client would retry what the client has already given up on.

use super::headers::Headers;
use super::reply::status_for;
use super::vocabulary::{Reason, State};
use super::wait::span::count;

/// Sent by the OpenAI and Anthropic SDKs on every try, counting from 0.
pub const RETRY_COUNT: &str = "x-stainless-retry-count";

const INFERENCE_ROUTES: &[&str] = &[
    "/completions",
    "/responses",
    "/responses/compact",
    "/embeddings",
    "/moderations",
    "/v1/messages",
    "/v1/complete",
    "/count_tokens",
    "/images/generations",
    "/images/edits",
    "/images/variations",
    "/audio/speech",
    "/audio/transcriptions",
    "/audio/translations",
    ":generateContent",
    ":streamGenerateContent",
    ":embedContent",
    ":batchEmbedContents",
    ":countTokens",
    ":rawPredict",
    ":streamRawPredict",
];

pub fn is_inference_route(path: &str) -> bool {
    // `/threads/{id}/messages` stores a message, so Anthropic's route is matched with its version.
    INFERENCE_ROUTES.iter().any(|route| path.ends_with(route))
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
    /// The response, marked as not to be retried.
    Marked,
    /// A marked response made up from the outcome, for an SDK that retries every thrown error.
    Synthetic { status: u16 },
    /// A thrown error, for an SDK that ignores the mark.
    Thrown,
}

/// How a job under an SDK ended.
#[derive(serde::Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct SdkEnding {
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Record<string, string>"))]
    pub request_headers: Headers,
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
    let SdkEnding { request_headers, state, reason, is_fallback, status, sdk_retries } = ending;
    let synthetic = Handover::Synthetic { status: status_for(state, reason) };
    let is_vercel = request_headers.mentions("user-agent", "ai-sdk") && !request_headers.has(RETRY_COUNT);
    match status {
        Some(408 | 409 | 429 | 500..) if is_vercel => Handover::Thrown,
        Some(400..) => Handover::Marked,
        // An error inside a 200, or a login page, must not be parsed as the answer.
        Some(_) if !is_fallback && matches!(state, State::Failed | State::Unknown) => {
            if is_vercel {
                Handover::Thrown
            } else {
                synthetic
            }
        }
        None if sdk_retries && !is_vercel => synthetic,
        _ => Handover::Plain,
    }
}
