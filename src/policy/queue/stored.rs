//! The stored form of a job. Every later release must read what this one writes.

use super::history::KeptAttempts;
use super::record::{Record, RoundOptions, Stage};
use crate::policy::base::clock::{Instant, as_millis, from_millis};
use crate::policy::base::status::Cause;
use crate::policy::base::value::Value;
use crate::policy::base::vocabulary::{Effect, Reason, StatusPhase, StoppedBy};
use crate::policy::call::checkpoint::{Checkpoint, Polled};
use crate::policy::call::options::is_job_id;
use crate::policy::call::time_limits::TimeLimits;
use crate::policy::limits::endpoints::Target;
use serde::{Deserialize, Serialize};
use std::time::Duration;

const FORMAT_VERSION: u32 = 1;

/// JSON has no infinity, so this stands for any larger number. It is the largest that still counts in ones.
const LARGEST: f64 = 9_007_199_254_740_991.0;

crate::words!(Unreadable { CorruptRecord, NewerRecord });

/// A time, a span or an order, from zero to `LARGEST`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(try_from = "f64")]
struct StoredNumber(f64);

impl TryFrom<f64> for StoredNumber {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<StoredNumber, Self::Error> {
        (0.0..=LARGEST).contains(&number).then_some(StoredNumber(number)).ok_or("a number is out of range")
    }
}

impl StoredNumber {
    fn clamped(number: f64) -> StoredNumber {
        StoredNumber(number.clamp(0.0, LARGEST))
    }

    fn of_instant(instant: Instant) -> StoredNumber {
        StoredNumber::clamped(instant.as_millis())
    }

    fn of_span(span: Duration) -> StoredNumber {
        StoredNumber::clamped(as_millis(span))
    }

    fn millis(self) -> f64 {
        if self.0 < LARGEST { self.0 } else { f64::INFINITY }
    }

    fn instant(self) -> Instant {
        Instant::from_millis(self.millis())
    }

    fn span(self) -> Duration {
        from_millis(self.millis())
    }
}

/// The `job` part of a stored record. No flag has a default: a damaged `doubtful` that was read as `false` would
/// license a blind repeat. The words that only inform are text, as a later release may add to them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct StoredJob {
    stage: Stage,
    effect: Effect,
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider_code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_id: Option<String>,
    deadline_ms: StoredNumber,
    /// Set for a deadline that was given, and is as long as the default. Any other tells by its length.
    #[serde(skip_serializing_if = "Option::is_none")]
    deadline_was_given: Option<bool>,
    order: StoredNumber,
    added_at: StoredNumber,
    expires_at: StoredNumber,
    decided_at: StoredNumber,
    due_at: StoredNumber,
    not_before: StoredNumber,
    sent_at: StoredNumber,
    #[serde(skip_serializing_if = "Option::is_none")]
    settle_ms: Option<StoredNumber>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_since: Option<StoredNumber>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_order: Option<StoredNumber>,
    max_attempts: u32,
    max_regenerations: u32,
    rounds: u32,
    attempts: u32,
    possibly_billed: u32,
    billed_before: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    endpoint: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    endpoint_key: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    http_status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    polled: Option<Polled>,
    has_lookup: bool,
    doubtful: bool,
    accepted: bool,
    overruled: bool,
    pinned: bool,
    outdated: bool,
    cancel_wanted: bool,
    forced: bool,
}

/// What to write to the store.
#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub version: u32,
    pub job: StoredJob,
    pub needs_body: bool,
    pub holds_slot: bool,
    pub history: KeptAttempts,
    /// This change ends the job `failed` or `unknown`.
    pub gives_up: bool,
}

impl Change {
    /// `was` is the job's stage before.
    pub(super) fn new(was: Stage, record: &Record) -> Change {
        Change {
            version: FORMAT_VERSION,
            job: record.into(),
            needs_body: record.needs_body(),
            holds_slot: record.holds_slot(),
            history: KeptAttempts::of(record),
            gives_up: !was.is_finished() && record.stage.gave_up(),
        }
    }
}

impl From<StoredJob> for Record {
    fn from(job: StoredJob) -> Record {
        let target = Target { endpoint: job.endpoint.map(|index| index as usize), key: job.endpoint_key };
        Record {
            options: RoundOptions {
                effect: job.effect,
                has_lookup: job.has_lookup,
                deadline: job.deadline_ms.span(),
                deadline_is_default: job.deadline_was_given != Some(true)
                    && job.deadline_ms.span() == TimeLimits::default_for(job.effect),
                attempts_per_round: job.max_attempts,
                regenerations: job.max_regenerations,
                settle: job.settle_ms.map(StoredNumber::span),
            },
            order: job.order.0.into(),
            first_order: job.first_order.map(|order| order.0.into()),
            added_at: job.added_at.instant(),
            expires_at: job.expires_at.instant(),
            stage: job.stage,
            phase: job.phase.as_deref().and_then(StatusPhase::parse),
            decided_at: job.decided_at.instant(),
            rounds: job.rounds,
            due_at: job.due_at.instant(),
            not_before: job.not_before.instant(),
            key_since: job.key_since.map(StoredNumber::instant),
            sent_at: job.sent_at.instant(),
            checkpoint: Checkpoint {
                attempts: job.attempts,
                possibly_billed: job.possibly_billed,
                doubtful: job.doubtful,
                accepted: job.accepted,
                overruled: job.overruled,
                target: job.pinned.then_some(target),
            },
            polled: job.polled,
            billed_before: job.billed_before,
            cause: Cause {
                reason: job.reason.as_deref().and_then(Reason::parse),
                http_status: job.http_status,
                provider_code: job.provider_code,
                request_id: job.request_id,
            },
            stopped_by: job.stopped_by.as_deref().and_then(StoppedBy::parse),
            superseded: job.outdated,
            cancel_requested: job.cancel_wanted,
            forced: job.forced,
        }
    }
}

impl From<&Record> for StoredJob {
    fn from(record: &Record) -> StoredJob {
        let Record { options, checkpoint, cause, .. } = record;
        let target = checkpoint.target.unwrap_or_default();
        StoredJob {
            stage: record.stage,
            effect: options.effect,
            phase: record.phase.map(|phase| phase.word().into()),
            stopped_by: record.stopped_by.map(|stopped_by| stopped_by.word().into()),
            reason: cause.reason.map(|reason| reason.word().into()),
            provider_code: cause.provider_code.clone(),
            request_id: cause.request_id.clone(),
            deadline_ms: StoredNumber::of_span(options.deadline),
            deadline_was_given: (!options.deadline_is_default
                && options.deadline == TimeLimits::default_for(options.effect))
            .then_some(true),
            order: StoredNumber::clamped(record.order.into()),
            first_order: record.first_order.map(|order| StoredNumber::clamped(order.into())),
            added_at: StoredNumber::of_instant(record.added_at),
            expires_at: StoredNumber::of_instant(record.expires_at),
            decided_at: StoredNumber::of_instant(record.decided_at),
            due_at: StoredNumber::of_instant(record.due_at),
            not_before: StoredNumber::of_instant(record.not_before),
            sent_at: StoredNumber::of_instant(record.sent_at),
            settle_ms: options.settle.map(StoredNumber::of_span),
            key_since: record.key_since.map(StoredNumber::of_instant),
            max_attempts: options.attempts_per_round,
            max_regenerations: options.regenerations,
            rounds: record.rounds,
            attempts: checkpoint.attempts,
            possibly_billed: checkpoint.possibly_billed,
            billed_before: record.billed_before,
            endpoint: target.endpoint.map(|index| index as u32),
            endpoint_key: target.key,
            http_status: cause.http_status,
            polled: record.polled.clone(),
            has_lookup: options.has_lookup,
            doubtful: checkpoint.doubtful,
            accepted: checkpoint.accepted,
            overruled: checkpoint.overruled,
            pinned: checkpoint.target.is_some(),
            outdated: record.superseded,
            cancel_wanted: record.cancel_requested,
            forced: record.forced,
        }
    }
}

fn is_map_of_text(value: &Value) -> bool {
    value.is_map() && value.entries().iter().all(|(_, value)| value.text().is_some())
}

/// The client checks the options at each round, but the wording is used before that, in the list.
fn is_request(request: &Value) -> bool {
    let options = request.get("options");
    ["url", "method", "fingerprint"].iter().all(|name| request.get(name).text().is_some())
        && is_map_of_text(request.get("headers"))
        && request.get("bodyBytes").read::<Option<StoredNumber>>().is_ok()
        && options.is_map()
        && ["locale", "action"].iter().all(|name| matches!(options.get(name), Value::Absent | Value::Text(_)))
        && (*options.get("messages") == Value::Absent || is_map_of_text(options.get("messages")))
}

fn is_response(response: &Value) -> bool {
    (200.0..600.0).contains(&response.number_of("status")) && is_map_of_text(response.get("headers"))
}

impl Record {
    /// Reads a whole stored record, parsed from JSON. The policy's own part of it is `job`.
    pub fn read(stored: &Value) -> Result<Record, Unreadable> {
        let (version, history) = (stored.number_of("version"), stored.get("history"));
        if version > FORMAT_VERSION.into() {
            return Err(Unreadable::NewerRecord);
        }
        let is_whole = version == f64::from(FORMAT_VERSION)
            && stored.get("jobId").text().is_some_and(is_job_id)
            && matches!(stored.get("owner"), Value::Null | Value::Text(_))
            && matches!(stored.get("slot"), Value::Absent | Value::Text(_))
            && matches!(stored.get("group"), Value::Absent | Value::Null | Value::Text(_))
            && (!stored.has("response") || is_response(stored.get("response")))
            && matches!(history, Value::List(attempts) if attempts.iter().all(Value::is_map))
            && is_request(stored.get("request"));
        let job = stored.get("job").read::<StoredJob>().ok().filter(|_| is_whole);
        job.map(Record::from).ok_or(Unreadable::CorruptRecord)
    }
}
