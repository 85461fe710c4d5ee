//! A response for the server to give.

use crate::policy::http::headers::Headers;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Answer {
    pub status: u16,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Record<string, string>"))]
    pub headers: Headers,
    pub body: AnswerBody,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum AnswerBody {
    Empty,
    /// The bytes that the ledger kept.
    Stored,
    /// An RFC 9457 document.
    Problem {
        title: String,
        detail: String,
        members: FenceMembers,
    },
}

/// What a problem says of the fence. It is in the body, since CORS may hide a header.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct FenceMembers {
    /// A write that was applied within this time would have been found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remembers_ms: Option<f64>,
    /// The token without which the key is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fence: Option<String>,
}
