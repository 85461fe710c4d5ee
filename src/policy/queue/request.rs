//! What of a call may be stored.

use crate::policy::base::field::{Checked, Field, Mistake};
use crate::policy::base::value::Value;
use crate::policy::base::vocabulary::Effect;
use crate::policy::call::checkpoint::PlanPreview;
use crate::policy::http::credentials::{CredentialRule, Role};
use crate::policy::http::url::is_absolute;
use serde::Serialize;

const LONGEST_NAME: usize = 255;
const MOST_LABEL_BYTES: usize = 1024;
/// Of a response that is kept. Its body has been decoded.
const NOT_KEPT: &[&str] =
    &["set-cookie", "content-encoding", "content-length", "transfer-encoding", "connection"];

/// The record holds these apart from the call's other options, and each round is given its own.
const ROUND_OPTIONS: &[&str] =
    &["signal", "jobId", "resume", "deadlineMs", "maxAttempts", "maxRegenerations"];

/// How the stored options differ from the call's.
#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct StoredOptions {
    pub omit: &'static [&'static str],
    /// It is pinned, so that another client cannot change it; but naming `idempotent` would add a header.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
}

impl StoredOptions {
    pub fn of(plan: &PlanPreview) -> StoredOptions {
        let is_pinned = plan.effect != Effect::Idempotent || plan.insists_on_key;
        StoredOptions { omit: ROUND_OPTIONS, effect: is_pinned.then_some(plan.effect) }
    }
}

/// Refuses what cannot be stored, or must not be. `init` is the call's, less its headers and body.
pub fn check_request(rule: &CredentialRule, url: &str, header_names: &[String], init: &Value) -> Checked {
    Field::each("", init, &mut check_option)?;
    if let Some(name) = header_names.iter().find(|name| rule.is_credential_header(name)) {
        return Err(credential("header", name));
    }
    [url, init.text_of("lookup"), init.get("poll").text_of("url"), init.text_of("referrer")]
        .into_iter()
        .try_for_each(|url| check_url(rule, url))
}

/// Whether a header of a response may be stored. A `Location` may be signed.
pub fn keeps_header(rule: &CredentialRule, name: &str, value: &str) -> bool {
    !NOT_KEPT.contains(&name) && !rule.is_credential_header(name) && check_url(rule, value).is_ok()
}

/// `url` may be relative, or a template.
pub(super) fn check_url(rule: &CredentialRule, url: &str) -> Checked {
    // No URL parser has seen it yet, and one would drop these.
    let url = url.trim_matches(|letter| letter <= ' ').replace(['\t', '\n', '\r'], "");
    let (sent, fragment) = url.split_once('#').unwrap_or((&url, ""));
    let (address, query) = sent.split_once('?').unwrap_or((sent, ""));
    if has_user_info(address) {
        return Err(credential("the URL's", "user:password@"));
    }
    // A fragment is never sent, but it would be stored, and OAuth puts tokens there.
    let in_fragment = fragment.split('?').filter(|part| part.contains('='));
    let mut parameters = in_fragment.chain([query]).flat_map(|part| form_urlencoded::parse(part.as_bytes()));
    // A look-up may name its job in a parameter such as `token`.
    parameters
        .find(|(name, value)| value != "{jobId}" && rule.of_parameter(name, value) == Role::Credential)
        .map_or(Ok(()), |(name, _)| Err(credential("query parameter", &name)))
}

/// In an HTTP URL a backslash is a slash, and any number of slashes may follow the scheme.
fn has_user_info(address: &str) -> bool {
    const SLASHES: [char; 2] = ['/', '\\'];
    let (scheme, rest) = address.split_once(':').filter(|_| is_absolute(address)).unwrap_or(("", address));
    let from_host = rest.trim_start_matches(SLASHES);
    let is_http = ["http", "https"].iter().any(|name| scheme.eq_ignore_ascii_case(name));
    let has_host = is_http || rest.len() - from_host.len() >= "//".len();
    has_host && from_host.split(SLASHES).next().is_some_and(|authority| authority.contains('@'))
}

fn check_option(field: Field) -> Checked {
    match (field.name, field.value) {
        ("group", Value::Null) => Ok(()),
        // The driver gives its JSON.
        ("label", _) => {
            field.require((1..=MOST_LABEL_BYTES).contains(&field.text().len()), "JSON of at most 1 KiB")
        }
        ("slot" | "group", _) => {
            let length = field.text().encode_utf16().count();
            field.require((1..=LONGEST_NAME).contains(&length), "a string of 1 to 255 characters")
        }
        ("poll", poll) if poll.is_map() => field.each_inside(&mut check_option),
        ("backoff" | "messages", _)
        | (_, Value::Null | Value::Bool(_) | Value::Number(_) | Value::Text(_)) => Ok(()),
        ("signal", _) => Err(field.mistake("cannot be stored; use queue.cancel(jobId)", "")),
        _ => {
            Err(field
                .mistake("cannot be stored; the queue takes plain data, and the rest from its client", ""))
        }
    }
}

fn credential(kind: &str, name: &str) -> Mistake {
    Mistake(format!(
        "{kind} \"{name}\" is a credential, which is never stored; give it in the \"headers\" option of the queue or its client"
    ).into())
}
