//! What is settled before a job starts: its effect, its id, its time and its headers.

use super::clock::Ms;
use super::options::field::{Checked, Field, Mistake};
use super::options::{EFFECTS, JOB_ID, Options, is_job_id};
use super::parent::{Numbering, Parent};
use super::sdk;
use super::text::{hash, is_one_of, push_ascii, split};
use super::value::Value;
use super::vocabulary::Effect;
use alloc::string::String;

/// Headers that say who is calling.
pub const CREDENTIAL_HEADERS: &str = "authorization|proxy-authorization|cookie|x-api-key|api-key|x-goog-api-key|\
    cf-aig-authorization|x-auth-token|x-access-token";

crate::words!(
    /// Which method of the client was called.
    Mode {
        Fetch = "fetch",
        Send = "send",
        Stream = "stream",
        Check = "check",
        Sdk = "sdk",
    }
);

/// A call, as the driver describes it. Header names are in lower case.
pub struct Request<'a> {
    pub mode: Mode,
    pub method: &'a str,
    /// Empty when the input is to be appended to an endpoint.
    pub origin: &'a str,
    pub path: &'a str,
    pub headers: &'a Value,
    /// What else says who is calling: the `scope`, and a key in the query string.
    pub identity: &'a str,
    pub scoped: bool,
    pub init: &'a Value,
    /// The `effect` option in force, or what its function gave.
    pub effect: &'a Value,
    pub parent_headers: &'a Value,
    pub follows_redirects: bool,
    /// The body must be read before it can be replayed.
    pub needs_reading: bool,
    /// Sixteen bytes for an id, then a seed for jitter.
    pub random: [u32; 5],
}

pub struct Plan {
    pub options: Options,
    pub mode: Mode,
    pub effect: Effect,
    pub job_id: String,
    /// The idempotency key: the job id, unless a parent or a scope says otherwise.
    pub key: String,
    /// The key goes out whatever `attemptHeaders` says.
    pub insists_on_key: bool,
    pub time_allowed: Ms,
    pub numbering: Option<Numbering>,
    /// Empty when the job goes to one of the client's endpoints.
    pub origin: String,
    pub path: u64,
    pub credential: u64,
    pub follows_redirects: bool,
}

impl Plan {
    /// `all_same_site` says that `attemptHeaders: "auto"` holds wherever the job may go.
    pub fn new(defaults: &Options, request: &Request, all_same_site: bool) -> Checked<Plan> {
        let mut options = defaults.for_call(request.init)?;
        let declared = declared_effect(request)?;
        let effect = declared.unwrap_or_else(|| default_effect(request));
        let parent = Parent::read(request.parent_headers, options.key_header());

        let own_key = request.headers.get(options.key_header()).text();
        if options.job_id.is_none() && own_key.is_some_and(|key| !is_job_id(key)) {
            return Err(Mistake::new(&["header \"", options.key_header(), "\" must be ", JOB_ID]));
        }
        let chosen_id = options.job_id.as_deref().or(own_key);
        let given_id = chosen_id.or(parent.job_id);
        let job_id = given_id.map_or_else(|| uuid(request.random), String::from);
        let key = chosen_id.or(parent.key).unwrap_or(&job_id).into();
        let insists_on_key = own_key.is_some() || declared == Some(Effect::Idempotent);

        let id_reaches_server =
            given_id.is_some() || insists_on_key || options.attempt_headers.unwrap_or(all_same_site);
        if options.has_lookup && effect.changes_state() && !id_reaches_server {
            return Err(
                "option \"lookup\" needs an id that the server knows: pass jobId, or set attemptHeaders"
                    .into(),
            );
        }
        if request.mode == Mode::Check && !options.has_lookup {
            return Err("check needs the option \"lookup\"".into());
        }

        if parent.numbering.is_some() {
            options.max_attempts = 1;
        }
        if request.mode == Mode::Sdk && sdk::is_own_retry(request.headers) {
            (options.max_attempts, options.resume) = (0, true);
        }
        let default_deadline = if effect == Effect::Generate { 300_000.0 } else { 60_000.0 };
        Ok(Plan {
            time_allowed: options.deadline.unwrap_or(default_deadline).min(parent.time_left),
            options,
            mode: request.mode,
            effect,
            job_id,
            key,
            insists_on_key,
            numbering: parent.numbering,
            origin: request.origin.into(),
            path: hash(0, request.path),
            credential: credential(request),
            follows_redirects: request.follows_redirects,
        })
    }

    pub fn can_look_up(&self) -> bool {
        self.options.has_lookup && self.effect.changes_state()
    }
}

fn declared_effect(request: &Request) -> Checked<Option<Effect>> {
    let field = Field { owner: "", name: "effect", value: request.effect };
    let effect = Effect::parse(field.text());
    field.require(effect.is_some() || matches!(request.effect, Value::Absent), EFFECTS)?;
    Ok(match request.mode {
        Mode::Check => Some(Effect::Write),
        _ if only_reads(request.method) && !request.init.has("effect") => None,
        _ => effect,
    })
}

fn default_effect(request: &Request) -> Effect {
    match request.method {
        "POST" if request.mode == Mode::Sdk && sdk::is_inference_route(request.path) => Effect::Generate,
        method => effect_of_method(method),
    }
}

pub fn effect_of_method(method: &str) -> Effect {
    match method {
        "PUT" | "DELETE" => Effect::Idempotent,
        _ if only_reads(method) => Effect::Read,
        _ => Effect::Write,
    }
}

fn only_reads(method: &str) -> bool {
    is_one_of(method, "GET|HEAD|OPTIONS")
}

fn credential(request: &Request) -> u64 {
    let identity = hash(0, request.identity);
    if request.headers.entries().is_empty() {
        return identity;
    }
    let values = split(CREDENTIAL_HEADERS, b'|').filter_map(|name| request.headers.get(name).text());
    values.fold(identity, hash)
}

/// A version 4 UUID.
fn uuid([a, b, c, d, _]: [u32; 5]) -> String {
    let mut text = String::with_capacity(36);
    for word in [a, b & 0xffff_0fff | 0x4000, c & 0x3fff_ffff | 0x8000_0000, d] {
        for shift in (0..8).rev() {
            if matches!(text.len(), 8 | 13 | 18 | 23) {
                push_ascii(&mut text, b'-');
            }
            let nibble = (word >> (shift * 4) & 15) as u8;
            push_ascii(&mut text, nibble + if nibble < 10 { b'0' } else { b'a' - 10 });
        }
    }
    text
}
