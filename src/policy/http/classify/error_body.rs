//! Providers wrap their errors in different envelopes. This finds the same few facts in each.

use super::rules::{GEMINI_BLOCKED, Z_AI_SPENT};
use crate::policy::base::{Substring, Value, from_millis};
use crate::policy::http::Headers;
use crate::policy::http::wait::span::duration;
use std::time::Duration;

#[derive(Default)]
pub struct ErrorBody<'a> {
    /// Structured codes, the most specific first.
    pub codes: Vec<String>,
    /// Prose for people, in lower case. Rules read it only where a provider gives nothing better.
    pub message: String,
    /// OAuth's `{"error":"invalid_grant"}`: worth logging, too loose to act on.
    pub label: &'a str,
    pub daily_quota: bool,
    pub wait: Option<Duration>,
    pub retryable: Option<bool>,
    pub request_id: &'a str,
    numeric_code: f64,
}

/// The HTTP status that an error inside a 200 would have come with.
const IMPLIED_STATUSES: &[(&[&str], u16)] = &[
    (&["overloaded_error", "server_is_overloaded"], 529),
    (&["rate_limit_error", "rate_limit_exceeded", "slow_down", "insufficient_quota"], 429),
    (&["engine_overloaded_error", "exceeded_current_quota_error"], 429),
    (Z_AI_SPENT, 429),
    (&["authentication_error", "invalid_api_key"], 401),
    (&["billing_error"], 402),
    (&["permission_error"], 403),
    (&["not_found_error"], 404),
    (&["request_too_large"], 413),
    (&["invalid_request_error", "invalid_prompt", "context_length_exceeded", "Arrearage"], 400),
    (&["bio_policy", "misalignment_policy_violation", "data_residency_mismatch"], 400),
    // Gemini's interactions
    (GEMINI_BLOCKED, 400),
    (&["invalid_request", "failed_precondition", "out_of_range", "missing_thought_signature"], 400),
    (&["authentication"], 401),
    (&["permission_denied"], 403),
    (&["not_found", "model_not_found"], 404),
    (&["quota_exceeded", "too_many_requests"], 429),
    (&["unimplemented"], 501),
    (&["service_unavailable"], 503),
    (&["deadline_exceeded"], 504),
];

impl<'a> ErrorBody<'a> {
    /// `json` is text for a body that is not JSON.
    pub fn read(json: &'a Value, headers: &Headers) -> Self {
        // Gemini may wrap the envelope in an array.
        let root = if json.is_map() { json } else { json.at(0) };
        let candidates = [
            root.get("error"),
            root.get("errors").at(0),
            root.get("response").get("error"),
            root.get("choices").at(0).get("error"),
        ];
        let error = candidates.into_iter().find(|candidate| candidate.is_map()).unwrap_or(root);
        let retry_after = root.get("retry_after").number().filter(|seconds| *seconds >= 0.0);
        let mut body = ErrorBody {
            label: root.text_of("error"),
            wait: retry_after.map(|seconds| from_millis(seconds * 1000.0)),
            retryable: root.get("retryable").bool(),
            request_id: root.text_of("request_id"),
            numeric_code: error.number_of("code") + error.number_of("error_code"),
            ..ErrorBody::default()
        };
        let fields = ["message", "title", "detail", "error", "errorMessage"].map(|key| error.text_of(key));
        let bare = json.text().map(str::trim_ascii).filter(|text| !text.starts_with(['<', '{', '[']));
        let messages: Vec<_> = fields.into_iter().chain(bare).filter(|text| !text.is_empty()).collect();
        body.message = messages.join("\n").to_ascii_lowercase();
        body.add_code(aws_error_name(headers.first("x-amzn-errortype")));
        body.add_code(error.get("details").text_of("error_code"));
        for key in ["code", "error_code", "errorCode", "status", "type", "errorType"] {
            body.add_code(error.text_of(key));
        }
        if body.numeric_code >= 1.0 {
            body.add_code(&(body.numeric_code as u64).to_string());
        }
        body.add_code(error.get("metadata").text_of("limit_source"));
        for detail in error.get("details").items() {
            body.add_code(detail.text_of("reason"));
            body.add_code(detail.text_of("issue"));
            let is_daily = |quota: &str| mentions(quota, &["perday", "daily"]);
            let violations = detail.get("violations").items();
            body.daily_quota |= is_daily(detail.get("metadata").text_of("quota_limit"))
                || violations.iter().any(|violation| is_daily(violation.text_of("quotaId")));
            body.wait = body.wait.or_else(|| duration(detail.text_of("retryDelay")));
        }
        body
    }

    fn add_code(&mut self, code: &str) {
        if !matches!(code, "" | "error" | "about:blank") {
            self.codes.push(code.into());
        }
    }

    pub fn has_code(&self, codes: &[&str]) -> bool {
        self.codes.iter().any(|code| codes.contains(&code.as_str()))
    }

    pub fn says(&self, phrases: &[&str]) -> bool {
        mentions(&self.message, phrases) || self.codes.iter().any(|code| mentions(code, phrases))
    }

    /// Whether it holds no more than the name of its status.
    pub fn explains_nothing(&self) -> bool {
        let is_bare = |text: &str| {
            let text = text.to_ascii_lowercase();
            matches!(text.as_str(), "conflict" | "409" | "422") || text.starts_with("unprocessable")
        };
        self.message.lines().chain(self.codes.iter().map(String::as_str)).all(is_bare)
    }

    pub fn implied_status(&self) -> u16 {
        if (400.0..600.0).contains(&self.numeric_code) {
            return self.numeric_code as u16;
        }
        let listed = IMPLIED_STATUSES.iter().find(|(codes, _)| self.has_code(codes));
        // OpenAI's Responses has a dozen codes for an image that it cannot use.
        let is_bad_image = self.codes.iter().any(|code| code.split('_').any(|word| word == "image"));
        listed.map_or(if is_bad_image { 400 } else { 500 }, |(_, status)| *status)
    }
}

/// The name in `namespace#Name:url`.
fn aws_error_name(header: &str) -> &str {
    header.split(':').next().and_then(|name| name.rsplit('#').next()).unwrap_or("")
}

fn mentions(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    phrases.iter().any(|phrase| text.holds(phrase))
}

pub fn has_any_field(error: &Value) -> bool {
    error.entries().iter().any(|(_, field)| *field != Value::Null)
}

/// Whether a JSON answer or event that came with a 200 reports an error.
pub fn reports_error(json: &Value) -> bool {
    let root = if json.is_map() { json } else { json.at(0) };
    // The record of a job that is well may hold an error with nothing in it.
    root.get("error").is_map() && (has_any_field(root.get("error")) || !root.has("status"))
        || !root.text_of("error").is_empty()
        || root.get("choices").at(0).get("error").is_map()
}
