//! The options of a call, their defaults, and their checks.

pub mod field;
pub mod protection;
mod spelling;

use super::backoff::{Backoff, Jitter};
use super::clock::Ms;
use super::text::{is_one_of, is_printable, is_word, mentions};
use super::value::Value;
use super::vocabulary::Effect;
use alloc::string::String;
use field::{Checked, Field};
use protection::Protection;

/// What the driver keeps back from `fetch`.
pub const NAMES: &str = "deadlineMs|attemptTimeoutMs|idleTimeoutMs|maxAttempts|backoff|effect|maxRegenerations|\
    maxBodyBytes|maxReplayBytes|maxEventBytes|jobId|resume|idempotencyHeader|lookup|settleMs|attemptHeaders|parent|\
    scope|classify|isLastEvent|onStatus|onAttempt|onGiveUp|locale|action|messages|fetch";

pub const EFFECTS: &str = "\"read\", \"generate\", \"idempotent\" or \"write\", or a function that gives one";

/// Common enough to be spared the search for a near miss.
const FETCH_FIELDS: &str = "credentials|cache|mode|redirect|duplex|next|cf|dispatcher";

const MIB: f64 = 1_048_576.0;

#[derive(Clone, Debug)]
pub struct Options {
    pub deadline: Option<Ms>,
    pub attempt_timeout: Option<Ms>,
    pub idle_timeout: Ms,
    pub max_attempts: u32,
    pub backoff: Backoff,
    pub max_regenerations: u32,
    pub max_body_bytes: f64,
    pub max_replay_bytes: f64,
    pub max_event_bytes: f64,
    pub job_id: Option<String>,
    pub resume: bool,
    /// In lower case; `None` is `Idempotency-Key`.
    pub idempotency_header: Option<String>,
    pub settle: Option<Ms>,
    /// `None` is `"auto"`.
    pub attempt_headers: Option<bool>,
    pub has_lookup: bool,
    pub has_classify: bool,
    pub has_end_rule: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            deadline: None,
            attempt_timeout: None,
            idle_timeout: 60_000.0,
            max_attempts: 4,
            backoff: Backoff::default(),
            max_regenerations: 1,
            max_body_bytes: 32.0 * MIB,
            max_replay_bytes: 8.0 * MIB,
            max_event_bytes: 16.0 * MIB,
            job_id: None,
            resume: false,
            idempotency_header: None,
            settle: None,
            attempt_headers: None,
            has_lookup: false,
            has_classify: false,
            has_end_rule: false,
        }
    }
}

impl Options {
    pub fn of_client(given: &Value) -> Checked<(Options, Protection)> {
        let (mut options, mut protection) = (Options::default(), Protection::default());
        Field::each("", given, &mut |field| {
            if options.take(field)? || protection.take(field)? {
                return Ok(());
            }
            refuse_near_miss(field)?;
            field.unknown()
        })?;
        Ok((options, protection))
    }

    /// These options, overlaid with a call's `init`.
    pub fn for_call(&self, init: &Value) -> Checked<Options> {
        let mut options = self.clone();
        Field::each("", init, &mut |field| {
            if options.take(field)? {
                Ok(())
            } else if is_one_of(field.name, protection::NAMES) {
                Err(field.mistake("belongs in the constructor", ""))
            } else {
                refuse_near_miss(field)
            }
        })?;
        Ok(options)
    }

    pub fn key_header(&self) -> &str {
        self.idempotency_header.as_deref().unwrap_or("idempotency-key")
    }

    /// Takes `field` if it is one of these options, and says whether it was.
    fn take(&mut self, field: Field) -> Checked<bool> {
        let text = field.text();
        match field.name {
            "deadlineMs" => self.deadline = Some(field.limit()?),
            "attemptTimeoutMs" => self.attempt_timeout = Some(field.limit()?),
            "idleTimeoutMs" => self.idle_timeout = field.limit()?,
            "maxAttempts" => self.max_attempts = field.count(1)?,
            "backoff" => read_backoff(field, &mut self.backoff)?,
            "effect" => field.require(field.is_function() || Effect::parse(text).is_some(), EFFECTS)?,
            "maxRegenerations" => self.max_regenerations = field.count(0)?,
            "maxBodyBytes" => self.max_body_bytes = field.limit()?,
            "maxReplayBytes" => self.max_replay_bytes = field.span()?,
            "maxEventBytes" => {
                self.max_event_bytes = field.within(1.0, 256.0 * MIB, "from 1 byte to 256 MiB")?
            }
            "jobId" => {
                field.require(is_job_id(text), JOB_ID)?;
                self.job_id = Some(text.into());
            }
            "resume" => self.resume = field.flag()?,
            "idempotencyHeader" => {
                field.require(is_word(text, b"!#$%&'*+-.^_`|~"), "a header name")?;
                self.idempotency_header = Some(text.to_ascii_lowercase());
            }
            "lookup" => {
                let is_template = text.as_bytes().windows(7).any(|window| window == b"{jobId}");
                field
                    .require(field.is_function() || is_template, "a URL with {jobId} in it, or a function")?;
                self.has_lookup = true;
            }
            "settleMs" => self.settle = Some(field.span()?),
            "attemptHeaders" => {
                self.attempt_headers = field.value.bool();
                field.require(self.attempt_headers.is_some() || text == "auto", "true, false or \"auto\"")?;
            }
            "parent" => field.require(matches!(field.value, Value::Opaque | Value::Map(_)), "a Request")?,
            "scope" | "action" => field.require(!text.is_empty(), "a string that is not empty")?,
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
    is_printable(text, 255) && text.trim_ascii().len() == text.len()
}

pub fn read_backoff(field: Field, backoff: &mut Backoff) -> Checked {
    field.each_inside(&mut |part| {
        match part.name {
            "baseMs" => backoff.base = part.span()?,
            "factor" => backoff.factor = part.within(1.0, f64::MAX, "a finite number, 1 or more")?,
            "maxMs" => backoff.max = part.within(0.0, f64::INFINITY, "a number, 0 or more")?.min(f64::MAX),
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

fn refuse_near_miss(field: Field) -> Checked {
    let meant = match field.name {
        name if is_one_of(name, FETCH_FIELDS) => None,
        "timeoutMs" => Some("deadlineMs"),
        name if mentions(name, "retries") => Some("maxAttempts"),
        "idempotencyKey" => Some("jobId"),
        name => spelling::near_miss(name, NAMES).or_else(|| spelling::near_miss(name, protection::NAMES)),
    };
    meant.map_or(Ok(()), |name| Err(field.mistake("is unknown; the nearest is ", name)))
}
