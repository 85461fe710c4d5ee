//! The fence as it crosses the wire. docs/protocol.md has the rules, and [`super::ledger`] keeps the token.

use super::intake;
use super::order::Command;
use crate::policy::http::fence_token::{TOKEN_NAME, is_token};
use crate::policy::http::headers::Headers;
use serde::Serialize;

/// Follows the key in a look-up that is to fence it. No key has this character.
const MARK: char = '§';

/// What a look-up asks of the ledger.
#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Lookup {
    pub key: String,
    pub command: Command,
}

/// `None` for an id that can be no key.
pub fn lookup(job_id: &str) -> Option<Lookup> {
    let (text, command) =
        job_id.strip_suffix(MARK).map_or((job_id, Command::Read), |key| (key, Command::Fence));
    Some(Lookup { key: intake::key(text)?, command })
}

/// A write's token, and its query without it.
#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Presented {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// With its `?`, unless it is empty.
    pub search: String,
}

pub fn presented(header: &str, search: &str) -> Presented {
    let mut token = header.split(',').next().map(str::trim_ascii).filter(|text| !text.is_empty());
    let mut kept = Vec::new();
    for pair in search.strip_prefix('?').unwrap_or(search).split('&') {
        match pair.split_once('=') {
            Some((TOKEN_NAME, value)) => token = token.or(Some(value)),
            _ => kept.push(pair),
        }
    }
    let query = kept.join("&");
    Presented {
        token: token.filter(|text| is_token(text)).map(String::from),
        search: if query.is_empty() { query } else { format!("?{query}") },
    }
}

/// For the answer to a write. A browser resends unseen, so there a refusal is a verdict only after a fence.
pub fn notice(status: u16) -> Headers {
    (status >= 400).then_some(("x-job-ledger", "fence")).into_iter().collect()
}
