//! A response for the server to give.

use crate::policy::headers::Headers;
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
    },
}
