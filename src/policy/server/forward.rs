//! What `proxy` lets through to the upstream.

use super::answer::Answer;
use super::problem::Problem;
use crate::policy::base::field::Checked;
use crate::policy::base::vocabulary::Effect;
use crate::policy::call::options::is_job_id;
use crate::policy::http::credentials::{CredentialRule, Role};
use crate::policy::http::headers::Headers;
use crate::policy::http::method::effect_of_method;
use serde::{Deserialize, Serialize};

/// These describe the caller's connection, or the page that it came from.
const OF_THE_CALLER: &[&str] = &[
    "accept-encoding",
    "cdn-loop",
    "content-length",
    "cookie",
    "expect",
    "forwarded",
    "host",
    "origin",
    "referer",
    "true-client-ip",
    "x-real-ip",
];

/// The client writes its own from `parent`.
const REWRITTEN: &[&str] = &[
    "idempotency-key",
    "x-attempt",
    "x-deadline-ms",
    "x-max-attempts",
    "x-stainless-retry-count",
    "x-stainless-timeout",
];

/// `cf-` covers Access tokens, and AI Gateway's own retries, which would multiply ours.
const DROPPED_PREFIXES: &[&str] = &["cf-", "sec-", "x-forwarded-", "x-job-"];

const NEEDS_SCOPE: &str = "proxy needs the option \"scope\" for a write whose credentials it replaces, \
    or one user could be replayed another's answer";

/// The caller's request.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Incoming {
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Record<string, string>"))]
    pub headers: Headers,
    pub query: String,
}

/// The Worker's call to the upstream, before the caller's headers are added.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Upstream {
    pub method: String,
    pub effect: Effect,
    pub query: String,
    /// Of the headers that the Worker or its endpoints add.
    pub header_names: Vec<String>,
    /// The client adds a pooled key or its own `headers`, which are credentials whatever their names.
    pub signs_in: bool,
    pub has_scope: bool,
    /// The client's option.
    pub credential_names: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Forwarding {
    /// With the caller's headers of these names.
    Send {
        names: Vec<String>,
    },
    Refuse {
        answer: Answer,
    },
}

pub fn forward(incoming: &Incoming, upstream: &Upstream) -> Checked<Forwarding> {
    let rule = CredentialRule::with_names(upstream.credential_names.iter().map(String::as_str));
    let replaces = replaces_credentials(incoming, upstream, &rule);
    let writes = effect_of_method(&upstream.method).changes_state() && upstream.effect.changes_state();
    if replaces && writes && !upstream.has_scope {
        return Err(NEEDS_SCOPE.into());
    }
    let headers = &incoming.headers;
    // Sent on under a fresh key, its repeats would each be applied.
    if writes && headers.has("idempotency-key") && !is_job_id(headers.text("idempotency-key")) {
        return Ok(Forwarding::Refuse { answer: Problem::bad_key().into() });
    }
    // A `resumable` route needs it on a `generate` and a GET too, for which the client sends none of its own.
    let passes_key =
        !writes && (!replaces || upstream.has_scope) && is_job_id(headers.text("idempotency-key"));
    let forwarded = headers.filtered(|name| {
        let is_dropped = OF_THE_CALLER.contains(&name)
            || REWRITTEN.contains(&name) && !(passes_key && name == "idempotency-key")
            || headers.is_hop_by_hop(name)
            || DROPPED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            // A caller must not choose the account that the Worker's credential acts for.
            || replaces && rule.of_header(name) != Role::Other;
        !is_dropped
    });
    if let Some((name, _)) = forwarded.iter().find(|(_, value)| !is_sendable(value)) {
        return Ok(Forwarding::Refuse { answer: Problem::bad_header(name).into() });
    }
    Ok(Forwarding::Send { names: forwarded.names().map(String::from).collect() })
}

fn replaces_credentials(incoming: &Incoming, upstream: &Upstream, rule: &CredentialRule) -> bool {
    // A parameter that the Worker only passes on is still the caller's.
    let adds_parameter = parameters(&upstream.query)
        .filter(|(name, value)| rule.may_be_credential(name, value))
        .any(|credential| parameters(&incoming.query).all(|given| given != credential));
    upstream.signs_in
        || adds_parameter
        || upstream.header_names.iter().any(|name| rule.is_credential_header(name))
}

fn parameters(query: &str) -> form_urlencoded::Parse<'_> {
    form_urlencoded::parse(query.strip_prefix('?').unwrap_or(query).as_bytes())
}

/// Workers decode incoming headers as UTF-8, which can give characters that no header may be sent with.
fn is_sendable(value: &str) -> bool {
    value.chars().all(|letter| matches!(letter, '\t' | ' '..='~' | '\u{80}'..='\u{ff}'))
}
