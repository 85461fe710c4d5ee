//! What `proxy` lets through to the upstream.

use super::problem::Problem;
use crate::policy::options::{
    field::{Checked, Mistake},
    is_job_id,
};
use crate::policy::plan::{CREDENTIAL_HEADERS, effect_of_method};
use crate::policy::reply::is_hop_by_hop;
use crate::policy::text::{is_one_of, join, split};
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, Reason};
use alloc::vec::Vec;

/// These describe the caller's connection, or the page that it came from.
const OF_THE_CALLER: &str = "host|content-length|expect|accept-encoding|cookie|origin|referer|forwarded|x-real-ip|\
    true-client-ip|cdn-loop";
/// The client writes its own from `parent`.
const REWRITTEN: &str =
    "x-attempt|x-max-attempts|x-deadline-ms|idempotency-key|x-stainless-retry-count|x-stainless-timeout";
/// `cf-` covers Access tokens, and AI Gateway's own retries, which would multiply ours.
const DROPPED_PREFIXES: &str = "x-job-|x-forwarded-|sec-|cf-";

pub struct Incoming<'a> {
    pub method: &'a str,
    pub headers: &'a Value,
    /// The names of its headers whose values `fetch` cannot send.
    pub unsendable: &'a Value,
    /// The names of the headers that the Worker or its endpoints add.
    pub added: &'a Value,
    /// The Worker adds a key in the query string, or from a pool.
    pub adds_key: bool,
    /// The `effect` option in force, or empty.
    pub effect: &'a str,
    pub scoped: bool,
}

/// The effect of a request that declares this one, or none.
pub fn effect_of(declared: &str, method: &str) -> Effect {
    Effect::parse(declared).unwrap_or_else(|| effect_of_method(method))
}

/// The names of the caller's headers to send on, or the answer to give in place of the upstream's.
pub fn forward<'a>(incoming: &Incoming<'a>) -> Checked<Result<Vec<&'a str>, Problem>> {
    let is_credential = |name: &str| is_one_of(name, CREDENTIAL_HEADERS);
    let replaces =
        incoming.adds_key || incoming.added.items().iter().filter_map(Value::text).any(is_credential);
    let writes = effect_of_method(incoming.method).changes_state()
        && effect_of(incoming.effect, incoming.method).changes_state();
    if replaces && writes && !incoming.scoped {
        return Err(Mistake::new(&[
            "proxy needs the option \"scope\" for a write whose credentials it replaces, ",
            "or one user could be replayed another's answer",
        ]));
    }
    let headers = incoming.headers;
    // Sent on under a fresh key, its repeats would each be applied.
    if writes && headers.has("idempotency-key") && !is_job_id(headers.text_of("idempotency-key")) {
        return Ok(Err(Problem::bad_key()));
    }
    let is_dropped = |name: &str| {
        is_one_of(name, OF_THE_CALLER)
            || is_one_of(name, REWRITTEN)
            || is_hop_by_hop(name, headers)
            || split(DROPPED_PREFIXES, b'|').any(|prefix| name.starts_with(prefix))
            || replaces && is_credential(name)
    };
    if let Some(name) =
        incoming.unsendable.items().iter().filter_map(Value::text).find(|name| !is_dropped(name))
    {
        let detail = join(&["The header ", name, " has a character that HTTP does not allow."]);
        return Ok(Err(Problem::refusal(400, Reason::InvalidRequest, "A header is not valid", &detail)));
    }
    Ok(Ok(headers.entries().iter().map(|(name, _)| name.as_str()).filter(|name| !is_dropped(name)).collect()))
}
