//! An SDK above the client would retry what the client has already given up on.

use super::text::{mentions, split};
use super::value::Value;
use super::vocabulary::State;
use super::wait::duration::decimal;

/// Sent by the OpenAI and Anthropic SDKs on every try, counting from 0.
pub const RETRY_COUNT: &str = "x-stainless-retry-count";

const INFERENCE_ROUTES: &str = "/completions|/responses|/responses/compact|/embeddings|/moderations|/v1/messages|\
    /v1/complete|/count_tokens|/images/generations|/images/edits|/images/variations|/audio/speech|\
    /audio/transcriptions|/audio/translations|:generateContent|:streamGenerateContent|:embedContent|\
    :batchEmbedContents|:countTokens|:rawPredict|:streamRawPredict";

pub fn is_inference_route(path: &str) -> bool {
    // `/threads/{id}/messages` stores a message, so Anthropic's route is matched with its version.
    split(INFERENCE_ROUTES, b'|').any(|route| path.ends_with(route))
}

/// Answers carry `x-should-retry: false`, so an SDK tries again only after its own timeout or a thrown error.
/// The job that it repeats has had its budget.
pub fn is_own_retry(headers: &Value) -> bool {
    decimal(headers.text_of(RETRY_COUNT)).is_some_and(|count| count > 0.0)
}

crate::words!(
    /// How to give an SDK a job's end so that it does not retry.
    Handover {
        /// The response, or the error, as it is.
        Plain = "plain",
        /// The response, marked as not to be retried.
        Marked = "marked",
        /// A marked response made up from the outcome, for an SDK that retries every thrown error.
        Synthetic = "synthetic",
        /// A thrown error, for an SDK that ignores the mark.
        Thrown = "thrown",
    }
);

pub fn handover(
    request_headers: &Value,
    state: State,
    is_fallback: bool,
    status: Option<u16>,
    sdk_retries: bool,
) -> Handover {
    let is_vercel =
        mentions(request_headers.text_of("user-agent"), "ai-sdk") && !request_headers.has(RETRY_COUNT);
    match status {
        Some(408 | 409 | 429 | 500..) if is_vercel => Handover::Thrown,
        Some(400..) => Handover::Marked,
        // An error inside a 200, or a login page, must not be parsed as the answer.
        Some(_) if !is_fallback && matches!(state, State::Failed | State::Unknown) => {
            if is_vercel {
                Handover::Thrown
            } else {
                Handover::Synthetic
            }
        }
        None if sdk_retries && !is_vercel => Handover::Synthetic,
        _ => Handover::Plain,
    }
}
