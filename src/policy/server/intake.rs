//! Reads the key of an incoming request.

use super::answer::Answer;
use super::problem::Problem;
use super::settings::{HandlerSettings, Isolation, Terms};
use crate::policy::call::options::is_job_id;
use crate::policy::http::headers::Headers;
use crate::policy::http::method::effect_of_method;
use crate::policy::http::wait::span::count;
use serde::Serialize;

#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Intake {
    /// A read, a preflight, or a write that needs neither a key nor a transaction.
    Pass,
    /// A write that needs no key and has none. It runs in a transaction, and leaves no record.
    Unkeyed {
        terms: Terms,
    },
    Refuse {
        answer: Answer,
    },
    #[serde(rename_all = "camelCase")]
    Guard {
        key: String,
        max_bytes: f64,
        terms: Terms,
    },
}

pub fn intake(method: &str, headers: &Headers, settings: &HandlerSettings) -> Intake {
    if !effect_of_method(method).changes_state() {
        return Intake::Pass;
    }
    if !settings.requires_key && !headers.has("idempotency-key") {
        return match settings.terms.isolation {
            Isolation::Lease => Intake::Pass,
            Isolation::Transaction => Intake::Unkeyed { terms: settings.terms },
        };
    }
    let max_bytes = settings.max_request_bytes;
    match key(headers.text("idempotency-key")) {
        None => Intake::Refuse { answer: Problem::bad_key().into() },
        _ if count(headers.text("content-length")) > Some(max_bytes) => {
            Intake::Refuse { answer: Problem::too_large(max_bytes).into() }
        }
        Some(key) => Intake::Guard { key, max_bytes: max_bytes as f64, terms: settings.terms },
    }
}

/// The draft quotes a key, Stripe's clients send it bare, and a proxy may double the header. All mean the same.
pub fn key(text: &str) -> Option<String> {
    let text = text.trim_ascii();
    let halves = text.split_at_checked(text.len().saturating_sub(", ".len()) / 2);
    let text = match halves {
        Some((half, rest)) if rest.strip_prefix(", ") == Some(half) => half,
        _ => text,
    };
    Some(unquote(text).unwrap_or_else(|| text.into())).filter(|key| is_job_id(key))
}

/// A Structured Field string, if `text` is exactly one.
fn unquote(text: &str) -> Option<String> {
    let mut letters = text.strip_prefix('"')?.strip_suffix('"')?.chars();
    let mut plain = String::new();
    while let Some(letter) = letters.next() {
        plain.push(match letter {
            '\\' => letters.next().filter(|escaped| matches!(escaped, '"' | '\\'))?,
            '"' => return None,
            _ => letter,
        });
    }
    Some(plain)
}
