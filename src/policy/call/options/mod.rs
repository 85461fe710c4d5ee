//! The options of a call, their defaults, and their checks.

pub mod login;
pub mod poll;
pub mod protection;

use crate::policy::base::backoff::Jitter;
use crate::policy::base::field::is_printable;
use crate::policy::base::{Backoff, Checked, Effect, Field, Instant, Substring, Value, from_millis};
use login::LoginOptions;
use poll::PollOptions;
use protection::Protection;
use std::time::Duration;

/// What the driver keeps back from `fetch`.
pub const NAMES: &[&str] = &[
    "deadlineMs",
    "attemptTimeoutMs",
    "idleTimeoutMs",
    "firstContentMs",
    "hedge",
    "resumable",
    "poll",
    "onProgress",
    "maxAttempts",
    "backoff",
    "effect",
    "maxRegenerations",
    "cost",
    "maxBodyBytes",
    "maxReplayBytes",
    "maxEventBytes",
    "jobId",
    "resume",
    "idempotencyHeader",
    "lookup",
    "settleMs",
    "startedAt",
    "attemptHeaders",
    "parent",
    "scope",
    "classify",
    "isLastEvent",
    "onStatus",
    "onAttempt",
    "onGiveUp",
    "locale",
    "action",
    "messages",
    "fetch",
];

const OBSERVERS: &str = "observers";
/// The options that only a constructor takes.
const CLIENT_NAMES: &[&[&str]] = &[protection::NAMES, login::NAMES, &[OBSERVERS]];

pub const EFFECTS: &str = "\"read\", \"generate\", \"idempotent\" or \"write\", or a function that gives one";

/// Common enough to be spared the search for a near miss. `host` is no slip for `cost`.
const FETCH_FIELDS: &[&str] =
    &["credentials", "cache", "mode", "redirect", "duplex", "next", "cf", "dispatcher", "host"];

const MIB: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Lookup {
    /// A URL with `{jobId}` in it.
    Template(String),
    Function,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hedge {
    Off,
    After(Duration),
    Learned,
}

/// All that the constructor takes.
pub struct ClientOptions {
    pub calls: Options,
    pub protection: Protection,
    pub login: LoginOptions,
    pub has_observers: bool,
}

impl ClientOptions {
    pub fn read(given: &Value) -> Checked<ClientOptions> {
        let (mut calls, mut protection, mut login) =
            (Options::default(), Protection::default(), LoginOptions::default());
        Field::each("", given, &mut |field| {
            if calls.take(field)? || protection.take(field)? || login.take(field)? {
                return Ok(());
            } else if field.name == OBSERVERS {
                let is_list =
                    matches!(field.value, Value::List(all) if all.iter().all(|it| *it == Value::Function));
                return field.require(is_list, "a list of functions");
            }
            refuse_near_miss(field)?;
            field.unknown()
        })?;
        login.check(given)?;
        let has_observers = !given.get(OBSERVERS).items().is_empty();
        Ok(ClientOptions { calls, protection, login, has_observers })
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    pub deadline: Option<Duration>,
    pub attempt_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub first_content: Option<Duration>,
    pub hedge: Hedge,
    pub resumable: bool,
    pub poll: Option<PollOptions>,
    pub has_progress: bool,
    pub max_attempts: u32,
    pub backoff: Backoff,
    pub max_regenerations: u32,
    /// In tokens, in and out.
    pub cost: Option<f64>,
    pub max_body_bytes: u64,
    pub max_replay_bytes: u64,
    pub max_event_bytes: u64,
    pub job_id: Option<String>,
    pub scope: Option<String>,
    /// It was given, if only as `null`.
    pub has_chosen_scope: bool,
    pub resume: bool,
    /// When the job was first sent, by the wall clock.
    pub started_at: Option<Instant>,
    /// In lower case; `None` is `Idempotency-Key`.
    pub idempotency_header: Option<String>,
    pub settle: Option<Duration>,
    /// `None` is `"auto"`.
    pub attempt_headers: Option<bool>,
    pub lookup: Option<Lookup>,
    pub has_classify: bool,
    pub has_end_rule: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            deadline: None,
            attempt_timeout: None,
            idle_timeout: None,
            first_content: None,
            hedge: Hedge::Off,
            resumable: false,
            poll: None,
            has_progress: false,
            max_attempts: 4,
            backoff: Backoff::default(),
            max_regenerations: 1,
            cost: None,
            max_body_bytes: 32 * MIB,
            max_replay_bytes: 8 * MIB,
            max_event_bytes: 16 * MIB,
            job_id: None,
            scope: None,
            has_chosen_scope: false,
            resume: false,
            started_at: None,
            idempotency_header: None,
            settle: None,
            attempt_headers: None,
            lookup: None,
            has_classify: false,
            has_end_rule: false,
        }
    }
}

impl Options {
    /// These options, overlaid with a call's `init`, whose other fields are for `fetch`.
    pub fn for_call(self, init: &Value) -> Checked<Options> {
        self.overlay(init, |_| Ok(()))
    }

    /// These options, overlaid with those of `client.with`.
    pub fn with(self, given: &Value) -> Checked<Options> {
        self.overlay(given, |field| field.unknown())
    }

    fn overlay(mut self, given: &Value, on_other: fn(Field) -> Checked) -> Checked<Options> {
        Field::each("", given, &mut |field| {
            if self.take(field)? {
                Ok(())
            } else if CLIENT_NAMES.iter().any(|names| names.contains(&field.name)) {
                Err(field.mistake("belongs in the constructor", ""))
            } else {
                refuse_near_miss(field).and_then(|()| on_other(field))
            }
        })?;
        Ok(self)
    }

    pub fn key_header(&self) -> &str {
        self.idempotency_header.as_deref().unwrap_or("idempotency-key")
    }

    /// Takes `field` if it is one of these options, and says whether it was.
    fn take(&mut self, field: Field) -> Checked<bool> {
        let text = field.text();
        match field.name {
            "deadlineMs" => self.deadline = Some(field.time_limit()?),
            "attemptTimeoutMs" => self.attempt_timeout = Some(field.time_limit()?),
            "idleTimeoutMs" => self.idle_timeout = Some(field.time_limit()?),
            "firstContentMs" => self.first_content = Some(field.time_limit()?),
            "hedge" => self.hedge = read_hedge(field)?,
            "maxAttempts" => self.max_attempts = field.count(1)?,
            "backoff" => read_backoff(field, &mut self.backoff)?,
            "effect" => field.require(field.is_function() || Effect::parse(text).is_some(), EFFECTS)?,
            "maxRegenerations" => self.max_regenerations = field.count(0)?,
            "cost" => self.cost = Some(field.amount()?),
            "maxBodyBytes" => self.max_body_bytes = field.limit()? as u64,
            "maxReplayBytes" => self.max_replay_bytes = field.amount()? as u64,
            "maxEventBytes" => {
                self.max_event_bytes = field.within(1.0, (256 * MIB) as f64, "from 1 byte to 256 MiB")? as u64
            }
            "jobId" => {
                field.require(is_job_id(text), JOB_ID)?;
                self.job_id = Some(text.into());
            }
            "resumable" => self.resumable = field.flag()?,
            "onProgress" => self.has_progress = field.function()?,
            "poll" => self.poll = PollOptions::read(field)?,
            "resume" => self.resume = field.flag()?,
            "idempotencyHeader" => self.idempotency_header = Some(field.header_name()?),
            "lookup" if field.is_function() => self.lookup = Some(Lookup::Function),
            "lookup" => {
                field.require(text.holds("{jobId}"), "a URL with {jobId} in it, or a function")?;
                self.lookup = Some(Lookup::Template(text.into()));
            }
            "startedAt" => {
                let at = field.value.number().filter(|at| at.is_finite() && *at >= 0.0);
                field.require(at.is_some(), "a time in epoch milliseconds")?;
                self.started_at = at.map(Instant::from_millis);
            }
            "settleMs" => self.settle = Some(field.span()?),
            "attemptHeaders" => {
                self.attempt_headers = field.value.bool();
                field.require(self.attempt_headers.is_some() || text == "auto", "true, false or \"auto\"")?;
            }
            "parent" => field.require(matches!(field.value, Value::Opaque | Value::Map(_)), "a Request")?,
            "scope" => {
                let is_scope = !text.is_empty() || *field.value == Value::Null;
                field.require(is_scope, "a string that is not empty, or null")?;
                (self.scope, self.has_chosen_scope) = (field.value.text().map(String::from), true);
            }
            "action" => field.require(!text.is_empty(), "a string that is not empty")?,
            "locale" => field.require(field.value.text().is_some(), "a string")?,
            "messages" => field
                .each_inside(&mut |message| message.require(message.value.text().is_some(), "a string"))?,
            "classify" => self.has_classify = field.function()?,
            "isLastEvent" => self.has_end_rule = field.function()?,
            "onStatus" | "onAttempt" | "onGiveUp" | "fetch" => _ = field.function()?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

pub const JOB_ID: &str = "1 to 255 printable ASCII characters, with no space at either end";

/// A header value loses its outer spaces, which would make two ids one key.
pub fn is_job_id(text: &str) -> bool {
    text.len() <= 255 && is_printable(text) && text.trim_ascii() == text
}

pub fn read_backoff(field: Field, backoff: &mut Backoff) -> Checked {
    field.each_inside(&mut |part| {
        match part.name {
            "baseMs" => backoff.base = part.span()?,
            "factor" => backoff.factor = part.within(1.0, f64::MAX, "a finite number, 1 or more")?,
            "maxMs" => backoff.max = from_millis(part.within(0.0, f64::INFINITY, "a number, 0 or more")?),
            "jitter" => {
                let expected = "\"none\", \"equal\", \"full\" or \"decorrelated\"";
                backoff.jitter =
                    Jitter::parse(part.text()).ok_or_else(|| part.mistake("must be ", expected))?;
            }
            _ => part.unknown()?,
        }
        Ok(())
    })
}

fn read_hedge(field: Field) -> Checked<Hedge> {
    let mut hedge = field.value.bool().map(|is_on| if is_on { Hedge::Learned } else { Hedge::Off });
    if field.value.is_map() {
        field.each_inside(&mut |part| match part.name {
            "afterMs" => part.span().map(|delay| hedge = Some(Hedge::After(delay))),
            _ => part.unknown(),
        })?;
    }
    hedge.ok_or_else(|| field.mistake("must be ", "true, false or { afterMs }"))
}

/// A call's `init` also holds the runtime's own fields, so an unknown name there is wrong only if it is nearly ours.
fn refuse_near_miss(field: Field) -> Checked {
    let meant = match field.name {
        name if FETCH_FIELDS.contains(&name) => None,
        "timeoutMs" => Some("deadlineMs"),
        name if name.to_ascii_lowercase().holds("retries") => Some("maxAttempts"),
        "idempotencyKey" => Some("jobId"),
        name => [NAMES].iter().chain(CLIENT_NAMES).find_map(|names| near_miss(name, names)),
    };
    meant.map_or(Ok(()), |name| Err(field.mistake("is unknown; the nearest is ", name)))
}

/// The first of `names` that `given` is a likely slip for: one letter added, dropped or changed, or two swapped.
fn near_miss(given: &str, names: &[&'static str]) -> Option<&'static str> {
    let given = stem(given);
    names.iter().copied().find(|name| strsim::osa_distance(&given, &stem(name)) <= 1)
}

/// Lower case, with no separators and no unit.
fn stem(name: &str) -> String {
    let letters = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "").to_ascii_lowercase();
    letters.strip_suffix("ms").unwrap_or(&letters).into()
}
